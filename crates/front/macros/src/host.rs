//! `#[host] fn`: a twin by which kernels find it, and a way for devices to call it.

use crate::{
    body::argument,
    builtin::private,
    function::{allow_lints, check_qualifiers, result_type, turbofish},
    run::Passing,
};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, FnArg, ItemFn, Result, ext::IdentExt, spanned::Spanned};

pub fn expand(function: ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, .. } = &function;
    check_qualifiers(sig)?;
    let (name, incoming) = (&sig.ident, private("incoming"));
    let [mut params, mut names, mut described, mut taken, mut lent] = [const { Vec::new() }; 5];
    for (position, input) in sig.inputs.iter().enumerate() {
        let FnArg::Typed(syn::PatType { ty, .. }) = input else {
            return Err(Error::new_spanned(input, "`#[host]` goes on a function without `self`"));
        };
        let (param, Passing { method, value, .. }) = (argument(position), Passing::of(ty));
        params.push(quote!(#param: #ty));
        names.push(quote!(#param));
        described.push(quote_spanned!(value.span()=> ::trefoil::__private::Parameter::#method::<#value>()));
        taken.push(quote_spanned!(value.span()=> let mut #param = #incoming.#method::<#value>();));
        lent.push(quote!(#param.get()));
    }
    let (generics, turbofish, bounds) = (&sig.generics, turbofish(&sig.generics), &sig.generics.where_clause);
    let (allow, output, spelling) = (allow_lints(attrs), result_type(sig), name.unraw().to_string());
    let describe = quote_spanned!(output.span()=> ::trefoil::__private::host_function::<#output>);
    Ok(quote! {
        #[doc(hidden)]
        #allow
        #vis enum #name {}

        #allow
        impl #name {
            #[doc(hidden)]
            #vis fn __twin #generics(#(#params),*) -> (#output, impl ::trefoil::__private::Source) #bounds {
                let callee = ::trefoil::__private::Host(|| {
                    #describe(#spelling, const { &[#(#described),*] }, |#incoming| {
                        let mut #incoming = ::trefoil::__private::Incoming::new(#incoming);
                        #(#taken)*
                        #incoming.answer(#name #turbofish(#(#lent),*))
                    })
                });
                (#name #turbofish(#(#names),*), callee)
            }
        }
    })
}
