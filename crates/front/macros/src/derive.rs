//! `#[derive(Value)]`.

use crate::{builtin::private, derive_list::DeriveList, expr::member};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Result, ext::IdentExt, parse_quote, spanned::Spanned};

pub fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let items = match &input.data {
        Data::Struct(record) => record_items(&input.ident.unraw().to_string(), &record.fields),
        Data::Enum(choice) => enum_items(&input, choice)?,
        Data::Union(union) => {
            return Err(Error::new_spanned(union.union_token, "a union cannot be a `Value`"));
        }
    };
    for param in input.generics.type_params_mut() {
        param.bounds.push(parse_quote!(::trefoil::Value));
    }
    let (comparisons, derives) = (comparisons(&input), DeriveList::of_current_item(&input.attrs));
    let derived = ["PartialEq", "PartialOrd", "Ord"].map(|name| derives.has(name));
    let (name, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        #[allow(unused, deprecated, clippy::all)]
        unsafe impl #generics ::trefoil::Value for #name #arguments #bounds {
            #items

            fn comparisons() -> ::trefoil::__private::Comparisons {
                use ::trefoil::__private::{self as __trefoil, probes::*};
                ({ #comparisons }).of::<Self>([#(#derived),*])
            }
        }

        #[automatically_derived]
        #[allow(deprecated)]
        impl #generics ::trefoil::__private::Nominal for #name #arguments #bounds {}
    })
}

/// Finds the type's comparisons. A generic struct's bounds may not show them. But a derived comparison
/// is the same for all arguments, so the struct of `f32`s or of `i32`s stands in, if it allows those.
fn comparisons(input: &DeriveInput) -> TokenStream {
    let of = |witness: TokenStream| quote!(__trefoil::Comparisons::new([#witness.equality(), #witness.order(), #witness.total_order()]));
    let own = of(quote!(__trefoil::Of::<Self>::new()));
    let types = Vec::from_iter(input.generics.type_params().map(|param| &param.ident));
    if types.is_empty() {
        return own;
    }
    let (constants, constant_types): (Vec<_>, Vec<_>) =
        input.generics.const_params().map(|param| (&param.ident, &param.ty)).unzip();
    let stand_ins = [quote!(f32), quote!(i32)].map(|number| {
        let numbers = types.iter().map(|_| &number);
        of(quote!(__Arguments::<(#(#numbers,)*), #(#constants),*>(::core::marker::PhantomData).instance()))
    });
    let (name, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    quote! {
        struct __Arguments<__Types, #(const #constants: #constant_types),*>(::core::marker::PhantomData<__Types>);
        impl #generics __trefoil::HasInstance for __Arguments<(#(#types,)*), #(#constants),*> #bounds {
            type Instance = #name #arguments;
        }
        use __trefoil::{HasInstance as _, LacksInstance as _};
        #own #(.or(#stand_ins))*
    }
}

fn record_items(name: &str, fields: &Fields) -> TokenStream {
    let bytes = private("bytes");
    let (mut described, mut packed, mut unpacked) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (field, access)) in fields.iter().zip(fields.members()).enumerate() {
        let (ty, text) = (&field.ty, member(&access));
        let value = quote_spanned!(ty.span()=> <#ty as ::trefoil::Value>);
        let offset = quote!(const { <Self as ::trefoil::Value>::TYPE.offset(#position) });
        described.push(quote! {
            ::trefoil::__private::Field { name: #text, host_offset: ::core::mem::offset_of!(Self, #access), ty: #value::TYPE }
        });
        // The braces copy the field, which in a packed struct cannot be borrowed.
        packed.push(quote!(#value::pack(&{ self.#access }, &mut #bytes[#offset..]);));
        unpacked.push(quote!(#access: #value::unpack(&#bytes[#offset..])));
    }
    quote! {
        const TYPE: &'static ::trefoil::__private::Type = &::trefoil::__private::Type::record(
            #name,
            const { &[#(#described),*] },
            ::core::mem::size_of::<Self>(),
            ::core::mem::align_of::<Self>(),
        )
        .compared_by(<Self as ::trefoil::Value>::comparisons);

        #[inline]
        fn pack(&self, #bytes: &mut [u8]) {
            #(#packed)*
        }

        #[inline]
        fn unpack(#bytes: &[u8]) -> Self {
            Self { #(#unpacked),* }
        }
    }
}

fn enum_items(input: &DeriveInput, choice: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = choice.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        let message =
            "a `Value` enum cannot have fields; use a struct with an enum for its kind, or an `Option`";
        return Err(Error::new_spanned(&variant.fields, message));
    }
    let variants: Vec<_> = choice.variants.iter().map(|variant| &variant.ident).collect();
    let Some(first) = variants.first() else {
        return Err(Error::new_spanned(&input.ident, "a `Value` enum needs a variant"));
    };
    let names = variants.iter().map(|variant| variant.unraw().to_string());
    let (bytes, positions) = (private("bytes"), Vec::from_iter(0..variants.len() as u64));
    let may_have_padding = input.attrs.iter().any(|attribute| {
        attribute.path().is_ident("repr") && quote!(#attribute).to_string().contains("align")
    });
    Ok(quote! {
        const TYPE: &'static ::trefoil::__private::Type = &unsafe {
            ::trefoil::__private::enumeration(
                &[#(::trefoil::__private::Variant { name: #names, discriminant: Self::#variants as i128 }),*],
                &[#(Self::#variants),*],
                #may_have_padding,
            )
        }
        .compared_by(<Self as ::trefoil::Value>::comparisons);

        #[inline]
        fn pack(&self, #bytes: &mut [u8]) {
            ::trefoil::__private::pack_variant::<Self>(match self { #(Self::#variants => #positions),* }, #bytes);
        }

        #[inline]
        fn unpack(#bytes: &[u8]) -> Self {
            match ::trefoil::__private::unpack_variant::<Self>(#bytes) {
                #(#positions => Self::#variants,)*
                _ => Self::#first,
            }
        }
    })
}
