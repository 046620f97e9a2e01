//! Assembly as text.

use super::{open, program, run, run_text};
use crate::{Assembly, isa::Opcode};
use trefoil_ir::Error;
use trefoil_runtime::Device;

const TRIPLE: &str = include_str!("../../../../../examples/triple.s");
const HEAD: &str = ".version 1\n.function f\n.parameter data mut [u32]\n";

#[test]
fn the_manual_has_the_table() {
    let row = |op: &Opcode| {
        let definition = op.definition();
        let form = format!("{} {}", definition.mnemonic, definition.operands.join(", "));
        format!("| {} | `{}` | {} |\n", *op as u32, form.trim_end(), definition.meaning)
    };
    let table: String = Opcode::ALL.iter().map(row).collect();
    assert!(
        include_str!("../../../../../docs/assembly.md").contains(&format!("-|\n{table}\n")),
        "It should have:\n{table}"
    );
}

#[test]
fn a_file_reads_however_it_was_saved() {
    let shouted = TRIPLE.replace("mul ", "MUL ").replace("v3", "V3").replace(".code", ".CODE");
    let texts = [
        TRIPLE.into(),
        format!("\u{feff}\n{}", TRIPLE.replace('\n', "\r\n")),
        TRIPLE.replace(' ', "\t"),
        shouted,
    ];
    for (text, keys) in texts.iter().zip([
        "link=netlist,floats=soft,pes=3",
        "link=emulator,pes=1",
        "link=emulator",
        "link=emulator,pes=4",
    ]) {
        let mut data = [1, 2, 3, 4, 5, 6, 7, 8];
        assert_eq!(run_text(&open(keys), text, &mut data), Ok(vec![108_i32.into()]));
        assert_eq!(data, [3, 6, 9, 12, 15, 18, 21, 24]);
    }
}

#[test]
fn a_mistake_names_its_line() {
    let device = open("link=emulator,floats=soft");
    for (line, complaint) in [
        ("frobnicate s1", "no instruction `frobnicate`"),
        ("add s1, s2", "before the end of the line"),
        ("add s1, s2, s3, s4", "expected the end of the line"),
        ("add s1, v2, 3", "cannot be computed from a vector"),
        ("add s32, s1, 1", "numbers below 32"),
        ("mov v0, 1", "cannot be written"),
        ("mov s1, 4294967296", "32 bits"),
        ("fadd s1, s1, 1.5", "floats=hard"),
        ("jump nowhere", "`nowhere` is not defined"),
        ("data:", "defined twice"),
        ("mov s1, data * 2", "added to one address"),
        (".u8 1", "after `.data`"),
        (".elements 7", "the device has 16"),
        (".print line \"{} {}\" u32", "a hole for value 1"),
    ] {
        let error =
            Assembly::parse("test.s", &format!("{HEAD}\n{line}\nhalt\n"), device.config()).unwrap_err();
        assert!(
            matches!(&error, Error::Invalid { message, loc } if message.contains(complaint) && loc.line == 5),
            "{line}: {error}"
        );
    }
    let error = Assembly::parse("test.s", ".version 2\n", device.config()).unwrap_err();
    assert!(error.to_string().contains("version 1 of assembly, not 2"), "{error}");
}

