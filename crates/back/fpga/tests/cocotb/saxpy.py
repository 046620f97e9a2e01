"""Drives the core of examples/saxpy.tir with cocotbext-axi on Icarus, by Vitis's register map alone.

usage: saxpy.py CORE.v BUILD_FOLDER
"""

import itertools
import random
import struct
import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb_tools.runner import get_results, get_runner
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

CONTROL, GLOBAL_ENABLE, ENABLE, STATUS = 0x00, 0x04, 0x08, 0x0C
START, DONE, IDLE = 1, 2, 4
A, X, X_LEN, Y, Y_LEN, WORDS_WAITING, MESSAGE = 0x10, 0x18, 0x24, 0x30, 0x3C, 0x48, 0x50
# Neither array starts at a word of the bus, and both cross a page.
X_AT, Y_AT, COUNT = 0x1F04, 0x4E28, 203


def floats(values):
    return struct.pack(f"<{len(values)}f", *values)


async def run(dut, host, x_len):
    await host.write(A, floats([2.5]))
    for offset, value in [(X, X_AT), (X_LEN, x_len), (Y, Y_AT), (Y_LEN, COUNT)]:
        await host.write_qword(offset, value)
    assert await host.read_dword(CONTROL) == IDLE
    await host.write_dword(CONTROL, START)
    await with_timeout(RisingEdge(dut.interrupt), 100, "us")
    assert await host.read_dword(CONTROL) & (START | DONE | IDLE) == DONE | IDLE
    await host.write_dword(STATUS, 1)
    assert await host.read_dword(STATUS) == 0 and not dut.interrupt.value


@cocotb.test()
async def a_call_and_a_fault(dut):
    dut.ap_rst_n.value = 0
    cocotb.start_soon(Clock(dut.ap_clk, 5, "ns").start())
    await ClockCycles(dut.ap_clk, 4)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), dut.ap_clk, dut.ap_rst_n, False)
    memory = AxiRam(AxiBus.from_prefix(dut, "m_axi_gmem0"), dut.ap_clk, dut.ap_rst_n, False, size=1 << 16)
    noise = random.Random(1)
    for side in (host, memory):
        writes, reads = side.write_if, side.read_if
        for channel in (
            writes.aw_channel,
            writes.w_channel,
            writes.b_channel,
            reads.ar_channel,
            reads.r_channel,
        ):
            channel.set_pause_generator(noise.random() < 0.4 for _ in itertools.count())
    await ClockCycles(dut.ap_clk, 4)
    dut.ap_rst_n.value = 1
    await ClockCycles(dut.ap_clk, 4)

    x, y = ([noise.randrange(-999, 999) / 8 for _ in range(COUNT)] for _ in range(2))
    memory.write(0, b"\xa5" * (1 << 16))
    memory.write(X_AT, floats(x))
    memory.write(Y_AT, floats(y))
    expected = bytearray(memory.read(0, 1 << 16))
    expected[Y_AT : Y_AT + 4 * COUNT] = floats([2.5 * a + b for a, b in zip(x, y, strict=True)])
    await host.write_dword(GLOBAL_ENABLE, 1)
    await host.write_dword(ENABLE, 1)
    await run(dut, host, COUNT)
    assert memory.read(0, 1 << 16) == expected
    assert await host.read_dword(WORDS_WAITING) == 0

    # A fault is its number, and then the length and the index as two words each.
    await run(dut, host, 77)
    words = [await host.read_dword(MESSAGE) for _ in range(await host.read_dword(WORDS_WAITING))]
    assert words[1:] == [77, 0, 77, 0]


if __name__ == "__main__":
    core, folder = sys.argv[1:]
    runner = get_runner("icarus")
    runner.build(sources=[core], hdl_toplevel="saxpy_core", build_dir=folder)
    tests, failures = get_results(runner.test(hdl_toplevel="saxpy_core", test_module=Path(__file__).stem))
    sys.exit(tests == 0 or failures > 0)
