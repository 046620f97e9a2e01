//! Which traits a type derives beside `Value`.
//!
//! No bound tells a derived `impl` from another, and rustc removes a `#[derive(..)]` before it calls the
//! macros in it. So this reads the list from the source file.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, Meta, Path, Token, punctuated::Punctuated};

/// Stands for the place of `Value` in the file's text.
const MARK: &str = "__trefoil_derive";

/// What is known of a type's derives.
#[derive(Default)]
pub struct DeriveList {
    names: Vec<String>,
    /// Whether there can be no others, as there may be from a macro or a `cfg_attr`.
    is_complete: bool,
}

impl DeriveList {
    /// Of the type whose `derive(Value)` is being expanded. rustc leaves it the attributes that follow.
    pub fn of_current_item(following: &[Attribute]) -> Self {
        let mut list = marked_file().and_then(|file| Self::find(file, false)).unwrap_or_default();
        following.iter().for_each(|attribute| list.add(&attribute.meta));
        list
    }

    /// An `Option<bool>` that says whether the standard trait of this name is derived.
    pub fn has(&self, name: &str) -> TokenStream {
        let is_listed = self.names.iter().any(|listed| listed == name);
        match is_listed || self.is_complete {
            true => quote!(::core::option::Option::Some(#is_listed)),
            false => quote!(::core::option::Option::None),
        }
    }

    /// Reads the run of attributes that holds the mark.
    fn find(tokens: TokenStream, in_macro_call: bool) -> Option<Self> {
        let tokens = Vec::from_iter(tokens);
        let at = tokens.iter().position(has_mark)?;
        let is_sign =
            |at: usize, sign| matches!(tokens.get(at), Some(TokenTree::Punct(p)) if p.as_char() == sign);
        let attribute = |at: usize| match tokens.get(at) {
            Some(TokenTree::Group(group))
                if group.delimiter() == Delimiter::Bracket && is_sign(at.wrapping_sub(1), '#') =>
            {
                Some(group.stream())
            }
            _ => None,
        };
        if attribute(at).is_none() {
            let TokenTree::Group(group) = &tokens[at] else { return None };
            return Self::find(group.stream(), in_macro_call || is_sign(at.wrapping_sub(1), '!'));
        }
        let before = Vec::from_iter((0..=at).rev().step_by(2).map_while(attribute));
        let previous = at.wrapping_sub(2 * before.len());
        let follows_fragment =
            "*+?".chars().any(|sign| is_sign(previous, sign)) || is_sign(previous.wrapping_sub(1), '$');
        let mut list = Self { names: Vec::new(), is_complete: !in_macro_call && !follows_fragment };
        for meta in before.into_iter().chain((at + 2..).step_by(2).map_while(attribute)) {
            match syn::parse2(meta) {
                Ok(meta) => list.add(&meta),
                Err(_) => list.is_complete = false,
            }
        }
        Some(list)
    }

    fn add(&mut self, meta: &Meta) {
        let Meta::List(list) = meta else { return };
        if !crate::function::ends_in(&list.path, "derive") {
            self.is_complete &=
                !(list.path.is_ident("cfg_attr") && list.tokens.to_string().contains("derive"));
            return;
        }
        let Ok(paths) = list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) else {
            self.is_complete = false;
            return;
        };
        let is_standard = |path: &&Path| {
            path.segments.len() == 1 || ["std", "core"].iter().any(|root| path.segments[0].ident == root)
        };
        let names = paths.iter().filter(is_standard).filter_map(|path| path.segments.last());
        self.names.extend(names.map(|name| name.ident.to_string()));
    }
}

fn has_mark(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().any(|token| has_mark(&token)),
        TokenTree::Ident(name) => name == MARK,
        _ => false,
    }
}

/// The tokens of the file that asks for the derive, with the mark in the place of its path.
fn marked_file() -> Option<TokenStream> {
    let span = proc_macro::Span::call_site();
    let (file, path) = (std::fs::read_to_string(span.local_file()?).ok()?, span.source_text()?);
    let mut lines = Vec::from_iter(file.trim_start_matches('\u{feff}').lines());
    let line = *lines.get(span.line().checked_sub(1)?)?;
    let (before, rest) = line.split_at(line.char_indices().nth(span.column().checked_sub(1)?)?.0);
    let marked = [before, MARK, rest.strip_prefix(&path)?].concat();
    lines[span.line() - 1] = &marked;
    if lines[0].starts_with("#!/") {
        lines[0] = "";
    }
    // Text that is no Rust file, such as the page around a doc test, must not reach rustc's lexer.
    let is_rust = span.local_file()?.extension().is_some_and(|extension| extension == "rs");
    is_rust.then(|| with_hashes_apart(&lines.join("\n")).parse().ok())?
}

/// rustc lexes the text by this crate's edition, which reserves `##`, `#"` and `name#`. Files of earlier
/// editions may have those, and spaces make them valid in all.
fn with_hashes_apart(mut text: &str) -> String {
    let mut spaced = String::new();
    while let Some(start) = text.find('#') {
        let (before, rest) = text.split_at(start);
        text = rest.trim_start_matches('#');
        let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        let is_in_token = ["r", "br", "cr"].contains(&word) || before.ends_with(['"', '\'']);
        spaced += before;
        spaced += &if is_in_token { "#" } else { " # " }.repeat(rest.len() - text.len());
    }
    spaced + text
}
