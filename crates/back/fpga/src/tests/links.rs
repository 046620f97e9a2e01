//! Each link, through its real files, against a simulated circuit.

use super::{assert_right, call, circuit, program};
use crate::{
    Circuit, Fpga, Platform,
    board::board,
    interface::{CONTROL, DONE, START},
    links::Link,
    simulation::{Engine, Settings, Simulation},
};
use serialport::{SerialPort, TTYPort};
use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{FileExt, symlink},
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};
use trefoil_ir::{Error, Result};
use trefoil_netlist::{Module, Simulator};
use trefoil_runtime::{Device, Spec};

const CYCLES_PER_BIT: u32 = 8;
const MEMORY_BYTES: usize = 1 << 16;

fn open(device: &str) -> Result<Fpga> {
    Fpga::open(&Spec::parse(device)?)
}

/// A shipped platform with less memory, and a line that takes few cycles.
fn device(text: &str, folder: &Path, path: &Path) -> (String, Platform) {
    let small = |line: &str| {
        if line.starts_with("bytes") { format!("bytes = {MEMORY_BYTES}\n") } else { format!("{line}\n") }
    };
    let file = folder.join("board.toml");
    fs::write(&file, text.replace("2_000_000", "12_500_000").lines().map(small).collect::<String>()).unwrap();
    (
        format!("fpga,platform={},path={}", file.display(), path.display()),
        Platform::find(file.to_str().unwrap()).unwrap(),
    )
}

/// Runs a test while a board answers on another thread.
fn beside(board: impl FnOnce(&AtomicBool) + Send, test: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let stops = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| board(&stops));
        let _stop = Stop(&stops);
        test();
    });
}

/// Plays the wire between a terminal and the two pins of a design, bit by bit.
fn serial_line(design: &Module, mut terminal: TTYPort, stops: &AtomicBool) {
    let [locked, receive, transmit] =
        ["is_locked", "uart_receive", "uart_transmit"].map(|name| design.port(name).unwrap());
    let (mut chip, mut levels, mut frame) = (Simulator::new(design), VecDeque::from([1; 64]), Vec::new());
    chip.set(locked, &[1]);
    while !stops.load(Relaxed) {
        let mut bytes = vec![0; terminal.bytes_to_read().unwrap() as usize];
        terminal.read_exact(&mut bytes).unwrap();
        let bits = bytes
            .into_iter()
            .flat_map(|byte| (0..10).map(move |at| (u64::from(byte) << 1 | 1 << 9) >> at & 1));
        levels.extend(bits.flat_map(|bit| [bit; CYCLES_PER_BIT as usize]));
        for _ in 0..100 {
            chip.set(receive, &[levels.pop_front().unwrap_or(1)]);
            chip.tick();
            frame.extend(Some(chip.get(transmit)[0] as u8).filter(|&level| level == 0 || !frame.is_empty()));
            if frame.len() == 10 * CYCLES_PER_BIT as usize {
                let middles: Vec<_> = frame
                    .drain(..)
                    .skip(CYCLES_PER_BIT as usize / 2)
                    .step_by(CYCLES_PER_BIT as usize)
                    .collect();
                assert_eq!((middles[0], middles[9]), (0, 1));
                terminal
                    .write_all(&[middles[1..9].iter().rev().fold(0, |high, bit| high << 1 | bit)])
                    .unwrap();
            }
        }
    }
}

#[test]
fn a_whole_design_works_through_a_pseudo_terminal() {
    let (folder, (terminal, other_end)) = (tempfile::tempdir().unwrap(), TTYPort::pair().unwrap());
    let (name, platform) = device(
        include_str!("../../platforms/ulx3s-85f.toml"),
        folder.path(),
        other_end.name().unwrap().as_ref(),
    );
    let (medley, device) = (program("medley"), open(&name).unwrap());
    let design =
        board(&circuit(&name, &medley).core, &platform, platform.clock_mhz * 1_000_000 / CYCLES_PER_BIT);
    beside(
        |stops| serial_line(&design, terminal, stops),
        || {
            assert_eq!(assert_right(&device, &medley, 9, 300).lines.len(), 1);
            assert!(matches!(assert_right(&device, &medley, 9, 5).results, Err(Error::Fault { .. })));
            for (program, size, words) in [
                (&program("scale"), 1, "holds another circuit"),
                (&medley, 1 << 40, "`sizes=any`"),
                (&medley, 1 << 15, "out of memory"),
            ] {
                let error = call(&device, program, size, 1).results.unwrap_err().to_string();
                assert!(error.contains(words), "{error}");
            }
        },
    );
}

