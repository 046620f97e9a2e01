//! What the threads of a group do together.

use super::{Dialect, function::Writer, types};
use trefoil_ir::{InstData, Op, ThreadOp};

impl Writer<'_> {
    pub fn barrier(&mut self) {
        // A lone thread waits for nobody, and barriers cost CPU devices much time to compile.
        if self.threads > 1 {
            self.line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
        }
    }

    /// Declares the memory that exchanges go through, if any does.
    pub fn declare_exchange(&mut self) {
        let exchanges = self.f.contains(self.f.body, |op| matches!(op, Op::Thread(ThreadOp::Exchange(_))));
        if exchanges && self.dialect == Dialect::Portable {
            let threads = self.threads;
            self.line(format_args!("__local ulong exchanged[{threads}];"));
        }
    }

    pub fn exchange(&mut self, inst: &InstData, partner: u32) {
        let (result, ty) = (inst.results[0], self.f.scalar(inst.results[0]));
        let (word, bits) =
            (types::name(types::word(ty)), types::to_bits(ty, &self.operand(inst.operands[0])));
        let received = match self.dialect {
            Dialect::Portable => {
                self.line(format_args!("exchanged[get_local_id(0)] = {bits};"));
                self.line("barrier(CLK_LOCAL_MEM_FENCE);");
                format!("({word})exchanged[get_local_id(0) ^ {partner}]")
            }
            Dialect::Nvidia => {
                let low = self.shuffle(format!("{result}_low"), &bits, partner);
                if ty.bytes() == 8 {
                    let high = self.shuffle(format!("{result}_high"), &format!("{bits} >> 32"), partner);
                    format!("(ulong){high} << 32 | {low}")
                } else {
                    low
                }
            }
        };
        self.define(result, types::from_bits(ty, &received));
        if self.dialect == Dialect::Portable {
            self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        }
    }

    /// Exchanges the low 32 bits of an expression into a new variable, and gives back its name.
    fn shuffle(&mut self, name: String, bits: &str, partner: u32) -> String {
        self.line(format_args!("uint {name};"));
        let instruction = format!("shfl.sync.bfly.b32 %0, %1, {partner}, 0x1f, 0xffffffff;");
        self.line(format_args!(r#"__asm__ volatile("{instruction}" : "=r"({name}) : "r"((uint)({bits})));"#));
        name
    }
}
