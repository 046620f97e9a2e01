//! What a body has to do, and what each piece needs first.
//!
//! A carry is a register if its recurrence closes within a cycle, and nothing comes between two iterations. Any other
//! goes through a channel.

use super::{Channel, Nest, Place, Scheduler, Work};
use crate::{
    flow::{Action, Body, Kind},
    logic::{Logic, all_leaves},
};
use foldhash::HashMap;
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use trefoil_netlist::{Gate, Net, Wire};

/// Gates that share a stage, or the work of a station.
pub enum Job<'f, 'g> {
    Gates(Vec<Wire<'g>>),
    Station(Work<'f, 'g>),
}

pub struct Task<'f, 'g> {
    /// Until it is placed.
    pub job: Option<Job<'f, 'g>>,
    pub inputs: Vec<Wire<'g>>,
    pub outputs: Vec<Wire<'g>>,
    /// Positions of tasks.
    pub needs: Vec<usize>,
}

pub struct Tasks<'f, 'g> {
    /// The steps come first, at their own positions. Gates stand after those that they need.
    pub tasks: Vec<Task<'f, 'g>>,
    pub channels: Vec<Channel<'g>>,
    /// For each carry that is a register.
    pub nexts: HashMap<Net, Wire<'g>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Vertex {
    Net(Net),
    Step(usize),
}

impl<'f, 'g> Tasks<'f, 'g> {
    pub fn new(
        scheduler: &Scheduler<'f, 'g>,
        body: &'f Body<'g>,
        place: Place<'f, 'g>,
        nests: Vec<Option<Nest<'f, 'g>>>,
    ) -> Self {
        let mut this = Self { tasks: Vec::new(), channels: Vec::new(), nexts: HashMap::default() };
        for ((position, step), nest) in body.steps.iter().enumerate().zip(nests) {
            let inputs = [&step.inputs[..], nest.as_ref().map_or(&[], |nest| &nest.schedule.needs)].concat();
            let work = match (nest, &step.action) {
                (Some(nest), _) => Work::Nest(Box::new(nest)),
                (None, Action::Access(_)) => Work::Accesses(vec![step]),
                (None, _) => Work::Step(step, position),
            };
            this.station(work, inputs, &step.outputs, step.after.clone());
        }
        this.add_ends(body, place);
        let groups = this.split_recurrences(scheduler, body, place);
        for (steps, name) in &body.exclusive {
            let (take, give) =
                this.channel(place, Channel { previous: Vec::new(), next: Vec::new(), name: name.clone() });
            steps.iter().for_each(|&step| this.tasks[step].needs.push(take));
            this.tasks[give].needs.extend(steps);
        }
        for group in groups {
            let reads = group
                .iter()
                .flat_map(|wire| wire.args().into_iter().chain(this.nexts.get(&wire.net).copied()));
            let inputs = all_leaves(reads)
                .into_iter()
                .filter(|leaf| !group.iter().any(|member| member.is(*leaf)))
                .collect();
            this.tasks.push(Task {
                inputs,
                outputs: group.clone(),
                job: Some(Job::Gates(group)),
                needs: Vec::new(),
            });
        }
        let outputs = this
            .tasks
            .iter()
            .enumerate()
            .flat_map(|(at, task)| task.outputs.iter().map(move |output| (output.net, at)));
        let makers: HashMap<Net, usize> = outputs.collect();
        for task in &mut this.tasks {
            task.needs.extend(task.inputs.iter().filter_map(|input| makers.get(&input.net)));
        }
        this
    }

