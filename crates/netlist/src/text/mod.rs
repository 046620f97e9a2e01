//! A module as text. This decides what both languages share: which nets get a name, and which name.

mod names;
mod verilog;
mod vhdl;

pub use names::identifier;
pub use verilog::verilog;
pub use vhdl::vhdl;

use crate::{Gate, Module, Net, Register, Source};
use cranelift_entity::SecondaryMap;
use names::Names;

/// An expression of more nodes than this gets a name, even if it is used once.
const MAX_INLINED: u32 = 8;

/// Larger memories start undefined, since tools are slow to unroll the loop that would clear them.
const MAX_CLEARED_ADDRESS_BITS: u32 = 12;

struct Listing<'a> {
    module: &'a Module,
    /// The nets that are declared in the body, in order.
    declared: Vec<Net>,
    /// Of those, and of the inputs. All others are written out where they are used.
    names: SecondaryMap<Net, Option<String>>,
    live: Vec<Net>,
    /// A memory that nothing reads has none.
    memories: Vec<Option<String>>,
    instances: Vec<String>,
}

impl<'a> Listing<'a> {
    fn new(module: &'a Module) -> Self {
        let (live, mut scope) = (module.live(), Names::new(module));
        let (mut uses, mut is_cut) = (SecondaryMap::<Net, u32>::new(), SecondaryMap::<Net, bool>::new());
        let mut memories = vec![None; module.memories.len()];
        module.roots().for_each(|net| uses[net] += 1);
        for &net in &live {
            module.needs(net).into_iter().for_each(|needed| uses[needed] += 1);
            match module.nodes[net].gate {
                Gate::Slice(_) => is_cut[module.nodes[net].args[0]] = true,
                Gate::Call(at) => {
                    memories[at as usize]
                        .get_or_insert_with(|| scope.claim(&module.memories[at as usize].name));
                }
                _ => {}
            }
        }
        let instances = module.instances.iter().map(|instance| scope.claim(&instance.name)).collect();
        let (mut names, mut declared, mut sizes) =
            (SecondaryMap::new(), Vec::new(), SecondaryMap::<Net, u32>::new());
        for (net, node) in &module.nodes {
            sizes[net] = 1 + node.args.iter().map(|&arg| sizes[arg]).sum::<u32>();
            let is_declared = match (module.source(net), node.gate) {
                (Some(&Source::Input(port)), _) => {
                    names[net] = Some(module.ports[port].name.clone());
                    false
                }
                (Some(Source::Output(..)), _) => true,
                _ if uses[net] == 0 => false,
                (_, Gate::Constant(_)) => false,
                _ if module.names[net].is_some() || is_cut[net] => true,
                (_, Gate::Slice(_)) => false,
                _ => uses[net] > 1 || sizes[net] > MAX_INLINED,
            };
            if is_declared {
                names[net] = Some(scope.claim(module.names[net].as_deref().unwrap_or("t")));
                declared.push(net);
            }
            if is_declared || uses[net] == 0 {
                sizes[net] = 1;
            }
        }
        Self { module, declared, names, live, memories, instances }
    }

    fn name(&self, net: Net) -> &str {
        self.names[net].as_deref().expect("it is declared")
    }

    fn registers(&self) -> impl Iterator<Item = (Net, &'a Register)> {
        self.declared.iter().filter_map(|&net| match self.module.source(net) {
            Some(Source::Register(register)) => Some((net, register)),
            _ => None,
        })
    }

    /// The declared nets that logic drives.
    fn assigned(&self) -> impl Iterator<Item = Net> {
        self.declared
            .iter()
            .copied()
            .filter(|&net| matches!(self.module.source(net), None | Some(Source::Link(_))))
    }

    fn memories(&self) -> impl Iterator<Item = (&str, &'a crate::Storage)> {
        self.memories
            .iter()
            .zip(&self.module.memories)
            .filter_map(|(name, memory)| Some((name.as_deref()?, memory)))
    }

    /// Whether anything happens at the clock's edge in this module itself.
    fn is_clocked(&self) -> bool {
        self.registers().next().is_some() || self.memories().any(|(_, memory)| memory.write.is_some())
    }

    fn is_always(&self, condition: Net) -> bool {
        self.module.nodes[condition].gate == Gate::Constant(1)
    }
}
