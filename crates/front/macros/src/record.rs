//! `#[kernel] struct`, for one that holds borrows and so is no `Value`.

use crate::{derive_list::DeriveList, expr::member};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemStruct, Result, ext::IdentExt};

/// Such a struct never lies in memory, so its type only names it and its fields.
pub fn expand(record: &ItemStruct) -> Result<TokenStream> {
    if record.generics.lifetimes().next().is_none() {
        let message =
            "`#[kernel]` is for a struct that holds borrows; write `#[derive(Clone, Copy, trefoil::Value)]`";
        return Err(Error::new_spanned(&record.ident, message));
    }
    let (name, (generics, arguments, bounds)) = (&record.ident, record.generics.split_for_impl());
    let (text, fields) = (name.unraw().to_string(), record.fields.members().map(|field| member(&field)));
    let derives = DeriveList::of_current_item(&record.attrs);
    let derived = ["PartialEq", "PartialOrd", "Ord"].map(|name| derives.has(name));
    Ok(quote! {
        #[allow(deprecated)]
        impl #generics ::trefoil::__private::Record for #name #arguments #bounds {
            const TYPE: &'static ::trefoil::__private::Type = &::trefoil::__private::Type::record(
                #text,
                &[#(::trefoil::__private::Field { name: #fields, host_offset: 0, ty: <() as ::trefoil::Value>::TYPE }),*],
                0,
                1,
            )
            .compared_by(|| {
                struct Identity;
                ::trefoil::__private::Comparisons::default().of::<Identity>([#(#derived),*])
            });
        }

        #[allow(deprecated)]
        impl #generics ::trefoil::__private::Nominal for #name #arguments #bounds {}
    })
}
