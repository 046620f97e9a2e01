//! Several iterations in one thread, an instruction of each in turn. Their loads then come together,
//! where they can be shared, merged and in flight at once.

use super::{Emitter, Point};
use crate::nest::body::Body;
use trefoil_ir::{Bindings, Function, Inst, Rewrite, Values};

/// Copies of an iteration, side by side.
pub struct Jam<'a> {
    f: &'a Function,
    copies: Vec<Bindings>,
}

impl<'a> Jam<'a> {
    pub fn new(e: &mut Emitter<'a>, body: &'a Body, points: &[Point]) -> Self {
        let mut jam = Self { f: &body.serial, copies: vec![Bindings::default(); points.len()] };
        jam.each(e, |e, copy| {
            let arguments = e.arguments(&points[copy]);
            e.rewriter.bind_all(body.serial.params(), &arguments);
        });
        jam
    }

    /// Runs `build` for each copy, with that copy's values bound.
    pub fn each<T>(
        &mut self,
        e: &mut Emitter<'a>,
        mut build: impl FnMut(&mut Emitter<'a>, usize) -> T,
    ) -> Vec<T> {
        let outer = std::mem::replace(&mut e.rewriter.old, self.f);
        let in_copy = |(copy, bindings): (usize, &mut Bindings)| {
            std::mem::swap(e.rewriter.bindings(), bindings);
            let built = build(e, copy);
            std::mem::swap(e.rewriter.bindings(), bindings);
            built
        };
        let built = self.copies.iter_mut().enumerate().map(in_copy).collect();
        e.rewriter.old = outer;
        built
    }

    pub fn in_groups(self, size: usize) -> Vec<Self> {
        self.copies.chunks(size).map(|copies| Self { f: self.f, copies: copies.into() }).collect()
    }

    pub fn run(&mut self, e: &mut Emitter<'a>, insts: &[Inst]) {
        for &inst in insts {
            self.each(e, |e, _| e.inst(inst));
        }
    }

    /// Runs the whole iteration, and gives each copy's terms.
    pub fn run_all(mut self, e: &mut Emitter<'a>) -> Vec<Values> {
        let body = &self.f[self.f.body];
        self.run(e, &body.insts);
        self.each(e, |e, _| e.rewriter.values(&body.yields))
    }
}
