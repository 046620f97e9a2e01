//! Copies of an iteration side by side, so that they can share their loads and their loops.

use std::collections::HashSet;
use trefoil_ir::{Bindings, Function, Inst, Region, Rewrite, Values};

/// What each copy has made of a function's values so far.
#[derive(Clone)]
pub struct Jam<'a> {
    f: &'a Function,
    copies: Vec<Bindings>,
}

/// How the copies of a region are put together.
#[derive(Clone, Copy)]
pub struct Weave<'a> {
    /// Counted loops that make the same trips in all copies. One copy of each stands around them all.
    pub shared: &'a HashSet<Inst>,
    /// Whether the copies take turns with each instruction, and not with all that lies between shared loops.
    pub is_fine: bool,
}

impl<'a> Jam<'a> {
    /// Each copy starts from these bindings.
    pub fn new(f: &'a Function, bindings: &Bindings, copies: usize) -> Self {
        Self { f, copies: vec![bindings.clone(); copies] }
    }

    /// Runs `build` for each copy, with that copy's values bound.
    pub fn each<P: Rewrite<'a>, T>(
        &mut self,
        pass: &mut P,
        mut build: impl FnMut(&mut P, usize) -> T,
    ) -> Vec<T> {
        let outer = std::mem::replace(&mut pass.rewriter().old, self.f);
        let in_copy = |(copy, bindings): (usize, &mut Bindings)| {
            std::mem::swap(pass.rewriter().bindings(), bindings);
            let built = build(pass, copy);
            std::mem::swap(pass.rewriter().bindings(), bindings);
            built
        };
        let built = self.copies.iter_mut().enumerate().map(in_copy).collect();
        pass.rewriter().old = outer;
        built
    }

    /// The same copies, so many at a time.
    pub fn in_groups(self, size: usize) -> Vec<Self> {
        self.copies.chunks(size).map(|copies| Self { f: self.f, copies: copies.into() }).collect()
    }

    /// Copies an instruction for each copy, and then the next.
    pub fn run(&mut self, pass: &mut impl Rewrite<'a>, insts: &[Inst]) {
        insts.chunks(1).for_each(|inst| self.run_in_turn(pass, inst));
    }

    /// Copies a region with each copy's arguments, and gives what each yields.
    pub fn splice(
        &mut self,
        pass: &mut impl Rewrite<'a>,
        region: Region,
        arguments: &[Values],
        weave: Weave,
    ) -> Vec<Values> {
        let (region, is_shared) = (&self.f[region], |inst: &Inst| weave.shared.contains(inst));
        self.each(pass, |pass, copy| pass.rewriter().bind_all(&region.params, &arguments[copy]));
        for insts in region.insts.chunk_by(|a, b| !(weave.is_fine || is_shared(a) || is_shared(b))) {
            match is_shared(&insts[0]) {
                true => self.shared_loop(pass, insts[0], weave),
                false => self.run_in_turn(pass, insts),
            }
        }
        self.each(pass, |pass, _| pass.rewriter().values(&region.yields))
    }

    fn run_in_turn(&mut self, pass: &mut impl Rewrite<'a>, insts: &[Inst]) {
        self.each(pass, |pass, _| {
            for &inst in insts {
                pass.rewriter().imitate(inst);
                pass.inst(inst);
            }
        });
    }

    fn shared_loop(&mut self, pass: &mut impl Rewrite<'a>, inst: Inst, weave: Weave) {
        let data = &self.f[inst];
        let carried = data.results.len();
        // The first copy's bounds, or its `again`, serve all. The carried values stand copy by copy.
        let merged = |copies: Vec<Values>| -> Values {
            let common = copies[0].len() - carried;
            copies[0][..common]
                .iter()
                .chain(copies.iter().flat_map(|copy| &copy[common..]))
                .copied()
                .collect()
        };
        let operands = merged(self.each(pass, |pass, _| pass.rewriter().values(&data.operands)));
        let new = &mut pass.rewriter().new;
        let params = new.begin(&new.types(&operands[1..]));
        let of_copy = |copy: usize| {
            params[..1].iter().chain(&params[1 + copy * carried..][..carried]).copied().collect()
        };
        let arguments: Vec<Values> = (0..self.copies.len()).map(of_copy).collect();
        let yields = merged(self.splice(pass, data.regions[0], &arguments, weave));
        let body = pass.rewriter().new.end(&yields);
        self.each(pass, |pass, _| pass.rewriter().imitate(inst));
        let results = pass.rewriter().new.push(data.op.clone(), &operands, &[body]);
        self.each(pass, |pass, copy| {
            pass.rewriter().bind_all(&data.results, &results[copy * carried..][..carried])
        });
    }
}
