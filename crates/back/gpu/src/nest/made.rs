//! What the compiler makes when a call first needs it.

use std::sync::OnceLock;
use trefoil_ir::Result;
use trefoil_runtime::with_large_stack;

pub struct Made<T>(OnceLock<T>);

impl<T> Default for Made<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Send + Sync> Made<T> {
    pub fn made(&self) -> Option<&T> {
        self.0.get()
    }

    /// `make` gets a large stack.
    pub fn get(&self, make: impl FnOnce() -> T + Send) -> Result<&T> {
        self.0.get().map_or_else(|| with_large_stack(|| Ok(self.0.get_or_init(make))), Ok)
    }
}
