//! Device strings: `KIND[:INDEX][,KEY=VALUE]...`, in any letter case and with spaces around the parts.

use std::{fmt, ops::RangeInclusive};
use trefoil_ir::{Error, Loc, Result};

/// The longest device string, in bytes.
const MAX_LENGTH: usize = 1024;

/// A parsed device string. Each kind of device reads its own keys.
#[derive(Clone, Debug)]
pub struct Spec {
    text: String,
    /// What errors call the text.
    origin: &'static str,
    kind: Word,
    index: Option<(u32, Word)>,
    options: Vec<(Word, Word)>,
}

/// A part of the string, trimmed and in lower case.
#[derive(Clone, Debug)]
struct Word {
    text: String,
    /// Where it starts in the string, in bytes.
    offset: usize,
}

impl Word {
    fn new(text: &str, offset: usize) -> Self {
        let spaces = text.len() - text.trim_start().len();
        Self { text: text.trim().to_ascii_lowercase(), offset: offset + spaces }
    }

    /// The words before and after the first `separator`.
    fn split(&self, separator: char) -> Option<(Self, Self)> {
        let (before, after) = self.text.split_once(separator)?;
        Some((Self::new(before, self.offset), Self::new(after, self.offset + before.len() + 1)))
    }
}

impl Spec {
    /// Parses a device string.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_from("device string", text)
    }

    /// Parses a device string that errors call `origin`, such as an environment variable's name.
    pub fn parse_from(origin: &'static str, text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            let message = format!("{origin} of {} bytes is over the limit of {MAX_LENGTH}", text.len());
            return Err(Error::invalid(&Loc::default(), message));
        }
        let mut parts = text.split(',').scan(0, |offset, part| {
            Some(Word::new(part, std::mem::replace(offset, *offset + part.len() + 1)))
        });
        let kind = parts.next().expect("splitting gives at least one part");
        let mut spec = Self { text: text.to_owned(), origin, kind, index: None, options: Vec::new() };
        if let Some((kind, index)) = spec.kind.split(':') {
            let cause = "the index after `:` must be a whole number, as in `cpu:0`; options follow a comma";
            spec.index = Some((index.text.parse().map_err(|_| spec.error(&index, cause))?, index));
            spec.kind = kind;
        }
        if spec.kind.text.is_empty() || spec.kind.text.contains('=') {
            let cause = "the kind of device comes first and options follow a comma, as in `cpu,threads=4`";
            return Err(spec.error(&spec.kind, cause));
        }
        for part in parts {
            let Some((key, value)) = part.split('=').filter(|(key, _)| !key.text.is_empty()) else {
                return Err(spec.error(&part, "expected KEY=VALUE after the comma, as in `math=fast`"));
            };
            if spec.value(&key.text).is_some() {
                return Err(spec.error(&key, format!("`{}` is given twice", key.text)));
            }
            spec.options.push((key, value));
        }
        Ok(spec)
    }

    /// The kind of device, in lower case.
    pub fn kind(&self) -> &str {
        &self.kind.text
    }

    /// Which device of its kind the string names. Without an index, that is the first.
    pub fn index(&self) -> usize {
        self.index.as_ref().map_or(0, |&(index, _)| index as usize)
    }

    /// Whether the string is a kind and nothing more.
    pub fn is_bare(&self) -> bool {
        self.index.is_none() && self.options.is_empty()
    }

    /// Whether the string gives this key.
    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    /// The same string for the kind and index of `other`, without the keys in `consumed`.
    pub fn delegate(mut self, other: &Self, consumed: &[&str]) -> Self {
        self.kind.text.clone_from(&other.kind.text);
        self.index = other.index.as_ref().map(|&(index, _)| (index, self.kind.clone()));
        self.options.retain(|(key, _)| !consumed.contains(&&*key.text));
        self
    }

    /// The same string with this index, unless it has one.
    pub fn or_index(mut self, index: usize) -> Self {
        self.index.get_or_insert((index as u32, self.kind.clone()));
        self
    }

    /// The same string with this key, unless it has it.
    pub fn or_key(mut self, key: &str, value: usize) -> Self {
        if !self.has(key) {
            self.options.push((Word::new(key, 0), Word::new(&value.to_string(), 0)));
        }
        self
    }

    /// The error for a kind that is not among `kinds`.
    pub fn unknown_kind<'a>(&self, kinds: impl IntoIterator<Item = &'a str>) -> Error {
        let cause = format!("there is no kind of device `{}`; use {}", self.kind(), alternatives(kinds));
        self.error(&self.kind, cause)
    }

    /// Refuses an index other than 0, for a kind of which there is only one.
    pub fn allow_one_device(&self) -> Result<()> {
        match &self.index {
            Some((1.., word)) => {
                Err(self
                    .error(word, format!("there is only one `{}` device, and its index is 0", self.kind())))
            }
            _ => Ok(()),
        }
    }

    /// Refuses any key that is not among `keys`.
    pub fn allow_keys(&self, keys: &[&str]) -> Result<()> {
        let Some((key, _)) = self.options.iter().find(|(key, _)| !keys.contains(&&*key.text)) else {
            return Ok(());
        };
        let keys = alternatives(keys.iter().copied());
        Err(self.error(key, format!("`{}` has no key `{}`; use {keys}", self.kind(), key.text)))
    }

    /// A key's value, as `parse` reads it. `expected` says what it takes.
    pub fn get<T>(&self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.value(key) else { return Ok(None) };
        parse(&value.text).map(Some).ok_or_else(|| match &*value.text {
            "" => self.error(value, format!("`{key}` has no value; use {expected}")),
            text => self.error(value, format!("`{key}` cannot be `{text}`; use {expected}")),
        })
    }

    /// A key's value in its own letter case, as a path needs.
    pub fn verbatim(&self, key: &str) -> Result<Option<&str>> {
        self.get(key, "a name or a path", |text| (!text.is_empty()).then_some(()))?;
        Ok(self.value(key).map(|value| &self.text[value.offset..][..value.text.len()]))
    }

    /// A key's value among named `choices`.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let find = |text: &str| choices.iter().find(|(name, _)| *name == text).map(|&(_, choice)| choice);
        self.get(key, &alternatives(choices.iter().map(|&(name, _)| name)), find)
    }

    /// A key's value as a whole number in `range`.
    pub fn number(&self, key: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.get(key, &expected, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    /// A key's value as a number of bytes.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        let expected =
            "a size above zero such as `1GiB`, `300MB` or `4096` (B, kB, MB, GB, TB, KiB, MiB, GiB, TiB)";
        self.get(key, expected, parse_size)
    }

    fn value(&self, key: &str) -> Option<&Word> {
        self.options.iter().find(|(name, _)| name.text == key).map(|(_, value)| value)
    }

    fn error(&self, place: &Word, cause: impl fmt::Display) -> Error {
        let column = self.text[..place.offset].chars().count() + 1;
        Error::invalid(&Loc::default(), format!("{} `{}`, column {column}: {cause}", self.origin, self.text))
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        if let Some((index, _)) = self.index {
            write!(f, ":{index}")?;
        }
        self.options.iter().try_for_each(|(key, value)| write!(f, ",{}={}", key.text, value.text))
    }
}

