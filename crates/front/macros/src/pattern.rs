//! Patterns, and the left sides of assignments.

use crate::{
    body::{SELF, Translator, by_reference, optional},
    expr::{access, is_option_variant, literal, member},
    function::{is_named, ungrouped},
    refuse,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Pat, PatIdent, RangeLimits, Result, Type, ext::IdentExt, spanned::Spanned};

/// Whether a pattern may fail. Only then can a bare name be a constant.
#[derive(Clone, Copy, PartialEq)]
pub enum Refutability {
    Refutable,
    Irrefutable,
}

/// The patterns of a list before its `..`, the pattern of that part, and those after it.
#[derive(Default)]
struct Parts {
    before: Vec<TokenStream>,
    rest: Option<TokenStream>,
    after: Vec<TokenStream>,
}

impl Parts {
    fn push(&mut self, pattern: TokenStream, is_rest: bool) {
        match self.rest {
            _ if is_rest => self.rest = Some(pattern),
            None => self.before.push(pattern),
            Some(_) => self.after.push(pattern),
        }
    }

    fn tuple(self) -> TokenStream {
        let Self { before, after, .. } = self;
        quote!(Pattern::Tuple(&[#(#before),*], &[#(#after),*]))
    }

    fn slice(self) -> TokenStream {
        let Self { before, rest, after } = self;
        let rest = by_reference(rest);
        quote!(Pattern::Slice(&[#(#before),*], #rest, &[#(#after),*]))
    }
}

impl Translator {
    /// Translates a pattern, and brings its variables into scope.
    pub fn pattern(&mut self, pattern: &mut Pat, refutability: Refutability) -> Result<TokenStream> {
        let kind = match pattern {
            Pat::Wild(_) | Pat::Rest(_) => quote!(Wild),
            Pat::Paren(paren) => return self.pattern(&mut paren.pat, refutability),
            Pat::Type(typed) => {
                return self
                    .pattern(&mut typed.pat, refutability)
                    .map(|inner| self.coerced(inner, &typed.ty));
            }
            Pat::Ident(name) if name.ident == "None" => quote!(None),
            Pat::Path(path) if is_option_variant(&path.path, "None") => quote!(None),
            Pat::Ident(name) if refutability == Refutability::Irrefutable || !is_constant(name) => {
                self.binding(name, refutability)?
            }
            Pat::Ident(_) | Pat::Path(_) | Pat::Lit(_) | Pat::Const(_) => {
                let bound = self.bound(syn::parse2(quote!(#pattern))?)?;
                quote!(Equal(#bound))
            }
            Pat::Range(range) => {
                let [start, end] = [&range.start, &range.end].map(|bound| {
                    bound.as_ref().map(|bound| self.bound((**bound).clone())).transpose().map(optional)
                });
                let (start, end, closed) = (start?, end?, matches!(range.limits, RangeLimits::Closed(_)));
                quote!(Range(#start, #end, #closed))
            }
            Pat::Or(or) => {
                let cases = self.parts(&mut or.cases, refutability)?.before;
                quote!(Or(&[#(#cases),*]))
            }
            Pat::Reference(reference) => {
                let inner = self.pattern(&mut reference.pat, refutability)?;
                quote!(Deref(&#inner))
            }
            // The only `Result` is that of `try_from`, which lowering takes for an `Option`.
            Pat::TupleStruct(error) if is_option_variant(&error.path, "Err") => match error.elems.first() {
                Some(Pat::Wild(_) | Pat::Rest(_)) => quote!(None),
                _ => return refuse(error, "the value of an error", "write `Err(_)`"),
            },
            Pat::TupleStruct(some)
                if ["Some", "Ok"].iter().any(|name| is_option_variant(&some.path, name)) =>
            {
                let payload = self.parts(&mut some.elems, refutability)?.before.pop();
                let payload = payload.unwrap_or_else(|| quote!(Pattern::Wild));
                quote!(Some(&#payload))
            }
            Pat::TupleStruct(tuple) => return Ok(self.parts(&mut tuple.elems, refutability)?.tuple()),
            Pat::Tuple(tuple) => return Ok(self.parts(&mut tuple.elems, refutability)?.tuple()),
            Pat::Slice(slice) => return Ok(self.parts(&mut slice.elems, refutability)?.slice()),
            Pat::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    let refutability = field.colon_token.map_or(Refutability::Irrefutable, |_| refutability);
                    let (name, pattern) =
                        (member(&field.member), self.pattern(&mut field.pat, refutability)?);
                    fields.push(quote!((#name, #pattern)));
                }
                quote!(Struct(&[#(#fields),*]))
            }
            _ => return refuse(pattern, "this kind of pattern", "write the pattern out"),
        };
        Ok(quote!(Pattern::#kind))
    }

    fn parts<'a>(
        &mut self,
        list: impl IntoIterator<Item = &'a mut Pat>,
        refutability: Refutability,
    ) -> Result<Parts> {
        let mut parts = Parts::default();
        for pattern in list {
            let is_rest = match &*pattern {
                Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => matches!(**inner, Pat::Rest(_)),
                pattern => matches!(pattern, Pat::Rest(_)),
            };
            parts.push(self.pattern(pattern, refutability)?, is_rest);
        }
        Ok(parts)
    }

    fn binding(&mut self, binding: &mut PatIdent, refutability: Refutability) -> Result<TokenStream> {
        let mode = match (binding.by_ref, binding.mutability) {
            (None, None) => quote!(Mode::Plain),
            (None, Some(_)) => quote!(Mode::Mutable),
            (Some(_), mutability) => {
                let access = access(mutability);
                quote!(Mode::Reference(#access))
            }
        };
        let inner = match &mut binding.subpat {
            Some((_, inner)) => self.pattern(inner, refutability)?,
            None => quote!(Pattern::Wild),
        };
        let spelling = if binding.ident == SELF { "self".into() } else { binding.ident.unraw().to_string() };
        let name = self.declare(&binding.ident);
        Ok(quote!(Bind(#name, #spelling, #mode, &#inner)))
    }

    fn bound(&mut self, mut bound: Expr) -> Result<TokenStream> {
        if let Some(literal) = literal(&bound)? {
            return Ok(quote!(Bound::Literal(#literal)));
        }
        let site = self.constant(bound.span(), &mut bound);
        self.hoisted.push(quote!(#bound));
        Ok(quote!(Bound::Constant(#site)))
    }

    /// The left side of `=`, as a pattern.
    pub fn assignee(&mut self, left: &mut Expr) -> Result<TokenStream> {
        Ok(match left {
            Expr::Infer(_) | Expr::Range(_) => quote!(Pattern::Wild),
            Expr::Paren(paren) => self.assignee(&mut paren.expr)?,
            Expr::Tuple(tuple) => self.assignees(&mut tuple.elems)?.tuple(),
            Expr::Call(tuple) => self.assignees(&mut tuple.args)?.tuple(),
            Expr::Array(array) => self.assignees(&mut array.elems)?.slice(),
            Expr::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    let (name, pattern) = (member(&field.member), self.assignee(&mut field.expr)?);
                    fields.push(quote!((#name, #pattern)));
                }
                quote!(Pattern::Struct(&[#(#fields),*]))
            }
            Expr::Path(_) if self.as_local(left).is_none() => {
                return refuse(left, "a `static mut`", "pass it as a `&mut` parameter");
            }
            _ => {
                let place = self.expr(left)?;
                quote!(Pattern::Assign(&#place))
            }
        })
    }

    fn assignees<'a>(&mut self, list: impl IntoIterator<Item = &'a mut Expr>) -> Result<Parts> {
        let mut parts = Parts::default();
        for left in list {
            parts.push(self.assignee(left)?, matches!(left, Expr::Range(_)));
        }
        Ok(parts)
    }

    /// The pattern for a value that is declared to have this type.
    pub fn coerced(&self, pattern: TokenStream, ty: &Type) -> TokenStream {
        let Type::Reference(reference) = ungrouped(ty) else { return pattern };
        let target = ungrouped(&reference.elem);
        let may_be_reference = matches!(target, Type::Reference(_))
            || is_named(target, "Vec")
            || self.type_params.iter().any(|param| is_named(target, param));
        let access = access(reference.mutability);
        if may_be_reference { pattern } else { quote!(Pattern::Coerce(#access, &#pattern)) }
    }
}

/// Goes by the case of the name. A wrong guess is a compile error, never a wrong answer.
fn is_constant(name: &PatIdent) -> bool {
    let is_bare = name.by_ref.is_none() && name.mutability.is_none() && name.subpat.is_none();
    is_bare && name.ident.to_string().starts_with(char::is_uppercase)
}
