//! Arrays that stay on a device.
//!
//! The primitives of each kept array lie in one block of the device's memory, row after row. An array of
//! references has a *shadow*: a private copy in Java's heap, which programs use in its place.

use crate::{
    copy::Bytes,
    device::Opened,
    failure::{Failure, Outcome},
    identity::Identities,
    jni::{Env, Global, Local, Object},
    upcalls::Upcalls,
};
use smallvec::SmallVec;
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::{
        Arc, PoisonError, RwLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
};
use trefoil_ir::Scalar;
use trefoil_jvm::{
    Span,
    descriptor::{Name, scalar, spelled},
};
use trefoil_runtime::{ArrayRef, Device, Memory};

/// All kept arrays of all devices, by `System.identityHashCode`.
static ALL: RwLock<BTreeMap<i32, SmallVec<[Arc<KeptArray>; 1]>>> = RwLock::new(BTreeMap::new());

pub struct KeptArray {
    array: Global,
    hash: i32,
    pub length: i32,
    pub contents: Contents,
    pub keeper: Arc<Keeper>,
}

pub enum Contents {
    /// The block, and the first element there. An empty row has a start of its own beyond the block.
    Numbers(Arc<Block>, u64),
    References {
        shadow: Global,
        /// If it is all of a block, in rows of one length: the block, and the lengths of the further axes.
        grid: Option<(Arc<Block>, Vec<i32>)>,
    },
}

/// What the arrays of one `keep` share.
pub struct Keeper {
    pub device: u64,
    pub device_name: String,
    /// Whether a program has stored into a shadow, so that no grid holds any more.
    pub is_rearranged: AtomicBool,
}

pub struct Block {
    pub element: Scalar,
    pub length: u64,
    /// A call holds the lock while it runs.
    pub memory: RwLock<Memory>,
}

impl Block {
    pub fn bytes(&self, start: u64, length: i32) -> Range<usize> {
        let (start, size) = (if length == 0 { 0 } else { start as usize }, self.element.bytes() as usize);
        start * size..(start + length as usize) * size
    }
}

/// Whether any array is kept.
pub fn is_any() -> bool {
    !ALL.read().unwrap_or_else(PoisonError::into_inner).is_empty()
}

pub fn find(env: Env, array: &Object) -> Outcome<Option<Arc<KeptArray>>> {
    let hash = Upcalls::get(env)?.identity_hash(env, array)?;
    let all = ALL.read().unwrap_or_else(PoisonError::into_inner);
    Ok(all.get(&hash).and_then(|bucket| bucket.iter().find(|kept| env.are_same(&kept.array, array))).cloned())
}

/// The arrays of one `keep`.
pub struct Kept {
    device: Weak<dyn Device>,
    keeper: Arc<Keeper>,
    roots: Vec<Global>,
    arrays: Vec<Arc<KeptArray>>,
}

/// An array that is about to be kept.
struct Found {
    ty: Name,
    length: i32,
    /// The position of the root that it belongs to.
    root: usize,
    /// For an array of arrays: whether its rows are the next arrays of their depth, each met for the first time.
    has_own_rows: bool,
}

impl Kept {
    pub fn new(env: Env, opened: &Opened, roots: &Object) -> Outcome<Self> {
        let roots = (0..env.length(roots)).map(|at| env.element(roots, at)?.expect("none is null").global());
        let keeper =
            Keeper { device: opened.id, device_name: opened.name.clone(), is_rearranged: false.into() };
        let device = Arc::downgrade(&opened.get()?);
        let mut kept = Self {
            device,
            keeper: Arc::new(keeper),
            roots: roots.collect::<Outcome<_>>()?,
            arrays: Vec::new(),
        };
        kept.upload(env)?;
        Ok(kept)
    }

