//! The hardware against the emulator, and against other tools.

use super::{open, run_text};
use crate::{
    Processor,
    isa::{Action, Opcode, Unit},
};
use std::{fmt::Write as _, fs, io::Write, process::Command};

const REGISTERS: u32 = 6;
const SCRATCH_WORDS: usize = 64;

/// Instructions that depend on each other closely. Each stores to the start of `data`, which then gets all registers too.
fn random_program(seed: u64, has_floats: bool) -> String {
    let mut noise = fastrand::Rng::with_seed(seed);
    let mut text = String::from(".version 1\n.function f\n.parameter data mut [u32]\nload32 s9, s0, data\n");
    for number in 1..=REGISTERS {
        _ = writeln!(
            text,
            "mov s{number}, {}\nadd v{number}, v0, {0}\nmul v{number}, v{number}, {0}",
            noise.u32(..)
        );
    }
    (0..4).for_each(|word| _ = writeln!(text, "put s1, {word}\nvput v1, {word}"));
    for at in 0..150 {
        let op = Opcode::ALL[noise.usize(..Opcode::ALL.len())];
        let (definition, unit, is_vector) = (op.definition(), op.unit(), noise.bool());
        if unit.is_float() && !has_floats
            || matches!(unit, Unit::Transfer(Action::Send | Action::Receive | Action::Halt, _))
        {
            continue;
        }
        let may_vary = is_vector || definition.operands.first() != Some(&"d");
        let mut operand = |spec: &&str| match (*spec, spec.len()) {
            ("target", _) => format!("after{at}\nadd s1, s1, s2\nafter{at}:"),
            ("b" | "sb", _) if noise.bool() => noise.u32(..).to_string(),
            ("d", _) => format!("{}{}", if is_vector { 'v' } else { 's' }, noise.u32(1..=REGISTERS)),
            (_, 1) => {
                format!("{}{}", if may_vary && noise.bool() { 'v' } else { 's' }, noise.u32(..=REGISTERS))
            }
            _ => format!("{}{}", &spec[..1], noise.u32(1..=REGISTERS)),
        };
        let mut operands = Vec::from_iter(definition.operands.iter().map(&mut operand));
        // Addresses are kept within what has a value.
        let (place, limit) = match unit {
            Unit::Get | Unit::Put => (1, 3),
            Unit::Transfer(Action::Load(size) | Action::Store(size), _) => (1, 127 >> size << size),
            _ => (usize::MAX, 0),
        };
        if let Some(address) = operands.get_mut(place) {
            let own = if address.starts_with('v') { "v8" } else { "s8" };
            _ = writeln!(text, "mov {own}, {address}\nand {own}, {own}, {limit}");
            _ = writeln!(text, "add {own}, {own}, {}", if limit == 3 { "s0" } else { "s9" });
            *address = own.into();
            if matches!(unit, Unit::Get | Unit::Transfer(Action::Load(_), _)) {
                operands[2] = "0".into();
            }
        }
        _ = writeln!(text, "{} {}", definition.mnemonic, operands.join(", "));
        // The bits of a NaN are open.
        if matches!(unit, Unit::Fma | Unit::Divide | Unit::Root) {
            let (result, test) = (&operands[0], if is_vector { "v8" } else { "s8" });
            _ = writeln!(
                text,
                "feq {test}, {result}, {result}\nselect {result}, {test}, {result}, 0x3fc00000"
            );
        }
    }
    _ = writeln!(text, "add s9, s9, 4 * {SCRATCH_WORDS}");
    for register in (1..=REGISTERS).flat_map(|number| [format!("s{number}"), format!("v{number}")]) {
        _ = writeln!(text, "storerow32 {register}, s9\nadd s9, s9, 4 * elements");
    }
    text
}

#[test]
fn the_hardware_does_what_the_table_says() {
    for (elements, has_floats, programs) in [(1, false, 30), (5, false, 30), (2, true, 15)] {
        let keys = format!("pes={elements},floats={}", if has_floats { "hard" } else { "soft" });
        let devices =
            ["link=emulator", "link=netlist,stalls=random"].map(|link| open(&format!("{keys},{link}")));
        for text in (0..programs).map(|seed| random_program(seed, has_floats)) {
            let [emulated, simulated] = devices.each_ref().map(|device| {
                let mut data = Vec::from_iter(
                    (0..SCRATCH_WORDS as u32 + 2 * REGISTERS * elements)
                        .map(|at| at.wrapping_mul(0x9e37_79b9)),
                );
                run_text(device, &text, &mut data).unwrap();
                data
            });
            assert_eq!(emulated, simulated, "{keys}\n{text}");
        }
    }
}

#[test]
fn verilator_has_no_warning() {
    let folder = tempfile::tempdir().unwrap();
    for keys in ["pes=1", "pes=3,platform=ulx3s-85f"] {
        let device = open(&format!("link=emulator,{keys}"));
        fs::write(folder.path().join("all.v"), Processor::new(device.config()).unwrap().verilog()).unwrap();
        match Command::new("verilator").args(["--lint-only", "-Wall", "all.v"]).current_dir(&folder).output()
        {
            Err(error) if std::env::var_os("CI").is_none() => {
                _ = writeln!(std::io::stderr(), "skipped a test with `verilator`: {error}")
            }
            output => assert_eq!(output.map(|output| String::from_utf8(output.stderr).unwrap()).unwrap(), ""),
        }
    }
}

#[test]
fn a_processor_that_cannot_fit_is_refused() {
    let spec = trefoil_runtime::Spec::parse("simd,platform=ulx3s-85f,link=emulator,pes=200").unwrap();
    let error = crate::Simd::open(&spec).err().unwrap().to_string();
    assert!(error.contains("`ulx3s-85f` has") && error.contains("fewer `pes`"), "{error}");
}
