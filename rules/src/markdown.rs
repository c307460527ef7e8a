//! Taking out the marks that a Markdown display may drop or respell, and no other character.
//!
//! This is no parser. Sites render different subsets of Markdown, so a request and its display
//! are both put through it, and only need to come out alike.

pub(crate) fn without_marks(text: &str) -> String {
    let has_table = text.lines().any(|line| is_rule(line) && line.contains('|'));
    let mut kept = String::with_capacity(text.len());
    for line in text.lines().map(without_block_marks).filter(|line| !is_rule(line)) {
        // A numbered item may be written "1)" and displayed as "1.".
        let digits = line.bytes().take_while(u8::is_ascii_digit).count();
        match line.split_at(digits) {
            (number, rest) if digits > 0 && rest.starts_with(") ") => {
                kept.extend([number, "."]);
                push_without_inline_marks(&mut kept, &rest[1..], has_table);
            }
            _ => push_without_inline_marks(&mut kept, line, has_table),
        }
    }
    kept
}

/// A horizontal rule, a heading's underline, or the row under a table's header.
fn is_rule(line: &str) -> bool {
    line.chars().all(|c| c.is_whitespace() || "-=*_|:\\".contains(c))
}

/// Without the marks of quotes, headings and bullets, in any nesting.
fn without_block_marks(mut line: &str) -> &str {
    loop {
        line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>' || c == '\\');
        let rest = line.strip_prefix(['-', '+', '*']).unwrap_or(line.trim_start_matches('#'));
        if !rest.starts_with(char::is_whitespace) {
            return line;
        }
        line = rest;
    }
}

fn push_without_inline_marks(kept: &mut String, line: &str, has_table: bool) {
    let mut chars = line.char_indices().filter(|(_, c)| *c != '\\').peekable();
    let (mut previous, mut in_link) = (None, false);
    while let Some((at, c)) = chars.next() {
        let next = chars.peek().map(|(_, next)| *next);
        let stands_between =
            |kind: fn(char) -> bool| [previous, next].iter().all(|it| it.is_some_and(kind));
        let is_mark = match c {
            '`' | '_' => true,
            // These two are how a product is written.
            '*' => !stands_between(char::is_whitespace) && !stands_between(char::is_numeric),
            '~' => [previous, next].contains(&Some('~')),
            '|' => has_table,
            '<' if line[at..].starts_with("<http") => {
                in_link = true;
                true
            }
            '>' => std::mem::take(&mut in_link),
            _ => false,
        };
        if !is_mark {
            kept.push(c);
        }
        previous = Some(c);
    }
}
