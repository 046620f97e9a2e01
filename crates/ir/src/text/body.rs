//! Parses one function: its header, its regions and the instructions that own them.
//!
//! Most type errors are left to the verifier, so that each rule is written once.

use super::{
    cursor::Cursor,
    lexer::{Kind, Token},
    outline::{MODIFIERS, expect_function_or_end, modifiers},
    scope::{Binding, Scope},
};
use crate::{
    Binary, Builder, Compare, FuncId, Function, Loc, MAX_INSTRUCTIONS, MAX_NESTING, Module, Op, Reducer,
    Region, Result, Scalar, Source, Type, Value, Values,
    verify::{list_types, too_deep, too_long},
};
use std::{collections::HashMap, sync::Arc};

/// What the functions of a file share.
#[derive(Default)]
pub(super) struct Context<'a> {
    pub module: Module,
    pub functions: HashMap<&'a str, FuncId>,
    /// Whether what only the compiler may write is taken.
    is_dump: bool,
    /// Whether `at` counts. If not, everything is located in the file itself.
    stated_locations: bool,
    stated_files: HashMap<String, Arc<Source>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(is_dump: bool, stated_locations: bool) -> Self {
        Self { is_dump, stated_locations, ..Self::default() }
    }

    pub(super) fn define(&mut self, name: &'a str, function: Function) {
        self.functions.insert(name, self.module.functions.push(function));
    }
}

pub(super) struct FunctionParser<'a, 'c> {
    pub cursor: Cursor<'a>,
    pub context: &'c mut Context<'a>,
    pub builder: Builder,
    pub scope: Scope<'a>,
    all_fast: bool,
    /// The file of a location that names none.
    default_file: Option<Arc<Source>>,
}

/// An instruction up to its operands.
pub(super) struct Head<'a> {
    results: Vec<Token<'a>>,
    pub mnemonic: Token<'a>,
    pub loc: Loc,
    fast: bool,
}

/// An instruction with regions, up to the first `{`.
struct Opening<'a> {
    op: Op,
    operands: Values,
    /// The names that the region starts with.
    params: Vec<(Token<'a>, Type)>,
    /// The types that it should yield, as far as they are known.
    yields: Vec<Type>,
    scope_mark: usize,
}

impl<'a, 'c> FunctionParser<'a, 'c> {
    pub(super) fn parse(mut cursor: Cursor<'a>, context: &'c mut Context<'a>) -> Result<Function> {
        let modifiers = modifiers(&mut cursor);
        let modifier = |word| modifiers.iter().find(|token| token.text == word);
        let [cold, all_fast, overlapping] = MODIFIERS.map(|word| modifier(word).is_some());
        cursor.expect("fn")?;
        let name = cursor.take();
        let builder = Builder::new(cursor.spelling(name)?, cursor.loc(name));
        let default_file = builder.loc.source.clone();
        let mut parser = Self { cursor, context, builder, scope: Scope::default(), all_fast, default_file };
        if let Some(&word) = modifier("overlapping") {
            parser.expect_dump(word, "remove it")?;
        }
        parser.params()?;
        let result_types = parser.result_types()?;
        let loc = parser.location("at")?.unwrap_or_else(|| parser.cursor.loc(name));
        parser.default_file = loc.source.clone().or(parser.default_file);

        parser.cursor.expect("{")?;
        parser.instructions()?;
        let results = parser.returned(&result_types)?;
        expect_function_or_end(&parser.cursor)?;
        Ok(Function { cold, overlapping, loc, ..parser.builder.finish(&results) })
    }

    /// Refuses `word` in a user's file.
    pub(super) fn expect_dump(&self, word: Token, help: &str) -> Result<()> {
        if self.context.is_dump {
            return Ok(());
        }
        Err(self.cursor.error(word, format!("only the compiler may write `{}`: {help}", word.text)))
    }

    fn params(&mut self) -> Result<()> {
        self.cursor.expect("(")?;
        while self.cursor.list_goes_on(")", self.builder.params().is_empty())? {
            let name = self.cursor.take_kind(Kind::Name('%'), "a parameter, such as `%x: mut [f32]`")?;
            self.cursor.expect(":")?;
            let mutable = self.cursor.eat("mut");
            let param = self.builder.param(self.cursor.ty()?, mutable);
            self.define(name, param)?;
        }
        Ok(())
    }

    fn result_types(&mut self) -> Result<Vec<Type>> {
        let mut types = Vec::new();
        while self.cursor.eat(if types.is_empty() { "->" } else { "," }) {
            types.push(self.cursor.ty()?);
        }
        Ok(types)
    }

    /// The end of the function's body.
    fn returned(&mut self, declared: &[Type]) -> Result<Values> {
        let end = self.cursor.next;
        let results = self.handed_back("return", declared)?;
        let found = self.builder.types(&results);
        if found != declared {
            let (declared, found) = (list_types(declared), list_types(&found));
            return Err(self.cursor.error(end, format!("the function must return {declared}, not {found}")));
        }
        self.cursor.expect("}").map(|()| results)
    }

