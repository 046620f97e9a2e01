//! Logic without state: a graph in which equal expressions are one node.

use cranelift_entity::{PrimaryMap, entity_impl};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::cell::RefCell;

/// The output of a node. Each is numbered after its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Net(u32);
entity_impl!(Net, "n");

/// What a node computes. All values are unsigned, and arithmetic wraps at the node's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    /// Bits past the first 128 are zero.
    Constant(u128),
    /// A value that the graph's owner supplies, by its number.
    Source(u32),
    /// A function of the arguments that the graph's owner defines, by its number.
    Call(u32),
    /// The bits from this position on. Its argument is no wiring.
    Slice(u32),
    /// The arguments side by side, the lowest first. None is a `Concat`.
    Concat,
    /// Copies of one bit.
    Repeat,
    #[allow(missing_docs)]
    Not,
    #[allow(missing_docs)]
    And,
    #[allow(missing_docs)]
    Or,
    #[allow(missing_docs)]
    Xor,
    #[allow(missing_docs)]
    Add,
    #[allow(missing_docs)]
    Sub,
    /// The factors may be narrower than the product.
    Mul,
    /// `(value, distance)`.
    Shl,
    /// `(value, distance)`.
    Shr,
    #[allow(missing_docs)]
    Equal,
    #[allow(missing_docs)]
    Less,
    /// `(condition, if set, if clear)`.
    Mux,
}

impl Gate {
    /// Whether it only names bits, and so costs neither area nor time.
    pub fn is_wiring(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Slice(_) | Self::Concat | Self::Repeat)
    }
}

/// A gate on its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it computes.
    pub gate: Gate,
    /// The bits of its output. Only a constant may have none.
    pub width: u32,
    /// What it computes from.
    pub args: SmallVec<[Net; 3]>,
}

/// Nodes, which are only ever added.
#[derive(Default)]
pub struct Graph {
    nodes: RefCell<PrimaryMap<Net, Node>>,
    known: RefCell<HashMap<Node, Net>>,
}

impl Graph {
    /// The low `width` bits of a number.
    pub fn constant(&self, width: u32, value: u128) -> Wire<'_> {
        self.add(Gate::Constant(value & ones(width)), width, &[])
    }

    /// One constant bit.
    pub fn truth(&self, value: bool) -> Wire<'_> {
        self.constant(1, value.into())
    }

    /// A [`Gate::Source`]. Without bits it is a constant.
    pub fn source(&self, number: u32, width: u32) -> Wire<'_> {
        if width == 0 { self.constant(0, 0) } else { self.add(Gate::Source(number), width, &[]) }
    }

    /// A [`Gate::Call`]. Without bits it is a constant.
    pub fn call<'g>(&'g self, number: u32, width: u32, args: &[Wire<'g>]) -> Wire<'g> {
        if width == 0 { self.constant(0, 0) } else { self.add(Gate::Call(number), width, args) }
    }

    /// The low `width` bits of what a gate gives, folded. Arguments may have lost bits on which those do not depend.
    ///
    /// # Panics
    /// For a source or a call.
    pub fn gate<'g>(&'g self, gate: Gate, width: u32, args: &[Wire<'g>]) -> Wire<'g> {
        let arg = |at: usize| args[at].resize(width);
        match gate {
            Gate::Constant(value) => self.constant(width, value),
            Gate::Slice(low) => args[0].slice(low, width),
            Gate::Concat => self.concat(args.iter().copied()).resize(width),
            Gate::Repeat => args[0].repeat(width),
            Gate::Not => !arg(0),
            Gate::And => arg(0) & arg(1),
            Gate::Or => arg(0) | arg(1),
            Gate::Xor => arg(0) ^ arg(1),
            Gate::Add => arg(0) + arg(1),
            Gate::Sub => arg(0) - arg(1),
            Gate::Mul => arg(0) * arg(1),
            Gate::Shl => arg(0).shl_by(args[1]),
            Gate::Shr => args[0].shr_by(args[1]).resize(width),
            Gate::Equal => args[0].eq(args[1]),
            Gate::Less => args[0].lt(args[1]),
            Gate::Mux => args[0].select(arg(1), arg(2)),
            Gate::Source(_) | Gate::Call(_) => panic!("only its owner can copy {gate:?}"),
        }
    }

    /// The handle of a net.
    pub fn wire(&self, net: Net) -> Wire<'_> {
        Wire { graph: self, net }
    }

    /// A copy of a node.
    pub fn node(&self, net: Net) -> Node {
        self.nodes.borrow()[net].clone()
    }

    /// Ends the building.
    pub fn into_nodes(self) -> PrimaryMap<Net, Node> {
        self.nodes.into_inner()
    }

    pub(crate) fn add(&self, gate: Gate, width: u32, args: &[Wire]) -> Wire<'_> {
        debug_assert!(args.iter().all(|arg| std::ptr::eq(arg.graph, self)), "a wire of another graph");
        let is_arithmetic =
            matches!(gate, Gate::Add | Gate::Sub | Gate::Mul | Gate::Shl | Gate::Shr | Gate::Less);
        assert!(
            !is_arithmetic || args[0].width().max(width) <= u128::BITS,
            "arithmetic on more than 128 bits"
        );
        let node = Node { gate, width, args: args.iter().map(|arg| arg.net).collect() };
        let push = |node: &Node| self.nodes.borrow_mut().push(node.clone());
        self.wire(*self.known.borrow_mut().entry(node).or_insert_with_key(push))
    }
}

/// A net with its graph. Operators extend the narrower operand with zeros.
#[derive(Clone, Copy)]
pub struct Wire<'g> {
    /// Where it lies.
    pub graph: &'g Graph,
    /// Which one it is.
    pub net: Net,
}

impl<'g> Wire<'g> {
    /// The number of bits.
    pub fn width(self) -> u32 {
        self.graph.nodes.borrow()[self.net].width
    }

    /// What computes it.
    pub fn gate(self) -> Gate {
        self.graph.nodes.borrow()[self.net].gate
    }

    /// What it is computed from.
    pub fn args(self) -> SmallVec<[Self; 3]> {
        self.graph.nodes.borrow()[self.net].args.iter().map(|&net| self.graph.wire(net)).collect()
    }

    /// Its value, if that is constant.
    pub fn value(self) -> Option<u128> {
        if let Gate::Constant(value) = self.gate() { Some(value) } else { None }
    }

    /// Whether both are the same net.
    pub fn is(self, other: Self) -> bool {
        self.net == other.net
    }

    /// Both at the width of the wider.
    pub(crate) fn beside(self, other: impl Operand<'g>) -> [Self; 2] {
        let other = other.into_wire(self.graph);
        [self, other].map(|wire| wire.resize(self.width().max(other.width())))
    }
}

/// A wire, or a number, which has as few bits as it needs.
pub trait Operand<'g>: Copy {
    /// As a wire.
    fn into_wire(self, graph: &'g Graph) -> Wire<'g>;
}

impl<'g> Operand<'g> for Wire<'g> {
    fn into_wire(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for u128 {
    fn into_wire(self, graph: &'g Graph) -> Wire<'g> {
        graph.constant(bits_for(self), self)
    }
}

/// The bits that hold every number up to this one.
pub fn bits_for(greatest: impl Into<u128>) -> u32 {
    u128::BITS - greatest.into().leading_zeros()
}

/// The number whose low `width` bits are set, as far as it has them.
pub fn ones(width: u32) -> u128 {
    1_u128.checked_shl(width).unwrap_or(0).wrapping_sub(1)
}
