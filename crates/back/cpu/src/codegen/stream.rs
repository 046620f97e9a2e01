//! Stores that go past the caches, for outputs that would not stay there. That saves reading each line before it is written.

use super::{
    access::MAX_SHUFFLED_STRIDE,
    function::Lowering,
    register::{Reg, Ty},
    writer::AliasClass,
};
use crate::isa::Isa;
use std::collections::{BTreeMap, BTreeSet};
use trefoil_ir::{Inst, Op, Region, Value};
use trefoil_passes::analysis::Lanes;

/// A launch that touches more has pushed its first results out of most caches by its end.
const CACHED_BYTES: u64 = 48 << 20;

/// Shorter rows would leave too many lines half written.
const MIN_ROW_BYTES: u64 = 2048;

/// What x86 asks of the addresses, and what allocators give.
const ALIGNMENT: u64 = 16;

/// The output of one parallel loop.
pub struct Stream {
    class: Value,
    /// An address with none of these bits set is streamed to. If the loop is short, they are all bits.
    forbidden: Reg,
}

impl Lowering<'_> {
    /// For a loop of `count` iterations, of which the launch has `total`.
    ///
    /// It must walk once through each array, and write only one. A streamed store stays pending for long, and holds up all
    /// accesses at the same place in other pages: the next rows of a stencil, or a second output.
    pub fn find_stream(&mut self, body: Region, shapes: &Lanes, count: Reg, total: Reg) -> Option<Stream> {
        let f = self.f;
        if self.out.target == Isa::Neon || f.contains(body, Op::is_loop) {
            return None;
        }
        let class = |inst: Inst| self.roots.class(f[inst].operands[0]);
        // For each version of the body and each array, the bytes that an iteration moves on, and those that it touches.
        let (mut walks, mut outputs) = (BTreeMap::new(), BTreeSet::new());
        for inst in f.walk(body).filter(|&inst| f[inst].op.is_access()) {
            if let Some(stride @ 1..=MAX_SHUFFLED_STRIDE) = shapes.access_stride(&f[inst]) {
                let size = f.accessed_type(&f[inst]).bytes();
                walks.entry((f[inst].parent, class(inst))).or_insert((stride as u64 * size, 0)).1 += size;
                outputs.extend((f[inst].op == Op::Store).then(|| class(inst)));
            }
        }
        let [output] = Vec::from_iter(outputs).try_into().ok()?;
        let is_read = f
            .walk(f.body)
            .any(|inst| matches!(f[inst].op, Op::Load(_) | Op::Accumulate(_)) && class(inst) == output);
        if is_read || walks.values().any(|(step, touched)| touched > step) {
            return None;
        }
        let bytes: BTreeMap<Value, u64> =
            walks.into_iter().map(|((_, class), (step, _))| (class, step)).collect();
        let is_large = self.out.compare_bits("ugt", total, CACHED_BYTES / bytes.values().sum::<u64>());
        let is_long = self.out.compare_bits("uge", count, MIN_ROW_BYTES / bytes[&output]);
        let pays = self.out.binary("and", is_large, is_long);
        Some(Stream {
            class: output,
            forbidden: self.out.select(pays, Reg::word(ALIGNMENT - 1), Reg::word(u64::MAX)),
        })
    }

    /// Stores vectors one after another, from an address on.
    pub fn store_run(&mut self, array: Value, first: Reg, vectors: &[Reg]) {
        let class = self.alias_class(array);
        let Some(is_cached) = self.is_cached(array, first, vectors) else {
            return self.store_plainly(first, vectors, class);
        };
        let (after, streamed) = (self.out.block(), self.out.when(is_cached));
        self.store_plainly(first, vectors, class);
        self.out.jump(after);

        self.out.start(streamed);
        let mut vectors: Vec<Reg> = vectors.iter().map(|&vector| self.out.encode(vector)).collect();
        while !bytes(&vectors[..1]).is_multiple_of(ALIGNMENT) {
            vectors = self.out.join_pairs(&vectors);
        }
        self.stream_all(first, &vectors, class);
        self.out.enter(after);
    }

    /// The same for vectors that are shuffled from fields. LLVM does that well only for a plain store, so they pass through the stack.
    pub fn store_records(&mut self, array: Value, first: Reg, vectors: &[Reg]) {
        let class = self.alias_class(array);
        let Some(is_cached) = self.is_cached(array, first, vectors) else {
            return self.store_plainly(first, vectors, class);
        };
        let (piece, count) = (Ty::int(64).times(ALIGNMENT as u32 / 8), bytes(vectors) / ALIGNMENT);
        let stage = self.out.stack(piece, count);
        let target = self.out.select(is_cached, first, stage);
        self.store_plainly(target, vectors, None);

        let is_staged = self.out.not(is_cached);
        let after = self.out.when(is_staged);
        let load = |nth: u32| {
            let address = self.lane_address(stage, 1, piece, nth * piece.lanes);
            self.out.load(piece, address, None)
        };
        let pieces: Vec<Reg> = (0..count as u32).map(load).collect();
        self.stream_all(first, &pieces, class);
        self.out.enter(after);
    }

    /// Nothing, if these are never streamed.
    fn is_cached(&mut self, array: Value, first: Reg, vectors: &[Reg]) -> Option<Reg> {
        let stream = self.stream.as_ref().filter(|stream| stream.class == self.roots.class(array));
        let forbidden = stream.filter(|_| bytes(vectors).is_multiple_of(ALIGNMENT))?.forbidden;
        let address = self.out.convert("ptrtoint", first, Ty::WORD);
        let obstacles = self.out.binary("and", address, forbidden);
        Some(self.out.compare_bits("ne", obstacles, 0))
    }

    fn store_plainly(&mut self, first: Reg, vectors: &[Reg], class: AliasClass) {
        for (&vector, part) in vectors.iter().zip(0..) {
            let address = self.lane_address(first, 1, vector.ty, part * vector.ty.lanes);
            self.out.store(vector, address, class);
        }
    }

    fn stream_all(&mut self, first: Reg, vectors: &[Reg], class: AliasClass) {
        for (&vector, part) in vectors.iter().zip(0..) {
            let address = self.lane_address(first, 1, vector.ty, part * vector.ty.lanes);
            self.out.stream(vector, address, ALIGNMENT, class);
        }
        self.has_streamed = true;
    }

    /// Only a fence orders streamed stores before whatever tells another thread of them.
    pub fn finish_streams(&mut self) {
        if self.has_streamed {
            let call = self.out.declare(&"void", "x86.sse.sfence", &[], &[]);
            self.out.effect(format_args!("{call}"));
        }
    }
}

fn bytes(vectors: &[Reg]) -> u64 {
    vectors.iter().map(|vector| u64::from(vector.ty.in_memory().bits() / 8 * vector.ty.lanes)).sum()
}
