//! Makes it a compile error if a method with a built-in name is neither that nor a kernel.
//! `impostor.rs` in `trefoil` explains the tests.

use crate::{
    body::{Translator, argument, borrowed},
    builtin::{self, among, private},
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ExprMethodCall, Ident, Path, PathArguments, Signature, ext::IdentExt, spanned::Spanned};

impl Translator {
    /// For a method with a built-in name: the site of the receiver's kernel `key`, if any, and the shadow.
    pub fn guarded_call(&mut self, call: &ExprMethodCall, key: &str) -> (usize, TokenStream) {
        let ExprMethodCall { receiver, method, turbofish, args, .. } = call;
        let (span, name, receiver) = (method.span(), method.unraw().to_string(), borrowed(receiver));
        let key = builtin::key(key);
        let Some((module, name_of_trait, excused)) = standard_trait(&name, args.len()) else {
            let (witness, site) = self.witness(span, quote!(Receiver::<#key, _, ()>), "overload");
            let mut receiver = quote!(#witness.bind(#receiver));
            if is_of_slices(&name, args.len()) {
                let vectors = !among("len is_empty", &name);
                let nothing = args.iter().map(|_| quote!(__trefoil::never()));
                let test = quote_spanned!(span=> let found = #witness.owner::<#vectors>().get().#method(#(#nothing),*); __trefoil::unclaimed(found));
                receiver = quote!((#receiver, { use __trefoil::LastResort as _; #test }).0);
            }
            return (site, quote!((*#receiver).#method #turbofish(#args)));
        };
        let kind = format_ident!("{}", if among(EXTREMES, &name) { "Extremes" } else { name_of_trait });
        let (witness, site) =
            self.witness(span, quote!(TraitReceiver::<#key, __trefoil::traits::#kind, _>), "overload");
        let import = through_standard_trait(span, &name, module, name_of_trait);
        let result = if name == "into" { quote!(()) } else { quote!(_) };
        let (this, values, names) =
            (private("receiver"), args.iter(), Vec::from_iter((0..args.len()).map(argument)));
        // The operands stay outside the import's scope, since they might use it.
        let shadow = quote! {
            (match (#witness.bind(#receiver), #(#values,)*) {
                (#this, #(#names,)*) => {
                    #import
                    let _: #result = #witness.step().excuse().#excused;
                    (*#this).#method #turbofish(#(#names),*)
                }
            })
        };
        (site, shadow)
    }
}

/// The methods of the standard traits that take `self`. The others, but for `into`, take `&self`.
const EXTREMES: &str = "min max clamp";

/// An import that is an error unless a call in its block finds its method through it.
fn through_trait(span: Span, path: TokenStream, reason: &str) -> TokenStream {
    quote_spanned!(span=> #[deny(unused_imports, reason = #reason)] use #path as _;)
}

/// Such an import of a trait of `core`, for its `method`.
pub fn through_standard_trait(span: Span, method: &str, module: &str, name: &str) -> TokenStream {
    let reason = format!(
        "a kernel cannot use this `{method}`, which is not that of `{name}`; \
         put `#[kernel]` on its `impl`, or write it as a `#[kernel]` function"
    );
    let [module, name] = [module, name].map(|name| Ident::new(name, span));
    through_trait(span, quote_spanned!(span=> ::trefoil::__private::core::#module::#name), &reason)
}

/// Such an import of the trait of a `#[kernel] impl`. Calls find its `method` by the name alone.
pub fn through_own_trait(path: &Path, method: &Ident) -> TokenStream {
    let mut path = path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
    let reason =
        format!("a kernel could not tell `{method}` from the type's own method of that name; rename one");
    through_trait(path.span(), quote!(#path), &reason)
}

/// `Overload::wins` for an inherent method, if a standard trait has one of its name.
pub fn wins(signature: &Signature) -> Option<TokenStream> {
    let name = signature.ident.unraw().to_string();
    standard_trait(&name, signature.inputs.len() - 1)?;
    let receivers = match &signature.receiver()?.kind {
        syn::ReceiverKind::Reference(_, _, Some(_)) => quote!(Mutable),
        syn::ReceiverKind::Reference(..) if among(EXTREMES, &name) => quote!(Shared),
        syn::ReceiverKind::Reference(..) => quote!(Shared | Nothing),
        _ => quote!(Nothing),
    };
    let through = private("through");
    Some(quote! {
        fn wins(#through: ::trefoil::__private::Through) -> bool {
            use ::trefoil::__private::Through::*;
            ::core::matches!(#through, #receivers)
        }
    })
}

/// The module and the trait that have this method, and a call of one of the trait's methods on `()`.
fn standard_trait(name: &str, arguments: usize) -> Option<(&'static str, &'static str, TokenStream)> {
    Some(match (name, arguments) {
        ("clone", 0) => ("clone", "Clone", quote!(clone())),
        ("into", 0) => ("convert", "Into", quote!(into())),
        ("eq" | "ne", 1) => ("cmp", "PartialEq", quote!(eq(&()))),
        ("lt" | "le" | "gt" | "ge" | "partial_cmp", 1) => ("cmp", "PartialOrd", quote!(lt(&()))),
        ("cmp" | "min" | "max", 1) | ("clamp", 2) => ("cmp", "Ord", quote!(cmp(&()))),
        _ => return None,
    })
}

/// Whether arrays get this method from slices.
fn is_of_slices(name: &str, arguments: usize) -> bool {
    const BY_ARGUMENTS: [&str; 3] = [
        "len is_empty first first_mut last last_mut split_first split_last to_vec iter iter_mut reverse",
        "get get_mut fill copy_from_slice clone_from_slice split_at split_at_mut contains \
         chunks chunks_mut chunks_exact chunks_exact_mut windows",
        "swap copy_within",
    ];
    BY_ARGUMENTS.get(arguments).is_some_and(|names| among(names, name))
}
