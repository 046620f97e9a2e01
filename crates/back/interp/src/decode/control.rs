//! Regions and calls, as jumps.

use super::{Decoder, lifetimes::Point};
use crate::code::{Register, Routine, Step, Target};
use trefoil_ir::{Binary, Compare, Error, Inst, InstData, Label, Op, Reducer, Result, Scalar, Value, eval};

/// A loop over a range, whose body is being decoded.
struct Counter {
    index: Register,
    ty: Scalar,
    test: Target,
    done: Target,
}

impl Decoder<'_> {
    pub(super) fn instruction(&mut self, inst: Inst) -> Result<()> {
        let data = &self.function[inst];
        match &data.op {
            Op::If => self.branch(data)?,
            Op::Loop | Op::For => self.sequential_loop(inst)?,
            Op::Parallel(reducers) => self.parallel_loop(data, reducers)?,
            &Op::Call(callee) => self.call(&self.callees[callee], &data.operands, &data.results),
            &Op::Launch(kernel) => self.launch(&self.callees[kernel], &data.operands),
            &Op::Math(op) => {
                let version = (op, self.function.scalar(data.results[0]), data.fast || self.fast_math);
                self.call(&self.math[&version], &data.operands, &data.results);
            }
            &Op::Block(label) => {
                let end = self.target();
                self.blocks.insert(label, (end, self.enclosures));
                self.instructions(data.regions[0])?;
                self.place(end);
            }
            &Op::Exit(label) => self.exit(data, label)?,
            op if op.is_concurrent() => self.concurrent(data)?,
            _ => self.simple(data),
        }
        Ok(())
    }

    fn branch(&mut self, inst: &InstData) -> Result<()> {
        let (otherwise, done) = (self.target(), self.target());
        self.emit(Step::JumpUnless(self.register(inst.operands[0]), otherwise));
        for (&region, end) in inst.regions.iter().zip([otherwise, done]) {
            self.instructions(region)?;
            self.assign(&inst.results, &self.function[region].yields);
            self.release(Point::Yielded(region));
            if end != done {
                self.emit(Step::Jump(done));
            }
            self.place(end);
        }
        Ok(())
    }

    /// Carried values pass through the results, so one may be the next value of another.
    fn sequential_loop(&mut self, inst: Inst) -> Result<()> {
        let InstData { op, operands, regions, results, .. } = &self.function[inst];
        let body = &self.function[regions[0]];
        self.assign(results, &operands[operands.len() - results.len()..]);
        self.release(Point::LoopStart(inst));
        let counter = (*op == Op::For).then(|| self.begin_range(body.params[0], operands));
        let start = self.here();
        self.assign(&body.params[body.params.len() - results.len()..], results);
        self.release_arrays(results);

        self.instructions(regions[0])?;

        self.assign(results, &body.yields[1..]);
        self.release(Point::Yielded(regions[0]));
        let again = self.register(body.yields[0]);
        match counter {
            Some(counter) => {
                self.emit(Step::JumpUnless(again, counter.done));
                self.end_count(counter);
            }
            None => self.emit(Step::JumpIf(again, start)),
        }
        Ok(())
    }

    fn parallel_loop(&mut self, inst: &InstData, reducers: &[Reducer]) -> Result<()> {
        let body = &self.function[inst.regions[0]];
        self.assign(&inst.results, &inst.operands[2..]);
        self.emit(Step::EnterParallel);
        let counter = self.begin_range(body.params[0], &inst.operands);
        self.emit(Step::BeginIteration);

        self.enclosures += 1;
        self.instructions(inst.regions[0])?;
        self.enclosures -= 1;

        let reduce = |(reducer, positions): (_, std::ops::Range<usize>)| {
            self.reduce(reducer, &inst.results[positions.clone()], &body.yields[positions])
        };
        let totals: Vec<_> = Reducer::positions(reducers).filter_map(reduce).collect();
        self.end_count(counter);
        self.emit(Step::LeaveParallel);
        self.code.steps.extend(totals);
        Ok(())
    }

    /// Takes one term into the results. Returns the step that must follow the loop, if there is one.
    fn reduce(&mut self, reducer: Reducer, results: &[Value], term: &[Value]) -> Option<Step> {
        match reducer {
            Reducer::Fold(op) => {
                let (ty, result) = (self.function.scalar(results[0]), self.register(results[0]));
                let (function, term) = (eval::binary(op, ty).expect("verified"), self.register(term[0]));
                if reducer.rounds(ty) {
                    let series = self.code.series.push(function);
                    self.emit(Step::AddTerm(series, term));
                    return Some(Step::Total(series, result));
                }
                self.emit(Step::Binary { function, to: result, a: result, b: term });
            }
            Reducer::Best { beats, .. } => {
                let keep = self.target();
                self.emit(Step::JumpUnless(self.register(term[0]), keep));
                let keys = [term[1], results[1]].map(|key| self.register(key));
                let wins = self.compare(beats, self.function.scalar(term[1]), keys);
                self.emit(Step::JumpUnless(wins, keep));
                self.assign(results, term);
                self.place(keep);
            }
        }
        None
    }

    fn launch(&mut self, kernel: &Routine, operands: &[Value]) {
        let (part, zero) = (self.spare(0), self.spare(0));
        self.emit(Step::EnterParallel);
        let counter = self.begin_count(part, Scalar::U64, [zero, self.register(operands[0])]);
        self.emit(Step::BeginIteration);
        self.emit(Step::Copy { to: kernel.params[0], from: part });
        self.enter(kernel, &operands[1..]);
        self.end_count(counter);
        self.emit(Step::LeaveParallel);
    }

    fn call(&mut self, callee: &Routine, arguments: &[Value], results: &[Value]) {
        self.enter(callee, arguments);
        for (&result, &from) in results.iter().zip(&callee.results) {
            self.emit(self.copying(self.register(result), from, result));
        }
    }

    /// Calls a routine with `arguments` as its last parameters.
    fn enter(&mut self, callee: &Routine, arguments: &[Value]) {
        for (&param, &argument) in callee.params.iter().rev().zip(arguments.iter().rev()) {
            self.emit(self.copying(param, self.register(argument), argument));
        }
        self.emit(Step::Call(callee.start));
    }

    fn exit(&mut self, inst: &InstData, label: Label) -> Result<()> {
        let (end, enclosures) = self.blocks[&label];
        if enclosures != self.enclosures {
            return Err(Error::unsupported(
                &inst.loc,
                "this leaves a parallel loop, a scope or a task",
                "set a flag instead",
            ));
        }
        self.emit(Step::Jump(end));
        Ok(())
    }

    fn begin_range(&mut self, index: Value, operands: &[Value]) -> Counter {
        let bounds = [operands[0], operands[1]].map(|bound| self.register(bound));
        self.begin_count(self.register(index), self.function.scalar(index), bounds)
    }

    fn begin_count(&mut self, index: Register, ty: Scalar, [start, end]: [Register; 2]) -> Counter {
        self.emit(Step::Copy { to: index, from: start });
        let (test, done) = (self.here(), self.target());
        let within = self.compare(Compare::Lt, ty, [index, end]);
        self.emit(Step::JumpUnless(within, done));
        Counter { index, ty, test, done }
    }

    fn end_count(&mut self, Counter { index, ty, test, done }: Counter) {
        let (function, one) = (eval::binary(Binary::Add, ty).expect("verified"), self.spare(1));
        self.emit(Step::Binary { function, to: index, a: index, b: one });
        self.emit(Step::Jump(test));
        self.place(done);
    }

    pub(super) fn compare(&mut self, op: Compare, ty: Scalar, [a, b]: [Register; 2]) -> Register {
        let to = self.spare(0);
        self.emit(Step::Binary { function: eval::compare(op, ty), to, a, b });
        to
    }
}
