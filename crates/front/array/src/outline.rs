//! What a piece of an expression does, apart from the sizes and values that it does it with.

use crate::graph::{Move, Node, Op};
use smallvec::SmallVec;
use trefoil_ir::Scalar;

/// An offset, step or exponent up to this is worth compiling in.
const SMALL_NUMBER: u64 = 32;

/// So is an extent up to this, in a piece that is large.
const SMALL_EXTENT: u64 = 8;

/// A piece is large if a node has this many elements.
const LARGE: usize = 4096;

/// A vast step is computed up to this many times over, instead of being stored.
pub const MAX_RECOMPUTING: u64 = 16;

/// The key of a piece's programs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outline {
    /// Each follows its inputs.
    pub steps: Vec<Step>,
    /// The steps whose elements are wanted.
    pub outputs: SmallVec<[usize; 4]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub op: Op,
    pub ty: Scalar,
    pub rank: usize,
    pub inputs: SmallVec<[usize; 3]>,
}

/// A number that a step has. A program takes it as an argument, unless it is compiled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantity {
    /// A step, and an axis.
    Extent(usize, usize),
    /// A step, and a position among its [`Node::numbers`].
    Number(usize, usize),
}

/// What a plan may ask about the sizes. Its program serves wherever the answers are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// The value, if it is worth compiling in.
    Small(Quantity),
    /// The answer 1, if the step has far more elements than any array that the piece reads or writes.
    Vast(usize),
    /// For a step and its first input, if that is vast: how many elements the step has for each of the input's, if few.
    Repeats(usize, usize),
}

/// The sizes and values of one evaluation.
pub struct Sizes<'a> {
    nodes: Vec<&'a Node>,
    largest_array: usize,
    is_large: bool,
}

impl<'a> Sizes<'a> {
    /// `nodes` holds the node of each step.
    pub fn new(outline: &Outline, nodes: Vec<&'a Node>) -> Self {
        let loads = (0..nodes.len()).filter(|&step| outline.steps[step].op == Op::Load);
        let largest_array = loads.chain(outline.outputs.iter().copied()).map(|step| nodes[step].len).max();
        let is_large = nodes.iter().any(|node| node.len >= LARGE);
        Self { nodes, largest_array: largest_array.unwrap_or(0), is_large }
    }

    pub fn node(&self, step: usize) -> &'a Node {
        self.nodes[step]
    }

    pub fn value(&self, quantity: Quantity) -> u64 {
        match quantity {
            Quantity::Extent(step, axis) => self.nodes[step].shape[axis] as u64,
            Quantity::Number(step, nth) => self.nodes[step].numbers[nth],
        }
    }

    pub fn answer(&self, question: Question) -> Option<u64> {
        match question {
            Question::Small(quantity) => {
                // What follows from an array's size is left open in small pieces, whose time is in compiling.
                let limit = match quantity {
                    Quantity::Extent(..) => self.is_large.then_some(SMALL_EXTENT)?,
                    Quantity::Number(step, 2)
                        if matches!(self.nodes[step].op, Op::Move(_, Move::Section)) =>
                    {
                        self.is_large.then_some(SMALL_NUMBER)?
                    }
                    Quantity::Number(..) => SMALL_NUMBER,
                };
                Some(self.value(quantity)).filter(|&value| value <= limit)
            }
            Question::Vast(step) => is_vast(self.nodes[step], self.largest_array).then_some(1),
            Question::Repeats(step, input) => {
                let (node, input) = (self.nodes[step], self.nodes[input]);
                let repeats =
                    is_vast(input, self.largest_array).then(|| node.len.div_ceil(input.len).max(1) as u64);
                repeats.filter(|&repeats| repeats <= MAX_RECOMPUTING)
            }
        }
    }
}

/// Whether a node has far more elements than the largest array that is read or written.
pub fn is_vast(node: &Node, largest_array: usize) -> bool {
    node.len > LARGE.max(2 * largest_array)
}

/// Asks about the sizes, and keeps the answers.
pub struct Inquiry<'a> {
    sizes: &'a Sizes<'a>,
    /// Whether numbers may be compiled in.
    specializes: bool,
    pub answers: indexmap::IndexMap<Question, Option<u64>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(sizes: &'a Sizes<'a>, specializes: bool) -> Self {
        Self { sizes, specializes, answers: Default::default() }
    }

    pub fn constant(&mut self, quantity: Quantity) -> Option<u64> {
        self.specializes.then(|| self.ask(Question::Small(quantity)))?
    }

    pub fn is_vast(&mut self, step: usize) -> bool {
        self.ask(Question::Vast(step)).is_some()
    }

    /// It is asked even where nothing is compiled in, since storing a vast step may not be possible.
    pub fn repeats(&mut self, step: usize, input: usize) -> Option<u64> {
        self.ask(Question::Repeats(step, input))
    }

    fn ask(&mut self, question: Question) -> Option<u64> {
        *self.answers.entry(question).or_insert(self.sizes.answer(question))
    }
}
