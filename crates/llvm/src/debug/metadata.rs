//! Reads metadata nodes as lists of fields. The parser skips them, so that plain IR does not pay.

use crate::error::Result;
use crate::limits::NESTING;
use crate::parse::{Cursor, Kind, text_of};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Metadata<'s> {
    nodes: FxHashMap<u32, Node<'s>>,
    /// The `!dbg` and the `!DIAssignID` of the instruction or the `define` that starts at a line.
    pub locations: FxHashMap<u32, u32>,
    pub assignments: FxHashMap<u32, u32>,
    /// Each `!dbg` of the global that is defined at an offset.
    pub globals: FxHashMap<u32, SmallVec<[u32; 1]>>,
    /// The arguments of the debug record, or the call to `llvm.dbg`, that starts at an offset.
    pub records: FxHashMap<u32, Node<'s>>,
    pub units: Vec<u32>,
}

#[derive(Default)]
pub struct Node<'s> {
    /// Such as `DIFile`. A tuple has none.
    pub kind: &'s str,
    pub fields: Vec<(&'s str, Field<'s>)>,
}

pub enum Field<'s> {
    Reference(u32),
    Inline(Node<'s>),
    Text(Cow<'s, str>),
    /// It may have had a type before it.
    Number(i128),
    /// A keyword, or flags.
    Words(Vec<&'s str>),
}

static NOTHING: Node<'static> = Node { kind: "", fields: Vec::new() };

impl<'s> Metadata<'s> {
    pub fn scan(source: &'s str) -> Result<Self> {
        let (mut text, mut metadata) = (Cursor::new(source), Self::default());
        // A `switch` spreads its brackets over many lines, and its metadata follows them.
        let (mut first, mut last_line, mut brackets) = (text.token, 0, 0u32);
        while text.token.kind != Kind::End {
            let token = text.token;
            if token.line != last_line && brackets == 0 {
                first = token;
            }
            last_line = token.line;
            text.advance();
            let next = || text.token.text.parse::<u32>().ok();
            match (token.kind, token.text) {
                (Kind::Punctuation(b'['), _) => brackets += 1,
                (Kind::Punctuation(b']'), _) => brackets = brackets.saturating_sub(1),
                (Kind::Metadata, "dbg") if first.kind == Kind::Global => {
                    metadata.globals.entry(first.offset).or_default().extend(next())
                }
                (Kind::Metadata, "dbg") => {
                    metadata.locations.extend(next().map(|it| (first.line, it)))
                }
                (Kind::Metadata, "DIAssignID") => {
                    metadata.assignments.extend(next().map(|it| (first.line, it)))
                }
                (Kind::Hash, name) if let Some(kind) = name.strip_prefix("dbg_") => {
                    metadata.records.insert(token.offset, Node::read(kind, &mut text, 0)?);
                }
                (Kind::Global, name) if let Some(kind) = name.strip_prefix("llvm.dbg.") => {
                    metadata.records.insert(first.offset, Node::read(kind, &mut text, 0)?);
                }
                (Kind::Metadata, name)
                    if let (Ok(number), true) = (name.parse(), text.eat(b'=')) =>
                {
                    text.eat_word("distinct");
                    let kind = text.token.text;
                    text.advance();
                    metadata.units.extend((kind == "DICompileUnit").then_some(number));
                    metadata.nodes.insert(number, Node::read(kind, &mut text, 0)?);
                }
                _ => {}
            }
        }
        Ok(metadata)
    }

    /// A node that does not exist has no fields.
    pub fn get(&self, number: u32) -> &Node<'s> {
        self.nodes.get(&number).unwrap_or(&NOTHING)
    }

    /// A chain of references that is longer than this runs in a circle.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn resolve<'a>(&'a self, field: Option<&'a Field<'s>>) -> &'a Node<'s> {
        match field {
            Some(&Field::Reference(number)) => self.get(number),
            Some(Field::Inline(node)) => node,
            _ => &NOTHING,
        }
    }

    /// The members of the tuple in a field. A `null` is `None`.
    pub fn list<'a>(
        &'a self,
        node: &'a Node<'s>,
        name: &str,
    ) -> impl Iterator<Item = Option<u32>> + use<'a, 's> {
        self.resolve(node.field(name)).fields.iter().map(|(_, field)| field.reference())
    }

    /// The `DIFile` of a location or a scope.
    pub fn file_of(&self, node: &Node<'s>) -> Option<u32> {
        node.reference("file").or_else(|| self.get(node.reference("scope")?).reference("file"))
    }

    /// The size in bits of a type, if it says.
    pub fn size_of(&self, ty: Option<u32>) -> Option<u32> {
        let base = |node: &&Node<'s>| {
            let is_alias =
                node.kind == "DIDerivedType" || node.has("tag", "DW_TAG_enumeration_type");
            node.reference("baseType").filter(|_| is_alias).map(|it| self.get(it))
        };
        let chain = std::iter::successors(Some(self.get(ty?)), base).take(self.count());
        chain.map(|node| node.word("size")).find(|&size| size > 0)
    }
}

