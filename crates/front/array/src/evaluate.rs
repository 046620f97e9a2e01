//! Runs expressions on a device.

use crate::{
    Block, cache,
    graph::{Data, Expr, Node, Op, Origin},
    lower::{Parameter, step_at},
    outline::{Outline, Sizes, Step},
    pieces::{Order, Pieces},
};
use smallvec::SmallVec;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};
use trefoil_ir::{Constant, Error, Result};
use trefoil_runtime::{Argument, ArrayRef, Device};

/// One node may go to all of this many results.
const FEW_RESULTS: usize = 8;

/// A node's position in an [`Order`], and where its elements go.
type Output<'a> = (usize, ArrayRef<'a>);

/// Computes each expression into the mutable array beside it, row by row. What they share is computed once.
pub fn evaluate<'a>(
    device: &Arc<dyn Device>,
    origin: Origin,
    outputs: impl IntoIterator<Item = (&'a Expr, ArrayRef<'a>)>,
) -> Result<()> {
    let (mut roots, mut arrays) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
    for (expr, array) in outputs {
        if array.size() as u64 != expr.0.bytes() {
            let (shape, room) = (expr.shape(), array.size() as u64 / expr.ty().bytes());
            let message = format!("an array of shape {shape:?} cannot be written to {room} elements");
            return Err(origin.error(message));
        }
        if array.is_foreign_to(device.state()) {
            return Err(origin.error("the result cannot be written to a buffer of another device"));
        }
        if expr.count() > 0 {
            roots.push(expr.unshaped());
            arrays.push(array);
        }
    }
    // One node with very many results could not be cut.
    let aliases = (roots.len() > FEW_RESULTS).then(|| distinct(&roots));
    let order = aliases.as_ref().map_or_else(|| Order::new(roots), Order::new);
    check_sources(device, &order, &arrays)?;
    let mut run = Run { device, order: &order, stored: HashMap::new() };
    let outputs = order.roots.iter().copied().zip(arrays);
    match order.nodes.len() {
        0 => Ok(()),
        count if order.is_one_piece() => run.piece(&(0..count).collect::<Vec<_>>(), outputs),
        _ => run.in_pieces(outputs.collect()),
    }
}

/// The roots, with a node of its own for each that comes again.
fn distinct(roots: &[&Expr]) -> Vec<Expr> {
    let mut seen = HashSet::new();
    roots
        .iter()
        .map(|&root| if seen.insert(Arc::as_ptr(&root.0)) { root.clone() } else { root.alias() })
        .collect()
}

fn check_sources(device: &Arc<dyn Device>, order: &Order, results: &[ArrayRef]) -> Result<()> {
    // Results do not overlap each other, so a source need only be compared with its two neighbours.
    let mut on_host: SmallVec<[_; 4]> = results.iter().filter(|array| array.memory().is_none()).collect();
    on_host.sort_by_key(|array| array.host_address());
    let is_overwritten = |source: ArrayRef| {
        let next = on_host.partition_point(|array| array.host_address() < source.host_address());
        on_host[next.saturating_sub(1)..].iter().take(2).any(|array| array.overlaps(&source))
    };
    for node in &order.nodes {
        let message = match &node.data {
            Some(Data::Device(block)) if !block.is_on(device) => {
                "this array lies on another device; read it to the host, and make an array of that"
            }
            Some(Data::Host(data)) if is_overwritten(data.bytes()) => {
                "a result would overwrite the memory that this array borrows"
            }
            _ => continue,
        };
        return Err(node.origin.error(message));
    }
    Ok(())
}

/// Computes the expressions into the device's memory, with `others` as [`evaluate`] does. Returns each one's
/// block, and an expression that reads it. What lies there already is shared.
pub fn keep<'a>(
    device: &Arc<dyn Device>,
    origin: Origin,
    exprs: &[&'a Expr],
    others: impl IntoIterator<Item = (&'a Expr, ArrayRef<'a>)>,
) -> Result<Vec<(Block, Expr)>> {
    let resident = |expr: &Expr| match &expr.unshaped().0.data {
        Some(Data::Device(block)) if block.is_on(device) => Some(block.clone()),
        _ => None,
    };
    let block = |expr: &&Expr| resident(expr).map_or_else(|| Block::zeros(device, expr.0.bytes()), Ok);
    let mut blocks = exprs.iter().map(block).collect::<Result<Vec<_>>>()?;
    let mut outputs: Vec<(&Expr, ArrayRef)> = others.into_iter().collect();
    for (&expr, block) in exprs.iter().zip(&mut blocks).filter(|(expr, _)| resident(expr).is_none()) {
        outputs.push((expr, block.bytes_mut()?));
    }
    evaluate(device, origin, outputs)?;
    let stored = |(expr, block): (&&Expr, Block)| {
        (block.clone(), Expr::stored(origin, expr.ty(), expr.shape(), Data::Device(block)))
    };
    Ok(exprs.iter().zip(blocks).map(stored).collect())
}

