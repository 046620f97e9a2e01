//! From a program to an object, by way of the disk cache.

use crate::{
    codegen,
    isa::Isa,
    llvm::{Api, LibraryFile, Module, Output},
    target::Target,
};
use trefoil_ir::Result;
use trefoil_passes::{plan_text, prepare};
use trefoil_runtime::{DiskCache, Dump, Fingerprint, Program, with_large_stack};

/// All that shapes a device's code, apart from the program. So all of it is in the cache's key.
#[derive(Hash)]
pub struct Compiler {
    pub target: Target,
    /// The instruction set whose widths and masks shape the code. Only tests make it differ from the target's.
    pub shaped_for: Isa,
    pub fast_math: bool,
    pub llvm: LibraryFile,
}

impl Compiler {
    /// The program as a relocatable object. If the cache has it, LLVM is not even loaded.
    pub fn object(&self, program: &Program, cache: Option<&DiskCache>) -> Result<Vec<u8>> {
        let key = self.key(program);
        let dump = self.dump(program);
        if let Some(object) = cache.filter(|_| !dump.is_on()).and_then(|cache| cache.load(key)) {
            return Ok(object);
        }
        let object = self.machine_code(program, Output::Object)?;
        if let Some(cache) = cache {
            cache.store(key, &object);
        }
        Ok(object)
    }

    /// The program as it is handed to LLVM.
    pub fn llvm_text(&self, program: &Program) -> Result<String> {
        with_large_stack(|| Ok(self.lower(program)))
    }

    /// What is fused, vectorised and left checked, in sentences.
    pub fn explain(&self, program: &Program) -> Result<Vec<String>> {
        with_large_stack(|| Ok(codegen::explain(program.function(), self.shaped_for, self.fast_math)))
    }

    /// The program's plan, for people.
    pub fn plan(&self, program: &Program) -> Result<String> {
        with_large_stack(|| {
            let (f, fusions) = prepare(program.function(), self.fast_math);
            Ok(plan_text(&f, &fusions, false))
        })
    }

    /// The program in assembly language.
    pub fn assembly(&self, program: &Program) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.machine_code(program, Output::Assembly)?).into_owned())
    }

    fn key(&self, program: &Program) -> Fingerprint {
        Fingerprint::of((env!("TREFOIL_SOURCE_HASH"), self, program.function()))
    }

    fn machine_code(&self, program: &Program, output: Output) -> Result<Vec<u8>> {
        trefoil_runtime::refuse_at_exit()?;
        let dump = self.dump(program);
        with_large_stack(|| {
            let text = std::thread::scope(|scope| {
                // Loading takes as long as lowering, so it gets a head start. A failure comes again below.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || Api::load(&self.llvm));
                self.lower(program)
            });
            if dump.is_on() {
                let module = self.optimize(&text)?;
                dump.write("optimized.ll", &module);
                dump.write("code.s", &String::from_utf8_lossy(&module.emit(Output::Assembly)?));
            }
            self.optimize(&text)?.emit(output)
        })
    }

    fn optimize(&self, text: &str) -> Result<Module> {
        let mut module = Module::parse(Api::load(&self.llvm)?, text, &self.target)?;
        if cfg!(debug_assertions) {
            module.verify()?;
        }
        module.optimize(codegen::PIPELINE)?;
        Ok(module)
    }

    fn lower(&self, program: &Program) -> String {
        let (function, dump) = (program.function(), self.dump(program));
        let text = codegen::lower(
            function,
            [self.shaped_for, self.target.isa],
            self.fast_math,
            &mut |file, stage| {
                dump.write(file, stage);
            },
        );
        dump.write("lowered.ll", &text);
        text
    }

    fn dump(&self, program: &Program) -> Dump {
        let math = if self.fast_math { "fast" } else { "exact" };
        program.dump().within(&format!("cpu-{}-{math}", self.target.isa.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use trefoil_ir::{Builder, Loc};

    #[test]
    fn another_processor_or_llvm_has_another_key() {
        let mut module = trefoil_ir::Module::default();
        let entry = module.functions.push(Builder::new("nothing", Loc::default()).finish(&[]));
        let program = Program::from_untrusted(&module, entry).unwrap();
        let key = |change: fn(&mut Compiler)| {
            let (target, llvm) = (Target::new(Isa::Sse2), LibraryFile::find().unwrap());
            let mut compiler = Compiler { shaped_for: target.isa, target, fast_math: false, llvm };
            change(&mut compiler);
            compiler.key(&program)
        };
        let unchanged = key(|_| ());
        assert_eq!(key(|_| ()), unchanged);
        assert_ne!(key(|compiler| compiler.target.isa = Isa::Avx2), unchanged);
        assert_ne!(key(|compiler| compiler.target.features.push_str("+gfni")), unchanged);
        assert_ne!(key(|compiler| compiler.target.host_model = Some("another".into())), unchanged);
        assert_ne!(key(|compiler| compiler.llvm.path.push("another")), unchanged);
    }
}
