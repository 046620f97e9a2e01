//! Explains why a variable that a parallel loop assigns is no reduction.

use super::{Cell, infer::Inference};
use trefoil_ir::{Binary, Error, Inst, Op, Value};

const UPDATES: &str = "update it with one of `+ * min max & | ^`";

/// What is wrong with a cell, and the instruction at which that shows.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    /// A value that does not follow from the running one replaces it.
    Overwritten(Inst),
    /// Two operations update it.
    Mixed(Inst, [Binary; 2]),
    /// An operation that cannot reduce updates it.
    Operation(Inst),
    /// This running value is part of the term.
    Reads(Inst, Value),
    /// This condition on a running value decides the update.
    Decides(Inst, Value),
}

impl Inference<'_> {
    pub(super) fn refuse(&self, cell: Cell, flaw: Flaw) -> Error {
        let (f, name) = (self.cells.f, self.name(cell));
        let (inst, message, help) = match flaw {
            Flaw::Overwritten(inst) => (
                inst,
                format!(
                    "iterations of a parallel loop overwrite `{name}`, so its value would depend on their order"
                ),
                format!("declare `{name}` inside the loop, or {UPDATES}"),
            ),
            Flaw::Mixed(inst, [first, second]) => (
                inst,
                format!(
                    "a parallel loop updates `{name}` with both `{}` and `{}`",
                    symbol(first),
                    symbol(second)
                ),
                "a reduction has one operation, so give each its own variable, or drop `parallel`".into(),
            ),
            Flaw::Operation(inst) => (
                inst,
                format!(
                    "a parallel loop updates `{name}` in a way that depends on the order of its iterations"
                ),
                match f[inst].op {
                    Op::Fma => format!("write `{name} += a * b`, which `math=fast` may fuse"),
                    _ => format!("{UPDATES}, or drop `parallel`"),
                },
            ),
            Flaw::Reads(inst, value) => return self.refuse_read(inst, value),
            Flaw::Decides(inst, condition) => {
                let key = self.source_name(condition, Some(cell));
                (
                    inst,
                    format!("this tests `{key}` while other iterations of the parallel loop update it"),
                    format!(
                        "without a test, {UPDATES} or set a flag; only a running best may be tested, by one \
                         `<`, `<=`, `>` or `>=` of two numbers, as in `if v > best {{ best = v; index = i; }}`"
                    ),
                )
            }
        };
        Error::unsupported(&f[inst].loc, message, help)
    }

    /// For a cell that depends on another, but not as its payload.
    pub(super) fn refuse_follower(&self, cell: Cell, key: Value) -> Error {
        match self.fold(cell) {
            Err(flaw @ (Flaw::Reads(..) | Flaw::Decides(..))) => self.refuse(cell, flaw),
            _ => self.refuse_read(cell.assignment, key),
        }
    }

    /// For an effect that depends on a running value, through its operands or a branch around it.
    pub(super) fn refuse_effect(&self, effect: Inst, value: Value) -> Error {
        let data = &self.cells.f[effect];
        if !matches!(data.op, Op::Check(..)) || data.operands.iter().any(|&operand| self.taint.has(operand)) {
            return self.refuse_read(effect, value);
        }
        let name = self.source_name(value, None);
        Error::unsupported(
            &data.loc,
            format!(
                "this may fault, and whether it runs depends on `{name}`, which the parallel loop updates"
            ),
            format!("compute it before `{name}` is tested, or write `&` for `&&` and `|` for `||`"),
        )
    }

    fn refuse_read(&self, inst: Inst, value: Value) -> Error {
        let name = self.source_name(value, None);
        Error::unsupported(
            &self.cells.f[inst].loc,
            format!("this depends on `{name}` while other iterations of the parallel loop update it"),
            format!("use `{name}` only after the loop, or drop `parallel`"),
        )
    }

    /// The name of a cell that a value depends on: if possible, not that of `besides`.
    fn source_name(&self, value: Value, besides: Option<Cell>) -> &str {
        let is_besides = |&source: &Value| besides.is_some_and(|cell| cell.current == Some(source));
        let source = self.taint.sources(value).min_by_key(is_besides).expect("the value is a running one");
        self.name(self.by_current[&source])
    }

    fn name(&self, cell: Cell) -> &str {
        &self.cells.f[cell.variable].name
    }
}

fn symbol(op: Binary) -> &'static str {
    match op {
        Binary::Add => "+",
        Binary::Mul => "*",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        _ => op.name(),
    }
}
