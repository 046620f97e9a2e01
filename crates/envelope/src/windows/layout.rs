//! The windows that some iterations of a nest need.

use super::{Cut, Nest, form::Form};
use crate::Datum;
use std::ops::Range;
use trefoil_passes::analysis::{ByteRanges, Reach};

/// What an array of so many bytes takes on the device.
pub fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(64)
}

/// The windows of all of a nest's arrays.
pub struct Layout<A> {
    /// Each once, in the order of the parameters.
    pub arrays: Vec<Windows<A>>,
    pub(super) form: Form,
}

/// Those of one array.
pub struct Windows<A> {
    pub array: A,
    /// The first that it is passed for.
    pub param: usize,
    pub is_mutable: bool,
    /// Of whole elements, in rising order. There is one at least, though it may be empty.
    pub windows: Vec<Range<u64>>,
}

impl<A: Cut> Windows<A> {
    /// What they take on the device.
    pub fn bytes(&self) -> u64 {
        let all = self.windows.iter().map(|window| padded(window.end - window.start)).sum();
        if self.array.is_in_place() { 0 } else { all }
    }
}

impl<A: Cut> Layout<A> {
    /// Unless it `may_part`, an array has one window, with all that lies between its accesses.
    pub fn new(nest: &Nest<A>, data: &[Datum<A>], Reach { touches, .. }: &Reach, may_part: bool) -> Self {
        let (mut arrays, mut form) = (Vec::<Windows<A>>::new(), Form::default());
        for (param, stored) in
            data.iter().enumerate().filter_map(|(param, datum)| Some((param, datum.as_array()?)))
        {
            if arrays.iter().any(|earlier| earlier.array.is(stored)) {
                continue;
            }
            let params: Vec<_> = (param..data.len())
                .filter(|&at| data[at].as_array().is_some_and(|other| other.is(stored)))
                .collect();
            let (own, size) =
                (touches.iter().filter(|touch| params.contains(&touch.param)), stored.element().bytes());
            let spans: ByteRanges = own
                .clone()
                .map(|touch| touch.bytes.start / size * size..touch.bytes.end.next_multiple_of(size))
                .collect();
            let windows = if stored.is_in_place() || params.iter().any(|&at| nest.pinned[at]) {
                Vec::from_iter(Some(0..stored.bytes()))
            } else if may_part && !spans.is_empty() {
                spans.iter().collect()
            } else {
                Vec::from_iter(Some(
                    spans.iter().reduce(|first, last| first.start..last.end).unwrap_or_default(),
                ))
            };
            let first = form.windows.len();
            for touch in own {
                let nth = windows.partition_point(|window| window.end <= touch.bytes.start);
                form.redirected.extend((nth > 0).then_some((touch.access, first + nth)));
            }
            form.windows.extend(windows.iter().map(|_| params.clone()));
            let is_mutable = params.iter().any(|&at| nest.function.mutable[at]);
            arrays.push(Windows { array: stored.clone(), param, is_mutable, windows });
        }
        Self { arrays, form }
    }

    /// What they all take on the device.
    pub fn bytes(&self) -> u64 {
        self.arrays.iter().map(Windows::bytes).sum()
    }
}
