//! Loads, stores and updates, as steps on their routes.

use super::{
    Access, Action, Effect, LineBuffer, Pattern, Route,
    lower::{Datum, Lowering, Resource},
    routes::Usage,
};
use crate::{interface::Argument, logic::Number};
use std::sync::Arc;
use trefoil_ir::{Binary, Compare, Inst, Op, Scalar, Table, Value};
use trefoil_netlist::Wire;

impl<'g> Lowering<'_, 'g> {
    pub fn access(&mut self, inst: Inst) -> Vec<Number<'g>> {
        let (f, data) = (self.f, &self.f[inst]);
        let (array, ty, index) =
            (data.operands[0], f.accessed_type(data), self.number(data.operands[1]).wire);
        let address = self.address(self.number(array).wire, index, ty);
        let bytes = match (&data.op, f.expression(array)) {
            (Op::Load(_), Some((Op::Table(table), _))) if self.is_on_chip(array) => {
                self.calculator.look_up(table, ty, index)
            }
            (Op::Load(_), _) => self.load_in_window(inst, address).unwrap_or_else(|| {
                let (enable, loaded) = (self.may_load(inst), self.source(8 * ty.bytes() as u32));
                self.issue_loads(inst, &[[enable, address]], vec![loaded]);
                loaded
            }),
            (op, _) => {
                let effect = if let Op::Accumulate(op) = *op { Effect::Update(op) } else { Effect::Store };
                let (class, value) = (self.roots.class(array), self.number(data.operands[2]));
                match self.usage(inst) {
                    Usage::Streamed { .. } => self.stream(inst, address, value),
                    _ => self.write(
                        class,
                        effect,
                        (address, self.number(data.operands[1]).range.high + 1),
                        value,
                    ),
                }
                return Vec::new();
            }
        };
        vec![Number::new(ty, if ty == Scalar::Bool { bytes.ne(0) } else { bytes })]
    }

    /// A load does not wait to learn whether its iteration is surplus. So it must keep within its array by itself.
    pub fn may_load(&mut self, load: Inst) -> Wire<'g> {
        let (f, scope) = (self.f, self.scope());
        let enable = scope.path & !scope.fault.happened;
        if scope.is_surplus.value().is_some() {
            return enable;
        }
        let [array, index] = [0, 1].map(|at| f[load].operands[at]);
        let parts = f.scalar(array).bytes() / f.accessed_type(&f[load]).bytes();
        let length = self.calculator.binary_int(Binary::Mul, self.datum(array)[1], parts.into());
        enable & self.calculator.compare(Compare::Lt, self.number(index), length)
    }

    /// Arrays are aligned to their elements, so the low bits are zeros.
    pub fn address(&self, base: Wire<'g>, index: Wire<'g>, ty: Scalar) -> Wire<'g> {
        let (zeros, bits) = (ty.bytes().ilog2(), self.memory.address_bits());
        (base.slice(zeros, bits - zeros) + index.resize(bits - zeros)).raised(zeros)
    }

    /// One step for loads like this one, from an enable and an address for each.
    pub fn issue_loads(&mut self, load: Inst, sites: &[[Wire<'g>; 2]], loaded: Vec<Wire<'g>>) {
        let (f, class, usage) = (self.f, self.roots.class(self.f[load].operands[0]), self.usage(load));
        let (is_swept, is_constant) = (self.is_swept(), !self.written.contains(&class));
        let cached = |line_buffer: Option<LineBuffer>| {
            let pattern = if line_buffer.is_some() && is_swept {
                Pattern::Stream
            } else {
                self.strides.pattern(f, load, is_swept)
            };
            Route::Cached { pattern, line_buffer, is_constant }
        };
        let (route, uses) = match usage {
            Usage::Read { line_buffer } => (cached(line_buffer), None),
            Usage::Coherent { is_shared } => {
                (Route::Coherent { effect: Effect::Load, is_shared }, Some(true))
            }
            _ => (cached(None), Some(false)),
        };
        let access = Access {
            array: self.array_name(class),
            route,
            types: vec![f.accessed_type(&f[load]); sites.len()],
        };
        let inputs =
            sites.iter().flat_map(|&[enable, address]| [enable, address, address.resize(0)]).collect();
        self.step(
            Action::Access(access),
            inputs,
            loaded,
            uses.map(|changes| (Resource::Arrays(class), changes)).as_slice(),
        );
    }

    /// A write that is not streamed. The address is that of one among so many elements.
    pub fn write(
        &mut self,
        class: Value,
        effect: Effect,
        (address, elements): (Wire<'g>, i128),
        value: Number<'g>,
    ) {
        let inputs = vec![self.enable(), address, value.wire.resize(8 * value.ty.bytes() as u32)];
        let (route, uses) = match self.usage_of(class) {
            Usage::Combined(op) => {
                // Twice as many places as elements keep those apart, wherever the array starts.
                let entries = (2 * elements).clamp(16, (self.memory.cache_bytes / 16).into()) as u32;
                (Route::Combined { op, entries: entries.next_power_of_two() }, None)
            }
            Usage::Coherent { is_shared } => {
                (Route::Coherent { effect, is_shared }, Some((Resource::Arrays(class), true)))
            }
            _ => unreachable!("the array is written, and not streamed"),
        };
        let access = Access { array: self.array_name(class), route, types: vec![value.ty] };
        self.step(Action::Access(access), inputs, Vec::new(), uses.as_slice());
    }

    pub fn usage(&self, access: Inst) -> Usage {
        self.usage_of(self.roots.class(self.f[access].operands[0]))
    }

    pub fn usage_of(&self, class: Value) -> Usage {
        self.routes.as_ref().map_or(Usage::Coherent { is_shared: true }, |routes| routes.usages[&class])
    }

    pub fn is_coherent(&self, access: Inst) -> bool {
        !self.is_on_chip(self.f[access].operands[0]) && matches!(self.usage(access), Usage::Coherent { .. })
    }

    /// Whether the items of the current body come in order, as in a sweep or in the body of the lanes themselves.
    pub fn is_swept(&self) -> bool {
        let scope = &self.scopes[self.scopes.len() - 1];
        scope.is_sweep || self.scopes.len() > 1 && scope.is_first.value().is_some()
    }

    pub fn array_name(&self, class: Value) -> String {
        self.f[class].name.as_deref().unwrap_or("array").into()
    }

    /// Whether an array is a table that becomes a ROM.
    pub fn is_on_chip(&self, array: Value) -> bool {
        let fits = |table: &Table| {
            table.bytes.len() <= self.memory.cache_bytes as usize && self.roots.is_alone(array)
        };
        matches!(self.f.expression(array), Some((Op::Table(table), _)) if self.f.cold || fits(table))
    }

    pub fn table(&mut self, inst: Inst, table: &Arc<Table>) -> Datum<'g> {
        let length = self.int(Scalar::U64, table.bytes.len() as i128 / i128::from(table.element.bytes()));
        if self.is_on_chip(self.f[inst].results[0]) {
            return vec![self.int(Scalar::U64, 0), length];
        }
        let address =
            self.argument(format!("table{}", self.interface.arguments.len()), Argument::Table(table.clone()));
        vec![Number::new(Scalar::U64, address.resize(self.memory.address_bits())), length]
    }
}
