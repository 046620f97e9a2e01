//! Runs [`Code`], one step after another, on the caller's thread and without recursion.

mod strands;

use crate::{
    code::{Code, Element, NO_ARRAY, Register, Report, Routine, Series, Step},
    heap::{Bytes, Heap},
    races::Clock,
};
use cranelift_entity::PrimaryMap;
use std::{ops::Range, sync::Arc};
use strands::{Strand, Strands};
use trefoil_ir::{Constant, Error, FaultKind, Function, Result, Scalar, Type, eval::FixedOrder};
use trefoil_runtime::{Argument, Ledger, Program, Results};

/// The state of one call.
pub(crate) struct Machine<'a> {
    code: &'a Code,
    registers: PrimaryMap<Register, u64>,
    heap: Heap<'a>,
    series: PrimaryMap<Series, FixedOrder>,
    clock: Clock,
    finds_races: bool,
    /// The one that runs.
    strand: Strand,
    strands: Strands<'a>,
}

impl<'a> Machine<'a> {
    /// For a call with these arguments. Temporaries count in `ledger`, and `program` has the host functions.
    pub(crate) fn new(
        code: &'a Code,
        ledger: &'a Arc<Ledger>,
        finds_races: bool,
        program: Option<&'a Program>,
        arguments: &[Argument],
    ) -> Self {
        let mut heap = Heap::new(ledger);
        for table in &code.tables {
            heap.insert(Bytes::ReadOnly(&table.bytes), table.element, 0);
        }
        let series = code.series.values().map(|&combine| FixedOrder::new(combine)).collect();
        let (registers, strands) = (code.registers.clone(), Strands::new(program, arguments));
        Self {
            code,
            registers,
            heap,
            series,
            clock: Clock::default(),
            finds_races,
            strand: Strand::default(),
            strands,
        }
    }

    /// Calls `function`, whose code starts at `entry`.
    pub(crate) fn call(
        mut self,
        function: &Function,
        entry: &Routine,
        arguments: &'a mut [Argument],
        print: &mut dyn FnMut(&str),
    ) -> Result<Results> {
        let mismatch =
            || Error::invalid(&function.loc, format!("the arguments do not suit `{}`", function.name));
        if Argument::sketches(arguments).len() != entry.params.len() {
            return Err(mismatch());
        }
        for (position, argument) in arguments.iter_mut().take(entry.params.len()).enumerate() {
            let (ty, mutable) = (function.ty(function.params()[position]), function.mutable[position]);
            self.registers[entry.params[position]] =
                self.admit(argument, ty, mutable).ok_or_else(mismatch)?;
        }
        self.execute(self.code.targets[entry.start], print).map_err(|error| self.strands.abort(error))?;
        let results = entry.results.iter().zip(function.result_types());
        Ok(results.map(|(&result, ty)| Constant::from_bits(ty.scalar(), self.registers[result])).collect())
    }

    /// What a parameter's register holds, if the argument suits it.
    fn admit(&mut self, argument: &'a mut Argument, ty: Type, mutable: bool) -> Option<u64> {
        match (argument, ty) {
            (Argument::Scalar(value), Type::Scalar(ty)) => (value.ty() == ty).then(|| value.bits()),
            (Argument::Array(array), Type::Array(element)) => {
                let whole = (array.size() as u64).is_multiple_of(element.bytes());
                let bytes = if mutable {
                    Bytes::Mutable(array.bytes_mut()?)
                } else {
                    Bytes::ReadOnly(array.bytes()?)
                };
                whole.then(|| self.heap.insert(bytes, element, 0))
            }
            _ => None,
        }
    }

