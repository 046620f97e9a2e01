//! What can be told of a method by itself: its control flow as nested regions, its variables, and its
//! counted loops.

mod blocks;
mod conditions;
mod counted;
mod marks;
mod narrow;
mod operands;
mod webs;

pub(crate) use blocks::{Block, Loop};
pub(crate) use conditions::Condition;
pub(crate) use counted::{Counted, Step};
pub(crate) use narrow::Narrow;
pub(crate) use operands::Operands;
pub(crate) use webs::{Variable, Web, Webs};

use crate::class::{Code, Method};
use std::sync::Arc;
use trefoil_ir::{Error, Result};

/// The analyses of a method.
pub(crate) struct Flow {
    /// The reachable blocks, each before those that it leads to, loops aside. The first is empty.
    pub blocks: Vec<Block>,
    /// For each instruction that starts a reachable block, that block.
    pub block_at: Vec<usize>,
    pub operands: Operands,
    pub webs: Webs,
    pub narrow: Narrow,
}

impl Method {
    /// The analyses of a method that has code.
    pub(crate) fn flow(&self) -> Result<Arc<Flow>> {
        self.flow.get_or_init(|| analyse(self).map(Arc::new)).clone()
    }

    pub(crate) fn code(&self) -> &Code {
        self.code.as_ref().expect("only methods with code are entered")
    }

    /// The error for code that the JVM's verifier would reject.
    pub(crate) fn malformed(&self, at: usize, cause: &str) -> Error {
        Error::invalid(&self.loc(at), format!("the bytecode of `{}` is malformed: {cause}", self.id.name))
    }
}

fn analyse(method: &Method) -> Result<Flow> {
    if let Some((at, what, help)) = method.code().obstacle {
        return Err(Error::unsupported(&method.loc(at), what, help));
    }
    let (mut blocks, block_at) = blocks::find(method)?;
    let operands = Operands::new(method, &blocks)?;
    let starts = conditions::find(method.code(), &mut blocks, &block_at, &operands);
    blocks::place(&mut blocks, &starts);
    let webs = Webs::new(method, &blocks)?;
    let mut flow = Flow { blocks, block_at, operands, webs, narrow: Narrow::default() };
    counted::find(method.code(), &mut flow);
    flow.narrow = narrow::types(method, &flow.blocks, &flow.operands, &flow.webs);
    marks::place(method, &mut flow)?;
    Ok(flow)
}