struct Run<'a> {
    device: &'a Arc<dyn Device>,
    order: &'a Order<'a>,
    /// What earlier pieces have left for later ones, by position.
    stored: HashMap<usize, Block>,
}

impl Run<'_> {
    fn in_pieces(&mut self, mut outputs: Vec<Output>) -> Result<()> {
        let Pieces { ranges, last_read, is_repeated } = Pieces::new(self.order);
        let mut expiring: Vec<Vec<usize>> = vec![Vec::new(); ranges.len()];
        let mut note_stored = |position: usize| {
            expiring[ranges.partition_point(|range| range.end <= last_read[position])].push(position);
        };
        let is_passed_on = |position: usize, end: usize| last_read[position] >= end;
        for range in &ranges {
            range.clone().filter(|&position| is_passed_on(position, range.end)).for_each(&mut note_stored);
        }
        outputs.sort_by_key(|&(position, _)| std::cmp::Reverse(position));

        for (range, expired) in ranges.iter().zip(expiring) {
            let mut wanted =
                outputs.split_off(outputs.partition_point(|&(position, _)| position >= range.end));
            wanted.reverse();
            let mut passed = Vec::new();
            for position in range.clone().filter(|&position| is_passed_on(position, range.end)) {
                let node = self.order.nodes[position];
                if !is_repeated[position] {
                    passed.push((position, Block::zeros(self.device, node.bytes())?));
                } else if let Some(Data::Host(data)) = &node.data {
                    // Several pieces may read it, but it goes to the device once.
                    let mut block = Block::zeros(self.device, node.bytes())?;
                    block.bytes_mut()?.copy_from(&data.bytes())?;
                    self.stored.insert(position, block);
                }
            }
            for (position, block) in &mut passed {
                wanted.push((*position, block.bytes_mut()?));
            }
            let members = self.needed_by(wanted.iter().map(|&(position, _)| position));
            self.piece(&members, wanted)?;
            self.stored.extend(passed);
            expired.iter().for_each(|position| drop(self.stored.remove(position)));
        }
        Ok(())
    }

    /// These nodes and their inputs, back to what is stored, in order.
    fn needed_by(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let (mut needed, mut stack) = (BTreeSet::new(), Vec::from_iter(positions));
        while let Some(position) = stack.pop() {
            if needed.insert(position) && !self.stored.contains_key(&position) {
                stack.extend(&self.order.inputs[position]);
            }
        }
        needed.into_iter().collect()
    }

    /// Runs the nodes at `members`, which are in order, as one program.
    fn piece<'o>(&self, members: &[usize], outputs: impl IntoIterator<Item = Output<'o>>) -> Result<()> {
        let step_of =
            |position: &usize| members.binary_search(position).expect("a piece holds what it needs");
        let step = |position: &usize| {
            let &Node { ref op, ty, ref shape, .. } = self.order.nodes[*position];
            let (op, inputs) = match self.stored.contains_key(position) {
                true => (Op::Load, SmallVec::new()),
                false => (op.clone(), self.order.inputs[*position].iter().map(step_of).collect()),
            };
            Step { op, ty, rank: shape.len(), inputs }
        };
        let (outputs, mut arrays): (_, SmallVec<[_; 4]>) =
            outputs.into_iter().map(|(position, array)| (step_of(&position), Some(array))).unzip();
        let outline = Outline { steps: members.iter().map(step).collect(), outputs };
        let sizes =
            Sizes::new(&outline, members.iter().map(|&position| self.order.nodes[position]).collect());

        let variant = cache::variant(&outline, &sizes)?;
        let argument = |parameter: &Parameter| match *parameter {
            Parameter::Data(step) => Argument::Array(match self.stored.get(&members[step]) {
                Some(block) => block.bytes(),
                None => sizes.node(step).data.as_ref().expect("a load has data").bytes(),
            }),
            Parameter::Output(nth) => Argument::Array(arrays[nth].take().expect("each is passed once")),
            Parameter::Quantity(quantity, ty) => {
                Argument::Scalar(Constant::from_bits(ty, sizes.value(quantity)))
            }
        };
        let mut arguments: Vec<Argument> = variant.parameters.iter().map(argument).collect();
        self.device.run(&variant.program, &mut arguments).map(drop).map_err(|error| located(error, &sizes))
    }
}

/// A program serves expressions from any line, so its errors name a step. This finds the line that built it.
#[cold]
fn located(mut error: Error, sizes: &Sizes) -> Error {
    if let Error::Fault { loc, .. } | Error::Unsupported { loc, .. } | Error::Invalid { loc, .. } = &mut error
        && let Some(step) = step_at(loc)
    {
        *loc = sizes.node(step).origin.loc();
    }
    error
}
