//! Markdown as styled lines for a terminal. No word of the text is left out, and none of it can
//! reach the terminal as a command.

use std::{env, mem};

use clap::builder::styling::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use textwrap::{WordSplitter, core::display_width};

use crate::harmless;

pub const DIM: Style = Style::new().dimmed();

/// Lists and quotes indent no further than this, so that deep ones leave room for their text.
const DEEPEST: usize = 12;

#[derive(Default)]
struct Renderer {
    width: usize,
    lines: Vec<String>,
    /// The text of the block that is being read, with its styles.
    text: String,
    styles: Vec<Style>,
    /// For each open list item, quote or code block: what stands before its next line.
    margins: Vec<String>,
    /// For each open list: its next number, if it has numbers.
    lists: Vec<Option<u64>>,
    /// For each open link: where it leads, and the text that it has had so far.
    links: Vec<(String, String)>,
    table: Option<Vec<Vec<String>>>,
    is_gap_due: bool,
}

/// Prose is wrapped at `width`. Code and long words are not, so that they can be copied.
pub fn render(text: &str, width: usize) -> Vec<String> {
    let text = &harmless(text);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    let mut renderer = Renderer { width, ..Renderer::default() };
    let mut parser = Parser::new_ext(text, options);
    parser.by_ref().for_each(|event| renderer.take(event));
    renderer.end_prose();
    // Models list their sources so, and often refer to none of them.
    let mut sources: Vec<_> = parser.reference_definitions().iter().collect();
    sources.sort_by_key(|(_, source)| source.span.start);
    for (_, source) in sources {
        renderer.add_verbatim(&text[source.span.clone()], DIM);
    }
    renderer.lines
}

impl Renderer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.add(&text, self.style())
            }
            Event::Code(code) if is_colour_wanted() && self.table.is_none() => {
                self.add(&code, self.style().fg_color(Some(AnsiColor::Cyan.into())));
            }
            Event::Code(code) => self.add(&format!("`{code}`"), self.style()),
            Event::InlineMath(formula) => self.add(&format!("${formula}$"), self.style()),
            Event::DisplayMath(formula) => self.add(&format!("$${formula}$$"), self.style()),
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => self.text.push('\n'),
            Event::Rule => {
                self.end_prose();
                self.add_verbatim(&"─".repeat(self.width.min(40)), DIM);
                self.is_gap_due = true;
            }
            // The parser is not asked for these, so they stay text.
            Event::FootnoteReference(_) | Event::TaskListMarker(_) => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong => self.styles.push(style.bold()),
            Tag::Strikethrough => self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(style.underline());
                self.links.push((dest_url.into_string(), String::new()));
            }
            block => {
                self.end_prose();
                self.open_block(block);
            }
        }
    }

    fn open_block(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } if level as u8 <= 2 => {
                self.styles.push(Style::new().bold().underline())
            }
            Tag::Heading { .. } => self.styles.push(Style::new().bold()),
            Tag::BlockQuote(_) => self.indent(format!("{DIM}│{DIM:#} ")),
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) if !language.is_empty() => {
                self.add_verbatim(&harmless(&language), DIM);
                self.indent("  ".into());
            }
            Tag::CodeBlock(_) => self.indent("  ".into()),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| mem::replace(next, next.saturating_add(1)));
                self.indent(number.map_or("• ".into(), |number| format!("{number}. ")));
            }
            Tag::Table(_) => self.table = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|rows| rows.push(Vec::new()))
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some((address, _)) =
                    self.links.pop().filter(|(address, text)| address != text)
                {
                    self.add(&format!(" ({address})"), DIM);
                }
            }
            TagEnd::TableCell => {
                let row = self.table.as_mut().and_then(|rows| rows.last_mut());
                row.into_iter().for_each(|row| row.push(mem::take(&mut self.text)));
            }
            TagEnd::TableHead | TagEnd::TableRow => {}
            block => self.close_block(block),
        }
    }

    fn close_block(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let code = mem::take(&mut self.text);
                self.add_verbatim(&code, Style::new());
            }
            TagEnd::Table => self.end_table(),
            // An empty item still has its number.
            TagEnd::Item
                if self.text.is_empty()
                    && self.margins.last().is_some_and(|it| !it.trim().is_empty()) =>
            {
                self.add_line("");
            }
            _ => self.end_prose(),
        }
        match tag {
            TagEnd::CodeBlock | TagEnd::BlockQuote(_) | TagEnd::Item => drop(self.margins.pop()),
            TagEnd::Heading(_) => drop(self.styles.pop()),
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => {}
        }
        self.is_gap_due |=
            tag != TagEnd::Item && (self.lists.is_empty() || !matches!(tag, TagEnd::List(_)));
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// Each word has its own style, so that none runs on into the margin of the next line.
    fn add(&mut self, text: &str, style: Style) {
        // The parser has turned entities such as `&#27;` into characters.
        let text = harmless(text);
        if let Some((_, seen)) = self.links.last_mut() {
            *seen += &text;
        }
        let style = if self.table.is_some() { Style::new() } else { style };
        for piece in text.split_inclusive([' ', '\n']) {
            let word = piece.trim_end_matches([' ', '\n']);
            let style = if word.is_empty() { Style::new() } else { style };
            self.text += &format!("{style}{word}{style:#}{}", &piece[word.len()..]);
        }
    }

    fn indent(&mut self, margin: String) {
        self.add_gap();
        self.margins.push(margin);
    }

    fn margin(&self) -> String {
        self.margins[self.margins.len().saturating_sub(DEEPEST)..].concat()
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(display_width(&self.margin())).max(20)
    }

    fn end_prose(&mut self) {
        let options = textwrap::Options::new(self.room())
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        let text = mem::take(&mut self.text);
        if !text.is_empty() {
            textwrap::wrap(&text, options).iter().for_each(|line| self.add_line(line));
        }
    }

    fn end_table(&mut self) {
        let (mut table, mut rows) = (Table::new(), self.table.take().into_iter().flatten());
        table.load_style(presets::UTF8_FULL_CONDENSED);
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(self.room().try_into().unwrap_or(u16::MAX));
        table.set_header(rows.next().unwrap_or_default()).add_rows(rows);
        table.lines().for_each(|line| self.add_line(&line));
    }

    fn add_verbatim(&mut self, text: &str, style: Style) {
        text.lines().for_each(|line| self.add_line(&format!("{style}{line}{style:#}")));
    }

    fn add_gap(&mut self) {
        if mem::take(&mut self.is_gap_due) {
            self.lines.push(self.margin().trim_end().to_owned());
        }
    }

    /// An item's bullet or number stands only before its first line.
    fn add_line(&mut self, line: &str) {
        self.add_gap();
        self.lines.push(self.margin() + line);
        for margin in self.margins.iter_mut().rev().take(DEEPEST).filter(|it| !it.contains('│')) {
            *margin = " ".repeat(display_width(margin));
        }
    }
}