#[test]
fn one_design_takes_all_batches() {
    let (folder, (terminal, other_end)) = (tempfile::tempdir().unwrap(), TTYPort::pair().unwrap());
    let (name, platform) = device(
        include_str!("../../platforms/ulx3s-85f.toml"),
        folder.path(),
        other_end.name().unwrap().as_ref(),
    );
    let (name, scale) = (name + ",batch=256", program("scale"));
    let (design, device) = (
        board(&circuit(&name, &scale).core, &platform, platform.clock_mhz * 1_000_000 / CYCLES_PER_BIT),
        open(&name).unwrap(),
    );
    // The arrays are larger than the memory.
    beside(
        |stops| serial_line(&design, terminal, stops),
        || assert!(assert_right(&device, &scale, 70, MEMORY_BYTES).results.is_ok()),
    );
    assert_eq!(device.stats().launches, 3);
}

#[test]
fn a_silent_line_times_out() {
    let (_terminal, other_end) = TTYPort::pair().unwrap();
    let device = open(&format!("fpga,platform=ulx3s-85f,path={}", other_end.name().unwrap())).unwrap();
    assert!(
        call(&device, &program("scale"), 1, 1).results.unwrap_err().to_string().contains("does not answer")
    );
}

/// Plain files cannot tell who reads them, so this plays a board for calls without messages. It shows the registers,
/// waits for the start bit, and then runs the circuit on what the files hold.
fn mirror<'a>(
    circuit: &'a Circuit,
    platform: &Platform,
    registers: File,
    (memory, start): (File, u64),
) -> impl FnOnce(&AtomicBool) + use<'a> {
    let (base, offsets) = (platform.memory.base, circuit.interface.registers());
    let mut core = Simulation::new(
        platform.memory,
        Settings { engine: Engine::Netlist, is_hostile: true, latency: 0 },
        None,
    );
    core.prepare(circuit.as_core(), Vec::from_iter(Some(base..base + MEMORY_BYTES as u64))).unwrap();
    let show = move |core: &mut Simulation, registers: &File, control: u32| {
        for offset in (offsets.results[0]..offsets.end).step_by(4) {
            registers
                .write_all_at(&core.read_register(offset).unwrap().to_le_bytes(), offset.into())
                .unwrap();
        }
        registers.write_all_at(&control.to_le_bytes(), CONTROL.into()).unwrap();
    };
    let idle = core.read_register(CONTROL).unwrap();
    show(&mut core, &registers, idle);
    move |stops| {
        let written = |offset: u32| {
            let mut bytes = [0; 4];
            registers.read_exact_at(&mut bytes, offset.into()).map(|()| u32::from_le_bytes(bytes)).unwrap()
        };
        while written(CONTROL) != START {
            if stops.load(Relaxed) {
                return;
            }
            thread::yield_now();
        }
        let (mut bytes, offsets) = (vec![0; MEMORY_BYTES], circuit.interface.registers());
        memory.read_exact_at(&mut bytes, start).unwrap();
        core.write_memory(base, &bytes).unwrap();
        for offset in (offsets.arguments[0]..offsets.results[0]).step_by(4).chain([CONTROL]) {
            core.write_register(offset, written(offset)).unwrap();
        }
        let control = std::iter::repeat_with(|| core.read_register(CONTROL).unwrap())
            .find(|control| control & DONE != 0)
            .unwrap();
        core.read_memory(base, &mut bytes).unwrap();
        memory.write_all_at(&bytes, start).unwrap();
        show(&mut core, &registers, control);
    }
}

fn check_through_files(name: &str, platform: &Platform, registers: &Path, (memory, start): (&Path, u64)) {
    let file = |path| File::options().read(true).write(true).create(true).truncate(false).open(path).unwrap();
    file(memory).set_len(start + MEMORY_BYTES as u64).unwrap();
    let (program, open) = (program("scale"), |keys| open(&format!("{name}{keys}")).unwrap());
    let circuit = circuit(name, &program);
    beside(mirror(&circuit, platform, file(registers), (file(memory), start)), || {
        assert!(assert_right(&open(""), &program, 777, 1001).results.is_ok())
    });

    // The mirror has gone, so the core never starts.
    file(registers).write_all_at(&crate::interface::IDLE.to_le_bytes(), CONTROL.into()).unwrap();
    for words in ["not done in time", "still busy"] {
        assert!(call(&open(",timeout=1"), &program, 1, 1).results.unwrap_err().to_string().contains(words));
    }
}

#[test]
fn xdma_goes_through_its_three_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let (name, platform) =
        device(include_str!("../../platforms/alveo-u250.toml"), folder.path(), &path("xdma0"));
    assert!(open(&name).err().unwrap().to_string().contains("xdma0_user"));
    symlink(path("xdma0_h2c_0"), path("xdma0_c2h_0")).unwrap();
    check_through_files(&name, &platform, &path("xdma0_user"), (&path("xdma0_h2c_0"), 0));
}

#[test]
fn uio_goes_through_its_two_maps() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("uio0");
    let (name, platform) = device(include_str!("../../platforms/zcu102.toml"), folder.path(), &path);
    check_through_files(&name, &platform, &path, (&path, crate::links::uio::page_bytes()));
}