    fn execute(&mut self, mut next: usize, print: &mut dyn FnMut(&str)) -> Result<()> {
        let Code { steps, targets, .. } = self.code;

        loop {
            let step = &steps[next];
            next += 1;
            let registers = &mut self.registers;
            match *step {
                Step::Unary { function, to, x } => registers[to] = function(registers[x]),
                Step::Binary { function, to, a, b } => registers[to] = function(registers[a], registers[b]),
                Step::Ternary { function, to, operands: [a, b, c] } => {
                    registers[to] = function(registers[a], registers[b], registers[c]);
                }
                Step::Copy { to, from } => registers[to] = registers[from],
                Step::Hold { to, from } => {
                    let array = registers[from];
                    self.heap.hold(array);
                    self.heap.release(std::mem::replace(&mut registers[to], array));
                }

                Step::Alloc { to, element, length } => {
                    self.heap.release(std::mem::replace(&mut registers[to], NO_ARRAY));
                    registers[to] = self.heap.allocate(element, registers[length], self.clock.now())?;
                }
                Step::Len { to, element, array } => {
                    registers[to] =
                        self.heap.array(registers[array]).bytes.get().len() as u64 / element.bytes();
                }
                Step::Load { to, element } => {
                    let (bytes, place) = self.touch(element)?;
                    self.registers[to] = read(&bytes.get()[place], element.ty);
                }
                Step::Store { element, value } => {
                    let value = registers[value];
                    write(self.touch_to_write(element)?, value);
                }
                Step::Accumulate { function, element, value } => {
                    let value = registers[value];
                    let bytes = self.touch_to_write(element)?;
                    write(bytes, function(read(bytes, element.ty), value));
                }

                Step::Check { condition, report } if registers[condition] == 0 => {
                    return Err(self.fault(report));
                }
                Step::Check { .. } => {}
                Step::Print(report) => print(&self.fill(report).0),

                Step::Jump(target) => next = targets[target],
                Step::JumpIf(condition, target) if registers[condition] != 0 => next = targets[target],
                Step::JumpUnless(condition, target) if registers[condition] == 0 => next = targets[target],
                Step::JumpIf(..) | Step::JumpUnless(..) => {}
                Step::Call(target) => self.strand.callers.push(std::mem::replace(&mut next, targets[target])),
                Step::Return => match self.strand.callers.pop() {
                    Some(caller) => next = caller,
                    None => return Ok(()),
                },

                // While the clock knows of no loop, no array is shared.
                Step::EnterParallel if !self.finds_races => {}
                Step::EnterParallel => self.clock.enter_loop(),
                Step::BeginIteration => self.clock.begin_iteration(),
                Step::LeaveParallel => self.clock.leave_loop(),
                Step::Concurrent(step) => {
                    self.strand.next = next;
                    self.concurrent(step)?;
                    next = self.strand.next;
                }
                Step::AddTerm(series, term) => self.series[series].add(registers[term]),
                Step::Total(series, result) => {
                    registers[result] = self.series[series].total(registers[result])
                }
            }
        }
    }

    /// The array of an access and the place in it, unless that is outside it or raced for.
    #[inline(always)]
    fn touch(&mut self, element: Element) -> Result<(&mut Bytes<'a>, Range<usize>)> {
        let array = self.heap.array(self.registers[element.array]);
        let (index, size) = (self.registers[element.index], element.ty.bytes());
        let length = array.bytes.get().len() as u64 >> size.trailing_zeros();
        if index >= length {
            return Err(stray(self.code, element, &format!("is at index {index} of {length}")));
        }
        let place = (index * size) as usize..((index + 1) * size) as usize;
        if let Some(shadow) = array.shadow.as_mut().filter(|shadow| shadow.is_shared(&self.clock)) {
            shadow.record(place.clone(), element.site, &self.clock, &self.code.sites)?;
        }
        Ok((&mut array.bytes, place))
    }

    #[inline(always)]
    fn touch_to_write(&mut self, element: Element) -> Result<&mut [u8]> {
        let code = self.code;
        let (bytes, place) = self.touch(element)?;
        bytes.get_mut().get_mut(place).ok_or_else(|| stray(code, element, "writes a read-only array"))
    }

    /// A message's text, and the values in it.
    fn fill(&self, report: Report) -> (String, Vec<Constant>) {
        let report = &self.code.reports[report];
        let value = |&(register, ty)| Constant::from_bits(ty, self.registers[register]);
        let values: Vec<_> = report.values.iter().map(value).collect();
        (report.message.template.render(&values), values)
    }

    #[cold]
    fn fault(&self, report: Report) -> Error {
        let (message, values) = self.fill(report);
        let check = &self.code.reports[report];
        let loc = check.message.loc.clone();
        match check.kind.expect("a check has a kind") {
            FaultKind::Race => Error::Race { message, write: loc, other: check.message.other.clone() },
            kind => Error::Fault { kind, message, values, loc },
        }
    }
}

/// The error for an access that a front end or a pass should have ruled out.
#[cold]
fn stray(code: &Code, element: Element, what: &str) -> Error {
    Error::Internal(format!("the unchecked access at {} {what}", code.sites[element.site].loc))
}

#[inline]
fn read(bytes: &[u8], ty: Scalar) -> u64 {
    match *bytes {
        [byte] if ty == Scalar::Bool => (byte != 0).into(),
        [byte] => byte.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(bytes.try_into().expect("a scalar has 1, 2, 4 or 8 bytes")),
    }
}

#[inline]
fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}
