//! Calls. A kernel is found through its *twin*, which takes the same arguments and also returns the
//! description. Where a name may be either a kernel or built in, rustc's own lookup decides.

use crate::{
    body::{Translator, argument, borrowed, optional},
    builtin::{self, among},
    expr::is_option_variant,
    function::ungrouped,
    impostor::through_standard_trait,
    refuse,
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, Ident, PathArguments, PathSegment, Result, Token, Type,
    ext::IdentExt, parse_quote, punctuated::Punctuated, spanned::Spanned,
};

type Args = Punctuated<Expr, Token![,]>;

impl Translator {
    pub fn call(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let Expr::Call(call) = expr else { unreachable!("the caller matched a call") };
        let span = call.func.span();
        let path = match &*call.func {
            Expr::Path(path) if self.as_local(&call.func).is_none() => path.clone(),
            _ => {
                let (closure, args) = (self.expr(&mut call.func)?, self.exprs(&mut call.args)?);
                return Ok(self.node(span, quote!(Apply(&#closure, &[#(#args),*]))));
            }
        };
        let name = last(&path).ident.unraw().to_string();
        if call.args.is_empty() && among("default size_of align_of min_value max_value", &name) {
            let site = self.constant(span, expr);
            return Ok(self.node(span, quote!(Constant(#site))));
        }
        if name == "from_fn" {
            self.wrap_callback(&name, &mut call.args);
        }
        let args = self.exprs(&mut call.args)?;
        if is_option_variant(&path.path, "Some") {
            return Ok(self.node(span, quote!(Some(#(&#args),*))));
        }
        if name.starts_with(char::is_uppercase) {
            // Only a constructor is also a pattern.
            let made = builtin::private("made");
            *expr = Expr::Verbatim(quote!((match #call { #made @ #path(..) => #made })));
            let (site, fields) =
                (self.typed_record(span, expr), (0..args.len()).map(|position| position.to_string()));
            return Ok(self.node(span, quote!(Struct(#site, &[#((#fields, #args)),*], None))));
        }
        let (callee, shadow) = match owner(&path) {
            Some(owner) => self.associated(&path, &owner, &name, call)?,
            None => self.free(&path, &name, call)?,
        };
        *expr = Expr::Verbatim(shadow);
        let call = self.finish_call(span, expr, &name, callee, &args);
        Ok(self.node(span, quote!(Call(#call))))
    }

    pub fn method_call(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let Expr::MethodCall(call) = expr else { unreachable!("the caller matched a method call") };
        let (span, name) = (call.method.span(), call.method.unraw().to_string());
        self.wrap_callback(&name, &mut call.args);
        let args = [vec![self.expr(&mut call.receiver)?], self.exprs(&mut call.args)?].concat();
        let callee = if name == "into" {
            let ((witness, site), source) = (self.operands(span, "from", "conversion"), &call.receiver);
            *call.receiver = Expr::Verbatim(quote!(#witness.right(#source)));
            // No kernel method has this key, so one named `into` is refused too.
            let (_, call) = self.guarded_call(call, "Into");
            *expr = Expr::Verbatim(quote!(#witness.left(#call)));
            site
        } else if builtin::is_cast(&name) {
            let (witness, site) = self.found(span);
            call.method = builtin::twin(&call.method);
            *expr = Expr::Verbatim(quote!(#witness.callee(#call).0));
            site
        } else if builtin::is_method(&name) {
            let (site, call) = self.guarded_call(call, &name);
            *expr = Expr::Verbatim(call);
            site
        } else {
            let ExprMethodCall { receiver, method, turbofish, args, .. } = call;
            let ((witness, site), key) = (self.found(span), builtin::key(&name));
            let (twin, receiver) = (builtin::twin(method), borrowed(receiver));
            let owner = quote_spanned!(span=> __trefoil::owner::<#key, _>(#receiver));
            *expr = Expr::Verbatim(quote!(#witness.callee((*#owner).#twin #turbofish(#args)).0));
            site
        };
        let call = self.finish_call(span, expr, &name, callee, &args);
        Ok(self.node(span, quote!(Method(#call))))
    }

    fn finish_call(
        &mut self,
        span: Span,
        expr: &mut Expr,
        name: &str,
        callee: usize,
        args: &[TokenStream],
    ) -> TokenStream {
        if among("try_from try_into", name) {
            let (witness, site) = self.witness(span, quote!(Of), "value_type");
            *expr = Expr::Verbatim(quote!(#witness.bind_ok(#expr)));
            return quote!(&Call { name: #name, callee: #callee, result: Some(#site), args: &[#(#args),*] });
        }
        let result = optional(builtin::needs_result_type(name).then(|| self.maybe_typed(span, expr)));
        quote!(&Call { name: #name, callee: #callee, result: #result, args: &[#(#args),*] })
    }

    fn found(&mut self, span: Span) -> (Ident, usize) {
        self.witness(span, quote!(Found), "fact")
    }

    /// The site and the shadow of a call that is no kernel's, and so must be built in.
    fn builtin_call(&mut self, span: Span, path: &ExprPath, args: &Args) -> (usize, TokenStream) {
        let (witness, site) = self.found(span);
        (site, quote!(#witness.callee(__trefoil::kernel_or_core(__trefoil::Builtin, #path)).0(#args)))
    }

    /// Turns `map(f32::sqrt)` into `map(|x| f32::sqrt(x))`.
    fn wrap_callback(&self, method: &str, args: &mut Args) {
        if let (Some(arity), Some(function @ Expr::Path(_))) =
            (builtin::callback_arity(method), args.last_mut())
            && self.as_local(function).is_none()
        {
            let params: Vec<_> = (0..arity).map(argument).collect();
            *function = syn::parse_quote_spanned!(function.span()=> |#(#params),*| #function(#(#params),*));
        }
    }

    /// The site and the shadow of `Owner::name(..)`.
    fn associated(
        &mut self,
        path: &ExprPath,
        owner: &str,
        name: &str,
        call: &ExprCall,
    ) -> Result<(usize, TokenStream)> {
        let (span, args) = (last(path).ident.span(), &call.args);
        let is_param = self.type_params.iter().any(|param| param == owner);
        if name == "from" {
            // In a tuple, the argument is not expected to have a type that rustc has only guessed.
            let (witness, site) = self.operands(span, "from", "conversion");
            let (source, names_trait) =
                (argument(0), owner == "From" || path.qself.as_ref().is_some_and(|qself| qself.position > 0));
            let import =
                (!is_param && !names_trait).then(|| through_standard_trait(span, name, "convert", "From"));
            let call = quote!(match (#witness.right(#args),) { (#source,) => { #import #path(#source) } });
            return Ok((site, quote!(#witness.left(#call))));
        }
        if builtin::operator_method(owner).is_some_and(|method| method == name) {
            return refuse(path, "an operator by its name", "write its sign, in a closure if it is passed");
        }
        if among("Vec Box String", owner) {
            return refuse(path, &format!("`{owner}::{name}`"), "use an array, or `vec![value; n]`");
        }
        let is_builtin = is_param || builtin::is_owner(owner);
        if is_builtin && (!builtin::is_method(name) || names_other_trait(path)) {
            return refuse(path, &format!("`{owner}::{name}`"), "write it as a `#[kernel]` function");
        }
        if is_builtin && !builtin::is_cast(name) {
            let param = (is_param && builtin::is_number_method(name)).then(|| Ident::new(owner, span));
            let check = param.map(|param| quote!(__trefoil::number::<#param>();));
            let (site, call) = self.builtin_call(span, path, args);
            return Ok((site, quote!(({ #check #call }))));
        }
        let (twin, mut twin_path) = (builtin::twin(&last(path).ident), path.clone());
        if let Some(qself) = twin_path.qself.as_mut().filter(|qself| qself.position > 0 && !is_builtin) {
            // The twin of a trait's method is an inherent one.
            let (ty, last) = (&qself.ty, last(path));
            twin_path = parse_quote!(<#ty>::#last);
        }
        last_mut(&mut twin_path).ident = twin.clone();
        let (witness, site) = self.found(span);
        if !builtin::is_method(name) || builtin::is_cast(name) {
            return Ok((site, quote!(#witness.callee(#twin_path(#args)).0)));
        }
        // The owner may be an alias of a number. If it has a twin, that hides the trait's.
        let (values, names) = (args.iter(), Vec::from_iter((0..args.len()).map(argument)));
        let types: Vec<_> = (0..args.len()).map(|position| format_ident!("A{position}")).collect();
        let shadow = quote! {
            (match (#(#values,)*) {
                (#(#names,)*) => {
                    trait Fallback {
                        fn #twin<#(#types),*>(#(_: #types),*) -> ((), __trefoil::Builtin) { ((), __trefoil::Builtin) }
                    }
                    impl<T: __trefoil::Number> Fallback for T {}
                    #witness.callee(__trefoil::kernel_or_core(#twin_path(#(#names),*).1, #path)).0(#(#names),*)
                }
            })
        };
        Ok((site, shadow))
    }

    /// The site and the shadow of `module::name(..)`.
    fn free(&mut self, path: &ExprPath, name: &str, call: &ExprCall) -> Result<(usize, TokenStream)> {
        let (span, args) = (last(path).ident.span(), &call.args);
        if path.path.segments.len() == 1 && self.own_name.as_deref() == Some(name) {
            return refuse(path, "recursion", "use a loop, with an array for a stack if it needs one");
        }
        let is_in_core = builtin::is_function(name, args.len());
        if among("std core", &path.path.segments[0].ident.to_string()) || (name == "from_fn" && is_in_core) {
            if !is_in_core {
                return refuse(
                    path,
                    &format!("`{name}` of the standard library"),
                    "write it as a `#[kernel]` function",
                );
            }
            return Ok(self.builtin_call(span, path, args));
        }
        let (witness, site) = self.found(span);
        let mut kernel = path.clone();
        let turbofish = std::mem::replace(&mut last_mut(&mut kernel).arguments, PathArguments::None);
        if !is_in_core || !turbofish.is_none() {
            let kernel = quote_spanned!(span=> __trefoil::a_callee_must_be_marked_as_kernel!(#kernel));
            return Ok((site, quote!(#witness.callee(<#kernel>::__twin #turbofish(#args)).0)));
        }
        // Only a kernel has a type of its name, which then hides the fallback.
        let (arity, values, names) = (args.len(), args.iter(), Vec::from_iter((0..args.len()).map(argument)));
        let shadow = quote! {
            (match (#(#values,)*) {
                (#(#names,)*) => {
                    type __Callee = __trefoil::CoreFunction<#arity>;
                    {
                        use #kernel as __Callee;
                        #witness.callee(__trefoil::kernel_or_core(__Callee::__twin(#(#names),*).1, #path)).0(#(#names),*)
                    }
                }
            })
        };
        Ok((site, shadow))
    }
}

fn last(path: &ExprPath) -> &PathSegment {
    path.path.segments.last().expect("a path has a segment")
}

fn last_mut(path: &mut ExprPath) -> &mut PathSegment {
    path.path.segments.last_mut().expect("a path has a segment")
}

/// Whether this is `<T as Trait>::name`, with a trait that is not built in.
fn names_other_trait(path: &ExprPath) -> bool {
    let named = path.qself.as_ref().and(path.path.segments.iter().nth_back(1));
    named.is_some_and(|named| !builtin::is_owner(&named.ident.to_string()))
}

/// The name of the type or trait that a function belongs to. Modules are told from those by their case.
fn owner(path: &ExprPath) -> Option<String> {
    if let Some(qself) = &path.qself {
        return Some(match ungrouped(&qself.ty) {
            Type::Path(ty) => ty.path.segments.last()?.ident.to_string(),
            _ => String::new(),
        });
    }
    let name = path.path.segments.iter().nth_back(1)?.ident.to_string();
    (name.starts_with(char::is_uppercase) || builtin::is_primitive(&name)).then_some(name)
}
