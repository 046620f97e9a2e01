//! The macros of the standard library that kernels may use.

use crate::{
    body::{Translator, optional, prepare},
    format::{self, Fragment},
    refuse, source,
};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Expr, ExprLit, Ident, Lit, Macro, Pat, Result, Token, parse::ParseStream, parse_quote_spanned,
    punctuated::Punctuated, spanned::Spanned, visit_mut::VisitMut,
};

impl Translator {
    pub fn std_macro(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let Expr::Macro(invocation) = expr else { unreachable!("the caller matched a macro") };
        let mac = invocation.mac.clone();
        let (span, tokens) = (mac.path.span(), &mac.tokens);
        let name = mac.path.segments.last().expect("a path has a segment").ident.to_string();
        let mut shadow = TokenStream::new();
        let kind = match name.as_str() {
            "cfg" | "line" | "column" | "include_bytes" => {
                let site = self.constant(span, expr);
                return Ok(self.node(span, quote!(Constant(#site))));
            }
            "vec" => return self.vector(span, &mac, expr),
            "matches" => return self.expand(expr, mac.parse_body_with(matches)?),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assert = Ident::new(&name["debug_".len()..], span);
                return self.expand(
                    expr,
                    parse_quote_spanned!(span=> (if cfg!(debug_assertions) { #assert!(#tokens) })),
                );
            }
            "println" => {
                let message = self.message(quote!(), &mut arguments(&mac)?, &mut shadow)?;
                quote!(Print(#message))
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                let mut args = arguments(&mac)?;
                let text = panic_prefix(&name, !args.is_empty());
                let message = self.message(quote!(Fragment::Text(#text),), &mut args, &mut shadow)?;
                shadow.extend(quote!(__trefoil::never()));
                quote!(Panic(#message))
            }
            "assert" | "assert_eq" | "assert_ne" => self.assertion(span, &name, &mac, &mut shadow)?,
            "print" | "eprint" | "eprintln" | "dbg" | "write" | "writeln" | "format" => {
                return refuse(&mac.path, &format!("`{name}!`"), "print whole lines with `println!`");
            }
            _ => {
                let help = "write a `#[kernel]` function, or let the macro define the whole kernel";
                return refuse(&mac.path, &format!("the macro `{name}!`"), help);
            }
        };
        *expr = Expr::Verbatim(quote!(({ #shadow })));
        Ok(self.node(span, kind))
    }

    /// Translates `expansion` in the place of `expr`.
    fn expand(&mut self, expr: &mut Expr, expansion: Expr) -> Result<TokenStream> {
        *expr = expansion;
        prepare(|preparer| preparer.visit_expr_mut(expr))?;
        self.expr(expr)
    }

    fn vector(&mut self, span: Span, mac: &Macro, expr: &mut Expr) -> Result<TokenStream> {
        if self.in_parallel_loop() {
            let help = "use an array of fixed size, or make one vector before the loop";
            return refuse(&mac.path, "`vec!` in a parallel loop", help);
        }
        let tokens = &mac.tokens;
        let mut array: Expr = syn::parse2(quote::quote_spanned!(span=> [#tokens]))?;
        prepare(|preparer| preparer.visit_expr_mut(&mut array))?;
        let Expr::Repeat(mut repeat) = array else {
            return self.expand(expr, parse_quote_spanned!(span=> #array.to_vec()));
        };
        let (element, len) = (self.expr(&mut repeat.expr)?, self.expr(&mut repeat.len)?);
        let site = self.typed(span, &mut repeat.expr);
        *expr = Expr::Verbatim(quote!((::std::vec!#repeat)));
        Ok(self.node(span, quote!(Vector(#site, &#element, &#len))))
    }

    fn assertion(
        &mut self,
        span: Span,
        name: &str,
        mac: &Macro,
        shadow: &mut TokenStream,
    ) -> Result<TokenStream> {
        let mut args = arguments(mac)?;
        match (name, &mut args[..]) {
            ("assert", [condition, message @ ..]) => {
                let text = format!("assertion failed: {}", source::spelling(quote!(#condition)));
                let text = quote!(Fragment::Text(#text),);
                let tree = self.expr(condition)?;
                let message =
                    self.message(if message.is_empty() { text } else { quote!() }, message, shadow)?;
                shadow.extend(quote!(let _: bool = #condition;));
                Ok(quote!(Assert(&#tree, #message)))
            }
            (_, [left, right, message @ ..]) => {
                let (a, b, site) =
                    (self.expr(left)?, self.expr(right)?, self.overload(span, [left, right], "PartialEq"));
                let message = (!message.is_empty()).then(|| self.message(quote!(), message, shadow));
                let message = optional(message.transpose()?);
                let op = if name == "assert_eq" { quote!(Eq) } else { quote!(Ne) };
                shadow.extend(quote!(let _ = #left == (#right);));
                Ok(quote!(AssertCompare(Compare::#op, #site, &#a, &#b, #message)))
            }
            _ => Err(syn::Error::new(span, format!("`{name}!` needs more arguments"))),
        }
    }

    /// The `Message` of a format string and its arguments, after the fragments in `prefix`.
    fn message(
        &mut self,
        prefix: TokenStream,
        args: &mut [Expr],
        shadow: &mut TokenStream,
    ) -> Result<TokenStream> {
        let [template, args @ ..] = args else { return Ok(quote!(Message(&[#prefix], &[]))) };
        let Expr::Lit(ExprLit { lit: Lit::Str(template), .. }) = template else {
            return refuse(template, "this as a format string", "write a string literal");
        };
        let named = |arg: &Expr| match arg {
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                (quote!(#left).to_string(), (**right).clone())
            }
            _ => (String::new(), arg.clone()),
        };
        let mut args: Vec<(String, Expr)> = args.iter().map(named).collect();
        let parsed = format::parse(&template.value());
        let (mut fragments, mut unnumbered) = (Vec::new(), 0..);
        for fragment in parsed.or_else(|feature| refuse(&template, feature, "use a plainer format"))? {
            fragments.push(match fragment {
                Fragment::Text(text) => quote!(Fragment::Text(#text)),
                Fragment::Hole(name, format) => {
                    let position = if name.is_empty() { unnumbered.next() } else { name.parse().ok() };
                    let position = position.or_else(|| args.iter().position(|(known, _)| *known == name));
                    if position.is_none() {
                        let mut captured = syn::LitStr::new(&name, template.span()).parse()?;
                        prepare(|preparer| preparer.visit_expr_mut(&mut captured))?;
                        args.push((name, captured));
                    }
                    let position = position.unwrap_or_else(|| args.len() - 1);
                    quote!(Fragment::Hole(#position, #format))
                }
            });
        }
        let mut trees = Vec::new();
        for (_, mut arg) in args {
            trees.push(self.expr(&mut arg)?);
            shadow.extend(quote!(let _ = &(#arg);));
        }
        Ok(quote!(Message(&[#prefix #(#fragments),*], &[#(#trees),*])))
    }
}

fn arguments(mac: &Macro) -> Result<Vec<Expr>> {
    let mut args = Vec::from_iter(mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?);
    prepare(|preparer| args.iter_mut().for_each(|arg| preparer.visit_expr_mut(arg)))?;
    Ok(args)
}

/// What a macro that panics says before its own message.
fn panic_prefix(name: &str, has_message: bool) -> String {
    let text = match name {
        "panic" if has_message => return String::new(),
        "panic" => "explicit panic",
        "unreachable" => "internal error: entered unreachable code",
        "todo" => "not yet implemented",
        _ => "not implemented",
    };
    if has_message { format!("{text}: ") } else { text.into() }
}

/// Parses the arguments of `matches!` into the `match` that it stands for.
fn matches(input: ParseStream) -> Result<Expr> {
    let (scrutinee, comma): (Expr, Token![,]) = (input.parse()?, input.parse()?);
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let keyword: Option<Token![if]> = input.parse()?;
    let guard: Option<Expr> = keyword.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(
        parse_quote_spanned!(comma.span=> (match (#scrutinee) { #pattern #keyword #guard => true, _ => false })),
    )
}
