//! `docs/settings.md` is generated from the declarations. `cargo xtask generate` writes it anew.

use std::{env, fmt::Write, fs};

use super::{Reader, Setting, declared};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");

const INTRODUCTION: &str = r#"<!-- `cargo xtask generate` generates this page from each `group!` in the code, and relay/src/settings. -->

# Settings

A setting is taken from its flag if it has one, else from its variable, else from `relay.toml` in
[Relay's home](install.md#where-relay-keeps-its-files). The key `codex_url` is `RELAY_CODEX_URL` in
the environment. An empty value counts as unset.

```toml
# ~/.local/share/relay/relay.toml
codex_url = "ws://127.0.0.1:4500"
codex_token_file = "codex-token"        # relative to the home
carriers = ["mine=http://127.0.0.1:7450"]
```

- Services read their settings when they start. After a change, run `relay restart`.
- A wrong value stops the start with one line that names the flag, variable or key. A name that is
  nearly a setting's gets a warning.
- A relative path starts at the home if it is in `relay.toml`, and otherwise at the working
  directory. A `*_program` without a slash is looked for on the `PATH`.
- Durations are written `500ms`, `30s`, `1h 30m` or `7d`. Lists are comma-separated, or arrays in
  `relay.toml`.
- If a secret is set both directly and by its `*_file` key, the file is ignored.
- `relay.toml` may be UTF-8, or UTF-16 with a byte-order mark, and up to 1 MiB.
"#;

/// Each section's heading and opening words.
const SECTIONS: [(Reader, &str, &str); 5] = [
    (
        Reader::Clients,
        "Clients",
        "Commands read these. The variable `TRACEPARENT` also puts a command's calls in your own trace.",
    ),
    (
        Reader::EveryService,
        "Every service",
        "Traces and metrics are set by the [`OTEL_*` variables](operations.md#traces-metrics-and-logs) instead.",
    ),
    (
        Reader::Coordinator,
        "The coordinator",
        "The coordinator also reads `tls_ca` and `tls_server_name`, for carriers at `https://` addresses.",
    ),
    (Reader::Carriers, "Carriers", "Set these where the carrier starts."),
    (
        Reader::Hosts,
        "Hosts",
        "Set these where the host's carrier starts. `relay loop` also reads `host_variables` and the `opencode_*` keys.",
    ),
];

#[test]
fn the_generated_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for (section, heading, opening) in SECTIONS {
        write!(page, "\n## {heading}\n\n{opening}\n\n| Key | Default | Meaning |\n|---|---|---|\n")
            .unwrap();
        let groups = declared().filter(|(reader, _)| *reader == section);
        for Setting { key, default, meaning } in groups.flat_map(|(_, group)| group) {
            let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
            writeln!(page, "| `{key}` | {default} | {} |", meaning.trim()).unwrap();
        }
    }
    if env::var_os("REWRITE").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run `cargo xtask generate`");
}
