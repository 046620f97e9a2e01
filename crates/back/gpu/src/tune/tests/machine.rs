//! Runs one thread after another, which is enough for code without barriers.

use std::collections::{BTreeSet, HashMap};
use trefoil_ir::{
    Approximation, Constant, Function, InstData, Label, Op, Region, Scalar, ThreadOp, Value, Variable, eval,
};

/// Arrays, which start at multiples of 16.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub arrays: Vec<Vec<u8>>,
    /// The arrays and offsets of all bytes that were read or written.
    pub touched: BTreeSet<(usize, usize)>,
}

/// Calls a function. An array is passed as its position in the memory.
pub fn call(f: &Function, arguments: &[Constant], memory: &mut Memory) -> Vec<Constant> {
    let arrays = memory.arrays.len();
    let mut machine = Machine { f, memory, values: HashMap::new(), variables: HashMap::new() };
    let results = machine.region(f.body, arguments).unwrap();
    memory.arrays.truncate(arrays);
    memory.touched.retain(|&(array, _)| array < arrays);
    results
}

struct Machine<'a> {
    f: &'a Function,
    memory: &'a mut Memory,
    values: HashMap<Value, Constant>,
    variables: HashMap<Variable, Constant>,
}

/// Values, unless an `Exit` is under way.
type Flow = Result<Vec<Constant>, Label>;

impl Machine<'_> {
    fn region(&mut self, region: Region, arguments: &[Constant]) -> Flow {
        let f = self.f;
        self.define(&f[region].params, arguments);
        for &inst in &f[region].insts {
            let results = self.inst(&f[inst], self.get(&f[inst].operands))?;
            self.define(&f[inst].results, &results);
        }
        Ok(self.get(&f[region].yields))
    }

    fn define(&mut self, names: &[Value], values: &[Constant]) {
        assert_eq!(names.len(), values.len());
        for (&name, &value) in names.iter().zip(values) {
            assert!(self.f.ty(name).is_array() || self.f.scalar(name) == value.ty());
            self.values.insert(name, value);
        }
    }

    fn get(&self, names: &[Value]) -> Vec<Constant> {
        names.iter().map(|name| self.f.constant(*name).unwrap_or_else(|| self.values[name])).collect()
    }

    fn inst(&mut self, inst: &InstData, x: Vec<Constant>) -> Flow {
        Ok(match inst.op {
            Op::If => self.region(inst.regions[usize::from(x[0].bits() == 0)], &[])?,
            Op::Loop => self.repeat(inst, std::iter::repeat(None), x)?,
            Op::For => {
                let indices =
                    (x[0].as_int()..x[1].as_int()).map(|index| Some(Constant::int(x[0].ty(), index)));
                self.repeat(inst, indices, x[2..].into())?
            }
            Op::Block(own) => self
                .region(inst.regions[0], &[])
                .or_else(|label| if label == own { Ok(vec![]) } else { Err(label) })?,
            Op::Exit(label) => return Err(label),
            Op::Declare(variable) | Op::Set(variable) => {
                self.variables.insert(variable, x[0]);
                vec![]
            }
            Op::Get(variable) => vec![self.variables[&variable]],
            Op::Len => {
                let bytes = self.memory.arrays[x[0].bits() as usize].len() as u64;
                vec![(bytes / self.f.scalar(inst.operands[0]).bytes()).into()]
            }
            Op::Thread(ThreadOp::Shared(ty) | ThreadOp::Private(ty)) => {
                self.memory.arrays.push(vec![0; (x[0].bits() * ty.bytes()) as usize]);
                vec![(self.memory.arrays.len() as u64 - 1).into()]
            }
            Op::Load(ty) | Op::Thread(ThreadOp::LoadOnce(ty) | ThreadOp::LoadMany(ty, _)) => {
                let bytes = self.bytes(inst, &x, ty, inst.results.len());
                let element =
                    |nth| Constant::from_bits(ty, trefoil_envelope::routine::element(bytes, nth, ty));
                (0..inst.results.len() as u64).map(element).collect()
            }
            Op::Store | Op::Thread(ThreadOp::StoreMany) => {
                let bytes = self.bytes(inst, &x, x[2].ty(), x.len() - 2);
                for (place, value) in bytes.chunks_mut(x[2].ty().bytes() as usize).zip(&x[2..]) {
                    place.copy_from_slice(&value.bits().to_le_bytes()[..place.len()]);
                }
                vec![]
            }
            Op::Thread(ThreadOp::Approximate(function)) => {
                vec![estimate(function, x[0].as_float() as f32).into()]
            }
            ref op => vec![eval::pure(op, &x).unwrap()],
        })
    }

    fn repeat(
        &mut self,
        inst: &InstData,
        indices: impl Iterator<Item = Option<Constant>>,
        mut carried: Vec<Constant>,
    ) -> Flow {
        for index in indices {
            carried = self.region(inst.regions[0], &[index.as_slice(), &carried].concat())?;
            if carried.remove(0).bits() == 0 {
                break;
            }
        }
        Ok(carried)
    }

    fn bytes(&mut self, inst: &InstData, x: &[Constant], ty: Scalar, count: usize) -> &mut [u8] {
        assert!(ty.bytes() <= self.f.scalar(inst.operands[0]).bytes(), "it is wider than the elements");
        let (array, start) = (x[0].bits() as usize, (x[1].bits() * ty.bytes()) as usize);
        let place = start..start + count * ty.bytes() as usize;
        assert!(start.is_multiple_of(place.len()), "{place:?} is not aligned");
        self.memory.touched.extend(place.clone().map(|offset| (array, offset)));
        &mut self.memory.arrays[array][place]
    }
}

fn estimate(function: Approximation, x: f32) -> f32 {
    match function {
        // As far off as the hardware may be, to either side.
        Approximation::Reciprocal if x.recip().is_normal() => {
            let off = f64::from(x).recip() * (1.0 + if x.to_bits().is_multiple_of(3) { 5e-8 } else { -5e-8 });
            off as f32
        }
        Approximation::Reciprocal => x.recip(),
        Approximation::ReciprocalSqrt => x.sqrt().recip(),
        Approximation::Sqrt => x.sqrt(),
        Approximation::Exp2 => x.exp2(),
        Approximation::Log2 => x.log2(),
        Approximation::Sin => (x * std::f32::consts::TAU.recip() * std::f32::consts::TAU).sin(),
        Approximation::Cos => (x * std::f32::consts::TAU.recip() * std::f32::consts::TAU).cos(),
    }
}
