//! Replaces each math function by its definition in the math library.

use std::collections::HashMap;
use trefoil_ir::{FuncId, Function, Inst, Module, Op, Rewrite, Rewriter, Value};

/// Inlines the definitions, and adds the cold functions that they call to `module`. Simplify afterwards.
pub fn expand_math(f: &Function, module: &mut Module) -> Function {
    expand_math_where(f, module, &|_| true)
}

/// As [`expand_math`], but only for the instructions whose results are chosen.
pub fn expand_math_where(f: &Function, module: &mut Module, is_chosen: &dyn Fn(Value) -> bool) -> Function {
    Expander { rewriter: Rewriter::new(f), module, is_chosen, library: None, imported: HashMap::new() }.run()
}

struct Expander<'a> {
    rewriter: Rewriter<'a>,
    module: &'a mut Module,
    is_chosen: &'a dyn Fn(Value) -> bool,
    /// The definition being inlined.
    library: Option<&'static Module>,
    imported: HashMap<&'static str, FuncId>,
}

impl<'a> Rewrite<'a> for Expander<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let arguments = self.rewriter.values(&data.operands);
        let results = match (&data.op, self.library) {
            (&Op::Math(function), within) if within.is_some() || (self.is_chosen)(data.results[0]) => {
                let library = trefoil_math::definition(function, old.scalar(data.results[0]), data.fast);
                let entry = library.functions.values().next_back().expect("a definition has an entry");
                let outer = self.library.replace(library);
                let results = self.splice_function(entry, &arguments);
                self.library = outer;
                results
            }
            (&Op::Call(callee), Some(library)) => {
                let callee = self.import(library, callee);
                self.rewriter.new.call(callee, &arguments, &old.types(&data.results))
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Expander<'_> {
    fn import(&mut self, library: &'static Module, callee: FuncId) -> FuncId {
        let callee = &library[callee];
        if let Some(&id) = self.imported.get(&callee.name[..]) {
            return id;
        }
        let caller = std::mem::replace(&mut self.rewriter, Rewriter::new(callee));
        let function = self.run();
        self.rewriter = caller;
        let id = self.module.functions.push(function);
        self.imported.insert(&callee.name, id);
        id
    }
}
