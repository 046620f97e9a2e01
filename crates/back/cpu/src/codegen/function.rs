//! Lowers one function: its parameters and results, its calls, and the choice of what lowers the rest.

use super::{
    allocate::{REDUCTION_STACK_BYTES, StackArrays},
    bytes::BytesAhead,
    gang::{Gang, Regs},
    interleave::StoreGroup,
    register::{Name, Reg, Ty, listed},
    scattered::Picked,
    stream::Stream,
    writer::{Block, Writer},
};
use crate::{abi::ENTRY, tasks::Request};
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};
use trefoil_ir::{Binary, FuncId, Function, Inst, InstData, Op, Region, Scalar, Value};
use trefoil_passes::analysis::{Ranges, Roots, Shape};
use trefoil_runtime::Site;

#[derive(Clone, Copy)]
pub enum Role {
    Entry,
    Kernel(FuncId),
    Cold(FuncId),
}

/// The fields of [`Frame`](crate::abi::Frame), in order.
#[derive(Clone, Copy)]
pub enum Service {
    Launch,
    Fail,
    Print,
    Allocate,
    Mark,
    Release,
    Open,
    Wait,
    Serve,
}

/// What the host knows checks, prints and requests by.
pub struct Numbers {
    pub sites: HashMap<Site, usize>,
    pub requests: HashMap<Request, usize>,
}

pub struct Lowering<'a> {
    pub f: &'a Function,
    pub out: Writer<'a>,
    pub numbers: &'a Numbers,
    pub roots: Roots,
    pub ranges: Ranges,
    /// The classes of arrays that the function writes.
    pub written: HashSet<Value>,
    pub values: HashMap<Value, Regs>,
    pub gang: Gang,
    /// The `Interior` that is known to hold in the iterations being lowered.
    pub interior_test: Option<Inst>,
    /// In a replay, the instructions that it runs.
    pub only: Option<Rc<HashSet<Inst>>>,
    /// The latest parallel loop's index with its type, and the same in a word. LLVM cannot tell that the first never wraps.
    pub widened_index: Option<(Scalar, [Reg; 2])>,
    /// In a kernel, whether other parts may be running.
    pub is_shared: Option<Reg>,
    /// Returns to the host, which knows the reason.
    pub stop: Block,
    pub stack_arrays: StackArrays,
    /// The bytes of stack that reductions may still take.
    pub reduction_room: u64,
    pub store_groups: Vec<StoreGroup>,
    pub picked: Vec<Picked>,
    /// The results of loads that came with an earlier one.
    pub loaded_ahead: HashSet<Value>,
    pub bytes_ahead: BytesAhead,
    /// In a kernel, about how often the launch runs the code being lowered, as far as parallel loops repeat it.
    pub repeats: Option<Reg>,
    pub stream: Option<Stream>,
    pub has_streamed: bool,
    pub scratch: Vec<Reg>,
    /// Stack space for lists of words, by their length.
    word_lists: HashMap<usize, Reg>,
    lengths: HashMap<Value, Reg>,
    frame: Reg,
}

impl<'a> Lowering<'a> {
    pub fn new(f: &'a Function, roots: Roots, mut out: Writer<'a>, numbers: &'a Numbers) -> Self {
        let stop = out.block();
        Self {
            f,
            numbers,
            ranges: Ranges::new(f),
            written: roots.written(f, f.body),
            values: HashMap::new(),
            gang: Gang::single(stop),
            interior_test: None,
            only: None,
            widened_index: None,
            is_shared: None,
            stop,
            stack_arrays: StackArrays::new(f, &roots),
            reduction_room: REDUCTION_STACK_BYTES,
            store_groups: Vec::new(),
            picked: Vec::new(),
            loaded_ahead: HashSet::new(),
            bytes_ahead: BytesAhead::new(),
            repeats: None,
            stream: None,
            has_streamed: false,
            scratch: Vec::new(),
            word_lists: HashMap::new(),
            lengths: HashMap::new(),
            frame: out.fresh(Ty::POINTER),
            roots,
            out,
        }
    }

    /// The function's text.
    pub fn finish(mut self, role: Role) -> String {
        let header = match role {
            Role::Entry => self.entry(),
            Role::Kernel(id) => self.kernel(id),
            Role::Cold(id) => {
                let header = self.cold(id);
                return self.out.finish(&header);
            }
        };
        self.finish_streams();
        self.out.effect(format_args!("ret i1 true"));
        self.out.start(self.stop);
        self.finish_streams();
        self.out.effect(format_args!("ret i1 false"));
        self.out.finish(&header)
    }

    fn entry(&mut self) -> String {
        let f = self.f;
        let [arguments, results] = [(); 2].map(|()| self.out.fresh(Ty::POINTER));
        let (params, added) = f.params().split_last_chunk::<2>().expect("the split adds two parameters");
        let mut next = self.read_params(params, arguments, 0);
        for &array in params.iter().filter(|&&param| f.ty(param).is_array()) {
            let length = self.read_word(Ty::WORD, arguments, next);
            self.lengths.insert(array, length);
            next += 1;
        }
        self.read_params(added, arguments, next);
        self.region(f.body);
        self.write_words(results, &self.scalars(&f[f.body].yields));
        format!("zeroext i1 @{ENTRY}({}, {arguments}, {results})", self.frame)
    }

