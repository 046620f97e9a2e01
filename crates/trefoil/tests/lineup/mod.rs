//! The devices that the test binaries of this crate run on. `TREFOIL_TEST_DEVICES` replaces all but `interp`.

use std::{iter, sync::LazyLock};
use trefoil::Device;

/// Looked up once, so that what is skipped is named once.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| trefoil_conformance::usual_devices().unwrap());

/// `interp`, and then the others.
pub fn names() -> impl Iterator<Item = &'static str> {
    iter::once("interp").chain(NAMES.iter().map(String::as_str).filter(|&name| name != "interp"))
}

/// Also opens the devices that only tests have.
pub fn open(name: &str) -> Device {
    Device::__from_back_end(trefoil_conformance::open_device(name).unwrap())
}
