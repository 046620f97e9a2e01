//! LLVM, the loader and the services together, on LLVM text that is written by hand.
#![allow(unsafe_code)]

use crate::{
    abi::{ENTRY, Entry},
    frame::Host,
    isa::Isa,
    llvm::{Api, LibraryFile, Module, Output},
    loader::Image,
    target::Target,
};
use std::{
    io::Write,
    sync::{Arc, Mutex},
};
use trefoil_ir::{Error, FaultKind, Loc, Message, Result, Scalar, Template};
use trefoil_runtime::{Argument, Device, DeviceState, Program, Results, Site, Spec};

fn default_llvm() -> &'static Api {
    Api::load(&LibraryFile::find().unwrap()).unwrap()
}

/// The default LLVM, and the oldest supported one where the system has it.
fn each_llvm() -> impl Iterator<Item = &'static Api> {
    let oldest = format!("/usr/lib/{}-linux-gnu/libLLVM-15.so.1", std::env::consts::ARCH);
    let oldest = LibraryFile::named(oldest.as_ref()).ok().map(|file| Api::load(&file).unwrap());
    if oldest.is_none() {
        assert!(std::env::var_os("CI").is_none_or(|ci| ci != "true"), "CI must have `libllvm15`");
        // The test harness would swallow `eprintln!`.
        writeln!(std::io::stderr(), "skipped: tests with LLVM 15, which `apt install libllvm15` brings")
            .unwrap();
    }
    std::iter::once(default_llvm()).chain(oldest)
}

fn compile(api: &'static Api, isa: Isa, text: &str, output: Output) -> Result<Vec<u8>> {
    let mut module = Module::parse(api, text, &Target::new(isa))?;
    module.verify()?;
    module.optimize("early-cse")?;
    module.emit(output)
}

/// A host with one print site and one check site, each of one `u64`.
struct Bench {
    host: Host,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Device for Bench {
    fn state(&self) -> &DeviceState {
        &self.host.state
    }

    fn run(&self, _: &Program, _: &mut [Argument]) -> Result<Results> {
        unreachable!("the bench runs images")
    }
}

impl Bench {
    fn new(device: &str) -> Self {
        let state = DeviceState::new(&Spec::parse(device).unwrap(), &[]).unwrap();
        let bench = Self { host: Host::new(state, 3, None), lines: Arc::default() };
        let lines = bench.lines.clone();
        bench.redirect_prints(Arc::new(move |line| lines.lock().unwrap().push(line.to_owned())));
        bench
    }

