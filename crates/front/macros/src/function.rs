//! `#[kernel] fn`, and the hidden functions that it has in common with methods.

use crate::{
    Options,
    body::{Context, argument, describe, is_anonymous},
    refuse,
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Block, Error, FnArg, GenericArgument, GenericParam, Generics, Ident, ItemFn, PathArguments,
    Result, ReturnType, Signature, Type, Visibility, parse_quote,
};

/// A type with the function's name, which holds `run`, `ir` and the description. It is an empty enum
/// because a module could not see the items of an enclosing function's body.
pub fn expand(function: ItemFn, options: Options) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block, .. } = &function;
    if let Some(receiver) = sig.receiver() {
        return Err(Error::new_spanned(receiver, "put `#[kernel]` on the `impl` around this method"));
    }
    check_qualifiers(sig)?;
    let (name, allow) = (&sig.ident, allow_lints(attrs));
    let context = Context { options, tracks_caller: tracks_caller(attrs), impl_params: None };
    let hidden = Hidden {
        twin: parse_quote!(__twin),
        describe: parse_quote!(__describe),
        original: quote!(#name),
        import: None,
    };
    let hidden = hidden.functions(vis, sig, block, &context);
    let run = crate::run::functions(vis, sig);
    Ok(quote! {
        #[doc(hidden)]
        #allow
        #vis enum #name {}

        #allow
        impl #name {
            #run
            #hidden
        }
    })
}

pub fn check_qualifiers(signature: &Signature) -> Result<()> {
    match (signature.asyncness, &signature.safety) {
        (Some(keyword), _) => refuse(keyword, "`async`", "make it a plain function"),
        (_, syn::Safety::Unsafe(keyword)) => refuse(keyword, "`unsafe`", "make it a safe function"),
        _ => Ok(()),
    }
}

/// The names of a kernel's hidden functions.
pub struct Hidden {
    /// Takes the kernel's arguments, so that rustc infers its generic parameters in a caller's shadow.
    pub twin: Ident,
    /// Gives the `Instance`.
    pub describe: Ident,
    /// The path of the kernel itself.
    pub original: TokenStream,
    /// The import of the trait that the path must go through.
    pub import: Option<TokenStream>,
}

impl Hidden {
    pub fn functions(
        &self,
        vis: &Visibility,
        signature: &Signature,
        block: &Block,
        context: &Context,
    ) -> TokenStream {
        let Self { twin, describe: describer, original, import } = self;
        let (mut params, mut args, mut witnesses, mut anonymous) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (position, input) in signature.inputs.iter().enumerate() {
            let name = argument(position);
            match input {
                FnArg::Receiver(receiver) => {
                    params.push(receiver.to_token_stream());
                    args.push(receiver.self_token.to_token_stream());
                }
                FnArg::Typed(syn::PatType { ty, .. }) => {
                    params.push(quote!(#name: #ty));
                    args.push(quote!(#name));
                    if is_anonymous(ty) {
                        witnesses.push(quote!(#name: ::trefoil::__private::Of<#ty>));
                        anonymous.push(name);
                    }
                }
            }
        }
        let (generics, turbofish) = (&signature.generics, turbofish(&signature.generics));
        let (bounds, output) = (&generics.where_clause, result_type(signature));
        let outliving = outliving(generics);
        let (body, callee) = (describe(signature, block, context), crate::builtin::private("callee"));
        quote! {
            #[doc(hidden)]
            #vis fn #twin #generics(#(#params),*) -> (#output, impl ::trefoil::__private::Source) #bounds {
                #import
                let #callee = {
                    #(let #anonymous = ::trefoil::__private::Of::like(&#anonymous);)*
                    ::trefoil::__private::Kernel(move || Self::#describer #turbofish(#(#anonymous),*))
                };
                (#original #turbofish(#(#args),*), #callee)
            }

            fn #describer #generics(#(#witnesses),*) -> ::trefoil::__private::syntax::Instance #outliving {
                #body
            }
        }
    }
}

/// The `where` clause, and that everything outlives every lifetime. The types of a function's parameters
/// imply such bounds, and the function that describes it has no parameters.
fn outliving(generics: &Generics) -> TokenStream {
    let given = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let implied = generics.lifetimes().map(|param| {
        let types = generics.type_params().map(|param| &param.ident);
        let (lifetime, others) = (&param.lifetime, generics.lifetimes().map(|param| &param.lifetime));
        quote!(Self: #lifetime, #(#types: #lifetime,)* #(#others: #lifetime,)*)
    });
    quote!(where #(#given,)* #(#implied)*)
}

/// Generated code holds copies of the user's tokens, and rustc has linted those once already.
pub fn allow_lints(attributes: &[Attribute]) -> TokenStream {
    let own = attributes.iter().filter(|attribute| attribute.path().is_ident("allow"));
    quote! {
        #(#own)*
        #[allow(
            warnings, unused, nonstandard_style, deprecated, overflowing_literals, unreachable_pub,
            unused_qualifications, unused_results, trivial_numeric_casts,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

pub fn tracks_caller(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("track_caller"))
}

/// `::<T, N>`, without lifetimes.
pub fn turbofish(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#names),*>)
}

/// What a function returns. Stable Rust takes `!` nowhere else, so that goes by an alias.
pub fn result_type(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
            parse_quote!(::trefoil::__private::Never)
        }
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

/// A type without the parentheses or the invisible group around it.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// Whether a type's path ends in one of these names.
pub fn is_named(ty: &Type, names: &str) -> bool {
    matches!(ungrouped(ty), Type::Path(ty) if ends_in(&ty.path, names))
}

/// The first type in the brackets at the end of a path.
pub fn first_argument(path: &syn::Path) -> Option<&Type> {
    let PathArguments::AngleBracketed(brackets) = &path.segments.last()?.arguments else { return None };
    if let GenericArgument::Type(ty) = brackets.args.first()? { Some(ty) } else { None }
}

/// Whether a path ends in one of these names.
pub fn ends_in(path: &syn::Path, names: &str) -> bool {
    path.segments.last().is_some_and(|last| crate::builtin::among(names, &last.ident.to_string()))
}
