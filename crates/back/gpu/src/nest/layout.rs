//! The numbers that tell a kernel which iterations to run.
//!
//! A launch covers a box. Inside it lies the *core*, a box of whole *patches*; the rest is the *frame*.
//! An *item* is one iteration of the frame, or one patch of the core.

use super::domain::{Domain, PerAxis};
use trefoil_ir::{Constant, ThreadOp};

/// On the host these are `u32` and `u64`, and in a kernel values of those types.
#[derive(Clone, Default)]
pub struct Layout<Narrow = u32, Wide = u64> {
    pub axes: PerAxis<Axis<Narrow, Wide>>,
    pub positions: Narrow,
    /// The iterations of the frame, which are the first items.
    pub frame: Narrow,
    /// The item of the first patch. It starts a warp.
    pub first_patch: Narrow,
    pub items: Narrow,
    /// How many threads take items.
    pub workers: Narrow,
    /// The columns of a patch that is a loop, or the terms that each group of a sweep reduces.
    pub stretch: Narrow,
    /// The logarithm of the number of copies that a group keeps of a histogram.
    pub copies_shift: Narrow,
    /// The scratch memory of each worker.
    pub scratch_bytes: Wide,
}

/// Indices are extended to 64 bits by their sign.
#[derive(Clone, Copy, Default)]
pub struct Axis<Narrow = u32, Wide = u64> {
    pub start: Wide,
    pub count: Narrow,
    /// The same as `start + core_offset`, but the kernel can ask that it be aligned.
    pub core_start: Wide,
    pub core_offset: Narrow,
    pub core_count: Narrow,
    pub patches: Narrow,
}

impl Layout {
    /// For declaring a kernel's parameters.
    pub fn blank(axes: usize) -> Self {
        Self { axes: PerAxis::from_elem(Axis::default(), axes), ..Self::default() }
    }

    /// Patches of `[rows, columns]` cover the core, and may reach past its end.
    pub fn new(domain: &Domain, core: &Domain, [rows, columns]: [u64; 2]) -> Self {
        let sizes = [columns, rows].into_iter().chain(std::iter::repeat(1));
        let spans = domain.0.iter().zip(&core.0).rev();
        let mut axes: PerAxis<Axis> = (spans.zip(sizes))
            .map(|((whole, core), size)| Axis {
                start: whole.start as u64,
                count: whole.count as u32,
                core_start: core.start as u64,
                core_offset: (core.start - whole.start) as u32,
                core_count: core.count as u32,
                patches: core.count.div_ceil(size) as u32,
            })
            .collect();
        axes.reverse();
        let positions = domain.positions() as u32;
        let frame = positions - core.positions() as u32;
        let first_patch = frame.next_multiple_of(ThreadOp::WARP);
        let items = first_patch + axes.iter().map(|axis| axis.patches).product::<u32>();
        Self { axes, positions, frame, first_patch, items, ..Self::default() }
    }

    /// Visits the numbers in the order of a kernel's parameters.
    pub fn map<T>(&self, mut visit: impl FnMut(&'static str, Constant) -> T) -> Layout<T, T> {
        let axis = |axis: &Axis| Axis {
            start: visit("start", axis.start.into()),
            count: visit("count", axis.count.into()),
            core_start: visit("core_start", axis.core_start.into()),
            core_offset: visit("core_offset", axis.core_offset.into()),
            core_count: visit("core_count", axis.core_count.into()),
            patches: visit("patches", axis.patches.into()),
        };
        Layout {
            axes: self.axes.iter().map(axis).collect(),
            positions: visit("positions", self.positions.into()),
            frame: visit("frame", self.frame.into()),
            first_patch: visit("first_patch", self.first_patch.into()),
            items: visit("items", self.items.into()),
            workers: visit("workers", self.workers.into()),
            stretch: visit("stretch", self.stretch.into()),
            copies_shift: visit("copies_shift", self.copies_shift.into()),
            scratch_bytes: visit("scratch_bytes", self.scratch_bytes.into()),
        }
    }
}