    /// The words after a kernel's arguments hold the number of parts.
    fn kernel(&mut self, id: FuncId) -> String {
        let f = self.f;
        let (arguments, part) = (self.out.fresh(Ty::POINTER), self.out.fresh(Ty::WORD));
        self.bind_uniform(f.params()[0], part);
        let next = self.read_params(&f.params()[1..], arguments, 0);
        let parts = self.read_word(Ty::WORD, arguments, next);
        (self.is_shared, self.repeats) = (Some(self.out.compare_bits("ugt", parts, 1)), Some(parts));
        self.region(f.body);
        format!("internal zeroext i1 {}({}, {arguments}, {part})", Name::Function(id.as_u32()), self.frame)
    }

    /// A cold function writes its results as words.
    fn cold(&mut self, id: FuncId) -> String {
        let f = self.f;
        let results = self.out.fresh(Ty::POINTER);
        for &param in f.params() {
            let reg = self.out.fresh(f.ty(param).into());
            self.bind_uniform(param, reg);
        }
        self.region(f.body);
        self.write_words(results, &self.scalars(&f[f.body].yields));
        self.out.effect(format_args!("ret void"));
        let params = listed([results].into_iter().chain(self.scalars(f.params())));
        format!("internal void {}({params}) cold noinline", Name::Function(id.as_u32()))
    }

    pub fn region(&mut self, region: Region) {
        self.picked.clear();
        for &inst in &self.f[region].insts {
            self.inst(inst);
        }
        self.flush_stores();
        self.picked.clear();
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.f[inst];
        if self.only.as_ref().is_some_and(|only| !only.contains(&inst)) {
            return data
                .results
                .iter()
                .for_each(|&result| self.bind_uniform(result, Reg::zero(self.f.ty(result).into())));
        }
        if !data.op.is_pure() && !data.op.is_access() {
            self.flush_stores();
        }
        match &data.op {
            Op::Interior => self.bind_uniform(data.results[0], Reg::truth(self.interior_test == Some(inst))),
            Op::Len => self.bind_uniform(data.results[0], self.lengths[&data.operands[0]]),
            Op::Table(table) => {
                let address = self.out.table(table);
                self.bind_uniform(data.results[0], address);
            }
            Op::Alloc(_) => self.allocate(inst),
            Op::Load(_) => self.load(data),
            Op::Store => self.store(data),
            &Op::Accumulate(op) => self.accumulate(op, data),
            Op::Check(..) => self.check(inst),
            Op::Print(_) => self.print(inst),
            Op::If => self.branch(inst),
            Op::Loop | Op::For => self.sequential_loop(inst),
            Op::Parallel(reducers) => self.parallel(inst, reducers),
            &Op::Call(callee) => self.call(callee, data),
            &Op::Launch(kernel) => self.launch(kernel, data),
            Op::Scope => self.scope(data),
            op if op.is_concurrent() => self.request(data),
            _ => self.pure(data),
        }
    }

    fn pure(&mut self, inst: &InstData) {
        if let Some(regs) = self.estimated_quotient(inst).or_else(|| self.narrow_index_is_below(inst)) {
            self.values.insert(inst.results[0], regs);
            return;
        }
        let uniform = inst.operands.get(1).and_then(|&second| self.uniform(second));
        let result = inst.results[0];
        let mut operands: Vec<Regs> =
            inst.operands.iter().map(|&value| self.shaped_like(value, result)).collect();
        if let (Op::Select, Some(condition)) = (&inst.op, self.uniform(inst.operands[0])) {
            operands[0].fill(condition);
        }
        let part = |part: usize| {
            let operands: Regs = operands.iter().map(|operand| operand[part]).collect();
            let result = match (&inst.op, self.widened_index) {
                (Op::Cast(Scalar::U64 | Scalar::I64), Some((ty, [index, wide])))
                    if (self.f.scalar(inst.operands[0]), operands[0]) == (ty, index) =>
                {
                    wide
                }
                _ => self.out.pure(self.f, inst, &operands, uniform),
            };
            // LLVM's strength reduction would look through these, and may compute them anew on each trip.
            let is_opaque = matches!(
                inst.op,
                Op::Select | Op::Binary(Binary::Min | Binary::Max | Binary::Div | Binary::Rem)
            );
            if is_opaque && result.ty == Ty::WORD { self.out.freeze(result) } else { result }
        };
        let regs = (0..operands[0].len()).map(part).collect();
        self.values.insert(result, regs);
    }

