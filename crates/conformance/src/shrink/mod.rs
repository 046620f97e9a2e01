//! Makes a failing case small.
//!
//! It tries one small change after another, keeps each after which the case still fails, and starts
//! over until none helps. A change may add a race or an endless loop, which the caller's test must
//! tell from the failure that it is after.

mod arguments;
mod edit;
mod tidy;

use crate::Case;

/// A small case for which `still_fails` holds, as it must for `case`. It only sees verified modules.
pub fn shrink(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    let mut accept =
        |candidate: &Case| trefoil_ir::verify(&candidate.module).is_ok() && still_fails(candidate);
    loop {
        let edited = improve(&mut case, edit::all, |case, edit| tidy::tidied(edit.apply(case)), &mut accept);
        let simplified = improve(&mut case, arguments::all, |case, change| change.apply(case), &mut accept);
        if !edited && !simplified {
            return case;
        }
    }
}

/// Goes once through the changes that `list` gives. Returns whether it kept any.
fn improve<Change>(
    case: &mut Case,
    list: impl Fn(&Case) -> Vec<Change>,
    apply: impl Fn(&Case, &Change) -> Case,
    accept: &mut impl FnMut(&Case) -> bool,
) -> bool {
    let (mut changes, mut next, mut improved) = (list(case), 0, false);
    while let Some(change) = changes.get(next) {
        let candidate = apply(case, change);
        if accept(&candidate) {
            (changes, improved) = (list(&candidate), true);
            *case = candidate;
        } else {
            next += 1;
        }
    }
    improved
}

/// Numbers nearer to zero than this one, the boldest first.
fn smaller_numbers(number: i128) -> Vec<i128> {
    let sign = number.signum();
    let mut numbers = vec![0, sign, number / 16, number / 2, number - number / 8, number - sign];
    numbers.retain(|smaller| smaller.abs() < number.abs());
    // Stepping down by one from far up would take too long.
    numbers.retain(|&smaller| smaller != number - sign || number.abs() <= 64);
    numbers.sort_by_key(|smaller| smaller.abs());
    numbers.dedup();
    numbers
}
