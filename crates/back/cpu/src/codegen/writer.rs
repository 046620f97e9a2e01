//! Writes LLVM's instructions. It uses only syntax that all versions from 15 read.
//!
//! Whatever crosses blocks goes through a [`Variable`], from which LLVM builds the SSA form.

use super::register::{Element, Name, Reg, Ty, listed};
use crate::isa::Isa;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt::{self, Arguments, Write},
    sync::Arc,
};
use trefoil_ir::Table;

/// What a module holds beside its functions.
#[derive(Default)]
pub struct Globals {
    declarations: BTreeSet<String>,
    tables: Vec<Arc<Table>>,
    alias_classes: BTreeSet<u32>,
}

/// Metadata: the weights of a rare branch, the mark of a streamed store, and the root of the alias classes, which follow.
const RARE: &str = "!0";
const STREAMED: &str = "!2";
const FIRST_ALIAS_CLASS: u32 = 3;

impl fmt::Display for Globals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, table) in self.tables.iter().enumerate() {
            write!(f, "{} = private constant [{} x i8] c\"", Name::Table(number), table.bytes.len())?;
            table.bytes.iter().try_for_each(|byte| write!(f, "\\{byte:02X}"))?;
            writeln!(f, "\", align 64")?;
        }
        self.declarations.iter().try_for_each(|declaration| writeln!(f, "{declaration}"))?;
        writeln!(f, "{RARE} = !{{!\"branch_weights\", i32 1, i32 2000}}\n!1 = !{{!\"arrays\"}}")?;
        writeln!(f, "{STREAMED} = !{{i32 1}}")?;
        for tag in &self.alias_classes {
            let class = tag + 1;
            writeln!(
                f,
                "!{tag} = !{{!{class}, !{class}, i64 0}}\n!{class} = !{{!\"class{tag}\", !1, i64 0}}"
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block(u32);

#[derive(Clone, Copy)]
pub struct Variable {
    address: Reg,
    ty: Ty,
}

impl Variable {
    pub fn address(self) -> Reg {
        self.address
    }
}

/// Accesses of different classes never overlap. Those without one may touch anything.
pub type AliasClass = Option<u32>;

/// One function's text.
pub struct Writer<'a> {
    pub isa: Isa,
    /// Whose own instructions may be used. Only tests make it differ from `isa`.
    pub target: Isa,
    globals: &'a mut Globals,
    /// The start of the first block: stack space and vector constants.
    prelude: String,
    body: String,
    next_name: u32,
    vectors: HashMap<(Ty, u64, u64), Reg>,
    /// The comparisons of float vectors that settle a tie of zeros otherwise than x86's minimum and maximum do.
    tie_breakers: HashSet<Name>,
}

impl<'a> Writer<'a> {
    pub fn new(isa: Isa, target: Isa, globals: &'a mut Globals) -> Self {
        Self {
            isa,
            target,
            globals,
            prelude: String::new(),
            body: String::new(),
            next_name: 0,
            vectors: HashMap::new(),
            tie_breakers: HashSet::new(),
        }
    }

    pub fn finish(self, header: &str) -> String {
        format!("define {header} nounwind {{\n{}{}}}\n\n", self.prelude, self.body)
    }

    /// A new name, for a parameter or a result.
    pub fn fresh(&mut self, ty: Ty) -> Reg {
        self.next_name += 1;
        Reg { ty, name: Name::Local(self.next_name) }
    }

    /// An instruction without a result.
    pub fn effect(&mut self, text: Arguments) {
        writeln!(self.body, "  {text}").expect("a string takes any text");
    }

    pub fn value(&mut self, ty: Ty, text: Arguments) -> Reg {
        let result = self.fresh(ty);
        self.effect(format_args!("{} = {text}", result.name));
        result
    }

    fn in_prelude(&mut self, ty: Ty, text: Arguments) -> Reg {
        let result = self.fresh(ty);
        writeln!(self.prelude, "  {} = {text}", result.name).expect("a string takes any text");
        result
    }

    pub fn table(&mut self, table: &Arc<Table>) -> Reg {
        let tables = &mut self.globals.tables;
        let number = tables.iter().position(|known| known == table).unwrap_or_else(|| {
            tables.push(table.clone());
            tables.len() - 1
        });
        Reg { ty: Ty::POINTER, name: Name::Table(number) }
    }
}

/// Arithmetic, on scalars and vectors alike.
impl Writer<'_> {
    /// The type of a vector of these. LLVM would pack a vector of `i1` into narrow lanes between
    /// blocks, and unpack it for each use, unless the processor has mask registers.
    pub fn vector_of(&self, scalar: Ty, lanes: u32) -> Ty {
        if scalar != Ty::BOOL || lanes == 1 || self.isa.has_mask_registers() {
            return scalar.times(lanes);
        }
        Ty { element: Element::Mask((self.isa.vector_bytes() * 8 / lanes).clamp(8, 64)), lanes }
    }

    /// A mask as the `i1`s that LLVM's instructions take. Anything else stays as it is.
    fn as_condition(&mut self, x: Reg) -> Reg {
        match x.ty.element {
            Element::Mask(_) => self.value(x.ty.of(Ty::BOOL), format_args!("icmp slt {x}, zeroinitializer")),
            _ => x,
        }
    }

    /// The value with these bits in each lane.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Reg {
        let is_true = matches!(ty.element, Element::Mask(_)) && bits != 0;
        self.progression(ty, if is_true { u64::MAX } else { bits }, 0)
    }

    /// The bits `first`, `first + step`, and so on, wrapping.
    pub fn progression(&mut self, ty: Ty, first: u64, step: u64) -> Reg {
        if !ty.is_vector() {
            return Reg::from_bits(ty, first);
        }
        if let Some(&known) = self.vectors.get(&(ty, first, step)) {
            return known;
        }
        let int = Ty::int(ty.bits());
        let lane = |lane: u32| Reg::from_bits(int, first.wrapping_add(step.wrapping_mul(lane.into())));
        let lanes = listed((0..ty.lanes).map(lane));
        let vector = self.in_prelude(ty, format_args!("bitcast {} <{lanes}> to {ty}", ty.of(int)));
        self.vectors.insert((ty, first, step), vector);
        vector
    }

    pub fn splat(&mut self, scalar: Reg, lanes: u32) -> Reg {
        let ty = self.vector_of(scalar.ty, lanes);
        match scalar.name {
            _ if lanes == 1 => scalar,
            Name::Int(bits) | Name::Float(bits, _) => self.constant(ty, bits),
            _ => {
                let scalar = self.convert("sext", scalar, ty);
                let first = self.value(ty, format_args!("insertelement {ty} poison, {scalar}, i32 0"));
                let zeros = Reg::zero(ty.of(Ty::int(32)));
                self.value(ty, format_args!("shufflevector {first}, {ty} poison, {zeros}"))
            }
        }
    }

    pub fn vector_from(&mut self, lanes: &[Reg]) -> Reg {
        let empty = Reg::zero(lanes[0].ty.times(lanes.len() as u32));
        lanes.iter().enumerate().fold(empty, |vector, (at, lane)| {
            self.value(vector.ty, format_args!("insertelement {vector}, {lane}, i32 {at}"))
        })
    }

    /// The lanes with these numbers, counting through `a` and then `b`.
    pub fn shuffle(&mut self, a: Reg, b: Reg, lanes: impl IntoIterator<Item = u32>) -> Reg {
        let lanes: Vec<Reg> =
            lanes.into_iter().map(|lane| Reg::from_bits(Ty::int(32), lane.into())).collect();
        let count = lanes.len() as u32;
        let shuffled = self.value(
            a.ty.times(count),
            format_args!("shufflevector {a}, {b}, <{count} x i32> <{}>", listed(lanes)),
        );
        match count {
            1 => self.value(
                shuffled.ty,
                format_args!("extractelement <1 x {}> {}, i32 0", shuffled.ty, shuffled.name),
            ),
            _ => shuffled,
        }
    }

    /// Half as many vectors, each with the lanes of two neighbours.
    pub fn join_pairs(&mut self, vectors: &[Reg]) -> Vec<Reg> {
        vectors.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..2 * pair[0].ty.lanes)).collect()
    }

    pub fn binary(&mut self, op: &str, a: Reg, b: Reg) -> Reg {
        self.value(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn binary_bits(&mut self, op: &str, a: Reg, bits: u64) -> Reg {
        let b = self.constant(a.ty, bits);
        self.binary(op, a, b)
    }

    /// The same value, which LLVM can no longer trace to its source.
    pub fn freeze(&mut self, x: Reg) -> Reg {
        self.value(x.ty, format_args!("freeze {x}"))
    }

    pub fn not(&mut self, x: Reg) -> Reg {
        self.binary_bits("xor", x, u64::MAX)
    }

    pub fn compare(&mut self, predicate: &str, a: Reg, b: Reg) -> Reg {
        let op = if matches!(a.ty.element, Element::Float(_)) { "fcmp" } else { "icmp" };
        let holds = self.value(a.ty.of(Ty::BOOL), format_args!("{op} {predicate} {a}, {}", b.name));
        let mask = self.convert("sext", holds, self.vector_of(Ty::BOOL, a.ty.lanes));
        if op == "fcmp" && a.ty.is_vector() && matches!(predicate, "ole" | "oge" | "ult" | "ugt") {
            self.tie_breakers.insert(mask.name);
        }
        mask
    }

    pub fn compare_bits(&mut self, predicate: &str, a: Reg, bits: u64) -> Reg {
        let b = self.constant(a.ty, bits);
        self.compare(predicate, a, b)
    }

    pub fn select(&mut self, condition: Reg, a: Reg, b: Reg) -> Reg {
        // LLVM 17 takes a vector that is put together from scalars to hold no zero, and would use those instructions.
        if matches!(a.ty.element, Element::Float(_)) && self.tie_breakers.contains(&condition.name) {
            let [first, second] = [a, b].map(|x| self.convert("bitcast", x, Ty::int(x.ty.bits())));
            let chosen = self.select(condition, first, second);
            return self.convert("bitcast", chosen, a.ty);
        }
        let condition = self.as_condition(condition);
        self.value(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    /// Converts each lane by one of LLVM's casts.
    pub fn convert(&mut self, op: &str, x: Reg, to: impl Into<Ty>) -> Reg {
        let to = x.ty.of(to);
        if to == x.ty {
            return x;
        }
        let x = self.as_condition(x);
        self.value(to, format_args!("{op} {x} to {to}"))
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, x: Reg, bits: u32, signed: bool) -> Reg {
        let x = self.as_condition(x);
        let extend = if signed { "sext" } else { "zext" };
        self.convert(if bits < x.ty.bits() { "trunc" } else { extend }, x, Ty::int(bits))
    }

    /// The lanes of a mask as the bits of an integer.
    pub fn mask_bits(&mut self, mask: Reg) -> Reg {
        let (ty, mask) = (Ty::int(mask.ty.lanes), self.as_condition(mask));
        self.value(ty, format_args!("bitcast {mask} to {ty}"))
    }

    pub fn any(&mut self, mask: Reg) -> Reg {
        let bits = self.mask_bits(mask);
        self.compare_bits("ne", bits, 0)
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, arguments: &[Reg]) -> Reg {
        let ty = arguments[0].ty;
        let call = self.declare(&ty, name, &[ty], arguments);
        self.value(ty, format_args!("{call}"))
    }

    /// The same for an instruction of x86.
    pub fn x86(&mut self, name: &str, arguments: &[Reg]) -> Reg {
        let call = self.declare(&arguments[0].ty, &format!("x86.{name}"), &[], arguments);
        self.value(arguments[0].ty, format_args!("{call}"))
    }

    /// Declares an intrinsic for the types in `overloads`, and returns the text of a call.
    pub fn declare(
        &mut self,
        result: &dyn fmt::Display,
        name: &str,
        overloads: &[Ty],
        arguments: &[Reg],
    ) -> String {
        let arguments: Vec<Reg> = arguments.iter().map(|&argument| self.as_condition(argument)).collect();
        let suffix: String = overloads.iter().flat_map(|ty| [".".to_owned(), ty.mangled()]).collect();
        let types = listed(arguments.iter().map(|argument| argument.ty));
        self.globals.declarations.insert(format!("declare {result} @llvm.{name}{suffix}({types})"));
        format!("call {result} @llvm.{name}{suffix}({})", listed(arguments))
    }
}

/// Memory.
impl Writer<'_> {
    pub fn stack(&mut self, ty: Ty, count: u64) -> Reg {
        self.in_prelude(Ty::POINTER, format_args!("alloca [{count} x {ty}], align 64"))
    }

    /// The address of an element. Either operand may be a vector.
    pub fn offset(&mut self, element: Ty, address: Reg, index: Reg) -> Reg {
        let ty = Ty::POINTER.times(address.ty.lanes.max(index.ty.lanes));
        self.value(ty, format_args!("getelementptr {}, {address}, {index}", element.scalar().in_memory()))
    }

    /// The text that ends an access of this class.
    pub fn tag(&mut self, class: AliasClass) -> String {
        let Some(tag) = class.map(|class| FIRST_ALIAS_CLASS + 2 * class) else { return String::new() };
        self.globals.alias_classes.insert(tag);
        format!(", !tbaa !{tag}")
    }

    pub fn encode(&mut self, value: Reg) -> Reg {
        self.convert("zext", value, value.ty.in_memory())
    }

    pub fn decode(&mut self, stored: Reg, ty: Ty) -> Reg {
        if ty.scalar() == Ty::BOOL { self.compare_bits("ne", stored, 0) } else { stored }
    }

    pub fn load(&mut self, ty: Ty, address: Reg, class: AliasClass) -> Reg {
        let (stored, tag) = (ty.in_memory(), self.tag(class));
        let stored =
            self.value(stored, format_args!("load {stored}, {address}, align {}{tag}", stored.bits() / 8));
        self.decode(stored, ty)
    }

    pub fn store(&mut self, value: Reg, address: Reg, class: AliasClass) {
        let (stored, tag) = (self.encode(value), self.tag(class));
        self.effect(format_args!("store {stored}, {address}, align {}{tag}", stored.ty.bits() / 8));
    }

    /// Stores past the caches.
    pub fn stream(&mut self, stored: Reg, address: Reg, alignment: u64, class: AliasClass) {
        let tag = self.tag(class);
        self.effect(format_args!(
            "store {stored}, {address}, align {alignment}{tag}, !nontemporal {STREAMED}"
        ));
    }

    pub fn variable(&mut self, initial: Reg) -> Variable {
        let address = self.in_prelude(Ty::POINTER, format_args!("alloca {}", initial.ty));
        let variable = Variable { address, ty: initial.ty };
        self.set(variable, initial);
        variable
    }

    pub fn set(&mut self, variable: Variable, value: Reg) {
        self.effect(format_args!("store {value}, {}", variable.address));
    }

    pub fn get(&mut self, variable: Variable) -> Reg {
        self.value(variable.ty, format_args!("load {}, {}", variable.ty, variable.address))
    }
}

/// Control flow.
impl Writer<'_> {
    pub fn block(&mut self) -> Block {
        self.next_name += 1;
        Block(self.next_name)
    }

    /// Starts a block, after the last has been ended.
    pub fn start(&mut self, block: Block) {
        writeln!(self.body, "b{}:", block.0).expect("a string takes any text");
    }

    pub fn jump(&mut self, to: Block) {
        self.effect(format_args!("br label %b{}", to.0));
    }

    /// Goes on in `block`.
    pub fn enter(&mut self, block: Block) {
        self.jump(block);
        self.start(block);
    }

    /// Goes on in a new block, which is returned for jumping back to.
    pub fn loop_head(&mut self) -> Block {
        let head = self.block();
        self.enter(head);
        head
    }

    /// Jumps if the condition holds, and else goes on.
    pub fn jump_if(&mut self, condition: Reg, to: Block) {
        let next = self.block();
        self.effect(format_args!("br {condition}, label %b{}, label %b{}", to.0, next.0));
        self.start(next);
    }

    pub fn jump_unless(&mut self, condition: Reg, to: Block) {
        let fails = self.not(condition);
        self.jump_if(fails, to);
    }

    /// Starts code that runs if the condition holds. Enter the returned block after it.
    pub fn when(&mut self, condition: Reg) -> Block {
        self.branch(condition, "")
    }

    /// As [`when`](Self::when), for code that is kept out of the way.
    pub fn when_rarely(&mut self, condition: Reg) -> Block {
        self.branch(condition, &format!(", !prof {RARE}"))
    }

    fn branch(&mut self, condition: Reg, weights: &str) -> Block {
        let (then, after) = (self.block(), self.block());
        self.effect(format_args!("br {condition}, label %b{}, label %b{}{weights}", then.0, after.0));
        self.start(then);
        after
    }

    /// `usual`, or `rare` if any lane needs it.
    pub fn unless_any(
        &mut self,
        needs_rare: Reg,
        usual: impl FnOnce(&mut Self) -> Reg,
        rare: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        let usual = usual(self);
        let (result, is_needed) = (self.variable(usual), self.any(needs_rare));
        let after = self.when_rarely(is_needed);
        let rare = rare(self);
        self.set(result, rare);
        self.enter(after);
        self.get(result)
    }

    /// `otherwise`, or `then` if the condition holds in any lane. Only one of them runs.
    pub fn if_any(
        &mut self,
        condition: Reg,
        then: impl FnOnce(&mut Self) -> Reg,
        otherwise: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        let holds = self.any(condition);
        let (after, second) = (self.block(), self.when(holds));
        let result = then(self);
        let result = self.variable(result);
        self.jump(after);
        self.start(second);
        let other = otherwise(self);
        self.set(result, other);
        self.enter(after);
        self.get(result)
    }
}
