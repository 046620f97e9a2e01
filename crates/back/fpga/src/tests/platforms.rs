use super::{circuit, program};
use crate::{Circuit, Options, Platform};
use trefoil_runtime::Spec;

const ULX3S: &str = include_str!("../../platforms/ulx3s-85f.toml");

#[test]
fn the_shipped_ones_are_sound() {
    for name in ["sim", "ULX3S-85F", "zcu102", "alveo-u250"] {
        assert_eq!(Platform::find(name).unwrap().name, name.to_lowercase());
    }
}

#[test]
fn a_file_may_be_saved_as_on_windows() {
    let text = format!("\u{feff}\r\n{}", ULX3S.replace('\n', "\r\n"));
    assert_eq!(Platform::parse("board.toml", &text).unwrap().memory.bytes, 128 << 10);
}

#[test]
fn mistakes_are_named() {
    for (right, wrong, expected) in [
        ("version = 1", "", "starts with `version = 1`"),
        ("version = 1", "version = 2\nnew = true", "reads version 1, not 2"),
        ("latency", "latancy", "board.toml:21:1: unknown field `latancy`"),
        ("width = 64", "width = \"64\"", "board.toml:20:9: invalid type"),
        ("width = 64", "width = 48", "`memory.width` must be"),
        ("\"ecp5\"", "\"ice40\"", "unknown variant `ice40`"),
        ("\"G2\"", "\"G2\\\"; exit\"", "may only have letters"),
        ("clock_mhz = 25", "clock_mhz = 0", "`pins.clock_mhz` must be"),
        ("\"L4\"", "\"m1\"", "must differ"),
        ("2_000_000", "50_000_000", "`link.baud`"),
    ] {
        let error = Platform::parse("board.toml", &ULX3S.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(Platform::find("ulx3s").unwrap_err().to_string().contains("`ulx3s-85f`"));
}

#[test]
fn the_interval_grows_until_a_circuit_fits() {
    let (program, folder) = (program("stencil"), tempfile::tempdir().unwrap());
    let path = folder.path().join("Small.toml");
    let with_luts = |luts: &str, keys: &str| {
        std::fs::write(&path, ULX3S.replace("luts = 83_640", &format!("luts = {luts}"))).unwrap();
        format!("fpga,platform={}{keys}", path.display())
    };
    assert!(circuit(&with_luts("83640", ""), &program).report.contains("ii=1\n"));
    let report = circuit(&with_luts("24000", ""), &program).report;
    assert!(report.contains("limited by sharing operators"), "{report}");
    for (luts, keys) in [("2000", ""), ("14000", ",ii=1")] {
        let options = Options::read(&Spec::parse(&with_luts(luts, keys)).unwrap()).unwrap();
        assert!(Circuit::new(&program, &options).err().unwrap().to_string().contains("LUTs, and"));
    }
}
