//! `docs/reasons.md` is the table in the source. `REWRITE=1` writes it anew.

use std::{env, fmt::Write, fs};

use relay_rules::Reason;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reasons.md");

const INTRODUCTION: &str = "\
# Reason codes

Every exchange has a `reason`, and every refused call carries one in its `ErrorInfo`. The codes are
stable; later versions may add more. The client commands add codes of their own for
[local faults](cli.md), such as an unreadable file.

A code under *Stops* ends that exchange's sending on every carrier. Before a send the exchange
fails as `not_sent`; after one it is `uncertain` and can still complete.

An exchange's `remedy` begins with the one in these tables. Where it needs a person, it goes on to
say how to open the conversation, such as `relay attach NAME`. It ends with what the state allows:
`relay inspect` or `relay cancel` while it is uncertain, and a new id once it has failed.
";

#[test]
fn the_page_lists_every_reason() {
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
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run this test with REWRITE=1");
}
