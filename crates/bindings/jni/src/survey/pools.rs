//! Puts arrays into pools.

use super::{Halt, Input, Surveying, Surveyor, table::Node};
use crate::{
    failure::Outcome,
    jni::Local,
    kept::{self, Block, Contents, KeptArray},
};
use smallvec::SmallVec;
use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};
use trefoil_ir::{Error, Loc, Scalar, Type};
use trefoil_jvm::{
    Elements, Held, Holder, Length, Span,
    descriptor::{Name, scalar},
};

/// How a call's arrays must be pooled, beyond what the program needs. Each set holds types of arrays.
#[derive(Default)]
pub(super) struct Sharing {
    /// All that stand in tables are in one pool.
    rows: BTreeSet<Name>,
    /// All are in one pool.
    all: BTreeSet<Name>,
    /// Those that stand in tables are copied even if they are kept, since they do not lie in one block.
    copied: BTreeSet<Name>,
    /// Whether kept grids are looked into, row by row.
    opens_grids: bool,
}

pub struct Pool {
    pub ty: Name,
    pub parts: SmallVec<[Part; 1]>,
    /// The number of elements.
    pub length: u64,
    /// The block that it is, if its arrays are kept there.
    pub block: Option<Arc<Block>>,
    /// Whether other places than one may have put arrays in it.
    is_shared: bool,
    /// For a level of a kept grid, which has no parts: the next level's pool, and the length of each row.
    grid: Option<(usize, i32)>,
    /// For references: the columns, and how many of the parts are in them.
    table: Option<(Node, usize)>,
}

/// An array in a pool.
#[derive(Clone)]
pub struct Part {
    /// Its number among the call's arrays.
    pub array: usize,
    pub start: u64,
    pub length: i32,
    pub kept: Option<Arc<KeptArray>>,
}

/// An array that has been met.
struct Met {
    ty: Name,
    length: i32,
    kept: Option<Arc<KeptArray>>,
    /// Whether a static final field holds it.
    is_constant: bool,
    /// Its pool and its start.
    place: Option<(usize, u64)>,
}

pub(super) struct Arrays {
    met: SmallVec<[Met; 8]>,
    may_be_kept: bool,
}

impl Arrays {
    pub fn new(may_be_kept: bool) -> Self {
        Self { met: SmallVec::new(), may_be_kept }
    }
}

pub fn check_pool(length: u64) -> trefoil_ir::Result<()> {
    if length <= Span::MAX_POOL {
        return Ok(());
    }
    let message = "the rows of an array of several dimensions have more than 2^32 elements in all";
    Err(Error::unsupported(&Loc::default(), message, "pass it in parts"))
}

impl Surveyor<'_, '_> {
    /// The array's number.
    fn meet(&mut self, array: Local, ty: &Name) -> Outcome<usize> {
        let (number, is_new) = self.census.arrays.add(self.env, array)?;
        if is_new {
            let array = &self.census.arrays[number];
            let kept = if self.arrays.may_be_kept { kept::find(self.env, array)? } else { None };
            if let Some(kept) = kept
                .as_ref()
                .filter(|kept| !self.census.keepers.iter().any(|known| Arc::ptr_eq(known, &kept.keeper)))
            {
                self.census.keepers.push(kept.keeper.clone());
            }
            self.arrays.met.push(Met {
                ty: ty.clone(),
                length: self.env.length(array),
                kept,
                is_constant: false,
                place: None,
            });
        }
        Ok(number)
    }

    /// What a field holds, with the array's number in place of its pool until it has one.
    pub(super) fn held_array(&mut self, array: Local, ty: &Name, is_constant: bool) -> Surveying<Held> {
        let number = self.meet(array, ty)?;
        self.arrays.met[number].is_constant |= is_constant;
        Ok(Held::Array { pool: number, start: None, length: Length::OfPool })
    }

    /// Pools the arrays that fields hold, with all that is in them, and finishes the shape.
    pub(super) fn place_arrays(&mut self) -> Surveying<()> {
        // What may hold others comes first, so that a row that a field holds too stays in its matrix.
        let mut order: SmallVec<[usize; 8]> = (0..self.arrays.met.len()).collect();
        order.sort_by_key(|&number| {
            let ty = &self.arrays.met[number].ty;
            (super::is_exact(ty), std::cmp::Reverse(ty.bytes().take_while(|&byte| byte == b'[').count()))
        });
        let mut held: SmallVec<[Held; 8]> = order.iter().map(|_| Held::Null).collect();
        for &number in &order {
            held[number] = self.place_held(number)?;
            self.fill_tables()?;
        }
        self.describe_pools();

        let shape = &mut self.census.shape;
        let fields = shape.objects.iter_mut().flat_map(|object| &mut object.fields).chain(&mut shape.statics);
        for field in fields.map(|(_, field)| field) {
            if let Held::Array { pool: number, .. } = *field {
                *field = held[number].clone();
            }
        }
        Ok(())
    }

