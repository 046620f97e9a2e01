//! Turns a function's body into its description.
//!
//! Each method of [`Translator`] returns a piece of the tree, and changes the syntax that it is given
//! into the shadow. There, *witnesses* pass expressions through unchanged, and so take on their types.
//! The shadow follows a call that never returns: rustc checks its types, but not its borrows.

use crate::{
    Options,
    builtin::{self, private},
    control::Target,
    pattern::Refutability,
    refuse,
    source::Files,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::mem::take;
use syn::{
    Attribute, Block, Expr, ExprMacro, FnArg, Ident, Local, Result, ReturnType, Signature, Stmt, Type,
    ext::IdentExt,
    parse_quote,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

/// The state of one function's translation.
pub struct Translator {
    pub files: Files,
    /// The function's own name, if it is a free one.
    pub own_name: Option<String>,
    /// The type parameters in scope.
    pub type_params: Vec<String>,
    /// The `Name`s that declare the local variables in scope.
    locals: Vec<usize>,
    /// What `break`, `continue` and `return` can reach, from the outside in.
    pub targets: Vec<Target>,
    pub labels: usize,
    /// Shadows of the constants in patterns, which go before the current statement.
    pub hoisted: Vec<TokenStream>,
    /// Each mention of a local variable.
    pub names: Vec<Ident>,
    /// For each of those, the locals that it may mean.
    pub namesakes: Vec<Vec<usize>>,
    bindings: Vec<Ident>,
    blocks: usize,
    /// The witnesses that the current statement needs, and their types.
    witnesses: Vec<(Ident, TokenStream)>,
    /// For each block, the statement that gets its witnesses back from the one that stands for all of them.
    unpacked: Vec<TokenStream>,
    facts: Vec<TokenStream>,
}

/// What surrounds a function.
pub struct Context {
    pub options: Options,
    pub tracks_caller: bool,
    /// The type parameters of its `impl`, or `None` for a free function.
    pub impl_params: Option<Vec<String>>,
}

/// The statements of a function that gives the `Instance`. A parameter with `impl Trait` in its type
/// must have its witness in a variable named by [`argument`].
pub fn describe(signature: &Signature, block: &Block, context: &Context) -> TokenStream {
    try_describe(signature, block.clone(), context).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error ::trefoil::__private::never())
    })
}

/// The name of a parameter in generated functions.
pub fn argument(position: usize) -> Ident {
    private(&format!("argument_{position}"))
}

/// Whether a type holds `impl Trait`, and so cannot be written in a `let`.
pub fn is_anonymous(ty: &impl ToTokens) -> bool {
    fn has_impl(tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            proc_macro2::TokenTree::Group(group) => has_impl(group.stream()),
            token => token.to_string() == "impl",
        })
    }
    has_impl(ty.to_token_stream())
}

