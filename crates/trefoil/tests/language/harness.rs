//! Compares kernels on devices with their plain functions.

use crate::lineup;
use std::{
    cell::RefCell,
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    sync::{LazyLock, Once},
};
use trefoil::{Device, Error};

/// The first is `interp`.
pub static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| lineup::names().map(lineup::open).collect());

/// Calls a kernel as a function and on each device, and requires the same result or the same panic.
///
/// After a `;`, each `name = value` is made anew for every call, and compared afterwards too.
macro_rules! agree {
    ($($kernel:ident)::+ $(<$($generic:tt),*>)? ($($arg:expr),*) $(; $($name:ident = $initial:expr),*)?) => {
        $crate::harness::compare(
            || {
                $($(let mut $name = $initial;)*)?
                ($($kernel)::+ $(::<$($generic),*>)? ($($arg),*), $($($name,)*)?)
            },
            |device| {
                $($(let mut $name = $initial;)*)?
                Ok(($($kernel)::+ ::run $(::<$($generic),*>)? (device, $($arg),*)?, $($($name,)*)?))
            },
            true,
        )
    };
}

/// As `agree!`, for a call that must panic.
macro_rules! faults {
    ($kernel:ident ($($arg:expr),*)) => {
        $crate::harness::compare(|| $kernel($($arg),*), |device| $kernel::run(device, $($arg),*), false)
    };
}

/// A panic's message, and its place unless that is in the standard library.
type Panic = (String, Option<String>);

thread_local! {
    /// Holds a value while this thread expects panics.
    static CAUGHT: RefCell<Option<Panic>> = const { RefCell::new(None) };
}

fn catch<T>(function: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let payload = info.payload();
            let message =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let place =
                info.location().filter(|place| place.file().contains("tests")).map(ToString::to_string);
            match CAUGHT.take() {
                Some(_) => CAUGHT.set(Some((message.unwrap_or_default().into(), place))),
                None => report(info),
            }
        }));
    });
    CAUGHT.set(Some(Panic::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(function));
    let caught = CAUGHT.take();
    outcome.map_err(|_| caught.unwrap())
}

/// Values are compared as `Debug` text, which tells -0 from 0 and takes all NaNs as one.
#[track_caller]
pub fn compare<T: Debug>(
    plain: impl FnOnce() -> T,
    run: impl Fn(&Device) -> trefoil::Result<T>,
    returns: bool,
) {
    let expected = catch(plain);
    assert_eq!(expected.is_ok(), returns, "the plain function gave {expected:?}");
    for device in &*DEVICES {
        match (&expected, run(device)) {
            (Ok(expected), Ok(found)) => {
                assert_eq!(format!("{found:?}"), format!("{expected:?}"), "on {device:?}")
            }
            (Err((expected, place)), Err(Error::Fault { message, location, .. })) => {
                assert_eq!(&message, expected, "on {device:?}");
                assert!(
                    place.as_ref().is_none_or(|place| *place == location.to_string()),
                    "{location} is not {place:?}"
                );
            }
            (_, found) => panic!("{device:?} gave {found:?}, and the plain function {expected:?}"),
        }
    }
}

/// Reproducible bits.
pub fn noise(len: usize) -> impl Iterator<Item = u64> {
    (1..=len as u64).map(|i| {
        let x = i.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 7
    })
}

/// Integers from -100 to 100.
pub fn ints(len: usize) -> Vec<i32> {
    noise(len).map(|bits| (bits % 201) as i32 - 100).collect()
}

/// Quarters from -25 to 25, whose sums are exact in any order.
pub fn floats(len: usize) -> Vec<f32> {
    ints(len).into_iter().map(|int| int as f32 / 4.0).collect()
}
