//! The parts of the machine, and what a `Locale` reserves of them.
#![allow(unsafe_code)]

use crate::{
    failure::{Failure, Outcome},
    jni::{Argument, Env, Local},
};
use std::sync::{Mutex, PoisonError};
use trefoil_ir::{Error, Loc};
use trefoil_runtime::{Binding, DeviceState, HostBlock, Place, PlaceKind, Reservation, Spec};

/// A `trefoil.Place`, with all within it.
pub fn describe(env: Env, place: &Place) -> Outcome<Local> {
    // The JVM counts this for the whole call, in which each level holds two references while it describes the next.
    env.reserve(64)?;
    let class = env.find_class("trefoil/Place")?;
    let children = env.array_of(&class, place.children.iter().map(|child| describe(env, child).map(Some)))?;
    let kind = match place.kind {
        PlaceKind::Machine => "MACHINE",
        PlaceKind::Node => "NODE",
        PlaceKind::Cache(_) => "CACHE",
        PlaceKind::Core => "CORE",
        PlaceKind::Accelerator => "ACCELERATOR",
    };
    let parts = [
        env.string(kind)?,
        env.string(&place.name)?,
        env.string(&place.device)?,
        env.longs(&Vec::from_iter(place.cpus.iter().map(|&cpu| cpu as u64)))?,
        children,
    ];
    let arguments =
        parts.iter().map(|part| Argument::from(&**part)).chain([Argument::Number(place.bytes.into())]);
    let descriptor = "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;[J[Ltrefoil/Place;J)V";
    env.construct(&class, env.method(&class, "<init>", descriptor, false)?, &Vec::from_iter(arguments))
}

/// Cores, the memory of their nodes, and a cap on that.
pub struct Site {
    state: DeviceState,
    binding: Option<Binding>,
}

/// The memory of a `ScopedMemory`. Java may hold on to its buffer after the scope has ended.
pub struct Scoped {
    block: HostBlock,
    reservation: Mutex<Option<Reservation>>,
}

impl Site {
    pub fn open(name: &str) -> Outcome<Self> {
        let open = |spec: Spec| {
            if spec.kind() != "cpu" {
                let message =
                    format!("a locale's threads run on `cpu`, not on `{name}`; see `AcceleratableLocale`");
                return Err(Error::invalid(&Loc::default(), message));
            }
            spec.allow_one_device()?;
            Ok(Self { state: DeviceState::new(&spec, &Binding::KEYS)?, binding: Binding::read(&spec)? })
        };
        Spec::parse(name).and_then(open).map_err(Failure::of_name)
    }

    pub fn bind_thread(&self) -> Outcome<()> {
        Ok(self.binding.as_ref().map_or(Ok(()), Binding::bind_thread)?)
    }

    pub fn allocate(&self, bytes: u64) -> Outcome<Scoped> {
        let allocate = || {
            self.binding.as_ref().map_or_else(|| HostBlock::zeroed(bytes), |binding| binding.allocate(bytes))
        };
        let (block, reservation) = self.state.ledger().reserve(bytes, allocate)?;
        Ok(Scoped { block, reservation: Mutex::new(Some(reservation)) })
    }
}

impl Scoped {
    /// It must be unreachable before this is dropped.
    pub fn buffer(&self, env: Env) -> Outcome<Local> {
        env.direct_buffer(&self.block)
    }

    pub fn close(&self) {
        self.reservation.lock().unwrap_or_else(PoisonError::into_inner).take();
        // SAFETY: only Java reads it, where any bytes are valid.
        unsafe { self.block.discard() };
    }
}
