//! Finds where each array value is last used, so that temporaries are freed as early as they can be.

use std::collections::HashMap;
use trefoil_ir::{Definition, Function, Inst, Op, Region, Value};

/// A moment in the run of a region.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Point {
    /// The region has its parameters.
    Entry(Region),
    /// A sequential loop has taken its initial values.
    LoopStart(Inst),
    After(Inst),
    /// The owner has taken what the region yields.
    Yielded(Region),
}

pub(super) struct Lifetimes {
    ending: HashMap<Point, Vec<Value>>,
}

impl Lifetimes {
    pub(super) fn of_arrays(function: &Function) -> Self {
        let mut ends = HashMap::new();
        let mut extend = |values: &[Value], point: &dyn Fn(Value) -> Point| {
            for &value in values.iter().filter(|&&value| function.ty(value).is_array()) {
                let end = ends.entry(value).or_insert_with(|| point(value));
                // A region's yields are met before its instructions, but come after them.
                if !matches!(end, Point::Yielded(_)) {
                    *end = point(value);
                }
            }
        };
        extend(function.params(), &|value| birth(function, value));
        for inst in function.walk(function.body) {
            let data = &function[inst];
            extend(&data.results, &|value| birth(function, value));
            extend(&data.operands, &|value| match owner_beside(function, inst, value) {
                owner if owner == inst && matches!(data.op, Op::Loop | Op::For) => Point::LoopStart(inst),
                owner => Point::After(owner),
            });
            for &region in &data.regions {
                extend(&function[region].params, &|value| birth(function, value));
                extend(&function[region].yields, &|value| match function.region_of(value) == region {
                    true => Point::Yielded(region),
                    false => Point::After(owner_beside(function, inst, value)),
                });
            }
        }
        let mut ending = HashMap::<_, Vec<_>>::new();
        ends.into_iter().for_each(|(value, end)| ending.entry(end).or_default().push(value));
        Self { ending }
    }

    pub(super) fn take_ending_at(&mut self, point: Point) -> Vec<Value> {
        self.ending.remove(&point).unwrap_or_default()
    }
}

fn birth(function: &Function, array: Value) -> Point {
    match function[array].definition {
        Definition::Result(inst, _) => Point::After(inst),
        _ => Point::Entry(function.region_of(array)),
    }
}

/// The instruction in `value`'s own region that is `inst` or holds it.
fn owner_beside(function: &Function, inst: Inst, value: Value) -> Inst {
    let mut owners = std::iter::successors(Some(inst), |&inst| function[function[inst].parent].owner);
    let region = function.region_of(value);
    owners.find(|&owner| function[owner].parent == region).expect("a value is used within its region")
}
