//! Copies parallel loops as plain ones.

use trefoil_ir::{Inst, Op, Rewrite, Rewriter};

/// A copy in which the chosen parallel loops run in order, unless they have reducers.
pub(crate) struct Sequential<'r, 'a, Chosen> {
    rewriter: &'r mut Rewriter<'a>,
    is_chosen: Chosen,
}

impl<'r, 'a, Chosen: Fn(Inst) -> bool> Sequential<'r, 'a, Chosen> {
    pub fn new(rewriter: &'r mut Rewriter<'a>, is_chosen: Chosen) -> Self {
        Self { rewriter, is_chosen }
    }
}

impl<'a, Chosen: Fn(Inst) -> bool> Rewrite<'a> for Sequential<'_, 'a, Chosen> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        if old[inst].op != Op::Parallel(Vec::new()) || !(self.is_chosen)(inst) {
            return self.copy(inst);
        }
        let (bounds, body) = (self.rewriter.values(&old[inst].operands), old[inst].regions[0]);
        let index = self.rewriter.new.begin(&old.types(&old[body].params));
        self.splice(body, &index);
        let again = self.rewriter.new.literal(true);
        let region = self.rewriter.new.end(&[again]);
        self.rewriter.imitate(inst);
        self.rewriter.new.push(Op::For, &bounds, &[region]);
    }
}
