//! Names for loops and indices. Equal ones get one name, which is how a plan sees that work is shared.

use super::extents::Extent;
use crate::graph::Order;
use indexmap::IndexSet;
use smallvec::SmallVec;

/// A region of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(usize);

/// An index along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index(usize);

pub type Indices = SmallVec<[Index; 4]>;

/// One element of an array, as a region needs it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub scope: Scope,
    pub indices: Indices,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Outside all loops, ahead of the nests of this level. Higher levels run first.
    Outside(usize),
    /// Parallel loops at a level, with a counter for each axis.
    Nest(usize, SmallVec<[Extent; 4]>),
    /// The parallel loops of this step's scan, at a level. Along its axis, the counter numbers the blocks.
    Lines(usize, usize),
    /// The walk along one of those lines.
    Walk(Scope),
    /// A loop with one counter, which serves all reductions that agree in this.
    Reduction {
        parent: Scope,
        extent: Extent,
        order: Order,
        /// For [`Order::Blocks`], which block.
        block: Option<Index>,
        /// Reductions of equal depth cannot need each other.
        depth: usize,
    },
    /// Where a step's element at a place comes from its `n`th input.
    Arm(Place, usize, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Zero,
    /// The `n`th counter of a region.
    Counter(Scope, usize),
    /// The position, row by row, of these indices.
    Flat(SmallVec<[(Index, Extent); 4]>),
    /// The `n`th index that has this position among these extents.
    Digit(Index, SmallVec<[Extent; 4]>, usize),
    /// Where a step finds an index in its last array input.
    Moved(usize, Index),
    /// The element of a step's second input at a place, checked.
    Gathered(usize, Place),
}

#[derive(Default)]
pub struct Names {
    regions: IndexSet<Region>,
    formulas: IndexSet<Formula>,
}

impl Names {
    pub fn scope(&mut self, region: Region) -> Scope {
        Scope(self.regions.insert_full(region).0)
    }

    pub fn region(&self, scope: Scope) -> &Region {
        &self.regions[scope.0]
    }

    pub fn index(&mut self, formula: Formula) -> Index {
        Index(self.formulas.insert_full(formula).0)
    }

    pub fn formula(&self, index: Index) -> &Formula {
        &self.formulas[index.0]
    }

    pub fn level(&self, scope: Scope) -> usize {
        match *self.region(scope) {
            Region::Outside(level) | Region::Nest(level, _) | Region::Lines(_, level) => level,
            Region::Walk(parent)
            | Region::Reduction { parent, .. }
            | Region::Arm(Place { scope: parent, .. }, ..) => self.level(parent),
        }
    }

    /// The element that a region's own counters pick.
    pub fn counters(&mut self, region: Region, rank: usize) -> Place {
        let scope = self.scope(region);
        Place { scope, indices: (0..rank).map(|axis| self.index(Formula::Counter(scope, axis))).collect() }
    }

    /// The position of an element, row by row. It undoes [`digits`](Self::digits).
    pub fn flat(&mut self, indices: &[Index], shape: &[Extent]) -> Index {
        let axes = indices.iter().copied().zip(shape.iter().copied());
        let axes: SmallVec<[(Index, Extent); 4]> = axes.filter(|&(_, extent)| !extent.is_unit()).collect();
        match axes[..] {
            [] => return self.index(Formula::Zero),
            [(only, _)] => return only,
            _ => {}
        }
        let shape: SmallVec<[Extent; 4]> = axes.iter().map(|&(_, extent)| extent).collect();
        if let Formula::Digit(whole, ..) = *self.formula(axes[0].0)
            && (0..axes.len())
                .all(|nth| *self.formula(axes[nth].0) == Formula::Digit(whole, shape.clone(), nth))
        {
            return whole;
        }
        self.index(Formula::Flat(axes))
    }

    /// The indices of the element at a position.
    pub fn digits(&mut self, whole: Index, shape: &[Extent]) -> Indices {
        let long: SmallVec<[Extent; 4]> = shape.iter().copied().filter(|&extent| !extent.is_unit()).collect();
        let digits: Indices = match self.formula(whole) {
            _ if long.len() == 1 => [whole][..].into(),
            Formula::Flat(axes) if axes.iter().map(|(_, extent)| extent).eq(&long) => {
                axes.iter().map(|&(index, _)| index).collect()
            }
            _ => (0..long.len()).map(|nth| self.index(Formula::Digit(whole, long.clone(), nth))).collect(),
        };
        let (zero, mut digits) = (self.index(Formula::Zero), digits.into_iter());
        shape
            .iter()
            .map(|&extent| if extent.is_unit() { zero } else { digits.next().unwrap_or(zero) })
            .collect()
    }
}
