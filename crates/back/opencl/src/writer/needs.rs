//! What a kernel asks of a device and its compiler, beyond what every one gives.

use trefoil_ir::{Binary, Function, InstData, Loc, Op, Scalar, ThreadOp, Unary, Value};
use trefoil_runtime::Kernel;

/// For each optional feature, the first place that depends on it.
#[derive(Default)]
pub struct Needs {
    /// Any `f64`.
    pub doubles: Option<Loc>,
    /// Atomics of 64 bits.
    pub wide_atomics: Option<Loc>,
    /// Subnormal `f32` numbers.
    pub subnormals: Option<Loc>,
    /// Correctly rounded division and square roots of `f32`.
    pub rounded_division: Option<Loc>,
    /// That products and sums are not fused.
    pub unfused: Option<Loc>,
}

impl Needs {
    /// Goes through the kernels and their cold functions.
    pub fn of(kernels: &[Kernel]) -> Self {
        let mut needs = Self::default();
        for f in kernels.iter().flat_map(|kernel| kernel.module.functions.values()) {
            let ends = f.params().iter().chain(&f[f.body].yields);
            note(&mut needs.doubles, has_scalar(f, ends, Scalar::F64), &f.loc);
            f.walk(f.body).for_each(|inst| needs.add(f, &f[inst]));
        }
        needs
    }

    pub fn of_instruction(f: &Function, inst: &InstData) -> Self {
        let mut needs = Self::default();
        needs.add(f, inst);
        needs
    }

    /// The options for `clBuildProgram`. Warnings are off, since some compilers print them.
    pub fn build_options(&self) -> &'static str {
        match self.rounded_division {
            Some(_) => "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt",
            None => "-cl-std=CL1.2 -w",
        }
    }

    fn add(&mut self, f: &Function, inst: &InstData) {
        let has = |ty| has_scalar(f, inst.operands.iter().chain(&inst.results), ty);
        let (singles, doubles) = (has(Scalar::F32), has(Scalar::F64));
        note(&mut self.doubles, doubles, &inst.loc);

        let is_atomic = matches!(inst.op, Op::Accumulate(_) | Op::Thread(ThreadOp::FetchAdd))
            && !matches!(f.expression(inst.operands[0]), Some((Op::Thread(ThreadOp::Private(_)), _)));
        note(&mut self.wide_atomics, is_atomic && f.accessed_type(inst).bytes() == 8, &inst.loc);

        let computes = match inst.op {
            Op::Unary(Unary::Neg | Unary::Abs) | Op::Binary(Binary::CopySign) => false,
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Fma | Op::Accumulate(_) => true,
            Op::Cast(_) => singles && doubles,
            _ => false,
        };
        if computes && !inst.fast {
            let divides = matches!(inst.op, Op::Binary(Binary::Div) | Op::Unary(Unary::Sqrt));
            note(&mut self.subnormals, singles, &inst.loc);
            note(&mut self.rounded_division, singles && divides, &inst.loc);
            note(&mut self.unfused, singles || doubles, &inst.loc);
        }
    }
}

fn has_scalar<'a>(f: &Function, mut values: impl Iterator<Item = &'a Value>, ty: Scalar) -> bool {
    values.any(|&value| f.ty(value) == ty.into())
}

fn note(need: &mut Option<Loc>, arises: bool, loc: &Loc) {
    if arises {
        need.get_or_insert_with(|| loc.clone());
    }
}
