//! Lattice's ECP5, through Yosys, nextpnr and Project Trellis.

use super::{Goal, Synthesis};
use crate::{
    board::board,
    platform::{Connection, Pins},
};
use trefoil_ir::{Error, Loc, Result};
use trefoil_netlist::verilog;

/// One stray cell can cost a placement a sixth of its clock. So one that reaches this share of it is tried again.
const HOPEFUL: f64 = 0.8;
const TRIES: u32 = 4;

impl Synthesis<'_> {
    pub(super) fn for_ecp5(&self, lines: &mut Vec<String>) -> Result<()> {
        let (platform, core) = (self.platform, self.core.module);
        let (&Connection::Uart { baud, .. }, Some(pins), Some(package)) =
            (&platform.link, &platform.pins, &platform.part.package)
        else {
            if self.goal < Goal::Bitstream {
                return self.count_cells(lines);
            }
            let message =
                format!("`{}` needs a `uart` link, `pins` and a `package` for a bitstream", platform.name);
            return Err(Error::invalid(&Loc::default(), message));
        };
        let board = board(core, platform, baud);
        lines.push(self.write(
            "top.v",
            &format!("{}\n{}", include_str!("top.v").replace("BOARD", &board.name), verilog(&board)),
        )?);
        lines.push(self.write("top.lpf", &constraints(pins))?);
        if self.goal < Goal::Bitstream {
            return self.count_cells(lines);
        }
        let [from, to] = [pins.clock_mhz, platform.clock_mhz].map(|mhz| mhz.to_string());
        self.tool(
            "choosing the clock's dividers",
            "ecppll",
            &["--clkin", &from, "--clkout0", &to, "--file", "pll.v"],
        )?;
        self.count_cells(lines)?;
        self.route(package, lines)
    }

    fn count_cells(&self, lines: &mut Vec<String>) -> Result<()> {
        let script = match self.goal {
            Goal::Hdl => return Ok(()),
            // Without its board the core is counted alone.
            Goal::Area => {
                format!("read_verilog {0}.v\nsynth_ecp5 -abc9 -nowidelut -top {0}", self.core.module.name)
            }
            Goal::Bitstream => {
                "read_verilog top.v pll.v\nsynth_ecp5 -abc9 -nowidelut -top top -json top.json".into()
            }
        };
        let cells = self.yosys(&script)?;
        // A carry cell takes two tables, and a small RAM six.
        let luts = cells(&["LUT4"]) + 2 * cells(&["CCU2C"]) + 6 * cells(&["TRELLIS_DPR16X4"]);
        let (flip_flops, multipliers, blocks) =
            (cells(&["TRELLIS_FF"]), cells(&["MULT18X18D"]), cells(&["DP16KD", "PDPW16KD"]));
        lines.push(format!(
            "area: {luts} LUTs, {flip_flops} flip-flops, {multipliers} multipliers, {blocks} blocks of RAM"
        ));
        Ok(())
    }

    fn route(&self, package: &str, lines: &mut Vec<String>) -> Result<()> {
        let (wanted, bitstream) = (f64::from(self.platform.clock_mhz), self.folder.join("top.bit"));
        // One from an earlier run must not pass for this one's. As a rule there is none.
        let _ = std::fs::remove_file(&bitstream);
        let area = lines.len() - 1;
        for seed in (0..TRIES).map(|nth| self.seed.wrapping_add(nth)) {
            let reached = self.try_seed(package, seed)?;
            lines.push(format!("clock: {reached:.1} MHz, of {wanted} wanted, with seed {seed}"));
            if reached >= wanted {
                self.tool("packing", "ecppack", &["--compress", "top.config", "top.bit"])?;
                lines.push(format!("wrote {}", bitstream.display()));
                return Ok(());
            } else if reached < HOPEFUL * wanted {
                break;
            }
        }
        let advice = "there is no bitstream; try a larger `ii`, a later `--seed`, or a platform with a lower `clock_mhz`";
        Err(Error::Unavailable(format!(
            "{}\nThe circuit misses its clock, so {advice}",
            lines[area..].join("\n")
        )))
    }

    /// Places and routes, and gives the clock that this reaches.
    fn try_seed(&self, package: &str, seed: u32) -> Result<f64> {
        let (part, step) = (&self.platform.part, format!("placing and routing with seed {seed}"));
        let (device, [speed, seed]) =
            (format!("--{}", part.name), [part.speed.unwrap_or(6), seed].map(|number| number.to_string()));
        let chip = [&device, "--package", package, "--speed", &speed];
        // On these circuits the static placer is quicker than the usual one.
        let method = ["--seed", &seed, "--placer", "static", "--tmg-ripup", "--timing-allow-fail"];
        let files =
            ["--json", "top.json", "--lpf", "top.lpf", "--textcfg", "top.config", "--report", "timing.json"];
        self.tool(&step, "nextpnr-ecp5", &[&chip[..], &method, &files].concat())?;
        let timing = self.read_json("timing.json")?;
        let clocks = timing["fmax"].as_object().into_iter().flat_map(|clocks| clocks.values());
        Ok(clocks.filter_map(|clock| clock["achieved"].as_f64()).reduce(f64::min).unwrap_or(0.0))
    }
}

fn constraints(pins: &Pins) -> String {
    let ports =
        [("board_clock", &pins.clock), ("uart_receive", &pins.receive), ("uart_transmit", &pins.transmit)];
    let places = ports.map(|(port, ball)| {
        format!("LOCATE COMP \"{port}\" SITE \"{ball}\";\nIOBUF PORT \"{port}\" IO_TYPE=LVCMOS33;\n")
    });
    format!("{}FREQUENCY PORT \"board_clock\" {} MHZ;\n", places.concat(), pins.clock_mhz)
}
