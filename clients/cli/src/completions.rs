//! `relay completions`.

use clap_complete::Shell;
use relay_kit::{Outcome, Output};
use serde_json::json;

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  relay completions bash > ~/.local/share/bash-completion/completions/relay
  relay completions fish > ~/.config/fish/completions/relay.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    /// `program` is the whole command line, with every area's commands.
    pub fn run(self, mut program: clap::Command, out: &Output) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "relay", &mut script);
        let script = String::from_utf8_lossy(&script);
        out.result(json!({ "script": script }), || script.to_string())
    }
}
