//! Runs one nest, with a share of its iterations on each rank.
#![allow(unsafe_code)]

use crate::{
    array::{Held, Spread, View},
    call::Call,
    merge::{self, Merge, Rule},
};
use std::{ops::Range, sync::Arc};
use trefoil_envelope::{Datum, Layout, Nest, Tally, the_loop};
use trefoil_ir::{Constant, Reducer, Result};
use trefoil_passes::analysis::{ByteRanges, Reach};
use trefoil_runtime::info;

/// From so many runs on, a share is whole runs of the fixed order, whose terms need not travel.
const RUNS_FOR_ROUNDING: i128 = 64;
/// An array gets several windows if that saves half of one, and this much. Each new shape is compiled.
const WORTH_PARTING: u64 = 1 << 16;

/// What the ranks do to one array.
struct Use {
    array: Arc<Spread>,
    /// For each rank.
    needed: Vec<ByteRanges>,
    written: Vec<ByteRanges>,
    merge: Option<Merge>,
}

/// The same for all nests, so that what one leaves on a rank is what the next needs there.
fn shares(all: &Range<i128>, ranks: usize) -> Vec<Range<i128>> {
    let (count, ranks, run) = (all.end - all.start, ranks as i128, i128::from(Reducer::RUN));
    let unit = if count / ranks >= RUNS_FOR_ROUNDING * run { run } else { 1 };
    let cut = |rank: i128| all.end.min(all.start + (count * rank + ranks * unit - 1) / (ranks * unit) * unit);
    (0..ranks).map(|rank| cut(rank)..cut(rank + 1)).collect()
}

impl Call<'_> {
    pub fn nest(&mut self, nest: &Nest<View>, data: &[Datum<View>]) -> Result<Vec<Constant>> {
        let (all, initial) = nest.start(data);
        if all.is_empty() {
            return Ok(initial);
        }
        let shares = shares(&all, self.group().ranks);
        let reach = |share: &Range<i128>| {
            if share.is_empty() { Reach::default() } else { nest.reach(data, share.clone()) }
        };
        let (reaches, mut tally) =
            (Vec::from_iter(shares.iter().map(reach)), Tally::new(nest.function(), all, initial));
        if let Some(uses) = uses(nest, data, &reaches) {
            self.round(nest, data, &shares, &reaches, &uses, &mut tally)?;
            return Ok(tally.finish());
        }
        info!(
            "{}: the ranks take turns, since they may use one array in several ways",
            the_loop(nest.function()).loc
        );
        for rank in (0..shares.len()).filter(|&rank| !shares[rank].is_empty()) {
            let (mut alone, mut reached) = (vec![0..0; shares.len()], vec![Reach::default(); shares.len()]);
            (alone[rank], reached[rank]) = (shares[rank].clone(), reaches[rank].clone());
            let uses = uses(nest, data, &reached).expect("one rank contests nothing");
            self.round(nest, data, &alone, &reached, &uses, &mut tally)?;
        }
        Ok(tally.finish())
    }

    fn round(
        &mut self,
        nest: &Nest<View>,
        data: &[Datum<View>],
        shares: &[Range<i128>],
        reaches: &[Reach],
        uses: &[Use],
        tally: &mut Tally,
    ) -> Result<()> {
        let (group, program) = (self.group(), self.program);
        let (share, layout) = (shares[group.rank].clone(), layout(nest, data, &reaches[group.rank]));
        let windows = || {
            let arrays = layout.arrays.iter().filter(|_| !share.is_empty());
            arrays
                .flat_map(|own| own.windows.iter().map(move |window| (own, own.array.place(window.clone()))))
        };
        group.agree(windows().try_for_each(|(own, bytes)| own.array.array.make_room(bytes)))?;

        let mut earlier = Vec::new();
        for Use { array, needed, merge, .. } in uses {
            array.fetch(group, needed.iter().cloned().enumerate())?;
            earlier.push(merge.as_ref().map(|merge| merge.start(group, array)));
        }
        let held: Vec<(Held, bool)> =
            windows().map(|(own, bytes)| (own.array.array.held(bytes), own.is_mutable)).collect();
        let outcome = self.locally(|device| {
            tally.run_apart(share.clone(), |part| {
                // SAFETY: an array's windows do not meet, nor do two views of one unless both are only read.
                let windows = held.iter().map(|(held, mutable)| unsafe { held.borrow(*mutable) });
                nest.run(program, data, &layout, windows, part, |program, arguments| {
                    device.run(program, arguments)
                })
            })
        });
        for (Use { array, written, merge, .. }, earlier) in uses.iter().zip(earlier) {
            written.iter().enumerate().for_each(|(rank, bytes)| array.directory().note_write(rank, bytes));
            if let Some((merge, earlier)) = merge.as_ref().zip(earlier) {
                merge.finish(group, array, &earlier)?;
                merge
                    .homes
                    .iter()
                    .for_each(|(home, bytes)| array.directory().note_write(*home, &bytes.clone().into()));
            }
        }
        let records = self.conclude(nest.function(), outcome)?;
        shares.iter().zip(records).for_each(|(share, record)| tally.absorb(share.clone(), &record));
        Ok(())
    }
}