    fn is_pooled(&self, ty: &Name) -> bool {
        self.classes.needs.pooled.contains(ty) || self.sharing.all.contains(ty)
    }

    fn new_pool(&mut self, ty: &Name, is_shared: bool) -> usize {
        let (ty, parts) = (ty.clone(), SmallVec::new());
        self.census.pools.push(Pool {
            ty,
            parts,
            length: 0,
            block: None,
            is_shared,
            grid: None,
            table: None,
        });
        self.census.pools.len() - 1
    }

    /// The pool for the arrays of a type that stand in one place of a table.
    pub(super) fn pool_for_rows(&mut self, ty: &Name) -> usize {
        let is_shared = self.is_pooled(ty) || self.sharing.rows.contains(ty);
        let shared = self.census.pools.iter().position(|pool| pool.is_shared && pool.ty == *ty);
        shared.unwrap_or_else(|| self.new_pool(ty, is_shared))
    }

    fn pool_of(&self, block: &Arc<Block>) -> Option<usize> {
        self.census
            .pools
            .iter()
            .position(|pool| pool.block.as_ref().is_some_and(|own| Arc::ptr_eq(own, block)))
    }

    fn place_held(&mut self, number: usize) -> Surveying<Held> {
        let Met { ty, length, kept, is_constant, place } = &self.arrays.met[number];
        let (ty, length, kept, is_constant, mut is_whole) =
            (ty.clone(), *length, kept.clone(), *is_constant, false);
        let (pool, start) = match (*place, kept.as_ref().map(|kept| &kept.contents)) {
            (Some(place), _) => place,
            _ if self.is_pooled(&ty) => {
                let pool = self.pool_for_rows(&ty);
                self.add_row(pool, number)?
            }
            (_, Some(Contents::Numbers(block, start))) => {
                let pool = self.pool_of(block).unwrap_or_else(|| self.new_pool(&ty, false));
                is_whole = *start == 0 && length as u64 == block.length;
                self.add_part(pool, number, Some((block, *start)))?
            }
            (_, Some(Contents::References { grid: Some((block, widths)), .. }))
                if self.is_plain_grid(number, block) =>
            {
                is_whole = true;
                self.add_grid(number, block, widths)
            }
            _ => {
                let pool = self.new_pool(&ty, false);
                is_whole = true;
                self.add_part(pool, number, None)?
            }
        };
        let length = match is_whole && scalar(&ty[1..]).is_some() {
            _ if is_constant => Length::Fixed(length),
            true => Length::OfPool,
            false => Length::Input(self.number(length)),
        };
        Ok(Held::Array { pool, start: (!is_whole).then(|| self.number(start)), length })
    }

    /// Whether a kept grid can be taken as it is, without a look at its rows.
    fn is_plain_grid(&self, number: usize, block: &Arc<Block>) -> bool {
        let Met { ty, kept, .. } = &self.arrays.met[number];
        let is_special = |depth: usize| {
            let ty: Name = ty[depth..].into();
            self.is_pooled(&ty) || self.classes.needs.stored.contains_key(&Holder::Elements(ty))
        };
        let has_special = (!self.classes.needs.stored.is_empty() || !self.classes.needs.pooled.is_empty())
            && (0..ty.len() - 1).any(is_special);
        let is_rearranged =
            kept.as_ref().is_some_and(|kept| kept.keeper.is_rearranged.load(Ordering::Relaxed));
        !self.sharing.opens_grids && !has_special && !is_rearranged && self.pool_of(block).is_none()
    }

    fn add_grid(&mut self, number: usize, block: &Arc<Block>, widths: &[i32]) -> (usize, u64) {
        let (ty, first) = (self.arrays.met[number].ty.clone(), self.census.pools.len());
        for depth in 0..=widths.len() {
            let pool = self.new_pool(&ty[depth..].into(), false);
            self.census.pools[pool].grid = widths.get(depth).map(|&width| (pool + 1, width));
        }
        self.census.pools[first + widths.len()].block = Some(block.clone());
        *self.arrays.met[number].place.insert((first, 0))
    }

    /// Puts an array that stands in a table in the pool of that place. Gives its [`Span`].
    pub(super) fn span_of(&mut self, array: Local, ty: &Name, pool: usize) -> Surveying<u64> {
        let number = self.meet(array, ty)?;
        Ok(Span::word(self.add_row(pool, number)?.1, self.arrays.met[number].length))
    }