impl Field<'_> {
    pub fn reference(&self) -> Option<u32> {
        if let Self::Reference(number) = *self { Some(number) } else { None }
    }
}

impl<'s> Node<'s> {
    /// Reads `(name: value, ...)` or `{value, ...}`.
    fn read(kind: &'s str, text: &mut Cursor<'s>, depth: u32) -> Result<Self> {
        let mut node = Self { kind, fields: Vec::new() };
        if depth == NESTING {
            return Err(text.error(format_args!("this is nested more than {NESTING} deep")));
        } else if !text.eat(b'(') && !text.eat(b'{') {
            return Ok(node);
        }
        while !text.eat(b')') && !text.eat(b'}') && text.token.kind != Kind::End {
            let name = text.take_if(Kind::Label).map_or("", |label| label.text);
            let mut field = Field::Words(Vec::new());
            while !matches!(text.token.kind, Kind::Punctuation(b',' | b')' | b'}') | Kind::End) {
                let token = text.token;
                if text.is(b'(') || text.is(b'{') {
                    text.skip_group()?;
                    continue;
                }
                text.advance();
                match (token.kind, &mut field) {
                    (Kind::Word, Field::Words(words)) => words.push(token.text),
                    (Kind::Number, _) => {
                        let unsigned = || token.text.parse().map(u128::cast_signed);
                        field =
                            token.text.parse().or_else(|_| unsigned()).map_or(field, Field::Number);
                    }
                    (Kind::String | Kind::Metadata, _) if token.quoted => {
                        field = Field::Text(text_of(token).unwrap_or(token.text.into()))
                    }
                    (Kind::Metadata, _) => {
                        field = match token.text.parse() {
                            Ok(number) => Field::Reference(number),
                            Err(_) => Field::Inline(Self::read(token.text, text, depth + 1)?),
                        }
                    }
                    _ => {}
                }
            }
            text.eat(b',');
            node.fields.push((name, field));
        }
        Ok(node)
    }

    pub fn field(&self, name: &str) -> Option<&Field<'s>> {
        self.fields.iter().find(|field| field.0 == name).map(|field| &field.1)
    }

    pub fn at(&self, index: usize) -> Option<&Field<'s>> {
        self.fields.get(index).map(|field| &field.1)
    }

    pub fn reference(&self, name: &str) -> Option<u32> {
        self.field(name)?.reference()
    }

    pub fn number(&self, name: &str) -> Option<i128> {
        match self.field(name)? {
            &Field::Number(number) => Some(number),
            Field::Words(words) if words[..] == ["i1", "true"] => Some(1),
            Field::Words(words) if words[..] == ["i1", "false"] => Some(0),
            _ => None,
        }
    }

    /// A number of 32 bits, which is zero if it is left out.
    pub fn word(&self, name: &str) -> u32 {
        self.number(name).and_then(|number| number.try_into().ok()).unwrap_or(0)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        if let Field::Text(text) = self.field(name)? { Some(text) } else { None }
    }

    pub fn keywords(&self, name: &str) -> &[&'s str] {
        if let Some(Field::Words(words)) = self.field(name) { words } else { &[] }
    }

    pub fn has(&self, name: &str, keyword: &str) -> bool {
        self.keywords(name).contains(&keyword)
    }

    /// The path of a `DIFile`.
    pub fn path(&self) -> PathBuf {
        let [directory, name] =
            ["directory", "filename"].map(|it| self.text(it).unwrap_or_default());
        Path::new(directory).join(name)
    }
}