fn layout(nest: &Nest<View>, data: &[Datum<View>], reach: &Reach) -> Layout<View> {
    let [whole, parted] = [false, true].map(|may_part| Layout::new(nest, data, reach, may_part));
    let spared = whole.arrays.iter().zip(&parted.arrays).filter(|(whole, _)| !whole.array.array.is_on_host());
    let is_worth_it =
        spared.into_iter().any(|(whole, parted)| whole.bytes() > 2 * parted.bytes() + WORTH_PARTING);
    if is_worth_it { parted } else { whole }
}

/// None if ranks may write the same bytes in ways that cannot be merged.
fn uses(nest: &Nest<View>, data: &[Datum<View>], reaches: &[Reach]) -> Option<Vec<Use>> {
    let views: Vec<(usize, &View)> =
        data.iter().enumerate().filter_map(|(param, datum)| Some((param, datum.as_array()?))).collect();
    let mut uses = Vec::<Use>::new();
    for array in views.iter().map(|(_, view)| &view.array) {
        if uses.iter().any(|earlier| Arc::ptr_eq(&earlier.array, array)) {
            continue;
        }
        let own = || views.iter().filter(|(_, view)| Arc::ptr_eq(&view.array, array));
        let of_each_rank = |is_written: bool| -> Vec<ByteRanges> {
            let of = |reach: &Reach| {
                let usages = own().filter_map(|(param, view)| Some((reach.usages.get(*param)?, view)));
                let placed = usages.flat_map(|(usage, view)| {
                    (if is_written { &usage.written } else { &usage.needed })
                        .iter()
                        .map(|bytes| view.place(bytes))
                });
                placed.collect()
            };
            reaches.iter().map(of).collect()
        };
        let (mut needed, written) = (of_each_rank(false), of_each_rank(true));
        let (contested, mut merge) = (merge::contested(&written), None);
        if !contested.is_empty() {
            let touches = reaches.iter().flat_map(|reach| &reach.touches).filter(|touch| {
                own().any(|(param, view)| {
                    *param == touch.param && contested.meets(&view.place(touch.bytes.clone()).into())
                })
            });
            let f = nest.function();
            let rule = Rule::for_accesses(
                touches.map(|touch| (&f[touch.access].op, f.accessed_type(&f[touch.access]))),
            )?;
            let rule = rule.aligned_to(&written, &contested)?;
            let merge = merge.insert(Merge::new(rule, &written, &contested));
            needed = needed.into_iter().enumerate().map(|(rank, needed)| merge.needs(rank, needed)).collect();
        }
        uses.push(Use { array: array.clone(), needed, written, merge });
    }
    Some(uses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_cover_the_loop() {
        assert_eq!(shares(&(-3..7), 4), [-3..0, 0..2, 2..5, 5..7]);
        assert_eq!(shares(&(0..1), 3), [0..1, 1..1, 1..1]);
        assert_eq!(shares(&(1..1_000_000), 2), [1..503_809, 503_809..1_000_000]);
    }
}
