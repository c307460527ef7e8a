//! A model's Markdown on a terminal and in the console, and a request as a page may display it.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use relay_rules::Fingerprint;
use serde_json::Value;

use crate::{Target, pieces};

pub const MARKDOWN: Target =
    Target { name: "markdown", seeds: || Ok(SEEDS.map(Vec::from).into()), check };

const SEEDS: [&str; 5] = [
    "# Plan\nDo **this**, ~~not~~ *that*,\nthen [read](http://a.test \"t\") ![it](b.png).\n\n---\n",
    "3) one\n   - [x] inner\n4)\n\n> a\n>\n> > b\n\n```rust\nlet a = 1;\n```\n\n    code\n",
    "| a | b |\n|:-:|--:|\n| `x` | $y_1 * z$ |\n\n<!-- c -->\n\n<b>d</b> &#27;]0;t&#7; <http://e.test>",
    "So \\(a*b\\), `\\(x\\)`\n\n> \\[\n> - a \\\\ b\n> \\]\n\n$$2*3$$",
    "Title\n===\nSee [1].\n\n[1]: http://source.test 'It'\n",
];

fn check(input: &[u8]) -> Result<bool> {
    let (text, mut random) = (String::from_utf8_lossy(input), pieces::random(input));
    for line in relay_kit::render_markdown(&text, random.usize(..100)) {
        let is_harmless = matches!(relay_kit::harmless(&without_styles(&line)), Cow::Borrowed(_));
        ensure!(is_harmless, "a terminal would obey {line:?}");
    }

    let rendered = relay_console::render_markdown(&text);
    ensure!(rendered["text"] == *text, "the console's exact text differs");
    let depth =
        rendered["steps"].as_array().into_iter().flatten().try_fold(0_usize, |depth, step| {
            match step {
                Value::Array(_) => Some(depth + 1),
                Value::Null => depth.checked_sub(1),
                _ => Some(depth),
            }
        });
    ensure!(depth == Some(0), "the console's elements are not closed in order");

    // Only marks are forgiven, so a request with another letter is not taken for this one.
    let letters: Vec<_> = text.match_indices(|c: char| c.is_alphabetic() && c != 'Q').collect();
    let Some((at, letter)) = random.choice(letters) else { return Ok(false) };
    let other = [&text[..at], "Q", &text[at + letter.len()..]].concat();
    let [ours, theirs] = [&*text, &other].map(Fingerprint::of);
    ensure!(ours.displayed != theirs.displayed, "{other:?} is displayed alike");
    Ok(true)
}

/// Takes out the sequences that set a colour or a weight, and no others.
fn without_styles(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |kept, piece| {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('m');
        kept + rest.unwrap_or("\x1b")
    })
}