    /// Copies the arrays in. Rows that have been replaced since are kept in place of the old ones.
    pub fn upload(&mut self, env: Env) -> Outcome<()> {
        let (objects, found) = self.walk(env)?;
        let is_same = |(at, kept): (usize, &Arc<KeptArray>)| env.are_same(&kept.array, &objects[at]);
        let is_unchanged = found.len() == self.arrays.len() && self.arrays.iter().enumerate().all(is_same);
        let arrays = if is_unchanged && found.iter().all(|array| scalar(&array.ty[1..]).is_some()) {
            self.arrays.clone()
        } else {
            self.lay_out(env, &objects, &found, is_unchanged)?
        };
        copy_numbers(env, &arrays, true)?;
        self.register(env, arrays)?;
        self.keeper.is_rearranged.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Copies the arrays out.
    pub fn sync(&self, env: Env) -> Outcome<()> {
        for kept in self.arrays.iter().filter(|_| self.keeper.is_rearranged.load(Ordering::Relaxed)) {
            if let Contents::References { shadow, .. } = &kept.contents {
                Upcalls::get(env)?.copy(env, shadow, Some(&kept.array))?;
            }
        }
        copy_numbers(env, &self.arrays, false)
    }

    /// All the arrays: each root, and then its rows, depth by depth.
    fn walk(&self, env: Env) -> Outcome<(Identities, Vec<Found>)> {
        env.reserve(2 * crate::identity::FEW as i32)?;
        let (upcalls, mut objects, mut found) =
            (Upcalls::get(env)?, Identities::default(), Vec::<Found>::new());
        let type_of = |object: &Object| {
            Outcome::Ok(Name::from(upcalls.describe(env, &env.class_of(object))?.swap_remove(0)))
        };
        let mut roots = Vec::new();
        for (root, array) in self.roots.iter().enumerate() {
            let (number, is_new) = objects.add(env, env.another(array)?)?;
            if !is_new {
                return Err(kept_twice(&found[number].ty));
            }
            roots.push(number);
            found.push(Found { ty: type_of(array)?, length: env.length(array), root, has_own_rows: true });
            let mut next = number;
            while let Some(Found { ty, length, .. }) = found.get(next) {
                let (component, length): (Name, _) = (ty[1..].into(), *length);
                for at in (0..length).take_while(|_| component.starts_with('[')) {
                    let row: Option<Local> = env.element(&objects[next], at)?;
                    match row.map(|row| objects.add(env, row)).transpose()? {
                        Some((row, true)) => {
                            let ty = if component.ends_with(';') {
                                type_of(&objects[row])?
                            } else {
                                component.clone()
                            };
                            found.push(Found {
                                ty,
                                length: env.length(&objects[row]),
                                root,
                                has_own_rows: true,
                            });
                        }
                        Some((row, false)) if roots.contains(&row) => return Err(kept_twice(&component)),
                        _ => found[next].has_own_rows = false,
                    }
                }
                next += 1;
            }
        }
        Ok((objects, found))
    }

    /// Finds each array its place. If the arrays are those of before, they keep their blocks.
    fn lay_out(
        &self,
        env: Env,
        objects: &Identities,
        found: &[Found],
        is_unchanged: bool,
    ) -> Outcome<Vec<Arc<KeptArray>>> {
        let (upcalls, mut arrays) = (Upcalls::get(env)?, Vec::new());
        for group in found.chunk_by(|a, b| a.root == b.root) {
            let first = arrays.len();
            let mut blocks: HashMap<Scalar, (Arc<Block>, u64)> = HashMap::new();
            for (at, array) in group.iter().enumerate() {
                let Some(element) = scalar(&array.ty[1..]).filter(|element| !blocks.contains_key(element))
                else {
                    continue;
                };
                let block = match self.arrays.get(first + at).map(|kept| &kept.contents) {
                    Some(Contents::Numbers(block, _)) if is_unchanged => block.clone(),
                    _ => self.allocate(
                        element,
                        group
                            .iter()
                            .filter(|other| other.ty == array.ty)
                            .map(|other| other.length as u64)
                            .sum(),
                    )?,
                };
                blocks.insert(element, (block, 0));
            }
            for (at, array) in group.iter().enumerate() {
                let object = &objects[first + at];
                let contents = match scalar(&array.ty[1..]).and_then(|element| blocks.get_mut(&element)) {
                    Some((block, _)) if array.length == 0 && at > 0 => {
                        Contents::Numbers(block.clone(), Span::MAX_POOL + at as u64)
                    }
                    Some((block, next)) => {
                        Contents::Numbers(block.clone(), std::mem::replace(next, *next + array.length as u64))
                    }
                    None => {
                        let block =
                            blocks.values().next().map(|(block, _)| block.clone()).filter(|_| at == 0);
                        Contents::References {
                            shadow: upcalls.copy(env, object, None)?.global()?,
                            grid: block.zip(widths(group)),
                        }
                    }
                };
                let (hash, keeper) = (upcalls.identity_hash(env, object)?, self.keeper.clone());
                arrays.push(Arc::new(KeptArray {
                    array: env.global(object)?,
                    hash,
                    length: array.length,
                    contents,
                    keeper,
                }));
            }
        }
        Ok(arrays)
    }

    fn allocate(&self, element: Scalar, length: u64) -> Outcome<Arc<Block>> {
        let device = self.device.upgrade().ok_or_else(|| Failure::State("the device is closed".into()))?;
        crate::survey::check_pool(length)?;
        Ok(Arc::new(Block {
            element,
            length,
            memory: RwLock::new(device.allocate(length * element.bytes())?),
        }))
    }

    /// Makes these the arrays that this keeps, unless another keeps one of them.
    fn register(&mut self, env: Env, arrays: Vec<Arc<KeptArray>>) -> Outcome<()> {
        let mut all = ALL.write().unwrap_or_else(PoisonError::into_inner);
        for new in &arrays {
            let mut others = all
                .get(&new.hash)
                .into_iter()
                .flatten()
                .filter(|kept| !Arc::ptr_eq(&kept.keeper, &self.keeper));
            if let Some(other) = others.find(|kept| env.are_same(&kept.array, &new.array)) {
                return Err(Failure::State(format!(
                    "an array is kept already, on `{}`",
                    other.keeper.device_name
                )));
            }
        }
        self.unregister(&mut all);
        arrays.iter().for_each(|new| all.entry(new.hash).or_default().push(new.clone()));
        self.arrays = arrays;
        Ok(())
    }

    fn unregister(&self, all: &mut BTreeMap<i32, SmallVec<[Arc<KeptArray>; 1]>>) {
        for old in &self.arrays {
            if let Some(bucket) = all.get_mut(&old.hash) {
                bucket.retain(|kept| !Arc::ptr_eq(kept, old));
                if bucket.is_empty() {
                    all.remove(&old.hash);
                }
            }
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.unregister(&mut ALL.write().unwrap_or_else(PoisonError::into_inner));
    }
}

fn kept_twice(ty: &str) -> Failure {
    Failure::State(format!("one `{}` is to be kept twice", spelled(ty)))
}

/// The lengths of the further axes, if a root's arrays are a grid of primitives.
fn widths(group: &[Found]) -> Option<Vec<i32>> {
    let is_regular =
        !group[0].ty.ends_with(';') && group.iter().all(|array| array.has_own_rows && array.length > 0);
    let width = |depth: &[Found]| {
        depth.iter().all(|array| array.length == depth[0].length).then_some(depth[0].length)
    };
    group[1..].chunk_by(|a, b| a.ty == b.ty).map(width).collect::<Option<_>>().filter(|_| is_regular)
}

/// Copies all primitives to their blocks, or back.
fn copy_numbers(env: Env, arrays: &[Arc<KeptArray>], is_inwards: bool) -> Outcome<()> {
    let parts = arrays.iter().filter_map(|kept| match &kept.contents {
        Contents::Numbers(block, start) if kept.length > 0 => {
            Some((block, block.bytes(*start, kept.length), &*kept.array))
        }
        _ => None,
    });
    // Short rows go together, so that there are few transfers.
    const BATCH_BYTES: usize = 32 << 20;
    let parts: Vec<_> = parts.collect();
    for batch in parts.chunk_by(|a, b| {
        Arc::ptr_eq(a.0, b.0) && a.1.end == b.1.start && a.1.start / BATCH_BYTES == b.1.end / BATCH_BYTES
    }) {
        let whole = batch[0].1.start..batch[batch.len() - 1].1.end;
        let mut memory = batch[0].0.memory.write().unwrap_or_else(PoisonError::into_inner);
        let mut device = ArrayRef::device_mut(&mut memory).slice(whole.clone());
        let within = |range: &Range<usize>| range.start - whole.start..range.end - whole.start;
        match batch {
            [(_, _, array)] if is_inwards => {
                device.copy_from(&ArrayRef::host(env.pin(array, whole.len())?.bytes()))?
            }
            [(_, _, array)] => {
                ArrayRef::host_mut(env.pin(array, whole.len())?.bytes_mut()).copy_from(&device)?
            }
            _ if is_inwards => {
                let mut bytes = Bytes::new(whole.len())?;
                for (_, range, array) in batch {
                    bytes[within(range)].copy_from_slice(env.pin(array, range.len())?.bytes());
                }
                device.copy_from(&ArrayRef::host(&bytes))?;
            }
            _ => {
                let mut bytes = Bytes::new(whole.len())?;
                ArrayRef::host_mut(&mut bytes).copy_from(&device)?;
                for (_, range, array) in batch {
                    env.pin(array, range.len())?.bytes_mut().copy_from_slice(&bytes[within(range)]);
                }
            }
        }
    }
    Ok(())
}
