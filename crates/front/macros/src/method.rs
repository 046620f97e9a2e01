//! `#[kernel] impl`: methods, associated functions and operators.

use crate::{
    Options,
    body::{Context, describe, is_anonymous},
    builtin,
    function::{Hidden, allow_lints, check_qualifiers, ends_in, first_argument, tracks_caller},
    impostor,
};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{
    Ident, ImplItem, ImplItemFn, ImplItemType, ItemImpl, Meta, Path, PathArguments, Result, Type,
    ext::IdentExt,
    parse_quote,
    visit_mut::{self, VisitMut},
};

pub fn expand(block: ItemImpl, options: Options) -> Result<TokenStream> {
    if let Some((path, _)) = block.trait_.as_ref().filter(|(path, _)| ends_in(path, "Deref DerefMut")) {
        return crate::refuse(path, "`Deref`", "name the field, or write a method");
    }
    let mut output = TokenStream::new();
    for item in &block.items {
        let ImplItem::Fn(method) = item else { continue };
        check_qualifiers(&method.sig)?;
        let mut method = method.clone();
        AssociatedTypes(&block).visit_impl_item_fn_mut(&mut method);
        let params = block.generics.type_params().map(|param| param.ident.to_string());
        let is_index = block.trait_.as_ref().is_some_and(|(path, _)| ends_in(path, "Index IndexMut"));
        let context = Context {
            options: own_options(&method, options)?,
            tracks_caller: is_index || tracks_caller(&method.attrs),
            impl_params: Some(params.collect()),
        };

        let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let allow = allow_lints(&[&block.attrs[..], &method.attrs].concat());
        let items = match operator(&block) {
            Some((name, right)) => expand_operator(&block, &method, &context, &name, right),
            None => expand_method(&block, &method, &context),
        };
        output.extend(quote!(#(#conditions)* #allow const _: () = { #items };));
    }
    Ok(output)
}

/// The block without its methods' own `#[kernel]`, if any has one.
pub fn without_inner_attributes(block: &ItemImpl) -> Option<ItemImpl> {
    let (mut block, mut found) = (block.clone(), false);
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            found |= method.attrs.extract_if(.., |attribute| ends_in(attribute.path(), "kernel")).count() > 0;
        }
    }
    found.then_some(block)
}

/// Adds what a method's own `#[kernel(..)]` says.
fn own_options(method: &ImplItemFn, options: Options) -> Result<Options> {
    method.attrs.iter().try_fold(options, |options, attribute| match &attribute.meta {
        Meta::List(list) if ends_in(&list.path, "kernel") => options.parse(list.tokens.clone()),
        _ => Ok(options),
    })
}

/// The method's name and the right operand's type, if the block implements an operator.
fn operator(block: &ItemImpl) -> Option<(String, Type)> {
    let path = &block.trait_.as_ref()?.0;
    let name = builtin::operator_method(&path.segments.last()?.ident.to_string())?;
    Some((name, first_argument(path).cloned().unwrap_or_else(|| parse_quote!(Self))))
}

