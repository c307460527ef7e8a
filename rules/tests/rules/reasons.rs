//! `docs/reasons.md` is generated from the table in the source. `cargo xtask generate` writes it anew.

use std::{env, fmt::Write, fs};

use relay_rules::Reason;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reasons.md");

const INTRODUCTION: &str = "\
<!-- `cargo xtask generate` generates this page from rules/src/reason.rs. Edit that file instead. -->

# Reason codes

Every exchange has a `reason`, and every refused call carries one in its `ErrorInfo`. The codes are
stable, and later versions may add more. The commands add [codes of their own](cli.md) for local
faults, such as an unreadable file. The [glossary](glossary.md) explains the words used here.

A code under [Stops](#stops) ends that exchange's sending on every carrier. If nothing has been sent
yet, the exchange fails as `not_sent`. Otherwise it becomes `uncertain`, and can still complete.

An exchange's `remedy` begins with the text in these tables. Where a person has to act, it goes on
to say how to open the conversation, such as `relay attach NAME`. It ends with the next step:
`relay inspect` or `relay cancel` for an uncertain exchange, and a new id for a failed one.
";

#[test]
fn the_generated_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for (group, reasons) in Reason::GROUPS {
        write!(page, "\n## {group}\n\n| Code | Meaning | Remedy |\n|---|---|---|\n").unwrap();
        for reason in *reasons {
            let (code, meaning, remedy) = (reason.code(), reason.meaning(), reason.remedy());
            writeln!(page, "| `{code}` | {meaning} | {remedy} |").unwrap();
        }
    }
    if env::var_os("REWRITE").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run `cargo xtask generate`");
}
