//! The shell blocks of a page, and the output that the page shows for them.
//!
//! A `text` block that directly follows an `sh` block is that block's standard output. If it begins
//! with `error:`, it is the standard error of a block that fails. In it, `…` stands for any text
//! within a line, and a line with only `…` stands for any lines.

use std::{collections::VecDeque, fs};

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use relay_tests::{Run, repository};

/// How a block tells its reader, and this test, that it is not run.
const NOT_RUN: &str = "# CI does not run this block.";

#[derive(Debug)]
pub struct Block {
    pub script: String,
    pub output: Option<String>,
}

/// The blocks that have not been run yet.
pub struct Page(VecDeque<Block>);

impl Page {
    pub fn open(path: &str) -> Result<Self> {
        let text = fs::read_to_string(repository().join(path))?;
        let (mut events, mut blocks) = (Parser::new(&text), VecDeque::new());
        let mut follows_script = false;
        while let Some(event) = events.next() {
            let Event::Start(tag) = event else { continue };
            let Tag::CodeBlock(CodeBlockKind::Fenced(language)) = tag else {
                follows_script = false;
                continue;
            };
            let Some(Event::Text(code)) = events.next() else { continue };
            match (&*language, blocks.back_mut()) {
                ("sh", _) => blocks.push_back(Block { script: code.to_string(), output: None }),
                ("text", Some(block)) if follows_script => block.output = Some(code.to_string()),
                _ => {}
            }
            follows_script = &*language == "sh";
        }
        blocks.retain(|block| !block.script.starts_with(NOT_RUN));
        Ok(Self(blocks))
    }

    /// Takes the blocks up to and with the first that holds `words`.
    pub fn through(&mut self, words: &str) -> Result<Vec<Block>> {
        let last = self.0.iter().position(|block| block.script.contains(words));
        let last = last.with_context(|| format!("no block is left that holds {words:?}"))?;
        Ok(self.0.drain(..=last).collect())
    }

    pub fn rest(self) -> Vec<Block> {
        self.0.into()
    }
}

impl Block {
    /// Fails unless `run` ended as the page says.
    pub fn check(&self, run: Run) -> Result<()> {
        let Some(shown) = &self.output else { return run.ok().map(drop) };
        let printed =
            if shown.starts_with("error:") { run.exits(1)?.stderr } else { run.ok()?.stdout };
        ensure!(fits(shown, &printed)?, "the page shows\n{shown}\nbut the output is\n{printed}");
        Ok(())
    }
}

fn fits(shown: &str, printed: &str) -> Result<bool> {
    // The width of a table's columns depends on what is in them.
    let gap = Regex::new("  +")?;
    let pattern = |line: &str| match line {
        "…" => "(.*\n)*".to_owned(),
        _ => regex::escape(line).replace('…', ".*") + "\n",
    };
    let pattern: String = gap.replace_all(shown, "  ").lines().map(pattern).collect();
    let printed = format!("{}\n", gap.replace_all(printed, "  ").trim_end());
    Ok(Regex::new(&format!("^{pattern}$"))?.is_match(&printed))
}

#[test]
fn only_an_ellipsis_stands_for_other_output() -> Result<()> {
    assert!(fits("a  b….c\n…\nd\n", "a    bxx.c\n1\n2\nd")?);
    for printed in ["a  b.c", "a  bxc\nd", "a  b\n.c\nd", "0\na  b.c\nd", "a  b.c\nd\ne"] {
        assert!(!fits("a  b….c\n…\nd\n", printed)?, "{printed}");
    }
    Ok(())
}
