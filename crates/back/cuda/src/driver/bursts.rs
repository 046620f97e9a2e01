//! Long runs of launches, which go to the driver in batches.
//!
//! A launch costs the driver several microseconds, and a graph of many hardly more. So a batch whose kernels
//! have come in that order before becomes a graph, in which only the operands that differ are set anew.

use super::{
    api::{GraphApi, Ref},
    code::Launch,
    context::{Object, Shared},
};
use std::{collections::VecDeque, ptr::null_mut};
use trefoil_ir::Result;

pub const BATCH: usize = 32;

/// A loop whose launches do not divide a batch starts each batch at another one.
const MAX_ORDERS: usize = 16;

/// The kernels of a batch.
type Order = [usize; BATCH];

#[derive(Default)]
pub struct Bursts {
    /// The launches since the last other command, and whether the run before was long.
    run: usize,
    follows_long_run: bool,
    waiting: Vec<Launch>,
    /// The latest first, each with its graph once it has come twice.
    known: VecDeque<(Order, Option<Graph>)>,
}

impl Bursts {
    /// Starts a launch, or keeps it until its batch is full.
    pub fn launch(&mut self, stream: &Object, launch: Launch) -> Result<()> {
        self.run += 1;
        let graphs = stream.context.api.graphs.as_ref().filter(|_| self.run > BATCH || self.follows_long_run);
        let Some(graphs) = graphs else { return launch.start(stream) };
        self.waiting.push(launch);
        if self.waiting.len() < BATCH {
            return stream.context.usable();
        }
        let order: Order = std::array::from_fn(|at| self.waiting[at].kernel());
        let position = self.known.iter().position(|(known, _)| *known == order);
        // A graph that fails is dropped, and its launches go one by one.
        let graph = position.and_then(|at| self.known.remove(at)).and_then(|(_, graph)| {
            let mut graph = graph.map_or_else(|| Graph::new(stream, graphs, &self.waiting), Ok).ok()?;
            graph.launch(stream, graphs, &mut self.waiting).ok().map(|()| graph)
        });
        self.known.truncate(MAX_ORDERS - 1);
        self.known.push_front((order, graph));
        self.start_waiting(stream)
    }

    /// Starts what is waiting, since another command comes next.
    #[inline]
    pub fn end(&mut self, stream: &Object) -> Result<()> {
        if self.run > 0 {
            self.follows_long_run = std::mem::take(&mut self.run) >= BATCH;
        }
        self.start_waiting(stream)
    }

    fn start_waiting(&mut self, stream: &Object) -> Result<()> {
        self.waiting.drain(..).try_for_each(|launch| launch.start(stream))
    }
}

/// Launches that follow each other. It may be dropped while it runs.
struct Graph {
    executable: Object,
    /// It owns the nodes.
    _graph: Object,
    /// Each with what it is set to, which also keeps its kernel loaded.
    nodes: Vec<(Shared, Launch)>,
}

impl Graph {
    fn new(stream: &Object, api: &GraphApi, launches: &[Launch]) -> Result<Self> {
        let (context, mut nodes, mut last) = (&stream.context, Vec::new(), None::<Ref>);
        // SAFETY: each pair of calls belongs together, and a node comes after one of the same graph, if any.
        unsafe {
            let graph = Object::new(
                context,
                "make a graph",
                |_, new| (api.cuGraphCreate)(new, 0),
                api.cuGraphDestroy,
            )?;
            for launch in launches {
                let (mut node, after) = (null_mut(), last.as_slice());
                let first = after.first().map_or(std::ptr::null(), std::ptr::from_ref);
                launch.describe_to(context, |_, kernel| {
                    (api.cuGraphAddKernelNode)(&mut node, graph.handle(), first, after.len(), kernel)
                })?;
                nodes.push((Shared(node), launch.clone()));
                last = Some(node);
            }
            let instantiate =
                |_: &_, new: &mut Ref| (api.cuGraphInstantiateWithFlags)(new, graph.handle(), 0);
            let executable = Object::new(context, "make a graph", instantiate, api.cuGraphExecDestroy)?;
            Ok(Self { executable, _graph: graph, nodes })
        }
    }

    /// The launches have its kernels, in order. It takes them, unless it fails.
    fn launch(&mut self, stream: &Object, api: &GraphApi, launches: &mut Vec<Launch>) -> Result<()> {
        let (context, executable) = (&stream.context, self.executable.handle());
        for ((node, old), new) in
            self.nodes.iter_mut().zip(&*launches).filter(|((_, old), new)| old.differs_from(new))
        {
            // SAFETY: the node is this graph's. Its earlier launches keep their parameters.
            new.describe_to(context, |_, kernel| unsafe {
                (api.cuGraphExecKernelNodeSetParams)(executable, node.0, kernel)
            })?;
            old.clone_from(new);
        }
        // SAFETY: both are of this context.
        context.call("launch a graph", |_| unsafe { (api.cuGraphLaunch)(executable, stream.handle()) })?;
        launches.clear();
        Ok(())
    }
}