fn expand_operator(
    block: &ItemImpl,
    method: &ImplItemFn,
    context: &Context,
    name: &str,
    right: Type,
) -> TokenStream {
    let (generics, _, bounds) = block.generics.split_for_impl();
    let (owner, key, body) =
        (&block.self_ty, builtin::key(name), describe(&method.sig, &method.block, context));
    quote! {
        impl #generics ::trefoil::__private::Operator<#key, #right> for #owner #bounds {
            fn fact() -> ::trefoil::__private::syntax::Fact {
                ::trefoil::__private::syntax::Fact::Kernel(|| { #body })
            }
        }
    }
}

fn expand_method(block: &ItemImpl, method: &ImplItemFn, context: &Context) -> TokenStream {
    let (generics, _, bounds) = block.generics.split_for_impl();
    let (owner, signature, name) = (&block.self_ty, &method.sig, &method.sig.ident);
    let (vis, import) = match &block.trait_ {
        Some((path, _)) => (parse_quote!(pub), Some(impostor::through_own_trait(path, name))),
        None => (method.vis.clone(), None),
    };
    let describer = format_ident!("__describe_{}", name.unraw());
    let hidden = Hidden {
        twin: builtin::twin(name),
        describe: describer.clone(),
        original: quote!(Self::#name),
        import,
    };
    let hidden = hidden.functions(&vis, signature, &method.block, context);
    let mut output = quote!(impl #generics #owner #bounds { #hidden });

    let name = name.unraw().to_string();
    let key = builtin::key(&name);
    let is_generic = signature.generics.params.len() > signature.generics.lifetimes().count()
        || signature.generics.where_clause.is_some()
        || is_anonymous(&signature.inputs);
    if signature.receiver().is_none() {
        return output;
    }
    output.extend(overloaded_operator(block, &name, &describer));
    if !builtin::is_method(&name) {
        output.extend(quote!(impl #generics ::trefoil::__private::Method<#key> for #owner #bounds { type Owner = Self; }));
    } else if !is_generic {
        let wins = impostor::wins(signature).filter(|_| block.trait_.is_none());
        output.extend(quote! {
            impl #generics ::trefoil::__private::Overload<#key> for #owner #bounds {
                fn fact() -> ::trefoil::__private::syntax::Fact {
                    ::trefoil::__private::syntax::Fact::Kernel(|| Self::#describer())
                }

                #wins
            }
        });
    } else {
        let message =
            format!("a generic method cannot share the name `{name}` with a built-in one; rename it");
        output.extend(syn::Error::new(signature.ident.span(), message).into_compile_error());
    }
    output
}

/// Lets a comparison or an index find the method, if it is the one that defines it.
fn overloaded_operator(block: &ItemImpl, method: &str, describer: &Ident) -> Option<TokenStream> {
    let (path, name_of_trait) = (
        &block.trait_.as_ref()?.0,
        match method {
            "eq" => "PartialEq",
            "partial_cmp" => "PartialOrd",
            "index" => "Index",
            "index_mut" => "IndexMut",
            _ => return None,
        },
    );
    let (generics, _, bounds) = block.generics.split_for_impl();
    let (owner, key) = (&block.self_ty, builtin::key(name_of_trait));
    let right = first_argument(path).unwrap_or(owner);
    let mut rights = vec![quote!(#right)];
    if !method.starts_with("index") {
        // References compare as what they refer to.
        rights.extend([quote!(&#right), quote!(&mut #right), quote!(&&#right)]);
    }
    ends_in(path, name_of_trait).then(|| {
        quote! {#(
            impl #generics ::trefoil::__private::Overload<#key, #rights> for #owner #bounds {
                fn fact() -> ::trefoil::__private::syntax::Fact {
                    ::trefoil::__private::syntax::Fact::Kernel(|| Self::#describer())
                }
            }
        )*}
    })
}

/// Replaces `Self::Output` and the like, which have no meaning outside the trait's `impl`.
struct AssociatedTypes<'a>(&'a ItemImpl);

impl AssociatedTypes<'_> {
    /// The type that a path's first two segments name.
    fn resolve(&self, path: &Path) -> Option<&Type> {
        let name = &path.segments.iter().nth(1).filter(|_| path.segments[0].ident == "Self")?.ident;
        self.0.items.iter().find_map(|item| match item {
            ImplItem::Type(ImplItemType { ident, ty, .. }) if ident == name => Some(ty),
            _ => None,
        })
    }
}

impl VisitMut for AssociatedTypes<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(named) = ty
            && let Some(resolved) = self.resolve(&named.path)
        {
            *ty = resolved.clone();
        } else if let Some((path, _)) = self.0.trait_.as_ref().filter(|(path, _)| ends_in(path, "IndexMut"))
            && quote!(#ty).to_string() == "Self :: Output"
        {
            let index = path.segments.last().map(|last| &last.arguments);
            *ty = parse_quote!(<Self as ::core::ops::Index #index>::Output);
        }
        visit_mut::visit_type_mut(self, ty);
    }

    /// For `Self::Output::new(..)` and `Self::Output { .. }`.
    fn visit_path_mut(&mut self, path: &mut Path) {
        if let Some(Type::Path(resolved)) = self.resolve(path) {
            let mut segments = resolved.path.segments.clone();
            for segment in &mut segments {
                if let PathArguments::AngleBracketed(brackets) = &mut segment.arguments {
                    brackets.colon2_token.get_or_insert_default();
                }
            }
            segments.extend(path.segments.iter().skip(2).cloned());
            path.segments = segments;
        }
        visit_mut::visit_path_mut(self, path);
    }
}