    /// The values after `return` or `yield`, if the region has that.
    fn handed_back(&mut self, keyword: &str, hints: &[Type]) -> Result<Values> {
        let mut values = Values::new();
        if !self.cursor.is("}") && !self.cursor.eat(keyword) {
            return Err(self.cursor.unexpected(&format!("an instruction, `{keyword}` or `}}`")));
        }
        while if values.is_empty() { self.at_operand() } else { self.cursor.eat(",") } {
            values.push(self.value(hints.get(values.len()).copied())?);
        }
        Ok(values)
    }

    fn define(&mut self, name: Token<'a>, value: Value) -> Result<()> {
        if !name.text[1..].bytes().all(|byte| byte.is_ascii_digit()) {
            self.builder.set_name(value, self.cursor.spelling(name)?);
        }
        self.scope.define(&self.cursor, name, Binding::Value(value))
    }

    /// The location after `keyword`, if one stands here.
    pub(super) fn location(&mut self, keyword: &str) -> Result<Option<Loc>> {
        if !self.cursor.eat(keyword) {
            return Ok(None);
        }
        let mut loc = Loc::default();
        if !self.cursor.eat("none") {
            loc.source = Some(self.file()?);
            loc.line = self.cursor.count("a line number")?;
            loc.column = if self.cursor.eat(":") { self.cursor.count("a column number")? } else { 0 };
        }
        Ok(self.context.stated_locations.then_some(loc))
    }

    fn file(&mut self) -> Result<Arc<Source>> {
        if self.cursor.next.kind != Kind::String {
            return self.default_file.clone().ok_or_else(|| self.cursor.missing("a file's name in quotes"));
        }
        let name = self.cursor.string()?;
        self.cursor.expect(":")?;
        let new = |name: &String| Arc::new(Source { name: name.clone(), first_line: 1, text: String::new() });
        Ok(self.context.stated_files.entry(name).or_insert_with_key(new).clone())
    }

    // `instructions`, `nested` and `region` recurse, so they leave all that they can to others.

    fn instructions(&mut self) -> Result<()> {
        while let Some(mut head) = self.head()? {
            match head.mnemonic.text {
                "if" | "loop" | "for" | "parallel" | "block" | "scope" | "spawn" => self.nested(&mut head)?,
                _ => self.simple(&mut head)?,
            }
        }
        Ok(())
    }

    fn nested(&mut self, head: &mut Head<'a>) -> Result<()> {
        let mut opening = self.opening(head)?;
        let mut regions = vec![self.region(&opening)?];
        if opening.op == Op::If {
            opening.yields = self.builder.types(&self.builder[regions[0]].yields);
            regions.push(match self.cursor.eat("else") {
                true => self.region(&opening)?,
                false => self.builder.region(&[], |_, _| Vec::new()),
            });
        }
        self.append(head, opening.op, &opening.operands, &regions)
    }

    fn region(&mut self, opening: &Opening<'a>) -> Result<Region> {
        self.begin_region(opening)?;
        self.instructions()?;
        self.end_region(opening)
    }

