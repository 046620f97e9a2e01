//! A kernel as `#[kernel]` hands it over: a syntax tree, and the facts that rustc found about it.
//!
//! The tree is a `static`, the same for all instantiations of a generic kernel. It holds no types
//! or paths. Where they matter it names a [`Site`], and each [`Instance`] has a [`Fact`] for it.

use crate::{Parameter, Type};
pub use trefoil_ir::{Align, Binary, Compare, Format, Style, Unary};
use trefoil_runtime::{Argument, Results};

/// A function with all its generic parameters known.
pub struct Instance {
    /// The tree.
    pub function: &'static Function,
    /// The symbol of each [`Name`].
    pub symbols: Vec<Symbol>,
    /// The fact at each [`Site`].
    pub facts: Vec<Fact>,
}

/// Makes an instance. Callees are described on demand, since they may recurse.
pub type Describe = fn() -> Instance;

/// A position in [`Instance::facts`].
pub type Site = usize;

/// One mention of a local variable: a position in [`Instance::symbols`].
pub type Name = usize;

/// Names a [`Kind::Labeled`] within its function.
pub type Label = usize;

/// Equal for names that are spelled alike and that macro hygiene does not keep apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symbol(pub usize);

/// What rustc found at a site.
pub enum Fact {
    /// No kernel, or no `Value`: what stands here has its built-in meaning.
    Builtin,
    /// The type of the expression.
    Type(&'static Type),
    /// The value of the expression.
    Constant(Data),
    /// The kernel that is called.
    Kernel(Describe),
    /// A call of a function that has a built-in one's name, but is neither that nor a kernel.
    PlainFunction,
    /// A method or an operator that is no kernel, of a receiver that is not known to be a number.
    OtherReceiver,
    /// A call of `trefoil::parallel`.
    Parallel,
    /// A call of `trefoil::scope`.
    Scope,
    /// A call of `Scope::spawn`.
    Spawn,
    /// A call of `trefoil::channel`, for items of this type.
    Channel(&'static Type),
    /// A call of `Sender::send`.
    Send,
    /// A call of `Receiver::recv`.
    Receive,
    /// The host function that is called.
    Host(HostFunction),
}

/// A function with `#[host]`.
#[derive(Clone, Copy)]
pub struct HostFunction {
    /// Its name.
    pub name: &'static str,
    /// What it takes.
    pub params: &'static [Parameter],
    /// What it returns.
    pub result: &'static Type,
    /// Calls it with arguments as a kernel takes them from the host, and gives its result likewise.
    pub call: fn(&mut [Argument]) -> Results,
}

/// A `const` or `static`, in the form that devices use.
pub enum Data {
    /// A value of this type.
    Value(&'static Type, Vec<u8>),
    /// So many elements of this type.
    Slice(&'static Type, usize, Vec<u8>),
    /// A shared reference.
    Reference(Box<Data>),
    /// An array or slice of references.
    List(Vec<Data>),
}

/// A function or a method.
pub struct Function {
    /// Its name.
    pub name: &'static str,
    /// Where its name stands.
    pub at: At,
    /// The files that its tokens come from: several, if macros made it.
    pub files: &'static [File],
    /// `#[kernel(fast_math)]`.
    pub fast_math: bool,
    /// `#[kernel(instances = N)]`, or 1.
    pub instances: u32,
    /// Whether its panics name the place of its call, as with `#[track_caller]`.
    pub tracks_caller: bool,
    /// Its parameters, with `self` first.
    pub params: &'static [Pattern],
    /// Its body.
    pub body: Expr,
}

/// A source file's name, the number of a line, and the text from that line on.
pub struct File(pub &'static str, pub u32, pub &'static str);

/// A position in [`Function::files`], a line and a column.
#[derive(Clone, Copy)]
pub struct At(pub usize, pub u32, pub u32);

/// An expression, with the place that its panics name.
pub struct Expr(pub At, pub Kind);

type Sub = &'static Expr;
type Subs = &'static [Expr];

/// The kinds of expression. `while`, `if let`, `break`, `continue` and `return` arrive as simpler ones.
pub enum Kind {
    /// A literal, and its type.
    Literal(Literal, Site),
    /// A string literal.
    Text(&'static str),
    /// Anything that rustc evaluated.
    Constant(Site),
    /// A local variable.
    Local(Name),
    /// `-a` or `!a`. As with the other operators, the site says whether a kernel overloads it.
    Unary(Unary, Site, Sub),
    /// `a + b` and the like.
    Binary(Binary, Site, Sub, Sub),
    /// `a += b` and the like. The second site says whether rustc knows both as numbers.
    Update(Binary, [Site; 2], Sub, Sub),
    /// `a < b` and the like.
    Compare(Compare, Site, Sub, Sub),
    /// `a && b`.
    And(Sub, Sub),
    /// `a || b`.
    Or(Sub, Sub),
    /// `pattern = value`, where the pattern's leaves are [`Pattern::Assign`].
    Assign(&'static Pattern, Sub),
    /// `a as T`.
    Cast(Sub, Site),
    /// `&a` or `&mut a`.
    Borrow(Access, Sub),
    /// `*a`.
    Deref(Sub),
    /// `a.field`.
    Field(Sub, &'static str),
    /// `a[b]`, with the sites of `index` and `index_mut`, and the place of the bracket.
    Index([Site; 2], Sub, Sub, At),
    /// `(a, b)`.
    Tuple(Subs),
    /// `[a, b]`, and its type if that is a `Value`.
    Array(Site, Subs),
    /// `[a; N]`, and its type.
    Repeat(Site, Sub),
    /// `vec![a; n]`, and the type of `a`.
    Vector(Site, Sub, Sub),
    /// A struct of this type, with these fields and the rest from `..base`.
    Struct(Site, &'static [(&'static str, Expr)], Option<Sub>),
    /// `Some(a)`.
    Some(Sub),
    /// `None`, and its type if that is a `Value`.
    None(Site),
    /// `a..b`, or `a..=b` if the flag is set.
    Range(Option<Sub>, Option<Sub>, bool),
    /// `path(a, b)`.
    Call(&'static Call),
    /// `a.name(b)`. The receiver is the first argument.
    Method(&'static Call),
    /// A call of a closure.
    Apply(Sub, Subs),
    /// A closure.
    Closure(&'static Closure),
    /// `{ statements; value }`.
    Block(&'static [Statement], Option<Sub>),
    /// `if a { b } else { c }`.
    If(Sub, Sub, Option<Sub>),
    /// `match a { .. }`.
    Match(Sub, &'static [Arm]),
    /// `loop { a }`.
    Loop(Sub),
    /// `for pattern in a { b }`.
    For(&'static Pattern, Sub, Sub),
    /// An expression that may be left by [`Exit`](Self::Exit).
    Labeled(Label, Sub),
    /// Leaves the labeled expression, which takes this value.
    Exit(Label, Option<Sub>),
    /// `a?`, which leaves the labeled expression with `None`.
    Try(Sub, Label),
    /// `assert!`.
    Assert(Sub, Message),
    /// `assert_eq!` or `assert_ne!`.
    AssertCompare(Compare, Site, Sub, Sub, Option<Message>),
    /// `panic!`.
    Panic(Message),
    /// `println!`.
    Print(Message),
}

/// A number or a truth value, as written.
#[derive(Clone, Copy)]
pub enum Literal {
    /// An integer or a `bool`.
    Int(i128),
    /// A float's bits in both widths, since rounding twice may go astray.
    Float(u32, u64),
}

/// What may be done through a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// `&`
    Shared,
    /// `&mut`
    Mutable,
    /// That of a `Vec` to its elements. Only lowering makes these.
    Owned,
}

/// A call of a function or method.
pub struct Call {
    /// The last part of its path.
    pub name: &'static str,
    /// The kernel, if it is one.
    pub callee: Site,
    /// The type of the result, for built-in functions whose arguments do not give it.
    pub result: Option<Site>,
    /// The arguments.
    pub args: Subs,
}

/// A closure.
pub struct Closure {
    /// What a `move` closure takes, each with those of its own variables that may be meant instead.
    pub moved: &'static [(Name, &'static [Name])],
    /// Its parameters.
    pub params: &'static [Pattern],
    /// Its body.
    pub body: Expr,
}

/// A statement.
pub enum Statement {
    /// `let pattern = value else { .. };`
    Let(Pattern, Option<Expr>, Option<Expr>),
    /// An expression whose value is dropped.
    Expr(Expr),
}

/// An arm of a `match`: pattern, guard and body.
pub struct Arm(pub Pattern, pub Option<Expr>, pub Expr);

/// A pattern.
pub enum Pattern {
    /// `_`.
    Wild,
    /// A variable, its spelling, and the pattern after `@`.
    Bind(Name, &'static str, Mode, &'static Pattern),
    /// A place on the left of `=`.
    Assign(Sub),
    /// A literal or a constant.
    Equal(Bound),
    /// `a..b`, or `a..=b` if the flag is set.
    Range(Option<Bound>, Option<Bound>, bool),
    /// `a | b`.
    Or(&'static [Pattern]),
    /// `&a`.
    Deref(&'static Pattern),
    /// `a: &T` or `a: &mut T`, where rustc may have dereferenced the value to make it fit.
    Coerce(Access, &'static Pattern),
    /// A tuple or tuple struct: the patterns before `..`, and those after it.
    Tuple(&'static [Pattern], &'static [Pattern]),
    /// `Name { field: a }`.
    Struct(&'static [(&'static str, Pattern)]),
    /// `[a, rest @ .., b]`.
    Slice(&'static [Pattern], Option<&'static Pattern>, &'static [Pattern]),
    /// `Some(a)`.
    Some(&'static Pattern),
    /// `None`.
    None,
}

/// How a pattern binds a variable.
#[derive(Clone, Copy)]
pub enum Mode {
    /// `x`
    Plain,
    /// `mut x`
    Mutable,
    /// `ref x` or `ref mut x`
    Reference(Access),
}

/// What a pattern compares with.
#[derive(Clone, Copy)]
pub enum Bound {
    /// A literal, which has the type of what is matched.
    Literal(Literal),
    /// A constant, or a variant of an enum.
    Constant(Site),
}

/// A format string and its arguments.
pub struct Message(pub &'static [Fragment], pub Subs);

/// A part of a format string.
pub enum Fragment {
    /// Literal text.
    Text(&'static str),
    /// The argument at this position.
    Hole(usize, Format),
}