fn is_colour_wanted() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unstyled(text: &str, width: usize) -> String {
        let rendered = render(text, width).join("\n");
        let mut pieces = rendered.split("\x1b[");
        let first = pieces.next().unwrap().to_owned();
        first + &pieces.map(|piece| piece.split_once('m').unwrap().1).collect::<String>()
    }

    #[test]
    fn blocks_keep_their_shape_and_prose_wraps_inside_them() {
        let text = "# Plan\nDo **this** first,\nthen [read](http://a.test).\n\n3. one two three four five six\n   - inner\n4.\n\n\
                    > a\n>\n> b\n\n```rust\nlet a_line_of_code = is_never(wrapped);\n\n*p\n```\n<b>end</b>";
        let expected = "Plan\n\nDo this first,\nthen read\n(http://a.test).\n\n3. one two three four\n   five six\n   • inner\n4. \n\n\
                        │ a\n│\n│ b\n\nrust\n  let a_line_of_code = is_never(wrapped);\n  \n  *p\n\n<b>end</b>";
        assert_eq!(unstyled(text, 24), expected);
        assert_eq!(render("**a b**", 80), ["\x1b[1ma\x1b[0m \x1b[1mb\x1b[0m"]);
    }

    #[test]
    fn no_word_is_lost_and_no_control_gets_through() {
        let text = "| a | b |\n|---|---|\n| Vec<T> | $x_1 * y_2 * z$ |\n\n<!-- hidden -->\n\n&#27;]0;t&#7; \x1b[2J\n\n[1]: http://source.test";
        let shown = unstyled(text, 80);
        for words in
            ["Vec<T>", "$x_1 * y_2 * z$", "<!-- hidden -->", "␛]0;t␇ ␛[2J", "http://source.test"]
        {
            assert!(shown.contains(words), "{words} is not in\n{shown}");
        }
        assert!(unstyled(&format!("{} deep", ">".repeat(5000)), 80).ends_with("deep"));
    }
}
