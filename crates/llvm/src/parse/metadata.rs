//! Metadata, of which only branch weights are kept.

use super::{Kind, Parser};
use crate::error::Result;

impl Parser<'_> {
    /// `!name = node`
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let number = self.text.token.text.parse().ok();
        self.text.advance();
        self.text.expect(b'=')?;
        self.text.eat_word("distinct");
        self.text.take(Kind::Metadata, "a metadata node")?;
        if let Some(number) = number
            && self.text.is(b'{')
            && let Some(weights) = self.branch_weights()
        {
            self.module.branch_weights.insert(number, weights);
        }
        self.text.skip_group()
    }

    /// Looks ahead for `{!"branch_weights", i32 1, i32 2000}`.
    fn branch_weights(&self) -> Option<Vec<u32>> {
        let mut text = self.text.clone();
        text.advance();
        if text.token.text != "branch_weights" {
            return None;
        }
        let mut weights = Vec::new();
        while !text.is(b'}') {
            match text.token.kind {
                Kind::Number => weights.push(text.token.text.parse::<i64>().ok()? as u32),
                Kind::Metadata | Kind::Word | Kind::Punctuation(b',') => {}
                _ => return None,
            }
            text.advance();
        }
        Some(weights)
    }

    /// `!kind !node`. Returns the node's number if the kind is `prof`.
    pub(super) fn attachment(&mut self) -> Result<Option<u32>> {
        let kind = self.text.take(Kind::Metadata, "metadata")?.text;
        let profile = if kind == "prof" { self.text.token.text.parse().ok() } else { None };
        self.metadata_node()?;
        Ok(profile)
    }

    pub(super) fn attachments(&mut self) -> Result<()> {
        while self.text.token.kind == Kind::Metadata {
            self.attachment()?;
        }
        Ok(())
    }

    /// `!1`, `!"text"`, `!{...}` or `!DIExpression(...)`
    pub(super) fn metadata_node(&mut self) -> Result<()> {
        let token = self.text.take(Kind::Metadata, "a metadata node")?;
        let is_whole = token.quoted || token.text.starts_with(|c: char| c.is_ascii_digit());
        if is_whole { Ok(()) } else { self.text.skip_group() }
    }
}
