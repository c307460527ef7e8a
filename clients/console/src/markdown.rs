//! A model's Markdown as a flat list of steps, from which the page builds elements.
//!
//! No markup is made. HTML in the text stays text, and an image becomes a link, so nothing that a
//! model writes can run or load.

use std::sync::LazyLock;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag};
use regex::{Captures, Regex};
use serde_json::{Value, json};

/// A longer text is shown as it is.
const MOST_BYTES: usize = 2 << 20;

/// It holds no blank line.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\(.*?\\\)|\\\[(?:\n?.)*?\n?\\\]").expect("the pattern is valid")
});

/// The exact `text`, and its `steps`: a string is text, a list opens an element and has its name
/// and one detail, and null closes it.
pub fn render(text: &str) -> Value {
    json!({ "text": text, "steps": (text.len() <= MOST_BYTES).then(|| steps(&with_formulas_escaped(text))) })
}

/// To Markdown, the `\(…\)` and `\[…\]` in which models write formulas are escapes around emphasis.
fn with_formulas_escaped(text: &str) -> String {
    let is_literal = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock))
    };
    let literal = Parser::new(text).into_offset_iter().filter(|(event, _)| is_literal(event));
    let (mut escaped, mut done) = (String::new(), 0);
    for range in literal.map(|(_, range)| range).chain(std::iter::once(text.len()..text.len())) {
        let prose = FORMULA.replace_all(
            text.get(done..range.start).unwrap_or_default(),
            |it: &Captures| {
                // A `>` that begins a line belongs to a quotation around the formula.
                let is_markup = |c: char| c.is_ascii_punctuation() && c != '>';
                it[0]
                    .chars()
                    .flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c]))
                    .collect::<String>()
            },
        );
        escaped.extend([&*prose, &text[range.clone()]]);
        done = range.end;
    }
    escaped
}

fn steps(text: &str) -> Vec<Value> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_MATH;
    let (mut parser, mut steps) = (Parser::new_ext(text, options), Vec::new());
    let mut table = Table::default();
    let whole = |name: &str, text: String| [json!([name]), text.into(), Value::Null];
    for event in parser.by_ref() {
        match event {
            Event::Start(tag) => steps.push(opening(tag, &mut table)),
            Event::End(_) => steps.push(Value::Null),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                steps.push(text.as_ref().into());
            }
            Event::Code(code) => steps.extend(whole("code", code.into_string())),
            Event::InlineMath(formula) => steps.push(format!("${formula}$").into()),
            Event::DisplayMath(formula) => steps.extend(whole("code", format!("$${formula}$$"))),
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => steps.push("\n".into()),
            Event::Rule => steps.extend([json!(["hr"]), Value::Null]),
            Event::TaskListMarker(is_done) => {
                steps.push(if is_done { "[x] " } else { "[ ] " }.into())
            }
            Event::FootnoteReference(name) => steps.push(format!("[^{name}]").into()),
        }
    }
    // Models list their sources so, and often refer to none of them.
    let mut sources: Vec<_> = parser.reference_definitions().iter().map(|it| &it.1.span).collect();
    sources.sort_by_key(|span| span.start);
    steps.extend(sources.into_iter().flat_map(|span| whole("p", text[span.clone()].to_owned())));
    steps
}

/// Where the parser is in a table.
#[derive(Default)]
struct Table {
    alignments: Vec<Alignment>,
    column: usize,
    is_in_head: bool,
}

fn opening(tag: Tag, table: &mut Table) -> Value {
    match tag {
        Tag::Paragraph | Tag::HtmlBlock => json!(["p"]),
        Tag::Heading { level, .. } => json!(["heading", (level as u8).to_string()]),
        Tag::BlockQuote(_) => json!(["blockquote"]),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => json!(["pre", language.as_ref()]),
        Tag::CodeBlock(CodeBlockKind::Indented) => json!(["pre"]),
        Tag::List(Some(first)) => json!(["ol", first.to_string()]),
        Tag::List(None) => json!(["ul"]),
        Tag::Item => json!(["li"]),
        Tag::Table(alignments) => {
            table.alignments = alignments;
            json!(["table"])
        }
        Tag::TableHead | Tag::TableRow => {
            (table.column, table.is_in_head) = (0, tag == Tag::TableHead);
            json!(["tr"])
        }
        Tag::TableCell => {
            let alignment = match table.alignments.get(table.column) {
                Some(Alignment::Center) => "center",
                Some(Alignment::Right) => "right",
                _ => "",
            };
            table.column += 1;
            json!([if table.is_in_head { "th" } else { "td" }, alignment])
        }
        Tag::Emphasis => json!(["em"]),
        Tag::Strong => json!(["strong"]),
        Tag::Strikethrough => json!(["del"]),
        Tag::Link { dest_url, .. } => json!(["link", dest_url.as_ref()]),
        Tag::Image { dest_url, .. } => json!(["image", dest_url.as_ref()]),
        _ => json!(["span"]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_keeps_its_source_and_code_is_left_alone() {
        for (text, shown) in [
            (r"So \(a*b*c_1\), *or* `\(x\)`", r"So \(a*b*c_1\), or \(x\)"),
            ("\\[\n- a \\\\ b\n\\]", "\\[\n- a \\\\ b\n\\]"),
            ("```\n\\[a\\]\n```", "\\[a\\]\n"),
        ] {
            let steps = render(text)["steps"].take();
            let texts = steps.as_array().into_iter().flatten().filter_map(Value::as_str);
            assert_eq!(texts.collect::<String>(), shown);
        }
    }
}
