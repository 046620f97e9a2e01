//! Other tools on the Verilog and the VHDL.

use super::{assert_right, circuit, has_tool, program, simulated};
use crate::{Fpga, Goal, Platform, Synthesis, board::board, simulation::recording::Recording, tool};
use std::{fmt::Write, fs, process::Command};
use trefoil_netlist::{Module, verilog};
use trefoil_runtime::Spec;

const KERNELS: [&str; 11] = [
    "medley",
    "stencil",
    "uneven",
    "row_sums",
    "histogram",
    "gather",
    "mirror",
    "turn",
    "search",
    "blocks",
    "relay",
];

#[test]
fn verilator_has_no_warning() {
    if !has_tool("verilator") {
        return;
    }
    let (folder, ulx3s) = (tempfile::tempdir().unwrap(), "fpga,platform=ulx3s-85f");
    let devices = ["fpga", "fpga,lanes=2,ii=2,platform=zcu102"];
    let cores = KERNELS.iter().flat_map(|name| devices.map(|device| circuit(device, &program(name)).core));
    for top in cores.chain([board(
        &circuit(ulx3s, &program("scale")).core,
        &Platform::find("ulx3s-85f").unwrap(),
        115_200,
    )]) {
        fs::write(folder.path().join("all.v"), verilog(&top)).unwrap();
        assert_eq!(
            tool::run(
                Command::new("verilator").args(["--lint-only", "-Wall", "all.v"]).current_dir(&folder),
                ""
            ),
            Ok(String::new())
        );
    }
}

#[test]
fn the_manager_of_five_accelerators_is_small() {
    if !has_tool("yosys") {
        return;
    }
    let (folder, text) = (tempfile::tempdir().unwrap(), circuit("fpga", &program("blocks")).verilog());
    let modules = text.lines().filter_map(|line| line.strip_prefix("module ")?.split([' ', '(']).next());
    let [manager] = modules.filter(|name| name.ends_with("_manager")).collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };
    fs::write(folder.path().join(format!("{manager}.v")), &text).unwrap();
    let (circuit, platform) = (&circuit("fpga", &program("blocks")), &Platform::find("sim").unwrap());
    let synthesis = Synthesis {
        core: circuit.as_core(),
        platform,
        folder: folder.path(),
        goal: Goal::Area,
        seed: 1,
        progress: &|_, _| {},
    };
    let [luts, flip_flops, ..] = synthesis.area_on_amd(manager).unwrap();
    println!("{luts} LUTs, {flip_flops} flip-flops");
    assert!((100..=2000).contains(&luts), "{luts} LUTs");
}

#[test]
fn a_waveform_shows_the_call() {
    if !has_tool("verilator") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Call.vcd");
    assert_right(
        &Fpga::open(&Spec::parse(&format!("fpga,waveform={}", path.display())).unwrap()).unwrap(),
        &program("scale"),
        40,
        40,
    );
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains("m_axi_gmem0_wvalid") && text.matches("\n#").count() > 200);
}

/// Drives the core as in a recording, and compares each output with it: always for a handshake, and else when it is valid.
fn test_bench(core: &Module, recording: &Recording) -> (String, String) {
    let (mut signals, mut connections, mut reads, mut checks) =
        (String::new(), String::new(), String::new(), String::new());
    for port in &core.ports {
        let (name, width) = (&port.name, core.width(port.net));
        let (whole, own) = (
            width.next_multiple_of(64) - 1,
            if width == 1 { "0".into() } else { format!("{} downto 0", width - 1) },
        );
        writeln!(
            signals,
            "signal {name}, {name}_recorded : std_logic_vector({whole} downto 0) := (others => '0');"
        )
        .unwrap();
        write!(connections, ", {name} => {name}{}({own})", if port.is_output { "" } else { "_recorded" })
            .unwrap();
        writeln!(reads, "hread(row, word({whole} downto 0)); {name}_recorded <= word({whole} downto 0);")
            .unwrap();
        let channel = name.rsplit_once('_').map(|(bus, signal)| {
            format!("{bus}_{}valid", &signal[..1 + usize::from(signal.starts_with('a'))])
        });
        let guard = channel
            .filter(|_| !name.ends_with("valid") && !name.ends_with("ready"))
            .map(|valid| format!("{valid}_recorded(0) = '0' or "));
        if port.is_output {
            writeln!(
                checks,
                "assert {}{name}({own}) = {name}_recorded({own}) report \"{name}\" severity failure;",
                guard.unwrap_or_default()
            )
            .unwrap();
        }
    }
    let text = format!(
        "library ieee; use ieee.std_logic_1164.all; use std.textio.all;\nentity bench is end;\narchitecture replay of bench is\n\
         signal clock : std_logic := '0';\n{signals}begin\ncore : entity work.{} port map (ap_clk => clock{connections});\n\
         process\nfile rows : text open read_mode is \"rows.txt\"; variable row : line; variable word : std_logic_vector(1023 downto 0);\n\
         begin\nwhile not endfile(rows) loop\nreadline(rows, row);\n{reads}wait for 1 ns; clock <= '1'; wait for 1 ns; clock <= '0';\n\
         {checks}end loop;\nreport \"all cycles agree\"; wait;\nend process;\nend;\n",
        core.name
    );
    let columns: Vec<_> = core.ports.iter().map(|port| recording.of(core, &port.name)).collect();
    let hex = |limbs: &[u64]| limbs.iter().rev().map(|limb| format!("{limb:016x}")).collect::<String>() + " ";
    (
        text,
        (0..columns[0].len())
            .map(|cycle| columns.iter().map(|column| hex(&column[cycle])).collect::<String>() + "\n")
            .collect(),
    )
}

#[test]
fn ghdl_runs_the_vhdl_to_the_same_results() {
    if !has_tool("ghdl") {
        return;
    }
    let (folder, device) = (tempfile::tempdir().unwrap(), "fpga,platform=zcu102");
    for (name, size) in [
        ("medley", 4),
        ("stencil", 6),
        ("uneven", 20),
        ("histogram", 30),
        ("scale", 41),
        ("mirror", 37),
        ("turn", 6),
        ("blocks", 7),
        ("relay", 9),
    ] {
        let (program, recording, memory) =
            (program(name), Recording::default(), Platform::find("zcu102").unwrap().memory);
        let circuit = circuit(device, &program);
        assert_right(
            &simulated(device).over(recording.board(&circuit, memory, Some(size))),
            &program,
            size,
            40,
        );
        let (bench, rows) = test_bench(&circuit.core, &recording);
        for (file, text) in [("core.vhd", circuit.vhdl()), ("bench.vhd", bench), ("rows.txt", rows)] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        let arguments = ["-c", "--std=08", "core.vhd", "bench.vhd", "-r", "bench", "--ieee-asserts=disable"];
        let printed = tool::run(Command::new("ghdl").args(arguments).current_dir(&folder), "")
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(printed.contains("all cycles agree"), "{name}: {printed}");
    }
}