    fn call(&mut self, callee: FuncId, inst: &InstData) {
        let types: Vec<Ty> = self.f.types(&inst.results).into_iter().map(Ty::from).collect();
        let call = |this: &mut Self, arguments: Vec<Reg>| -> Vec<Reg> {
            let results = this.word_list(types.len());
            let arguments = listed([results].into_iter().chain(arguments));
            this.out.effect(format_args!("call void {}({arguments})", Name::Function(callee.as_u32())));
            types.iter().enumerate().map(|(at, &ty)| this.read_word(ty, results, at)).collect()
        };
        if inst.results.iter().all(|&result| self.shape(result) == Shape::Uniform) {
            let results = call(self, self.scalars(&inst.operands));
            return inst
                .results
                .iter()
                .zip(results)
                .for_each(|(&result, reg)| self.bind_uniform(result, reg));
        }
        let (arguments, mask) = (self.spill(&inst.operands), self.active());
        let first_slot = arguments.len();
        self.each_lane(&mask, |this, lane| {
            let arguments = this.pick(&arguments, lane);
            call(this, arguments)
                .into_iter()
                .zip(first_slot..)
                .for_each(|(result, slot)| this.put_lane(slot, lane, result));
        });
        for ((&result, ty), slot) in inst.results.iter().zip(types).zip(first_slot..) {
            let regs = self.reload(slot, ty);
            self.values.insert(result, regs);
        }
    }

    fn launch(&mut self, kernel: FuncId, inst: &InstData) {
        let mut words = self.scalars(&inst.operands);
        words.rotate_left(1);
        let kernel = Reg { ty: Ty::POINTER, name: Name::Function(kernel.as_u32()) };
        let arguments = [kernel, self.words(&words), self.scalar(inst.operands[0])];
        let finished = self.ask(Service::Launch, Ty::BOOL, &arguments);
        self.out.jump_unless(finished, self.stop);
    }

    fn scope(&mut self, inst: &InstData) {
        self.tell(Service::Open, &[]);
        self.region(inst.regions[0]);
        let has_ended_well = self.ask(Service::Wait, Ty::BOOL, &[]);
        self.out.jump_unless(has_ended_well, self.stop);
        let yields = self.scalars(&self.f[inst.regions[0]].yields);
        inst.results.iter().zip(yields).for_each(|(&result, reg)| self.bind_uniform(result, reg));
    }

    fn request(&mut self, inst: &InstData) {
        let number = self.numbers.requests[&Request::of(self.f, inst).expect("tasks were outlined")];
        let words = self.word_list(inst.operands.len().max(inst.results.len()));
        self.write_words(words, &self.scalars(&inst.operands));
        let is_served = self.ask(Service::Serve, Ty::BOOL, &[Reg::word(number), words]);
        self.out.jump_unless(is_served, self.stop);
        self.read_params(&inst.results, words, 0);
    }

    pub fn scalars(&self, values: &[Value]) -> Vec<Reg> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    /// Calls a service of the host that has a result.
    pub fn ask(&mut self, service: Service, result: Ty, arguments: &[Reg]) -> Reg {
        let call = self.service_call(service, arguments);
        self.out.value(result, format_args!("call {result} {call}"))
    }

    pub fn tell(&mut self, service: Service, arguments: &[Reg]) {
        let call = self.service_call(service, arguments);
        self.out.effect(format_args!("call void {call}"));
    }

    fn service_call(&mut self, service: Service, arguments: &[Reg]) -> String {
        let function = self.read_word(Ty::POINTER, self.frame, service as usize);
        format!("{}({})", function.name, listed([&self.frame].into_iter().chain(arguments)))
    }

    /// The address of a list of words, which lasts until the next is made.
    pub fn words(&mut self, scalars: &[Reg]) -> Reg {
        let list = self.word_list(scalars.len());
        self.write_words(list, scalars);
        list
    }

    fn word_list(&mut self, length: usize) -> Reg {
        let room = length.next_power_of_two();
        *self.word_lists.entry(room).or_insert_with(|| self.out.stack(Ty::WORD, room as u64))
    }

    fn write_words(&mut self, list: Reg, scalars: &[Reg]) {
        for (at, &scalar) in scalars.iter().enumerate() {
            let word = if scalar.ty == Ty::POINTER {
                scalar
            } else {
                let bits = self.out.convert("bitcast", scalar, Ty::int(scalar.ty.bits()));
                self.out.resize(bits, 64, false)
            };
            let address = self.out.offset(Ty::WORD, list, Reg::word(at));
            self.out.store(word, address, None);
        }
    }

    /// All targets are little-endian, so a narrow value starts where its word does.
    fn read_word(&mut self, ty: Ty, list: Reg, at: usize) -> Reg {
        let address = self.out.offset(Ty::WORD, list, Reg::word(at));
        self.out.load(ty, address, None)
    }

    /// Returns the position after the last.
    fn read_params(&mut self, params: &[Value], list: Reg, first: usize) -> usize {
        for (at, &param) in params.iter().enumerate() {
            let reg = self.read_word(self.f.ty(param).into(), list, first + at);
            self.bind_uniform(param, reg);
        }
        first + params.len()
    }
}
