//! Small arrays that lie behind a stream's status, so that one copy brings them all to the host.
//!
//! A copy to the host takes as long as a launch, whatever its size up to many kilobytes.

use crate::{datum::View, pool::Pool, stream::Commands};
use std::sync::{Arc, Weak};
use trefoil_ir::{Result, Scalar};
use trefoil_runtime::{Address, Reservation};

/// The room for arrays: enough for a few values from each group of a reduction on a large GPU.
const BYTES: u64 = 96 << 10;
/// Arrays start at multiples of this.
const ALIGNMENT: u64 = 64;

pub struct Annex {
    block: Address,
    /// The size of the status, which comes first.
    head: u64,
    /// A stack, which shrinks when the array on top has no views left.
    tenants: Vec<Tenant>,
    /// The start of the block, as it was after `mirrored_after` commands.
    mirror: Vec<u8>,
    mirrored_after: Option<u64>,
}

struct Tenant {
    end: u64,
    views: Weak<Option<Reservation>>,
}

impl Annex {
    /// The first `head` bytes are the caller's, and start as zeros.
    pub fn new(head: u64, pool: &Pool, commands: &mut Commands) -> Result<Self> {
        let block = pool.allocate_uncounted(head + BYTES)?;
        commands.start().clear(&block, head)?;
        Ok(Self { block, head, tenants: Vec::new(), mirror: Vec::new(), mirrored_after: None })
    }

    pub fn head(&self, element: Scalar) -> View {
        View::new(self.block.clone(), element, self.head)
    }

    /// Whether an array of this size fits now.
    pub fn has_room_for(&mut self, bytes: u64) -> bool {
        self.top().next_multiple_of(ALIGNMENT).saturating_add(bytes) <= self.head + BYTES
    }

    /// An array of unspecified contents, for which there is room.
    pub fn admit(&mut self, element: Scalar, bytes: u64, reservation: Option<Reservation>) -> View {
        let (offset, owner) = (self.top().next_multiple_of(ALIGNMENT), Arc::new(reservation));
        self.tenants.push(Tenant { end: offset + bytes, views: Arc::downgrade(&owner) });
        self.mirrored_after = None;
        View::owned_by(owner, Address { offset, ..self.block.clone() }, element, bytes)
    }

    pub fn holds(&self, at: &Address) -> bool {
        Arc::ptr_eq(&at.block, &self.block.block)
    }

    /// The block up to the end of its last array, after all commands so far.
    pub fn contents(&mut self, commands: &mut Commands) -> Result<&[u8]> {
        if self.mirrored_after != Some(commands.started()) {
            let top = self.top();
            self.mirror.resize(top as usize, 0);
            commands.read(&mut self.mirror, &self.block)?;
            self.mirrored_after = Some(commands.started());
        }
        Ok(&self.mirror)
    }

    fn top(&mut self) -> u64 {
        while self.tenants.pop_if(|tenant| tenant.views.strong_count() == 0).is_some() {}
        self.tenants.last().map_or(self.head, |tenant| tenant.end)
    }
}