    fn station(
        &mut self,
        work: Work<'f, 'g>,
        inputs: Vec<Wire<'g>>,
        outputs: &[Wire<'g>],
        needs: Vec<usize>,
    ) -> usize {
        let (inputs, outputs) = (all_leaves(inputs), all_leaves(outputs.iter().copied()));
        self.tasks.push(Task { job: Some(Job::Station(work)), inputs, outputs, needs });
        self.tasks.len() - 1
    }

    fn add_ends(&mut self, body: &Body<'g>, place: Place<'f, 'g>) {
        let mut results = body.results.clone();
        if let Some(nest) = place.nest {
            match nest.kind {
                Kind::Sweep => {
                    let fault = results.drain(..nest.fault_results).chain([nest.again, nest.mark]).collect();
                    self.station(Work::Fault, fault, &[], Vec::new());
                    results.extend(nest.sums.iter().map(|sum| sum.term).chain([nest.mark]));
                }
                Kind::Ring { .. } => {
                    self.station(Work::Again, vec![nest.again, nest.next_index, nest.mark], &[], Vec::new());
                    results.extend([nest.again, nest.mark]);
                }
                Kind::Solo => results
                    .extend(body.carries.iter().map(|carry| carry.next).chain([nest.again, nest.next_index])),
            }
        }
        self.station(Work::End, results, &[], Vec::new());
    }

    /// Adds the two ends of a channel.
    fn channel(&mut self, place: Place<'f, 'g>, channel: Channel<'g>) -> (usize, usize) {
        let (nest, number) = (place.nest.expect("only loops carry values"), self.channels.len());
        let take = self.station(Work::Take(number), vec![nest.is_first], &channel.previous, Vec::new());
        let goes_on = if nest.kind == Kind::Sweep { nest.mark } else { nest.again };
        let give =
            self.station(Work::Give(number), [&channel.next[..], &[goes_on]].concat(), &[], vec![take]);
        self.channels.push(channel);
        (take, give)
    }

    /// Makes channels of the slow recurrences, and gives the body's gates in groups, each after those that it needs.
    fn split_recurrences(
        &mut self,
        scheduler: &Scheduler<'f, 'g>,
        body: &Body<'g>,
        place: Place<'f, 'g>,
    ) -> Vec<Vec<Wire<'g>>> {
        let (sources, kind) = (&scheduler.flow.sources, place.nest.map(|nest| nest.kind));
        // A solo loop's carries are registers outside all stations.
        let mut nexts: HashMap<Net, Wire> = body
            .carries
            .iter()
            .filter(|_| kind != Some(Kind::Solo))
            .map(|carry| (carry.previous.net, carry.next))
            .collect();
        let mut channels = Vec::new();
        for component in self.components(scheduler, place, &nexts, &[], true) {
            let nets = component
                .iter()
                .filter_map(|vertex| if let Vertex::Net(net) = *vertex { Some(net) } else { None });
            let group: Vec<_> = nets.map(|net| sources.graph.wire(net)).collect();
            let is_tight = kind == Some(Kind::Sweep)
                && group.len() == component.len()
                && Logic::fits_a_cycle(&group, scheduler.operators.timing);
            let previous: Vec<_> =
                group.into_iter().filter(|wire| !is_tight && nexts.contains_key(&wire.net)).collect();
            if !previous.is_empty() {
                let mut names: Vec<_> = previous
                    .iter()
                    .filter_map(|wire| scheduler.flow.names.get(&wire.net))
                    .map(|name| format!("`{name}`"))
                    .collect();
                names.dedup();
                let name = if names.is_empty() { "a carried value".into() } else { names.join(", ") };
                channels.push(Channel {
                    next: previous.iter().filter_map(|wire| nexts.remove(&wire.net)).collect(),
                    previous,
                    name,
                });
            }
        }
        let given: Vec<_> = channels.iter().flat_map(|channel| channel.next.clone()).collect();
        let components = self.components(scheduler, place, &nexts, &given, false);
        channels.into_iter().for_each(|channel| {
            self.channel(place, channel);
        });
        let gate = |vertex| match vertex {
            Vertex::Net(net) => Some(sources.graph.wire(net))
                .filter(|wire| nexts.contains_key(&net) || !matches!(wire.gate(), Gate::Source(_))),
            Vertex::Step(_) => None,
        };
        let groups = components
            .into_iter()
            .map(|component| component.into_iter().filter_map(gate).collect::<Vec<_>>());
        let groups = groups.filter(|group| !group.is_empty()).collect();
        self.nexts = nexts;
        groups
    }

    /// The strongly connected components of all that the tasks and `roots` need of this body, sorted, and with each
    /// after those that it needs.
    fn components(
        &self,
        scheduler: &Scheduler,
        place: Place,
        nexts: &HashMap<Net, Wire>,
        roots: &[Wire<'g>],
        has_steps: bool,
    ) -> Vec<Vec<Vertex>> {
        let sources = &scheduler.flow.sources;
        let own = |leaves: &[Wire]| {
            leaves
                .iter()
                .filter(|&&leaf| sources.depth(leaf) == place.depth)
                .map(|leaf| Vertex::Net(leaf.net))
                .collect::<Vec<_>>()
        };
        let (mut graph, mut pending) =
            (DiGraphMap::<Vertex, ()>::new(), own(&all_leaves(roots.iter().copied())));
        for (at, task) in self.tasks.iter().enumerate() {
            pending.extend(own(&task.inputs));
            if has_steps {
                let needs =
                    own(&task.inputs).into_iter().chain(task.needs.iter().map(|&step| Vertex::Step(step)));
                graph.extend(needs.map(|needed| (Vertex::Step(at), needed)));
                graph.extend(own(&task.outputs).into_iter().map(|output| (output, Vertex::Step(at))));
            }
        }
        let mut seen = foldhash::HashSet::default();
        while let Some(vertex @ Vertex::Net(net)) = pending.pop() {
            if seen.insert(net) {
                let reads = own(&all_leaves(
                    sources
                        .graph
                        .wire(net)
                        .args()
                        .into_iter()
                        .chain(nexts.get(&net).map(|next| sources.graph.wire(next.net))),
                ));
                graph.add_node(vertex);
                graph.extend(reads.iter().map(|&read| (vertex, read)));
                pending.extend(reads);
            }
        }
        let mut components = kosaraju_scc(&graph);
        components.iter_mut().for_each(|component| component.sort());
        components
    }
}
