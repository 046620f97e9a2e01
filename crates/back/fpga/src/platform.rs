//! Platform descriptions: what a circuit must fit, and how the host reaches it. `docs/fpga.md` gives the format.

use serde::Deserialize;
use std::{fs::File, io::Read, path::PathBuf, sync::Arc};
use trefoil_ir::{Error, Loc, Result, Source};
use trefoil_netlist::bits_for;

const VERSION: i64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

const SHIPPED: [(&str, &str); 4] = [
    ("sim", include_str!("../platforms/sim.toml")),
    ("ulx3s-85f", include_str!("../platforms/ulx3s-85f.toml")),
    ("zcu102", include_str!("../platforms/zcu102.toml")),
    ("alveo-u250", include_str!("../platforms/alveo-u250.toml")),
];

/// A chip on a board.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Platform {
    /// The name of a shipped one, or a file's path.
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "version")]
    _version: i64,
    /// The clock that circuits are scheduled for.
    pub clock_mhz: u32,
    /// The names of the locales that go to hardware, unless all do.
    pub(crate) locales: Option<Vec<String>>,
    pub part: Part,
    pub resources: Resources,
    pub memory: Memory,
    pub(crate) link: Connection,
    pub(crate) pins: Option<Pins>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub family: Family,
    pub name: String,
    pub package: Option<String>,
    pub speed: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub enum Family {
    #[serde(rename = "ecp5", alias = "ECP5")]
    Ecp5,
    #[serde(rename = "ultrascale+", alias = "UltraScale+")]
    UltraScalePlus,
}

/// What a chip has, or what a circuit takes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub luts: u64,
    pub flip_flops: u64,
    pub multipliers: u64,
    pub ram_kib: u64,
}

/// What the AXI4 masters reach.
#[derive(Clone, Copy, Debug, Deserialize, Hash)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    #[serde(default)]
    pub base: u64,
    pub bytes: u64,
    /// In bits.
    pub width: u32,
    #[serde(default = "one")]
    pub ports: u32,
    /// In cycles.
    pub latency: u32,
    /// The size of each on-chip copy.
    pub cache_bytes: u32,
}

fn one() -> u32 {
    1
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, tag = "kind", rename_all = "lowercase")]
pub enum Connection {
    Sim {},
    #[serde(alias = "UART")]
    Uart {
        path: PathBuf,
        baud: u32,
    },
    #[serde(alias = "XDMA")]
    Xdma {
        path: PathBuf,
    },
    #[serde(alias = "UIO")]
    Uio {
        path: PathBuf,
    },
}

/// The balls of the package that a bitstream uses.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub clock: String,
    pub clock_mhz: u32,
    pub receive: String,
    pub transmit: String,
}

impl Platform {
    /// A shipped platform by its name, or the one in a file.
    pub fn find(name: &str) -> Result<Self> {
        if let Some((name, text)) = SHIPPED.iter().find(|(shipped, _)| shipped.eq_ignore_ascii_case(name)) {
            return Self::parse(name, text);
        }
        let mut text = String::new();
        File::open(name).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)).map_err(
            |error| {
                let names = SHIPPED.map(|(name, _)| format!("`{name}`")).join(", ");
                let message =
                    format!("cannot read the platform `{name}`: {error}; use {names} or a TOML file");
                Error::invalid(&Loc::default(), message)
            },
        )?;
        Self::parse(name, &text)
    }

    /// Reads a description, which errors call `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let source = Arc::new(Source { name: name.into(), first_line: 1, text: text.into() });
        let refuse = |message: &str| Error::invalid(&Loc::new(&source, 0, 0), message);
        let misread = |error: toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            let loc = Loc::new(&source, before.matches('\n').count() as u32 + 1, column as u32);
            Error::invalid(&loc, error.message())
        };
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(refuse("a platform description may have 1 MiB at most"));
        }
        // The version comes first, since a later one may have other keys.
        match text.parse::<toml::Table>().map_err(misread)?.get("version").and_then(toml::Value::as_integer) {
            Some(VERSION) => {}
            Some(other) => return Err(refuse(&format!("this Trefoil reads version {VERSION}, not {other}"))),
            None => {
                return Err(refuse(&format!(
                    "a platform description starts with `version = {VERSION}`, a number without quotes"
                )));
            }
        }
        let platform = Self { name: name.into(), ..toml::from_str(text).map_err(misread)? };
        platform.flaw().map_or(Ok(platform), |flaw| Err(refuse(flaw)))
    }

    fn flaw(&self) -> Option<&'static str> {
        let Memory { base, bytes, width, ports, latency, cache_bytes } = self.memory;
        let is_power_in = |value: u32, low, high| value.is_power_of_two() && (low..=high).contains(&value);
        // These go into the scripts of other tools.
        let is_word = |text: &String| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let pins = self.pins.iter().flat_map(|pins| [&pins.clock, &pins.receive, &pins.transmit]);
        let balls: Vec<_> = pins.clone().map(|ball| ball.to_ascii_uppercase()).collect();
        let mut words = [&self.part.name].into_iter().chain(&self.part.package).chain(pins);
        let baud = if let Connection::Uart { baud, .. } = self.link { baud } else { 1200 };
        let rules = [
            ((1..=1000).contains(&self.clock_mhz), "`clock_mhz` must be from 1 to 1000"),
            (is_power_in(width, 64, 1024), "`memory.width` must be 64, 128, 256, 512 or 1024"),
            ((1..=16).contains(&ports), "`memory.ports` must be from 1 to 16"),
            ((1..=1000).contains(&latency), "`memory.latency` must be from 1 to 1000"),
            (
                is_power_in(cache_bytes, 1 << 10, 1 << 22),
                "`memory.cache_bytes` must be a power of two from 1024 to 4194304",
            ),
            (
                bytes >= 4096 && (base | bytes) % 4096 == 0,
                "`memory.base` and `memory.bytes` must be multiples of 4096",
            ),
            (base.saturating_add(bytes) <= 1 << 48, "the memory must end within 48 bits of address"),
            (
                !matches!(self.link, Connection::Uart { .. }) || ports == 1 && base == 0 && bytes <= 1 << 32,
                "behind a `uart` link the memory has one port, starts at 0, and has 4 GiB at most",
            ),
            (
                self.pins.as_ref().is_none_or(|pins| (8..=400).contains(&pins.clock_mhz)),
                "`pins.clock_mhz` must be from 8 to 400, which is what the PLL takes",
            ),
            (
                balls.iter().enumerate().all(|(at, ball)| !balls[..at].contains(ball)),
                "the `pins` must differ",
            ),
            (
                words.all(is_word),
                "names of parts, packages and pins may only have letters, digits and inner `-`",
            ),
            (
                baud >= 1200 && u64::from(baud) * 8 <= u64::from(self.clock_mhz) * 1_000_000,
                "`link.baud` must be from 1200 to an eighth of the clock",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| flaw)
    }
}

impl Memory {
    /// The bits of a byte's address. There are enough for a cache of any size to have a tag.
    pub fn address_bits(&self) -> u32 {
        bits_for(self.base + self.bytes - 1).max(self.cache_bytes.ilog2() + 3).max(16)
    }

    /// The bytes of a word on the bus.
    pub fn word_bytes(&self) -> u32 {
        self.width / 8
    }

    /// The words in a long burst.
    pub fn burst_words(&self) -> u32 {
        (256 / self.word_bytes()).clamp(4, 8)
    }
}
