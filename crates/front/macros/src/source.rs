//! Where tokens stand, and the text around them for diagnostics.

use crate::body::SELF;
use proc_macro2::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

/// The files that a function's tokens come from.
pub struct Files {
    /// The first holds the function's body.
    names: Vec<String>,
    first_line: usize,
    text: String,
}

impl Files {
    /// Takes the text of the body, and of as much of the signature as leads up to it.
    pub fn new(signature: TokenStream, body: Span) -> Self {
        let body = body.unwrap();
        let spans = signature.into_iter().map(|token| token.span().unwrap());
        let mut leading: Vec<_> = spans.filter(|span| span.file() == body.file()).collect();
        leading.retain(|span| span.end().line() == body.line() && span.end().column() <= body.column());
        let first_line = leading.first().unwrap_or(&body).line();

        let (mut text, mut line, mut column) = (String::new(), first_line, 1);
        for span in leading.into_iter().chain([body]) {
            if span.line() == line && span.column() >= column {
                text += &" ".repeat(span.column() - column);
                text += &span.source_text().unwrap_or_default();
                (line, column) = (span.end().line(), span.end().column());
            }
        }
        Self { names: vec![body.file()], first_line, text }
    }

    /// The `At` of a span's start.
    pub fn at(&mut self, span: Span) -> TokenStream {
        let span = span.unwrap();
        let name = span.file();
        let file = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        let [line, column] = [span.line(), span.column()].map(Literal::usize_unsuffixed);
        quote!(At(#file, #line, #column))
    }
}

/// Opens the invisible group around each `$statement` of a macro that is a `let`, which `syn` cannot parse.
pub fn without_statement_groups(tokens: TokenStream) -> TokenStream {
    let open = |token| {
        let TokenTree::Group(group) = token else { return TokenStream::from(token) };
        let inner = without_statement_groups(group.stream());
        let is_let =
            matches!(inner.clone().into_iter().next(), Some(TokenTree::Ident(first)) if first == "let");
        if is_let && group.delimiter() == Delimiter::None {
            return quote!(#inner;);
        }
        let mut opened = Group::new(group.delimiter(), inner);
        opened.set_span(group.span());
        TokenTree::from(opened).into()
    };
    tokens.into_iter().map(open).collect()
}

/// Tokens as one line of text, spaced as in the source. `stringify!` would put spaces all over.
pub fn spelling(tokens: TokenStream) -> String {
    let (mut text, mut end) = (String::new(), None);
    for token in tokens {
        let span = token.span().unwrap();
        let start = (span.line(), span.column());
        match (&token, span.source_text()) {
            // The signs of `&&` may share one span.
            (TokenTree::Punct(sign), _) if end.is_some_and(|end| start < end) => text.push(sign.as_char()),
            (_, source) => {
                text += if end.is_some_and(|end| start != end) { " " } else { "" };
                let source = source
                    .filter(|_| matches!(token, TokenTree::Group(_)))
                    .unwrap_or_else(|| token.to_string());
                text += &Vec::from_iter(source.lines().map(str::trim)).join(" ").replace(SELF, "self");
            }
        }
        end = Some((span.end().line(), span.end().column()));
    }
    text
}

impl ToTokens for Files {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { names, text, .. } = self;
        let (first, others, line) = (&names[0], &names[1..], Literal::usize_unsuffixed(self.first_line));
        tokens.extend(quote!(&[File(#first, #line, #text), #(File(#others, 1, "")),*]));
    }
}