    fn call(&self, image: &Image, arguments: &[u64]) -> Result<[u64; 4]> {
        let template = Template::interleaved(&["got ", ""]);
        let message = Arc::new(Message { template, loc: Loc::default(), other: Loc::default() });
        let sites = [None, Some(FaultKind::Assertion)].map(|kind| Site {
            kind,
            message: message.clone(),
            types: vec![Scalar::U64],
        });
        let mut results = [0; 4];
        // SAFETY: the texts below define an `Entry` with at most four results, and get the words they read.
        self.host.call(&sites, None, |frame| unsafe {
            std::mem::transmute::<*const u8, Entry>(image.entry())(
                frame,
                arguments.as_ptr(),
                results.as_mut_ptr(),
            )
        })?;
        Ok(results)
    }
}

fn load(text: &str) -> Image {
    Image::load(&compile(default_llvm(), Isa::detect().unwrap(), text, Output::Object).unwrap(), ENTRY)
        .unwrap()
}

/// Needs constants, a table of addresses, a large frame and, without SSE4, library calls.
const RELOCATIONS: &str = r#"
@table = private constant [3 x i64] [i64 10, i64 20, i64 30]
@pointers = constant [2 x ptr] [ptr null, ptr @table]
declare <2 x double> @llvm.floor.v2f64(<2 x double>)
declare float @llvm.fma.f32(float, float, float)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define zeroext i1 @trefoil_entry(ptr %frame, ptr %arguments, ptr %results) {
  %scratch = alloca [100000 x i8]
  %n = load i64, ptr %arguments
  %slot = getelementptr ptr, ptr @pointers, i64 %n
  %table = load ptr, ptr %slot
  %element = getelementptr i64, ptr %table, i64 %n
  %twenty = load i64, ptr %element
  call void @llvm.memset.p0.i64(ptr %scratch, i8 5, i64 %twenty, i1 true)
  %five = load volatile i8, ptr %scratch
  %x = uitofp i8 %five to float
  %fused = call float @llvm.fma.f32(float %x, float %x, float 0.5)
  %wide = fpext float %fused to double
  %pair = insertelement <2 x double> <double 0.0, double 7.0>, double %wide, i32 0
  %scaled = fmul <2 x double> %pair, <double 1.0, double 1.5>
  %floors = call <2 x double> @llvm.floor.v2f64(<2 x double> %scaled)
  %integers = fptosi <2 x double> %floors to <2 x i64>
  store <2 x i64> %integers, ptr %results, align 8
  %third = getelementptr i64, ptr %results, i64 2
  store i64 %twenty, ptr %third
  ret i1 true
}"#;

#[test]
fn objects_of_each_llvm_load_for_each_isa_and_run_where_they_can() {
    let bench = Bench::new("cpu");
    for api in each_llvm() {
        for isa in Isa::ALL {
            let image = Image::load(&compile(api, isa, RELOCATIONS, Output::Object).unwrap(), ENTRY).unwrap();
            if isa.runs_here() {
                assert_eq!(bench.call(&image, &[1]), Ok([25, 10, 20, 0]), "LLVM {}, {isa:?}", api.version);
            }
        }
    }
}

#[test]
fn vectors_have_the_full_width_of_the_isa() {
    let text = "define void @f(ptr %p) {
      %x = load <16 x float>, ptr %p
      %y = fmul <16 x float> %x, %x
      store <16 x float> %y, ptr %p
      ret void
    }";
    for api in each_llvm() {
        for (isa, register) in Isa::ALL.into_iter().zip(["%zmm", "%ymm", "%xmm", ".4s"]) {
            let assembly = String::from_utf8(compile(api, isa, text, Output::Assembly).unwrap()).unwrap();
            let products: Vec<_> = assembly.lines().filter(|line| line.contains("mul")).collect();
            assert_eq!(products.len() as u32, 64 / isa.vector_bytes(), "{assembly}");
            assert!(products.iter().all(|line| line.contains(register)), "{assembly}");
        }
    }
}

#[test]
fn bad_code_is_an_internal_error() {
    let (api, isa) = (default_llvm(), Isa::detect().unwrap());
    for (text, expected) in [
        ("define nonsense", "could not parse"),
        ("define i8 @f() { %a = add i8 %b, 1 \n %b = add i8 %a, 1 \n ret i8 %b }", "could not verify"),
        (
            "define void @f() { call void asm sideeffect \"nonsense\", \"\"() \n ret void }",
            "could not compile",
        ),
        ("declare void @abort() \n define void @f() { call void @abort() \n ret void }", "calls `abort`"),
        ("@variable = global i32 1", "is writable"),
        ("define void @f() { ret void }", "lacks `trefoil_entry`"),
    ] {
        let loaded = compile(api, isa, text, Output::Object).and_then(|object| Image::load(&object, ENTRY));
        assert!(matches!(loaded.err(), Some(Error::Internal(text)) if text.contains(expected)), "{expected}");
    }
}

