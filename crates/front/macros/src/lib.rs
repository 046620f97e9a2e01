//! Trefoil's procedural macros. Internal: depend on `trefoil` instead.
//!
//! `#[kernel]` emits its function unchanged, and beside it a description for `trefoil-rust` to lower.
//! The description is the syntax tree as data, and a *shadow*: a copy of the body that never runs,
//! through which rustc works out the types, constants and callees that the tree refers to.

mod body;
mod builtin;
mod call;
mod control;
mod derive;
mod derive_list;
mod expr;
mod format;
mod function;
mod host;
mod impostor;
mod method;
mod pattern;
mod record;
mod run;
mod source;
mod std_macro;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{Error, Item, parse::Parser};

/// What stands in the parentheses of `#[kernel(..)]`.
#[derive(Clone, Copy, Default)]
struct Options {
    fast_math: bool,
    instances: Option<u32>,
}

/// As `Task::MAX_INSTANCES` in the IR.
const MAX_INSTANCES: u32 = 64;

impl Options {
    fn parse(mut self, tokens: proc_macro2::TokenStream) -> syn::Result<Self> {
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("fast_math") {
                self.fast_math = true;
            } else if meta.path.is_ident("instances") {
                let count: syn::LitInt = meta.value()?.parse()?;
                let refusal = Error::new(count.span(), format!("`instances` is from 1 to {MAX_INSTANCES}"));
                self.instances = Some(
                    count
                        .base10_parse()
                        .ok()
                        .filter(|count| (1..=MAX_INSTANCES).contains(count))
                        .ok_or(refusal)?,
                );
            } else {
                return Err(meta.error("the options of `kernel` are `fast_math` and `instances = N`"));
            }
            Ok(())
        });
        parser.parse2(tokens).map(|()| self)
    }
}

#[allow(missing_docs, reason = "documented where `trefoil` exports it")]
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    // Passing the tokens through `syn` would lose the grouping of a `macro_rules!` fragment.
    let mut output = item.clone();
    let added = Options::default().parse(options.into()).and_then(|options| {
        match syn::parse2(source::without_statement_groups(item.into())) {
            Ok(Item::Fn(function)) => function::expand(function, options),
            Ok(Item::Impl(block)) => {
                if let Some(plain) = method::without_inner_attributes(&block) {
                    output = plain.into_token_stream().into();
                }
                method::expand(block, options)
            }
            Ok(Item::Struct(record)) => record::expand(&record),
            Ok(_) => {
                let message = "`#[kernel]` goes on a function, an `impl`, or a struct that holds borrows";
                Err(Error::new(proc_macro2::Span::call_site(), message))
            }
            // The item itself is in the output, so rustc says what is wrong with it.
            Err(_) => Ok(proc_macro2::TokenStream::new()),
        }
    });
    output.extend([TokenStream::from(added.unwrap_or_else(Error::into_compile_error))]);
    output
}

#[allow(missing_docs, reason = "documented where `trefoil` exports it")]
#[proc_macro_attribute]
pub fn host(options: TokenStream, item: TokenStream) -> TokenStream {
    let (mut output, here) = (item.clone(), proc_macro2::Span::call_site());
    let added = match syn::parse2(source::without_statement_groups(item.into())) {
        _ if !options.is_empty() => Err(Error::new(here, "`#[host]` has no options")),
        Ok(Item::Fn(function)) => host::expand(function),
        Ok(_) => Err(Error::new(here, "`#[host]` goes on a function")),
        Err(_) => Ok(proc_macro2::TokenStream::new()),
    };
    output.extend([TokenStream::from(added.unwrap_or_else(Error::into_compile_error))]);
    output
}

/// Lets kernels hold a struct, or an enum without fields. All fields must be `Value`s too.
#[proc_macro_derive(Value)]
pub fn value(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derive::expand).unwrap_or_else(Error::into_compile_error).into()
}

/// Gives back a path, as if this macro had written its last name. If that is a plain function, which
/// has no type of its name, rustc's error then names this macro. Nothing else can say what is missing.
#[doc(hidden)]
#[proc_macro]
pub fn a_callee_must_be_marked_as_kernel(path: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(path);
    if let Some(name) = tokens.last_mut() {
        name.set_span(name.span().resolved_at(proc_macro::Span::call_site()));
    }
    tokens.into_iter().collect()
}

/// The error for a construct outside the language of kernels.
fn refuse<T>(tokens: impl ToTokens, construct: &str, help: &str) -> syn::Result<T> {
    Err(Error::new_spanned(tokens, format!("a kernel cannot use {construct}; {help}")))
}