    fn add_row(&mut self, pool: usize, number: usize) -> Surveying<(usize, u64)> {
        let Met { ty, kept, place, .. } = &self.arrays.met[number];
        let (ty, kept, own) = (ty.clone(), kept.clone(), &self.census.pools[pool]);
        let in_block = match kept.as_ref().map(|kept| &kept.contents) {
            Some(Contents::Numbers(block, start)) if !self.sharing.copied.contains(&ty) => {
                Some((block, *start))
            }
            _ => None,
        };
        match (*place, in_block.and_then(|(block, _)| self.pool_of(block))) {
            (Some(place), _) if place.0 == pool => return Ok(place),
            (Some(_), _) => return Err(self.share_more(ty)),
            (None, Some(other)) if other != pool => return Err(self.share_more(ty)),
            (None, None) if !own.parts.is_empty() && (own.block.is_some() || in_block.is_some()) => {
                self.sharing.copied.insert(ty);
                self.sharing.opens_grids = true;
                return Err(Halt::Again);
            }
            _ => {}
        }
        self.add_part(pool, number, in_block)
    }

    fn share_more(&mut self, ty: Name) -> Halt {
        let is_new = self.sharing.rows.insert(ty.clone()) || self.sharing.all.insert(ty);
        self.sharing.opens_grids = true;
        if is_new { Halt::Again } else { Error::Internal("an array is in two pools".into()).into() }
    }

    fn add_part(
        &mut self,
        pool: usize,
        array: usize,
        in_block: Option<(&Arc<Block>, u64)>,
    ) -> Surveying<(usize, u64)> {
        let Met { length, kept, .. } = &self.arrays.met[array];
        let (length, kept) = (*length, kept.clone());
        // A plane of a grid that was taken as it is would get a second place.
        let is_plane = matches!(
            kept.as_deref(),
            Some(KeptArray { contents: Contents::References { grid: None, .. }, .. })
        );
        if is_plane
            && self
                .census
                .pools
                .iter()
                .any(|pool| pool.grid.is_some() && pool.ty == self.arrays.met[array].ty)
        {
            self.sharing.opens_grids = true;
            return Err(Halt::Again);
        }
        let own = &mut self.census.pools[pool];
        let start = match in_block {
            Some((block, start)) => {
                own.block = Some(block.clone());
                start
            }
            None if length == 0 && (own.is_shared || !own.parts.is_empty()) => Span::MAX_POOL + array as u64,
            None => own.length,
        };
        own.length += length as u64;
        check_pool(own.length)?;
        own.parts.push(Part { array, start, length, kept });
        Ok(*self.arrays.met[array].place.insert((pool, start)))
    }

    /// Takes apart the elements of all arrays of references that are new to their pools.
    fn fill_tables(&mut self) -> Surveying<()> {
        let is_behind = |pool: &Pool| {
            let is_table = scalar(&pool.ty[1..]).is_none() && pool.grid.is_none();
            is_table && pool.table.as_ref().is_none_or(|&(_, filled)| filled < pool.parts.len())
        };
        while let Some(pool) = self.census.pools.iter().position(is_behind) {
            let ty = self.census.pools[pool].ty.clone();
            let (mut node, filled) = match self.census.pools[pool].table.take() {
                Some(table) => table,
                None => (self.new_node(&Holder::Elements(ty.clone()), &mut Vec::new())?, 0),
            };
            let (parts, component) = (self.census.pools[pool].parts[filled..].to_vec(), Name::from(&ty[1..]));
            for part in &parts {
                for index in 0..part.length {
                    let element = self.env.element(part.elements(&self.census.arrays), index)?;
                    self.put(&mut node, part.start + index as u64, element, &component, &mut Vec::new())?;
                }
            }
            self.census.pools[pool].table = Some((node, filled + parts.len()));
        }
        Ok(())
    }

    fn describe_pools(&mut self) {
        for number in 0..self.census.pools.len() {
            let pool = &mut self.census.pools[number];
            let (ty, length, grid, table) = (pool.ty.clone(), pool.length, pool.grid, pool.table.take());
            let is_stored_into = || self.classes.needs.stored.contains_key(&Holder::Elements(ty.clone()));
            let rows = table.as_ref().and_then(|(node, _)| node.regular_rows(length));
            let rows =
                grid.or(rows.filter(|&(rows, _)| !self.census.pools[rows].is_shared && !is_stored_into()));
            let elements = match (rows, table) {
                (Some((pool, width)), _) => Elements::Rows { pool, width: self.number(width) },
                (_, Some((node, _))) => {
                    Elements::Table { columns: self.census.inputs.len(), layout: self.finish(node, length) }
                }
                _ => {
                    let element: Scalar = scalar(&ty[1..]).expect("other pools have tables");
                    Elements::Numbers(self.input(Type::Array(element), Input::Pool(number)))
                }
            };
            self.census.shape.pools.push(trefoil_jvm::Pool { ty, elements });
        }
    }
}

impl Part {
    /// The array of references that holds its elements for programs.
    pub fn elements<'a>(&'a self, arrays: &'a crate::identity::Identities) -> &'a crate::jni::Object {
        match self.kept.as_ref().map(|kept| &kept.contents) {
            Some(Contents::References { shadow, .. }) => shadow,
            _ => &arrays[self.array],
        }
    }
}
