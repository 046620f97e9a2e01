//! Expressions, but for calls, control flow and macros.

use crate::{
    body::{Translator, borrowed, by_reference},
    builtin::{self, among},
    refuse,
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    BinOp, Expr, ExprBinary, ExprUnary, Ident, Lit, Member, RangeLimits, Result, UnOp, spanned::Spanned,
};
use syn::{ext::IdentExt, punctuated::Punctuated};

impl Translator {
    pub fn expr(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let span = start(expr);
        if let Some(literal) = literal(expr)? {
            let site = self.typed(span, expr);
            return Ok(self.node(span, quote!(Literal(#literal, #site))));
        }
        if is_constant(expr) {
            let site = self.constant(span, expr);
            return Ok(self.node(span, quote!(Constant(#site))));
        }
        let kind = match expr {
            Expr::Paren(paren) => return self.expr(&mut paren.expr),
            Expr::Call(_) => return self.call(expr),
            Expr::MethodCall(_) => return self.method_call(expr),
            Expr::Macro(_) => return self.std_macro(expr),
            Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => quote!(Text(#text)),
            Expr::Lit(_) => {
                return refuse(expr, "this kind of literal", "use a number, or a byte such as `b'a'`");
            }
            Expr::Path(_) => self.path(span, expr),
            Expr::Unary(unary) => self.unary(unary)?,
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assign) => {
                let value = self.expr(&mut assign.right)?;
                let pattern = self.assignee(&mut assign.left)?;
                quote!(Assign(&#pattern, &#value))
            }
            Expr::Cast(cast) => {
                let (value, span) = (self.expr(&mut cast.expr)?, cast.ty.span());
                let site = self.typed(span, expr);
                quote!(Cast(&#value, #site))
            }
            Expr::Reference(reference) => {
                let (access, place) = (access(reference.mutability), self.expr(&mut reference.expr)?);
                quote!(Borrow(#access, &#place))
            }
            Expr::Field(field) => {
                let (base, name) = (self.expr(&mut field.base)?, member(&field.member));
                quote!(Field(&#base, #name))
            }
            Expr::Index(index) => {
                let (base, position) = (self.expr(&mut index.expr)?, self.expr(&mut index.index)?);
                let sites = ["Index", "IndexMut"]
                    .map(|name| self.overload(span, [&mut index.expr, &mut index.index], name));
                let bracket = self.files.at(index.bracket_token.span.open());
                quote!(Index([#(#sites),*], &#base, &#position, #bracket))
            }
            Expr::Range(range) => {
                let [start, end] = [&mut range.start, &mut range.end]
                    .map(|bound| bound.as_mut().map(|bound| self.expr(bound)).transpose().map(by_reference));
                let (start, end, closed) = (start?, end?, matches!(range.limits, RangeLimits::Closed(_)));
                quote!(Range(#start, #end, #closed))
            }
            Expr::Tuple(tuple) => {
                let fields = self.exprs(&mut tuple.elems)?;
                quote!(Tuple(&[#(#fields),*]))
            }
            Expr::Array(array) => {
                let elements = self.exprs(&mut array.elems)?;
                let site = self.maybe_typed(span, expr);
                quote!(Array(#site, &[#(#elements),*]))
            }
            Expr::Repeat(repeat) => {
                let element = self.expr(&mut repeat.expr)?;
                let site = self.typed(span, expr);
                quote!(Repeat(#site, &#element))
            }
            Expr::Struct(literal) => {
                let mut fields = Vec::new();
                for field in &mut literal.fields {
                    let (name, value) = (member(&field.member), self.expr(&mut field.expr)?);
                    field.colon_token.get_or_insert_default();
                    fields.push(quote!((#name, #value)));
                }
                let base = by_reference(literal.rest.as_mut().map(|base| self.expr(base)).transpose()?);
                let site = self.typed_record(span, expr);
                quote!(Struct(#site, &[#(#fields),*], #base))
            }
            _ => return self.control(span, expr),
        };
        Ok(self.node(span, kind))
    }

    pub fn exprs<P>(&mut self, exprs: &mut Punctuated<Expr, P>) -> Result<Vec<TokenStream>> {
        exprs.iter_mut().map(|expr| self.expr(expr)).collect()
    }

    /// The local variable that an expression names, if it names one.
    pub fn as_local<'a>(&self, expr: &'a Expr) -> Option<&'a Ident> {
        let Expr::Path(path) = expr else { return None };
        path.path.get_ident().filter(|ident| self.locals_like(ident).next().is_some())
    }

    fn path(&mut self, span: Span, expr: &mut Expr) -> TokenStream {
        if let Some(ident) = self.as_local(expr) {
            let name = self.mention(ident);
            return quote!(Local(#name));
        }
        if matches!(expr, Expr::Path(path) if is_option_variant(&path.path, "None")) {
            *expr = Expr::Verbatim(quote!(__trefoil::option(#expr)));
            let site = self.maybe_typed(span, expr);
            return quote!(None(#site));
        }
        let site = self.constant(span, expr);
        quote!(Constant(#site))
    }

    fn unary(&mut self, unary: &mut ExprUnary) -> Result<TokenStream> {
        let operand = self.expr(&mut unary.expr)?;
        let (op, method) = match unary.op {
            UnOp::Neg(_) => (quote!(Unary::Neg), "neg"),
            UnOp::Not(_) => (quote!(Unary::Not), "not"),
            _ => return Ok(quote!(Deref(&#operand))),
        };
        let (witness, site) = self.operands(unary.op.span(), method, "operator");
        let shadow = &unary.expr;
        // The tuple hides the type that rustc expects of the result, which `only` would demand of the operand.
        *unary.expr = Expr::Verbatim(quote!((#witness.only(#shadow),).0));
        Ok(quote!(Unary(#op, #site, &#operand)))
    }

    /// A witness for the two types that select an operator's implementation.
    pub fn operands(&mut self, span: Span, method: &str, fact: &str) -> (Ident, usize) {
        let key = builtin::key(method);
        self.witness(span, quote!(Operands::<#key, _, _>), fact)
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Result<TokenStream> {
        let ExprBinary { left, op, right, .. } = binary;
        let (a, b) = (self.expr(left)?, self.expr(right)?);
        let sign = quote!(#op).to_string();
        let comparisons = [("==", "Eq"), ("!=", "Ne"), ("<", "Lt"), ("<=", "Le"), (">", "Gt"), (">=", "Ge")];
        if let Some((_, name)) = comparisons.iter().find(|entry| entry.0 == sign) {
            let site = self.overload(
                op.span(),
                [left, right],
                if among("Eq Ne", name) { "PartialEq" } else { "PartialOrd" },
            );
            let name = format_ident!("{name}");
            return Ok(quote!(Compare(Compare::#name, #site, &#a, &#b)));
        }
        let (name, method) = match op {
            BinOp::And(_) => return Ok(quote!(And(&#a, &#b))),
            BinOp::Or(_) => return Ok(quote!(Or(&#a, &#b))),
            BinOp::Add(_) | BinOp::AddAssign(_) => (quote!(Add), "add"),
            BinOp::Sub(_) | BinOp::SubAssign(_) => (quote!(Sub), "sub"),
            BinOp::Mul(_) | BinOp::MulAssign(_) => (quote!(Mul), "mul"),
            BinOp::Div(_) | BinOp::DivAssign(_) => (quote!(Div), "div"),
            BinOp::Rem(_) | BinOp::RemAssign(_) => (quote!(Rem), "rem"),
            BinOp::BitAnd(_) | BinOp::BitAndAssign(_) => (quote!(And), "bitand"),
            BinOp::BitOr(_) | BinOp::BitOrAssign(_) => (quote!(Or), "bitor"),
            BinOp::BitXor(_) | BinOp::BitXorAssign(_) => (quote!(Xor), "bitxor"),
            BinOp::Shl(_) | BinOp::ShlAssign(_) => (quote!(Shl), "shl"),
            BinOp::Shr(_) | BinOp::ShrAssign(_) => (quote!(Shr), "shr"),
            _ => return refuse(op, "this operator", "use arithmetic, logic or a comparison"),
        };
        let assigns = sign.ends_with('=');
        let method = if assigns { format!("{method}_assign") } else { method.to_owned() };
        let (witness, site) = self.operands(op.span(), &method, "operator");
        **right = Expr::Verbatim(quote!(#witness.right(#right)));
        if assigns {
            let place = borrowed(left);
            **left = Expr::Verbatim(quote!((*#witness.place(#place))));
            let evaluation = self.ask(&witness, "evaluation");
            return Ok(quote!(Update(Binary::#name, [#site, #evaluation], &#a, &#b)));
        }
        **left = Expr::Verbatim(quote!(#witness.left(#left)));
        Ok(quote!(Binary(Binary::#name, #site, &#a, &#b)))
    }
}

/// The `Access` of a reference.
pub fn access(mutability: Option<syn::token::Mut>) -> TokenStream {
    if mutability.is_some() { quote!(Access::Mutable) } else { quote!(Access::Shared) }
}

/// A field's name or number.
pub fn member(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Whether a path names this variant of `Option` or `Result`, and not one of another enum.
pub fn is_option_variant(path: &syn::Path, variant: &str) -> bool {
    let mut segments = path.segments.iter().rev();
    segments.next().is_some_and(|last| last.ident == variant)
        && segments.next().is_none_or(|owner| owner.ident == "Option" || owner.ident == "Result")
}

/// The `Literal` of a number, with its sign, or of a `bool`.
pub fn literal(expr: &Expr) -> Result<Option<TokenStream>> {
    let (sign, lit) = match expr {
        Expr::Lit(lit) => ("", &lit.lit),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => match &**expr {
            Expr::Lit(lit) => ("-", &lit.lit),
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    let (digits, is_float) = match lit {
        Lit::Bool(truth) => (u8::from(truth.value).to_string(), false),
        Lit::Byte(byte) => (byte.value().to_string(), false),
        Lit::Int(int) => (format!("{sign}{}", int.base10_digits()), int.suffix().starts_with('f')),
        Lit::Float(float) => (format!("{sign}{}", float.base10_digits()), true),
        _ => return Ok(None),
    };
    match (
        is_float,
        digits.parse::<i128>(),
        digits.parse().map(f32::to_bits),
        digits.parse().map(f64::to_bits),
    ) {
        (false, Ok(int), ..) => Ok(Some(quote!(Literal::Int(#int)))),
        (true, _, Ok(single), Ok(double)) => Ok(Some(quote!(Literal::Float(#single, #double)))),
        _ => refuse(lit, "a number this large", "keep to 64 bits"),
    }
}

/// Whether rustc should evaluate an expression whole. A cast gives its type to a literal only if
/// no witness stands between them, and a table of literals needs no witness for each.
fn is_constant(expr: &Expr) -> bool {
    fn is_plain(expr: &Expr) -> bool {
        match expr {
            Expr::Lit(lit) => !matches!(lit.lit, Lit::Str(_)),
            Expr::Paren(paren) => is_plain(&paren.expr),
            Expr::Unary(unary) => is_plain(&unary.expr),
            Expr::Cast(cast) => is_plain(&cast.expr),
            Expr::Block(block) => {
                matches!(&block.block.stmts[..], [syn::Stmt::Expr(value, None)] if is_plain(value))
            }
            Expr::Array(array) => array.elems.iter().all(|element| is_plain(element) && !is_bytes(element)),
            _ => false,
        }
    }
    fn is_bytes(expr: &Expr) -> bool {
        matches!(expr, Expr::Lit(syn::ExprLit { lit: Lit::ByteStr(_), .. }))
    }
    is_bytes(expr)
        || matches!(expr, Expr::Const(_))
        || (matches!(expr, Expr::Cast(_) | Expr::Array(_)) && is_plain(expr))
}

/// The first token's span. `Spanned` would print the whole expression to find it.
fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(binary) => start(&binary.left),
        Expr::Assign(assign) => start(&assign.left),
        Expr::Cast(cast) => start(&cast.expr),
        Expr::Field(field) => start(&field.base),
        Expr::Index(index) => start(&index.expr),
        Expr::MethodCall(call) => start(&call.receiver),
        Expr::Call(call) => start(&call.func),
        Expr::Paren(paren) => paren.paren_token.span.open(),
        Expr::If(branch) => branch.if_token.span,
        Expr::Match(choice) => choice.match_token.span,
        Expr::ForLoop(repetition) => repetition.for_token.span,
        _ => expr.span(),
    }
}
