//! `name::run` and `name::ir`.

use crate::{
    body::argument,
    builtin::private,
    function::{ends_in, first_argument, is_named, result_type, turbofish, ungrouped},
};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{
    FnArg, Generics, Signature, Type, TypeParamBound, Visibility, WherePredicate, parse_quote,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

/// How the host passes one argument, or is passed one.
pub struct Passing {
    /// The type of `run`'s parameter.
    ty: TokenStream,
    /// The method of `Call` that takes it, of `Incoming` that gives it, and of `Parameter` that describes it.
    pub method: TokenStream,
    /// The `Value` that it is or holds, or the end of a channel.
    pub value: Type,
}

impl Passing {
    pub fn of(ty: &Type) -> Self {
        let Type::Reference(reference) = ungrouped(ty) else {
            return Self {
                ty: quote!(#ty),
                method: if is_end(ty) { quote!(end) } else { quote!(value) },
                value: ty.clone(),
            };
        };
        if is_end(&reference.elem) {
            return Self { ty: quote!(#ty), method: quote!(lent_end), value: (*reference.elem).clone() };
        }
        let Some(value) = element(&reference.elem).cloned() else {
            let method = if reference.mutability.is_some() { quote!(mutable) } else { quote!(shared) };
            return Self { ty: quote!(#ty), method, value: (*reference.elem).clone() };
        };

        let (mutability, bound, method) = match reference.mutability {
            Some(keyword) => (quote!(#keyword), quote!(ElementsMut), quote!(slice_mut)),
            None => (quote!(), quote!(Elements), quote!(slice)),
        };
        let ty = quote!(&#mutability (impl ::trefoil::__private::#bound<Element = #value> + ?Sized));
        Self { ty, method, value }
    }
}

fn is_end(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Path(ty) if ends_in(&ty.path, "Sender Receiver") && first_argument(&ty.path).is_some())
}

/// The `T` of `[T]` or `Vec<T>`.
fn element(ty: &Type) -> Option<&Type> {
    match ungrouped(ty) {
        Type::Slice(slice) => Some(&slice.elem),
        Type::Path(vector) if ends_in(&vector.path, "Vec") => first_argument(&vector.path),
        _ => None,
    }
}

pub fn functions(vis: &Visibility, signature: &Signature) -> TokenStream {
    let params = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(Passing::of(&typed.ty)),
        FnArg::Receiver(_) => None,
    });
    let (params, output): (Vec<_>, _) = (params.collect(), result_type(signature));
    let mut values = params.iter().map(|param| &param.value).filter(|value| !is_end(value)).chain([&output]);
    if values.any(is_internal) || has_callable_param(&signature.generics) {
        let others = params.iter().map(|_| quote!(_: impl Sized));
        return quote! {
            #[doc(hidden)]
            #vis fn run(_: impl ::trefoil::__private::Runnable, #(#others),*) -> ::trefoil::Result<()> {
                ::trefoil::__private::never()
            }
        };
    }

    let mut generics = signature.generics.clone();
    for name in signature.generics.type_params().map(|param| &param.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#name: ::trefoil::Value));
    }
    let (bounds, turbofish) = (&generics.where_clause, turbofish(&generics));
    let (device, call) = (private("device"), private("call"));
    let (mut declared, mut passed, mut described) = (Vec::new(), Vec::new(), Vec::new());
    for (position, Passing { ty, method, value }) in params.iter().enumerate() {
        let name = argument(position);
        declared.push(quote!(#name: #ty));
        passed.push(quote_spanned!(value.span()=> #call.#method::<#value>(#name);));
        described.push(quote_spanned!(value.span()=> ::trefoil::__private::Parameter::#method::<#value>()));
    }
    quote! {
        /// Runs the kernel on a device, and waits for its results.
        #vis fn run #generics(#device: &::trefoil::Device, #(#declared),*) -> ::trefoil::Result<#output> #bounds {
            let mut #call = ::trefoil::__private::Call::new();
            #(#passed)*
            #call.run::<#output>(#device, Self::__program #turbofish()?)
        }

        /// The kernel's IR, as text.
        #vis fn ir #generics() -> ::trefoil::Result<::std::string::String> #bounds {
            Self::__program #turbofish().map(::trefoil::__private::text)
        }

        #[inline]
        fn __program #generics() -> ::trefoil::Result<&'static ::trefoil::__private::Program> #bounds {
            static PROGRAMS: ::trefoil::__private::Programs = ::trefoil::__private::Programs::new();
            PROGRAMS.get::<#output, _>(Self::__describe #turbofish, const { &[#(#described),*] })
        }
    }
}

/// Whether a type holds something that exists only within kernels: a borrow, a range, a vector, a closure, a scope or an end.
fn is_internal(ty: &Type) -> bool {
    struct Search(bool);
    impl VisitMut for Search {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            self.0 |= matches!(ty, Type::Reference(_) | Type::ImplTrait(_))
                || is_named(ty, "Range RangeInclusive Vec Never Scope")
                || is_end(ty);
            visit_mut::visit_type_mut(self, ty);
        }

        fn visit_lifetime_mut(&mut self, _: &mut syn::Lifetime) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    search.visit_type_mut(&mut ty.clone());
    search.0
}

/// Whether a type parameter stands for a closure or an iterator.
fn has_callable_param(generics: &Generics) -> bool {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let in_clause = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) => Some(&predicate.bounds),
        _ => None,
    });
    generics.type_params().map(|param| &param.bounds).chain(in_clause).flatten().any(|bound| match bound {
        TypeParamBound::Trait(bound) => ends_in(&bound.path, "Fn FnMut FnOnce Iterator IntoIterator"),
        _ => false,
    })
}
