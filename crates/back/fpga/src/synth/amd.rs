//! AMD's chips: Yosys counts the cells, and scripts hand the core to Vivado.

use super::{Goal, Synthesis};
use crate::interface::Argument;
use trefoil_ir::Result;
use trefoil_netlist::identifier;

impl Synthesis<'_> {
    pub(super) fn for_amd(&self, lines: &mut Vec<String>) -> Result<()> {
        let (name, platform) = (&self.core.module.name, self.platform);
        let masters: Vec<_> = (0..platform.memory.ports).map(|at| format!("m_axi_gmem{at}")).collect();
        let fields = [
            ("CORE", name),
            ("PART", &platform.part.name),
            ("MASTERS", &masters.join(" ")),
            ("MHZ", &platform.clock_mhz.to_string()),
        ];
        let script =
            fields.into_iter().fold(include_str!("package.tcl").to_owned(), |text, (field, value)| {
                text.replace(&format!("@{field}@"), value)
            });
        lines.push(self.write("package.tcl", &script)?);
        lines.push(self.write("kernel.xml", &self.kernel_description(&masters))?);
        if self.goal > Goal::Hdl {
            let [luts, flip_flops, multipliers, blocks] = self.area_on_amd(name)?;
            lines.push(format!("area: {luts} LUTs, {flip_flops} flip-flops, {multipliers} multipliers, {blocks} blocks of RAM"));
            lines.push(format!(
                "clock: scheduled for {} MHz; only Vivado can tell what it reaches",
                platform.clock_mhz
            ));
        }
        Ok(())
    }

    /// The LUTs, flip-flops, multipliers and blocks of RAM of a module, which stands in a file of its name.
    pub(crate) fn area_on_amd(&self, name: &str) -> Result<[u64; 4]> {
        let cells = self.yosys(&format!(
            "read_verilog {name}.v\nsynth_xilinx -family xcup -flatten -noiopad -noclkbuf -top {name}"
        ))?;
        // The larger RAMs take all eight tables of a slice, and the others four at most.
        let large_rams = cells(&["RAM32M16", "RAM64M8"]);
        let luts =
            cells(&["LUT", "SRL"]) + 8 * large_rams + 4 * (cells(&["RAM"]) - cells(&["RAMB"]) - large_rams);
        Ok([luts, cells(&["FD"]), cells(&["DSP"]), cells(&["RAMB18"]) + 2 * cells(&["RAMB36"])])
    }

    /// What Vitis wants to know of a kernel.
    fn kernel_description(&self, masters: &[String]) -> String {
        let (name, interface, width) =
            (&self.core.module.name, self.core.interface, self.platform.memory.width);
        let (registers, mut ports, mut arguments) = (interface.registers(), String::new(), String::new());
        let port = |name: &str, mode: &str, range: u64, width: u32| {
            format!(
                "      <port name=\"{name}\" mode=\"{mode}\" range=\"{range:#x}\" dataWidth=\"{width}\" portType=\"addressable\" base=\"0x0\"/>\n"
            )
        };
        ports += &port("s_axi_control", "slave", registers.end.next_power_of_two().max(4096).into(), 32);
        ports.extend(masters.iter().map(|master| port(master, "master", u64::MAX, width)));
        // Vitis connects a master to the memory of its arguments, so all masters get some.
        let mut turns = masters.iter().cycle();
        for (id, ((name, argument), offset)) in
            interface.arguments.iter().zip(registers.arguments).enumerate()
        {
            let (name, size) = (identifier(name), argument.bits().max(32) / 8);
            let (qualifier, port, ty) = match argument {
                Argument::Scalar(..) | Argument::Size(..) | Argument::Length(_) => {
                    (0, "s_axi_control", if size == 8 { "ulong" } else { "uint" })
                }
                _ => (1, &turns.next().expect("there is a master")[..], "void*"),
            };
            arguments += &format!(
                "      <arg name=\"{name}_{id}\" addressQualifier=\"{qualifier}\" id=\"{id}\" port=\"{port}\" size=\"{size:#x}\" \
                 offset=\"{offset:#x}\" type=\"{ty}\" hostOffset=\"0x0\" hostSize=\"{size:#x}\"/>\n"
            );
        }
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<root versionMajor=\"1\" versionMinor=\"6\">\n  \
             <kernel name=\"{name}\" language=\"ip_c\" vlnv=\"trefoil:kernel:{name}:1.0\" attributes=\"\" \
             preferredWorkGroupSizeMultiple=\"0\" workGroupSize=\"1\" interrupt=\"true\" hwControlProtocol=\"ap_ctrl_hs\">\n    \
             <ports>\n{ports}    </ports>\n    <args>\n{arguments}    </args>\n  </kernel>\n</root>\n"
        )
    }
}
