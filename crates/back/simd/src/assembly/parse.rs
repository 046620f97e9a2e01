//! Reads assembly, for one configuration of the processor.

use super::{Assembly, Datum, Line, Message, Parameter, VERSION};
use crate::{
    Config,
    isa::{Instr, Label, Opcode, Operand, Reg},
};
use foldhash::HashMap;
use std::{fs::File, io::Read, path::Path, sync::Arc};
use trefoil_ir::{
    Constant, Error, FaultKind, Loc, Piece, Result, Scalar, Source, Template, Type,
    text::{MAX_FILE_BYTES, unquote},
};
use trefoil_runtime::Site;

/// The most that `.align` can promise, since a program starts at a multiple of this.
const MAX_ALIGNMENT: u32 = 64;
/// The most arrays that one request may keep.
const MAX_KEPT: u32 = 1024;

struct Parser<'a> {
    assembly: Assembly,
    config: &'a Config,
    /// Of the last token.
    loc: Loc,
    line: &'a str,
    rest: &'a str,
    labels: HashMap<&'a str, Label>,
    /// For each label, where it was first named, unless it is defined.
    undefined: Vec<Option<Loc>>,
    constants: HashMap<Label, u32>,
    is_in_data: bool,
}

impl Assembly {
    /// Reads a file of assembly.
    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let (name, mut text) = (path.display().to_string(), String::new());
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut text))
            .map_err(|error| Error::invalid(&Loc::default(), format!("cannot read {name}: {error}")))?;
        Self::parse(&name, &text, config)
    }

    /// The same for its text. Errors call it `name`.
    pub fn parse(name: &str, text: &str, config: &Config) -> Result<Self> {
        if text.len() > MAX_FILE_BYTES {
            let message = format!("{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Error::invalid(&Loc::default(), message));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let source = Arc::new(Source { name: name.into(), first_line: 1, text });
        let (assembly, labels, undefined, constants) = Default::default();
        let loc = Loc::new(&source, 1, 1);
        let mut parser = Parser {
            assembly,
            config,
            loc,
            line: "",
            rest: "",
            labels,
            undefined,
            constants,
            is_in_data: false,
        };
        let mut has_version = false;
        for (line, number) in source.text.lines().zip(1..) {
            (parser.line, parser.rest, parser.loc.line) = (line, line, number);
            if parser.peek().is_some() {
                if has_version { parser.statement() } else { parser.version() }?;
                has_version = true;
            }
            if let Some(extra) = parser.next() {
                return parser.fail(format!("expected the end of the line, but found `{extra}`"));
            }
        }
        if parser.assembly.loc.source.is_none() {
            return Err(Error::invalid(
                &Loc::new(&source, 1, 1),
                "a program needs `.version 1` and `.function NAME`",
            ));
        }
        let missing = parser
            .undefined
            .iter()
            .zip(&parser.assembly.symbols)
            .find_map(|(loc, name)| loc.as_ref().zip(Some(name)));
        missing.map_or(Ok(()), |(loc, name)| Err(Error::invalid(loc, format!("`{name}` is not defined"))))?;
        Ok(parser.assembly)
    }
}

fn register(word: &str) -> Option<(u32, bool)> {
    let (file, digits) =
        word.split_at_checked(1).filter(|(_, digits)| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    let is_vector =
        ["s", "v"].iter().position(|own| own.eq_ignore_ascii_case(file)).filter(|_| !digits.is_empty())?;
    Some((digits.parse().unwrap_or(u32::MAX), is_vector == 1))
}

fn is_hexadecimal(number: &str) -> bool {
    number.starts_with("0x") || number.starts_with("0X")
}

/// Whether a program may define this as a symbol.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
        && register(word).is_none()
        && !word.eq_ignore_ascii_case("elements")
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Error::invalid(&self.loc, message))
    }

    /// A word, a string, or one sign.
    fn peek(&self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let first = rest.chars().next().filter(|&first| first != ';' && !rest.starts_with("//"))?;
        let is_in_word = |c: char| c.is_alphanumeric() || "_.".contains(c);
        let mut before = ' ';
        let end = rest.char_indices().skip(1).find(|&(_, c)| {
            let ends = match first {
                '"' => c == '"' && before != '\\',
                // The sign of an exponent.
                '0'..='9' if "+-".contains(c) => !"eE".contains(before) || is_hexadecimal(rest),
                _ => !is_in_word(first) || !is_in_word(c),
            };
            before = if before == '\\' { ' ' } else { c };
            ends
        });
        Some(&rest[..end.map_or(rest.len(), |(at, _)| at + usize::from(first == '"'))])
    }

    fn next(&mut self) -> Option<&'a str> {
        let (token, rest) = (self.peek(), self.rest.trim_start());
        // Counting in a very long line would take time with the square of it.
        let start = self.line.len() - rest.len();
        self.loc.column = if start < 1000 { self.line[..start].chars().count() as u32 + 1 } else { 0 };
        self.rest = &rest[token?.len()..];
        token
    }

    fn eat(&mut self, word: &str) -> bool {
        self.peek().is_some_and(|token| token.eq_ignore_ascii_case(word)) && self.next().is_some()
    }

    /// What `read` makes of the next token.
    fn take<T>(&mut self, expected: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        match self.next() {
            Some(token) => {
                read(token).map_or_else(|| self.fail(format!("expected {expected}, but found `{token}`")), Ok)
            }
            None => self.fail(format!("expected {expected} before the end of the line")),
        }
    }

    fn version(&mut self) -> Result<()> {
        self.take("`.version 1` first", |word| word.eq_ignore_ascii_case(".version").then_some(()))?;
        match self.count()? {
            VERSION => Ok(()),
            other => self.fail(format!("this Trefoil reads version {VERSION} of assembly, not {other}")),
        }
    }

    fn label(&mut self, name: &'a str) -> Label {
        *self.labels.entry(name).or_insert_with(|| {
            self.undefined.push(Some(self.loc.clone()));
            self.assembly.label(name.into())
        })
    }

    fn define(&mut self, name: &'a str) -> Result<Label> {
        if !is_name(name) {
            return self.fail(format!("`{name}` cannot be a name"));
        }
        let label = self.label(name);
        match self.undefined[label.0 as usize].take() {
            Some(_) => Ok(label),
            None => self.fail(format!("`{name}` is defined twice")),
        }
    }

    fn definition(&mut self) -> Result<Label> {
        self.take("a name", Some).and_then(|name| self.define(name))
    }

    fn statement(&mut self) -> Result<()> {
        while let Some(word) = self.next() {
            if self.peek() == Some(":") {
                let label = self.define(word)?;
                self.next();
                match self.is_in_data {
                    true => self.assembly.data.push(Datum::Label(label)),
                    false => self.assembly.code.push(Line::Label(label)),
                }
            } else if let Some(directive) = word.strip_prefix('.') {
                return self.directive(&directive.to_ascii_lowercase());
            } else {
                return self.instruction(word);
            }
        }
        Ok(())
    }

    fn directive(&mut self, directive: &str) -> Result<()> {
        match directive {
            "code" | "data" => self.is_in_data = directive == "data",
            "function" if self.assembly.loc.source.is_some() => {
                return self.fail("a file holds one function");
            }
            "function" => {
                self.assembly.loc = self.loc.clone();
                let is_quoted = self.peek().is_some_and(|name| name.starts_with('"'));
                self.assembly.name =
                    if is_quoted { self.string()? } else { self.take("a name", Some)?.into() };
            }
            "elements" => match (self.count()?, self.config.elements) {
                (wanted, there) if wanted == there => self.assembly.elements = Some(wanted),
                (wanted, there) => {
                    return self.fail(format!("this is for `pes={wanted}`, and the device has {there}"));
                }
            },
            "parameter" => {
                let (label, is_mutable) = (self.definition()?, self.eat("mut"));
                let ty = if self.eat("[") { Type::Array(self.scalar()?) } else { self.scalar()?.into() };
                if ty.is_array() {
                    self.take("`]`", |sign| (sign == "]").then_some(()))?;
                } else if is_mutable {
                    return self.fail("only an array can be `mut`");
                }
                self.assembly.parameters.push(Parameter { label, ty, is_mutable });
            }
            "result" => {
                let result = (self.definition()?, self.scalar()?);
                self.assembly.results.push(result);
            }
            "set" => {
                let (label, _, value) = (self.definition()?, self.eat(","), self.count()?);
                self.constants.insert(label, value);
                self.assembly.constants.push((label, value));
            }
            "print" | "fault" | "allocate" => {
                let message = (self.definition()?, self.message(directive)?);
                self.assembly.messages.push(message);
            }
            "host" => {
                return self
                    .fail("a host function is part of a Rust or Java program, so assembly cannot call it");
            }
            _ => return self.datum(directive),
        }
        Ok(())
    }

    fn datum(&mut self, directive: &str) -> Result<()> {
        let ty = Scalar::ALL.into_iter().find(|ty| ty.name() == directive);
        if ty.is_none() && !["align", "zero"].contains(&directive) {
            return self.fail(format!("there is no directive `.{directive}`"));
        } else if !self.is_in_data {
            return self.fail(format!("`.{directive}` belongs after `.data`"));
        }
        loop {
            let datum = match ty {
                None if directive == "zero" => Datum::Zeros(self.count()?.into()),
                None => match self.count()? {
                    bytes if bytes.is_power_of_two() && bytes <= MAX_ALIGNMENT => Datum::Align(bytes),
                    _ => return self.fail(format!("an alignment is a power of two up to {MAX_ALIGNMENT}")),
                },
                Some(Scalar::U32) => match self.expression()? {
                    Operand::Symbol(label, added) => Datum::Address(label, added),
                    word => Datum::Bytes(Scalar::U32, word.number().unwrap_or_default().to_le_bytes().into()),
                },
                Some(ty) => {
                    let sign = if self.eat("-") { "-" } else { "" };
                    let number = self.take(&format!("a value of the type {ty}"), |text| {
                        Constant::parse(ty, &format!("{sign}{}", text.to_ascii_lowercase()))
                    })?;
                    Datum::Bytes(ty, number.bits().to_le_bytes()[..ty.bytes() as usize].into())
                }
            };
            match (self.assembly.data.last_mut(), datum) {
                (Some(Datum::Bytes(own, bytes)), Datum::Bytes(ty, more)) if *own == ty => bytes.extend(more),
                (_, datum) => self.assembly.data.push(datum),
            }
            if ty.is_none() || !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn message(&mut self, directive: &str) -> Result<Message> {
        if directive == "allocate" {
            return match (self.scalar()?, self.count()?) {
                (element, kept @ ..=MAX_KEPT) => Ok(Message::Allocate(element, kept)),
                _ => self.fail(format!("a request may keep {MAX_KEPT} arrays at most")),
            };
        }
        let find =
            |word: &str| FaultKind::ALL.iter().copied().find(|kind| kind.name().eq_ignore_ascii_case(word));
        let kind = (directive == "fault")
            .then(|| self.take("`index`, `division`, `assertion` or `race`", find))
            .transpose()?;
        let (template, own_place, mut types) = (self.template()?, self.loc.clone(), Vec::new());
        while self
            .peek()
            .is_some_and(|word| !["at", "other"].iter().any(|end| end.eq_ignore_ascii_case(word)))
        {
            types.push(self.scalar()?);
            self.eat(",");
        }
        template.check(&types).map_err(|cause| Error::invalid(&own_place, cause))?;
        let (loc, other) = (self.place("at")?.unwrap_or(own_place), self.place("other")?.unwrap_or_default());
        Ok(Message::Site(Site {
            kind,
            message: Arc::new(trefoil_ir::Message { template, loc, other }),
            types,
        }))
    }

    fn place(&mut self, word: &str) -> Result<Option<Loc>> {
        if !self.eat(word) {
            return Ok(None);
        }
        let source = Arc::new(Source { name: self.string()?, first_line: 1, text: String::new() });
        Ok(Some(Loc::new(&source, self.count()?, self.count()?)))
    }

    fn template(&mut self) -> Result<Template> {
        let is_quoted = |text: &&str| text.len() > 1 && text.starts_with('"') && text.ends_with('"');
        unquote(self.take("a text in quotes", |text| Some(text).filter(is_quoted))?)
            .or_else(|cause| self.fail(cause))
    }

    fn string(&mut self) -> Result<String> {
        match &self.template()?.0[..] {
            [] => Ok(String::new()),
            [Piece::Text(text)] => Ok(text.clone()),
            _ => self.fail("a name has no holes; write `{{` for a brace"),
        }
    }

    fn scalar(&mut self) -> Result<Scalar> {
        self.take("a type such as `u32`", |word| {
            Scalar::ALL.into_iter().find(|ty| ty.name().eq_ignore_ascii_case(word))
        })
    }

    fn count(&mut self) -> Result<u32> {
        let value = self.expression()?;
        value.number().map_or_else(
            || self.fail("this must be a number, or a name that `.set` has given one before"),
            Ok,
        )
    }

    /// A sum of products of numbers, to which one symbol may be added. It wraps around.
    fn expression(&mut self) -> Result<Operand> {
        let (mut symbol, mut sum, mut is_negative) = (None, 0_u32, self.eat("-"));
        loop {
            let (mut factors, mut product) = (0, if is_negative { u32::MAX } else { 1 });
            while factors == 0 || self.eat("*") {
                factors += 1;
                match self.factor()? {
                    Operand::Symbol(label, _)
                        if product == 1 && self.peek() != Some("*") && symbol.is_none() =>
                    {
                        (symbol, product) = (Some(label), 0);
                    }
                    Operand::Number(number) => product = product.wrapping_mul(number),
                    _ => {
                        return self.fail(
                            "numbers may be added to one address, but nothing else is done with those",
                        );
                    }
                }
            }
            sum = sum.wrapping_add(product);
            is_negative = self.eat("-");
            if !is_negative && !self.eat("+") {
                return Ok(symbol.map_or(sum.into(), |label| Operand::Symbol(label, sum)));
            }
        }
    }

    fn factor(&mut self) -> Result<Operand> {
        if self.eat("elements") {
            return Ok(self.config.elements.into());
        } else if self.peek().is_some_and(is_name) {
            let name = self.take("a name", Some)?;
            let label = self.label(name);
            return Ok(self.constants.get(&label).map_or(label.into(), |&value| value.into()));
        }
        let number =
            |text: &str| Some(Constant::parse(Scalar::U32, &text.to_ascii_lowercase())?.bits() as u32);
        self.take("a name, or a whole number of 32 bits", number).map(Operand::Number)
    }

    /// The bits of an `f32`, if one comes next. Where one is expected, it needs no point or exponent.
    fn float(&mut self, is_expected: bool) -> Option<Operand> {
        let (before, sign) = (self.rest, if self.eat("-") { "-" } else { "" });
        let is_float = |text: &&str| {
            text.starts_with(|c: char| c.is_ascii_digit())
                && !is_hexadecimal(text)
                && (is_expected || text.contains(['.', 'e', 'E']))
        };
        let float = self
            .next()
            .filter(is_float)
            .and_then(|text| Constant::parse(Scalar::F32, &format!("{sign}{text}")));
        self.rest = if float.is_some() { self.rest } else { before };
        float.map(|float| (float.bits() as u32).into())
    }

    fn register(&mut self, spec: &str) -> Result<Reg> {
        let (number, is_vector) = self.take("a register", register)?;
        let count = self.config.registers();
        match spec.as_bytes() {
            _ if number >= count => {
                self.fail(format!("this processor's registers have numbers below {count}"))
            }
            [b's', _] if is_vector => self.fail("this operand must be a scalar"),
            [b'v', _] if !is_vector => self.fail("this operand must be a vector"),
            [.., b'd'] if is_vector && number == 0 => {
                self.fail("`v0` holds each element's number, and cannot be written")
            }
            _ => Ok(Reg::new(number, is_vector)),
        }
    }

    fn instruction(&mut self, word: &str) -> Result<()> {
        let Some(&op) = Opcode::ALL.iter().find(|op| op.definition().mnemonic.eq_ignore_ascii_case(word))
        else {
            return self.fail(format!("there is no instruction `{word}`"));
        };
        let (mut instr, operands) = (Instr::new(op), op.definition().operands);
        if self.is_in_data {
            return self.fail("an instruction belongs after `.code`");
        } else if op.unit().is_float() && !self.config.has_floats {
            return self.fail(format!("`{word}` needs a processor with `floats=hard`"));
        }
        for (at, spec) in operands.iter().enumerate() {
            if spec.ends_with('m') && self.peek().is_none() {
                break;
            } else if at > 0 {
                let form = operands
                    .iter()
                    .map(|spec| spec.trim_start_matches(['s', 'v']))
                    .collect::<Vec<_>>()
                    .join(", ");
                self.take(&format!("`,`, as in `{word} {form}`"), |sign| (sign == ",").then_some(()))?;
            }
            match spec.as_bytes()[spec.len() - 1] {
                b'd' => instr.d = self.register(spec)?,
                b'a' => instr.a = self.register(spec)?,
                b'c' | b'm' => instr.c = self.register(spec)?,
                b'b' if self.peek().and_then(register).is_some() => instr.b = self.register(spec)?.into(),
                b'b' => instr.b = self.float(op.unit().is_float()).map_or_else(|| self.expression(), Ok)?,
                _ if self.peek().and_then(register).is_some() => instr.b = self.register("sb")?.into(),
                _ => instr.b = self.expression()?,
            }
            let reads_vector = instr.a.is_vector() || instr.b.is_vector() || instr.c.is_vector();
            if operands[0] == "d" && reads_vector && !instr.d.is_vector() {
                return self.fail(
                    "a scalar cannot be computed from a vector; use `any`, `first` or another reduction",
                );
            }
        }
        self.assembly.code.push(Line::Instr(instr));
        Ok(())
    }
}