/// Reads a size in lower case, such as `1.5gib`.
fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit: u128 = match &text[number.len()..] {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "tib" => 1 << 40,
        _ => return None,
    };
    let number = number.trim_end();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let bytes = digits.checked_mul(unit)? / 10u128.checked_pow(fraction.len() as u32)?;
    u64::try_from(bytes).ok().filter(|&bytes| bytes > 0)
}

/// Lists names as "`a`, `b` or `c`".
pub(crate) fn alternatives<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_spaces_do_not_matter() {
        let spec = Spec::parse(" CPU : 0 , Threads = 4,MEMORY=1.5 GiB ").unwrap();
        assert_eq!(spec.to_string(), "cpu:0,threads=4,memory=1.5 gib");
        assert_eq!(spec.number("threads", 1..=8), Ok(Some(4)));
        assert_eq!(spec.size("memory"), Ok(Some(3 << 29)));
    }

    #[test]
    fn sizes_are_exact_or_refused() {
        assert_eq!(parse_size("300mb"), Some(300_000_000));
        assert_eq!(parse_size("18446744073709551615"), Some(u64::MAX));
        for text in ["", "gib", "0", "-1", "1g", "1e9", "1.2.3kb", ".", "99999999999tib", "nan"] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }

    #[test]
    fn errors_name_the_column() {
        for (text, expected) in [
            ("", "column 1: the kind of device comes first"),
            ("cpu threads=2", "column 1: the kind of device comes first"),
            ("cpu:x", "column 5: the index"),
            ("cpu,", "column 5: expected KEY=VALUE"),
            ("é, =1", "column 4: expected KEY=VALUE"),
            ("cpu,a=1, A=2", "column 10: `a` is given twice"),
        ] {
            let error = Spec::parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