/// Launches `arguments[0]` parts. Each prints its number, and fails from part `arguments[1]` on.
const LAUNCH: &str = r#"
define internal zeroext i1 @kernel(ptr %frame, ptr %first_failing, i64 %part) {
  %values = alloca i64
  store i64 %part, ptr %values
  %print.at = getelementptr ptr, ptr %frame, i64 2
  %print = load ptr, ptr %print.at
  call void %print(ptr %frame, i64 0, ptr %values)
  %limit = load i64, ptr %first_failing
  %fine = icmp ult i64 %part, %limit
  br i1 %fine, label %end, label %failed
failed:
  %fail.at = getelementptr ptr, ptr %frame, i64 1
  %fail = load ptr, ptr %fail.at
  call void %fail(ptr %frame, i64 1, ptr %values)
  br label %end
end:
  ret i1 %fine
}
define zeroext i1 @trefoil_entry(ptr %frame, ptr %arguments, ptr %results) {
  %count = load i64, ptr %arguments
  %rest = getelementptr i64, ptr %arguments, i64 1
  %launch = load ptr, ptr %frame
  %done = call zeroext i1 %launch(ptr %frame, ptr @kernel, ptr %rest, i64 %count)
  ret i1 %done
}"#;

#[test]
fn a_launch_runs_each_part_and_reports_the_lowest_failure() {
    let (bench, image) = (Bench::new("cpu"), load(LAUNCH));
    bench.call(&image, &[4, 4]).unwrap();
    let mut lines = bench.lines.lock().unwrap().clone();
    lines.sort();
    assert_eq!(lines, ["got 0", "got 1", "got 2", "got 3"]);

    for first in 0..200u64 {
        let error = bench.call(&image, &[1000, first]).unwrap_err();
        assert!(matches!(error, Error::Fault { values, .. } if values == [first.into()]));
    }
    assert_eq!(bench.stats().launches, 201);
}

#[test]
fn a_panic_while_printing_reaches_the_caller_afterwards() {
    let (bench, image) = (Bench::new("cpu"), load(LAUNCH));
    bench.redirect_prints(Arc::new(|_| std::panic::resume_unwind(Box::new("closed"))));
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| bench.call(&image, &[50, 50])));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"closed"));
    bench.redirect_prints(Arc::new(|_| ()));
    assert!(bench.call(&image, &[50, 50]).is_ok());
}

/// Allocates 100, 200 and 300 bytes, and releases the 200. Then it allocates `arguments[0]` words.
const ALLOCATIONS: &str = r#"
define zeroext i1 @trefoil_entry(ptr %frame, ptr %arguments, ptr %results) {
  %keep = alloca ptr
  %services = load [6 x ptr], ptr %frame
  %allocate = extractvalue [6 x ptr] %services, 3
  %mark = extractvalue [6 x ptr] %services, 4
  %release = extractvalue [6 x ptr] %services, 5
  call ptr %allocate(ptr %frame, i64 100, i64 1)
  %first = call i64 %mark(ptr %frame)
  call ptr %allocate(ptr %frame, i64 100, i64 2)
  %kept = call ptr %allocate(ptr %frame, i64 100, i64 3)
  store ptr %kept, ptr %keep
  call void %release(ptr %frame, i64 %first, ptr %keep, i64 1)
  %live = call i64 %mark(ptr %frame)
  store i64 %live, ptr %results
  %count = load i64, ptr %arguments
  %last = call ptr %allocate(ptr %frame, i64 %count, i64 8)
  %fine = icmp ne ptr %last, null
  ret i1 %fine
}"#;

#[test]
fn temporaries_count_against_the_cap_until_they_are_released() {
    let (bench, image) = (Bench::new("cpu,memory=1200"), load(ALLOCATIONS));
    for (words, fits) in [(0, true), (101, false), (1 << 61, false), (u64::MAX, false), (100, true)] {
        match bench.call(&image, &[words]) {
            Ok([live, ..]) => assert!(fits && live == 2),
            Err(error) => assert!(!fits && matches!(error, Error::OutOfMemory { .. })),
        }
    }
    assert_eq!(bench.stats().peak_bytes, 1200);
    assert!(matches!(Bench::new("cpu").call(&image, &[1 << 58]), Err(Error::OutOfMemory { .. })));
}