fn try_describe(signature: &Signature, mut block: Block, context: &Context) -> Result<TokenStream> {
    prepare(|preparer| preparer.visit_block_mut(&mut block))?;
    let name = signature.ident.unraw().to_string();
    let own_params = signature.generics.type_params().map(|param| param.ident.to_string());
    let mut translator = Translator {
        files: Files::new(signature.to_token_stream(), block.brace_token.span.join()),
        own_name: context.impl_params.is_none().then(|| name.clone()),
        type_params: own_params.chain(context.impl_params.iter().flatten().cloned()).collect(),
        locals: Vec::new(),
        targets: Vec::new(),
        labels: 0,
        hoisted: Vec::new(),
        names: Vec::new(),
        namesakes: Vec::new(),
        bindings: Vec::new(),
        blocks: 0,
        witnesses: Vec::new(),
        unpacked: Vec::new(),
        facts: Vec::new(),
    };
    let params =
        signature.inputs.iter().enumerate().map(|(position, input)| translator.param(position, input));
    let (params, shadow_params): (Vec<_>, Vec<_>) = params.collect::<Result<_>>()?;
    let body = translator.returning(block.span(), |translator| translator.block(&mut block))?;
    let output =
        Some(&signature.output).filter(|output| !is_anonymous(output)).unwrap_or(&ReturnType::Default);

    let at = translator.files.at(signature.ident.span());
    let outermost = translator.declare_witnesses(&mut Vec::new());
    let Translator { files, names, bindings, unpacked, facts, .. } = translator;
    let unpacked = unpacked.iter().rev();
    let (fast_math, tracks_caller, numbers) =
        (context.options.fast_math, context.tracks_caller, 0..bindings.len());
    let (function, symbols, instances) =
        (private("function"), private("symbols"), context.options.instances.unwrap_or(1));
    Ok(quote! {
        use ::trefoil::__private::{self as __trefoil, probes::*};
        let #function = {
            use __trefoil::syntax::*;
            use ::core::option::Option::{None, Some};
            static FUNCTION: Function = Function {
                name: #name, at: #at, files: #files, fast_math: #fast_math,
                instances: #instances, tracks_caller: #tracks_caller,
                params: &[#(#params),*], body: #body,
            };
            &FUNCTION
        };
        // Only rustc knows which names macro hygiene keeps apart.
        let #symbols = {
            #(let #bindings = __trefoil::syntax::Symbol(#numbers);)*
            __trefoil::list([#(#names),*])
        };
        #outermost
        let _ = || #output { __trefoil::never(); #(#shadow_params)* #block };
        #(#unpacked)*
        __trefoil::syntax::Instance { function: #function, symbols: #symbols, facts: __trefoil::list([#(#facts),*]) }
    })
}

impl Translator {
    /// The pattern of a parameter, and its declaration in the shadow.
    fn param(&mut self, position: usize, input: &FnArg) -> Result<(TokenStream, TokenStream)> {
        let (mut pattern, ty) = match input {
            FnArg::Typed(typed) => ((*typed.pat).clone(), (*typed.ty).clone()),
            FnArg::Receiver(receiver) => {
                let (mutability, this) = (receiver.mutability, private(SELF));
                let ty: Type = match &receiver.kind {
                    syn::ReceiverKind::Reference(_, _, mutability) => parse_quote!(&#mutability Self),
                    syn::ReceiverKind::Typed(_, ty) => (**ty).clone(),
                    _ => parse_quote!(Self),
                };
                (parse_quote!(#mutability #this), ty)
            }
        };
        let tree = self.pattern(&mut pattern, Refutability::Irrefutable)?;
        let witness = argument(position);
        let shadow = match is_anonymous(&ty) {
            true => quote!(let #pattern = #witness.bind(__trefoil::never());),
            false => quote!(let #pattern: #ty = __trefoil::never();),
        };
        Ok((self.coerced(tree, &ty), shadow))
    }

    /// An `Expr` of the tree.
    pub fn node(&mut self, span: Span, kind: TokenStream) -> TokenStream {
        let at = self.files.at(span);
        quote!(Expr(#at, Kind::#kind))
    }

    /// A new witness of the type `kind`, and the site of the fact that its method `fact` gives.
    /// Errors from that method point at `span`.
    pub fn witness(&mut self, span: Span, kind: TokenStream, fact: &str) -> (Ident, usize) {
        let span = Span::mixed_site().located_at(span);
        let witness = Ident::new(&format!("witness_{}", self.facts.len()), span);
        self.witnesses.push((witness.clone(), kind));
        let site = self.ask(&witness, fact);
        (witness, site)
    }

    /// The site of the fact that a method of a witness gives.
    pub fn ask(&mut self, witness: &Ident, fact: &str) -> usize {
        let fact = Ident::new(fact, witness.span());
        self.facts.push(quote_spanned!(witness.span()=> #witness.#fact()));
        self.facts.len() - 1
    }

    /// The site of an expression's type, which must be a `Value`.
    pub fn typed(&mut self, span: Span, expr: &mut Expr) -> usize {
        self.bind_type(span, expr, "value_type")
    }

    /// The site of the type of a struct that an expression makes.
    pub fn typed_record(&mut self, span: Span, expr: &mut Expr) -> usize {
        self.bind_type(span, expr, "record_type")
    }

    /// The site of an expression's type, if that is a `Value`.
    pub fn maybe_typed(&mut self, span: Span, expr: &mut Expr) -> usize {
        self.bind_type(span, expr, "maybe_type")
    }

    fn bind_type(&mut self, span: Span, expr: &mut Expr, fact: &str) -> usize {
        let (witness, site) = self.witness(span, quote!(Of), fact);
        *expr = Expr::Verbatim(quote!(#witness.bind(#expr)));
        site
    }

    /// The site of the kernel, if any, that implements the trait of a comparison or an index for these operands.
    pub fn overload(&mut self, span: Span, operands: [&mut Expr; 2], name_of_trait: &str) -> usize {
        let key = builtin::key(name_of_trait);
        let (witness, site) = self.witness(span, quote!(Receiver::<#key, _, _>), "overload");
        for (operand, bind) in operands.into_iter().zip([quote!(bind), quote!(bind_right)]) {
            let reference = borrowed(operand);
            *operand = Expr::Verbatim(quote!((*#witness.#bind(#reference))));
        }
        site
    }

    /// The site of an expression's value, which rustc evaluates.
    pub fn constant(&mut self, span: Span, expr: &mut Expr) -> usize {
        let (witness, site) = self.witness(span, quote!(Found), "fact");
        let sink = private("sink");
        let closure = quote_spanned!(span=> |#sink| #sink.take(&(#expr)));
        *expr = Expr::Verbatim(quote_spanned!(span=> #witness.constant(#closure)));
        site
    }

    /// The `Name` of a new variable.
    pub fn declare(&mut self, ident: &Ident) -> usize {
        self.locals.push(self.names.len());
        self.bindings.push(ident.clone());
        self.mention(ident)
    }

    /// The `Name` of a use of a variable.
    pub fn mention(&mut self, ident: &Ident) -> usize {
        self.names.push(ident.clone());
        self.namesakes.push(self.locals_like(ident).collect());
        self.names.len() - 1
    }

    /// The locals in scope that have this spelling.
    pub fn locals_like(&self, ident: &Ident) -> impl Iterator<Item = usize> {
        self.locals.iter().copied().filter(|&local| self.names[local].unraw() == ident.unraw())
    }

    /// Translates with a scope for new variables.
    pub fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.locals.len();
        let translated = translate(self);
        self.locals.truncate(outer);
        translated
    }

    /// Each statement's witnesses are declared just before it, and one witness of the enclosing
    /// statement takes on all their types. rustc's time grows with the square of the unknown types.
    pub fn block(&mut self, block: &mut Block) -> Result<TokenStream> {
        let outer = (take(&mut self.hoisted), take(&mut self.witnesses));
        let (group, last) = (private(&format!("block_{}", self.blocks)), block.stmts.len().wrapping_sub(1));
        self.blocks += 1;
        let (mut statements, mut value, mut declared) = (Vec::new(), None, Vec::new());
        self.scoped(|this| {
            for (position, mut statement) in take(&mut block.stmts).into_iter().enumerate() {
                if let Stmt::Macro(invocation) = statement {
                    let semicolon = invocation.semi_token.or((position != last).then(Default::default));
                    statement = Stmt::Expr(
                        Expr::Macro(ExprMacro { attrs: Vec::new(), mac: invocation.mac }),
                        semicolon,
                    );
                }
                match &mut statement {
                    Stmt::Local(local) => statements.push(this.local(local)?),
                    // An empty statement.
                    Stmt::Expr(Expr::Verbatim(tokens), _) if tokens.is_empty() => {}
                    Stmt::Expr(expr, None) if position == last => value = Some(this.expr(expr)?),
                    Stmt::Expr(expr, _) => {
                        statements.push(this.expr(expr).map(|expr| quote!(Statement::Expr(#expr)))?)
                    }
                    Stmt::Item(_) | Stmt::Macro(_) => {}
                }
                let (witnesses, hoisted) = (this.declare_witnesses(&mut declared), take(&mut this.hoisted));
                let link = (position == last && !declared.is_empty())
                    .then(|| quote!(#group.bind((#(#declared,)*));));
                block.stmts.extend([
                    Stmt::Expr(Expr::Verbatim(quote!(#witnesses #(#hoisted;)* #link)), None),
                    statement,
                ]);
            }
            Ok(())
        })?;
        (self.hoisted, self.witnesses) = outer;
        if !declared.is_empty() {
            self.unpacked.push(quote!(let (#(#declared,)*) = #group.witnesses();));
            self.witnesses.push((group, quote!(Of)));
        }
        let value = by_reference(value);
        Ok(self.node(block.brace_token.span.open(), quote!(Block(&[#(#statements),*], #value))))
    }

    /// The declarations of the witnesses that are waiting for one. Their names go to `declared`.
    fn declare_witnesses(&mut self, declared: &mut Vec<Ident>) -> TokenStream {
        let (names, kinds): (Vec<_>, Vec<_>) = take(&mut self.witnesses).into_iter().unzip();
        declared.extend_from_slice(&names);
        quote!(#(let #names = __trefoil::#kinds::new();)*)
    }

    fn local(&mut self, local: &mut Local) -> Result<TokenStream> {
        let (mut value, mut otherwise) = (None, None);
        if let Some(init) = &mut local.init {
            value = Some(self.expr(&mut init.expr)?);
            otherwise = init.diverge.as_mut().map(|(_, block)| self.expr(block)).transpose()?;
        }
        let refutability =
            if otherwise.is_some() { Refutability::Refutable } else { Refutability::Irrefutable };
        let pattern = self.pattern(&mut local.pat, refutability)?;
        let (value, otherwise) = (optional(value), optional(otherwise));
        Ok(quote!(Statement::Let(#pattern, #value, #otherwise)))
    }
}

/// What `self` is called in the shadow, which has no receiver.
pub const SELF: &str = "__self";

/// `&expr`, for a witness. A field is copied first, since that of a packed struct cannot be borrowed.
pub fn borrowed(expr: &Expr) -> TokenStream {
    if matches!(expr, Expr::Field(_)) { quote!(&{ #expr }) } else { quote!(&(#expr)) }
}

/// An `Option` as tokens.
pub fn optional(tokens: Option<impl ToTokens>) -> TokenStream {
    tokens.map_or_else(|| quote!(None), |tokens| quote!(Some(#tokens)))
}

/// An `Option` of a reference as tokens.
pub fn by_reference(tokens: Option<TokenStream>) -> TokenStream {
    optional(tokens.map(|tokens| quote!(&#tokens)))
}

/// Makes syntax fit to be copied: see [`Preparer`].
pub fn prepare(visit: impl FnOnce(&mut Preparer)) -> Result<()> {
    let mut preparer = Preparer(Ok(()));
    visit(&mut preparer);
    preparer.0
}

/// Renames `self`, refuses `#[cfg]`, and puts the fragments of a `macro_rules!` in parentheses, since
/// rustc ignores their invisible grouping once it has passed through a procedural macro.
pub struct Preparer(Result<()>);

impl VisitMut for Preparer {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Group(group) => {
                let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
                *expr = match inner {
                    Expr::Path(_) | Expr::Lit(_) | Expr::Block(_) | Expr::Closure(_) => inner,
                    // The bound of a range pattern takes no parentheses.
                    Expr::Unary(ref negated) if matches!(*negated.expr, Expr::Lit(_)) => inner,
                    _ => syn::parse_quote_spanned!(inner.span()=> (#inner)),
                };
            }
            Expr::Path(path) if path.path.is_ident("self") => {
                path.path = Ident::new(SELF, Span::mixed_site().located_at(path.span())).into();
            }
            _ => {}
        }
    }

    // An inner `impl` has a `self` of its own.
    fn visit_item_impl_mut(&mut self, _: &mut syn::ItemImpl) {}

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if attribute.path().is_ident("cfg") {
            self.0 = refuse(attribute, "`#[cfg]` in its body", "write `if cfg!(..)`");
        }
    }
}