    fn head(&mut self) -> Result<Option<Head<'a>>> {
        let mut results = Vec::new();
        if self.cursor.next.kind == Kind::Name('%') {
            while results.is_empty() || self.cursor.eat(",") {
                results.push(self.cursor.take_kind(Kind::Name('%'), "a name for a result")?);
            }
            self.cursor.expect("=")?;
        } else if self.cursor.next.kind != Kind::Word
            || matches!(self.cursor.next.text, "yield" | "return" | "fn")
        {
            return Ok(None);
        }
        let fast = self.cursor.eat("fast") || self.all_fast;
        let mnemonic = self.cursor.take_kind(Kind::Word, "an operation")?;
        let loc = self.cursor.loc(mnemonic);
        if self.builder.inst_count() >= MAX_INSTRUCTIONS {
            return Err(too_long(&loc));
        }
        Ok(Some(Head { results, mnemonic, loc, fast }))
    }

    /// Reads the location that may follow the operands.
    pub(super) fn locate(&mut self, head: &mut Head) -> Result<()> {
        if let Some(loc) = self.location("at")? {
            head.loc = loc;
        }
        Ok(())
    }

    /// Adds the instruction, and names its results.
    pub(super) fn append(
        &mut self,
        head: &Head<'a>,
        op: Op,
        operands: &[Value],
        regions: &[Region],
    ) -> Result<()> {
        (self.builder.loc, self.builder.fast) = (head.loc.clone(), head.fast);
        let results = match op {
            Op::Call(callee) => {
                self.builder.call(callee, operands, &self.context.module[callee].result_types())
            }
            _ => self.builder.push(op, operands, regions),
        };
        // Results that nothing uses need no names.
        if !head.results.is_empty() && head.results.len() != results.len() {
            let (mnemonic, types) = (head.mnemonic.text, list_types(&self.builder.types(&results)));
            let message = format!("`{mnemonic}` gives {types}, so there must be a name for each and no more");
            return Err(self.cursor.error(head.results[0], message));
        }
        head.results.iter().zip(results).try_for_each(|(&name, value)| self.define(name, value))
    }

    fn opening(&mut self, head: &mut Head) -> Result<Opening<'a>> {
        if self.builder.open_regions().len() > MAX_NESTING {
            return Err(too_deep(&head.loc));
        }
        let scope_mark = self.scope.open();
        let mut opening = Opening {
            op: Op::If,
            operands: Values::new(),
            params: Vec::new(),
            yields: Vec::new(),
            scope_mark,
        };
        match head.mnemonic.text {
            "if" => opening.operands.push(self.value_of(Scalar::Bool)?),
            "scope" => opening.op = Op::Scope,
            "spawn" => opening.op = self.task()?,
            "loop" => {
                opening.op = Op::Loop;
                self.carried(&mut opening)?;
            }
            "for" => {
                opening.op = Op::For;
                self.range(&mut opening)?;
                self.carried(&mut opening)?;
            }
            "parallel" => {
                self.range(&mut opening)?;
                opening.op = Op::Parallel(self.reducers(&mut opening.operands)?);
                opening.yields = self.builder.types(&opening.operands[2..]);
            }
            _ => {
                let name = self.cursor.take_kind(Kind::Name('\''), "a label, such as `'done`")?;
                let label = self.builder.label();
                self.scope.define(&self.cursor, name, Binding::Label(label))?;
                opening.op = Op::Block(label);
            }
        }
        self.locate(head).map(|()| opening)
    }

    fn range(&mut self, opening: &mut Opening<'a>) -> Result<()> {
        let index = self.cursor.take_kind(Kind::Name('%'), "a name for the index")?;
        self.cursor.expect("in")?;
        let start = self.operand()?;
        self.cursor.expect("..")?;
        let end = self.operand()?;
        opening.operands = self.resolve_alike(&[start, end], Some(Scalar::U64.into()))?;
        opening.params.push((index, self.builder.ty(opening.operands[0])));
        Ok(())
    }

    fn carried(&mut self, opening: &mut Opening<'a>) -> Result<()> {
        let any = self.cursor.eat("(");
        while any && self.cursor.list_goes_on(")", opening.yields.is_empty())? {
            let name = self.cursor.take_kind(Kind::Name('%'), "a carried value, such as `%sum = 0u32`")?;
            self.cursor.expect("=")?;
            let initial = self.value(None)?;
            opening.operands.push(initial);
            opening.params.push((name, self.builder.ty(initial)));
            opening.yields.push(self.builder.ty(initial));
        }
        Ok(())
    }

    fn reducers(&mut self, operands: &mut Values) -> Result<Vec<Reducer>> {
        let mut reducers = Vec::new();
        let any = self.cursor.eat("(");
        while any && self.cursor.list_goes_on(")", reducers.is_empty())? {
            let start = self.cursor.next;
            if self.cursor.eat("best") {
                let beats = self.cursor.one_of(Compare::ALL, Compare::name)?;
                self.cursor.expect("(")?;
                let initial = self.arguments(&[])?;
                let short = || self.cursor.error(start, "`best` takes (taken, key, payloads...)");
                reducers
                    .push(Reducer::Best { beats, payloads: initial.len().checked_sub(2).ok_or_else(short)? });
                operands.extend(initial);
            } else {
                reducers.push(Reducer::Fold(self.cursor.one_of(Binary::ALL, Binary::name)?));
                operands.push(self.value(None)?);
            }
        }
        Ok(reducers)
    }

    fn begin_region(&mut self, opening: &Opening<'a>) -> Result<()> {
        self.cursor.expect("{")?;
        let params = self.builder.begin(&opening.params.iter().map(|&(_, ty)| ty).collect::<Vec<_>>());
        opening.params.iter().zip(params).try_for_each(|(&(name, _), param)| self.define(name, param))
    }

    fn end_region(&mut self, opening: &Opening) -> Result<Region> {
        let mut yields = self.handed_back("yield", &opening.yields)?;
        if matches!(opening.op, Op::Loop | Op::For) {
            let again = if self.cursor.eat("while") {
                self.value_of(Scalar::Bool)?
            } else if opening.op == Op::For {
                self.builder.literal(true)
            } else {
                return Err(self.cursor.unexpected("`yield ... while CONDITION`, which ends a `loop`"));
            };
            yields.insert(0, again);
        }
        self.cursor.expect("}")?;
        self.scope.close(opening.scope_mark);
        Ok(self.builder.end(&yields))
    }
}
