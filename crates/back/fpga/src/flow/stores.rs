//! Streamed stores. Those that lie near each other share a writer, which keeps their order.

use super::{
    Access, Action, Order, Route,
    lower::{Lowering, Resource},
    routes::Usage,
};
use crate::logic::Number;
use trefoil_ir::{Inst, Loc, Scalar};
use trefoil_netlist::Wire;

/// Stores that are so many bytes apart are better off with writers of their own.
const FAR: u64 = 256;
const MAX_WRITERS: usize = 4;

pub struct Store<'g> {
    enable: Wire<'g>,
    address: Wire<'g>,
    datum: Wire<'g>,
    ty: Scalar,
    order: Order,
    /// Of the byte that it writes in a typical iteration.
    offset: u64,
    loc: Loc,
}

impl<'g> Lowering<'_, 'g> {
    pub fn stream(&mut self, inst: Inst, address: Wire<'g>, value: Number<'g>) {
        let store = Store {
            enable: self.enable(),
            address,
            datum: value.wire.resize(8 * value.ty.bytes() as u32),
            ty: value.ty,
            order: self.strides.order(self.f, inst, self.is_swept()),
            offset: self.strides.offset(self.f, inst, 0),
            loc: self.loc.clone(),
        };
        let class = self.roots.class(self.f[inst].operands[0]);
        self.scope().stores.entry(class).or_default().push(store);
    }

    /// Makes their steps, at the end of their body.
    pub fn issue_stores(&mut self) {
        for (class, stores) in std::mem::take(&mut self.scope().stores) {
            let may_part = self.usage_of(class) == Usage::Streamed { is_parallel: true }
                && stores.iter().all(|store| store.ty == stores[0].ty);
            let (leaders, writers) = deal(&stores, if may_part { MAX_WRITERS } else { 1 });
            for (writer, leader) in leaders.into_iter().enumerate() {
                let (mut inputs, mut types) = (Vec::new(), Vec::new());
                for (at, store) in stores.iter().enumerate().filter(|&(at, _)| writers[at] == writer) {
                    // Writers ignore each other, so a store must yield to a later one of its iteration.
                    let rivals = stores.iter().zip(&writers).skip(at).filter(|&(_, &other)| other != writer);
                    let yields = self
                        .graph
                        .any(rivals.map(|(later, _)| later.enable & later.address.eq(store.address)));
                    inputs.extend([store.enable & !yields, store.address, store.datum]);
                    types.push(store.ty);
                }
                let access =
                    Access { array: self.array_name(class), route: Route::Streamed(leader.order), types };
                self.loc = leader.loc.clone();
                self.step(Action::Access(access), inputs, Vec::new(), &[(Resource::Arrays(class), true)]);
            }
        }
    }
}

/// The first store of each of at most so many writers, and each store's writer.
fn deal<'s, 'g>(stores: &'s [Store<'g>], most: usize) -> (Vec<&'s Store<'g>>, Vec<usize>) {
    // Each pair of stores in different writers takes a comparator.
    let (mut leaders, most) = (Vec::<&Store>::new(), if stores.len() > 4 * MAX_WRITERS { 1 } else { most });
    let writer = |store: &'s Store<'g>| {
        let is_near =
            |leader: &&Store| leader.order == store.order && leader.offset.abs_diff(store.offset) < FAR;
        leaders.iter().position(is_near).unwrap_or_else(|| {
            leaders.extend((leaders.len() < most).then_some(store));
            leaders.len() - 1
        })
    };
    let writers = stores.iter().map(writer).collect();
    (leaders, writers)
}