#[test]
fn a_program_has_data_and_messages() {
    let text = format!(
        "{HEAD}.fault wrong assertion \"got {{}}\" i32\n.data\n.u8 9\n.align 4\ntable: .i32 5, -6\n.code\n\
         load32 s1, s0, table + 4\nmov s2, wrong\nsend s2\nsend s1\nhalt\n"
    );
    let error = run_text(&open("link=emulator"), &text, &mut []).unwrap_err();
    assert!(
        matches!(&error, Error::Fault { message, loc, .. } if message == "got -6" && loc.line == 4),
        "{error}"
    );
    for (code, complaint) in [
        ("mov s1, 9\nsend s1", "does not declare"),
        (".print line \"{}\" u8\nmov s1, line\nsend s1", "middle of a message"),
    ] {
        let error = run_text(&open("link=emulator"), &format!("{HEAD}{code}\n"), &mut []).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}

#[test]
fn a_stray_program_is_its_writer_s_mistake() {
    let [emulator, netlist] =
        ["emulator", "netlist"].map(|link| open(&format!("link={link},floats=soft,pes=1")));
    for (device, code, complaint) in [
        (&emulator, "jump junk\n.data\njunk: .u32 -1, -1", "no instruction"),
        (&emulator, "store32 s0, 0x100000", "wrote the byte 0x100000"),
        (&netlist, "store32 s0, 0x100000", "wrote the byte 0x100000"),
    ] {
        let error = run_text(device, &format!("{HEAD}{code}\n"), &mut []).unwrap_err();
        assert!(
            matches!(&error, Error::Invalid { message, loc } if message.contains(complaint) && loc.line == 2),
            "{error}"
        );
        assert_eq!(run_text(device, TRIPLE, &mut [1, 2]), Ok(vec![9_i32.into()]));
    }
}

#[test]
fn a_listing_takes_no_memory_for_data() {
    let text = format!("{HEAD}.data\n{}.u8 1\n", ".zero 0x80000000\n".repeat(1 << 17));
    let assembly = Assembly::parse("test.s", &text, open("link=emulator,floats=soft,pes=1").config());
    assert!(assembly.unwrap().listing().ends_with("\n1000000000011\n"));
}

#[test]
fn a_number_means_what_it_looks_like() {
    let device = open("link=emulator,pes=1");
    for (code, expected) in [
        ("mov s1, 1.5\nfmul s1, s1, 2", 3_f32.to_bits()),
        ("mov s1, 1e3\nfadd s1, s1, -1", 999_f32.to_bits()),
        ("fadd s1, s0, 0x1e", 30),
        ("mov s1, 0X1E+1", 31),
        ("load32 s1, s0, datum\n.data\ndatum: .i32 0XFF\n.code", 255),
    ] {
        let text = format!("{HEAD}.result word u32\n{code}\nstore32 s1, word\n");
        let printed = Assembly::parse("test.s", &text, device.config()).unwrap().to_string();
        for text in [text, printed] {
            assert_eq!(run_text(&device, &text, &mut []), Ok(vec![expected.into()]), "{text}");
        }
    }
}

#[test]
fn what_the_compiler_prints_runs_the_same() {
    let f = program(
        r#"(%"v1 ;": mut [u32]) -> f32 {
            %n = len %"v1 ;"
            %weights = table f32 [0.5, nan_0x7fc00001_f32, -2.0]
            %copy = alloc u32 %n
            %sum = parallel %i in 0..%n (add 0.0f32) {
                %x = load %"v1 ;"[%i]
                %fits = lt %x, 100
                check assertion %fits, "\"{}\" is; too large\n", %x
                store %copy[%i], %x
                %square = mul %x, %x
                store %"v1 ;"[%i], %square
                %at = and %i, 2
                %weight = load %weights[%at]
                yield %weight
            }
            return %sum
        }"#,
    );
    let device = open("link=emulator,pes=3");
    let text = device.emit(&f, "asm").unwrap();
    assert_eq!(Assembly::parse("test.s", &text, device.config()).unwrap().to_string(), text);
    let [mut compiled, mut read] = [[1, 2, 3, 4, 5]; 2];
    assert_eq!(run_text(&device, &text, &mut read), Ok(run(&device, &f, &mut compiled)));
    assert_eq!([compiled, read], [[1, 4, 9, 16, 25]; 2]);
    assert!(
        run_text(&device, &text, &mut [1, 200]).unwrap_err().to_string().contains("\"200\" is; too large")
    );
    let listing = device.emit(&f, "listing").unwrap();
    assert!(listing.starts_with("00000000  ") && listing.contains(" loadrow32 "), "{listing}");
}
