//! `relay bind --here`: the conversation inside which the command runs.

use relay_kit::{Failure, Outcome, Reason, hosts};

pub(crate) struct Here {
    variable: &'static str,
    pub target: String,
}

impl Here {
    /// An agent hands its variables on to any agent that it starts, and nothing tells which of them
    /// is the inner one. So only a single variable identifies a conversation.
    pub fn find(name: &str) -> Outcome<Self> {
        match hosts::own_variables().as_slice() {
            [(variable, target)] => Ok(Self { variable, target: target.clone() }),
            [] => {
                let known: Vec<_> =
                    hosts::all().iter().filter_map(|host| host.own_id_variable).collect();
                let detail =
                    format!("--here found no conversation: none of {} is set", known.join(", "));
                let remedy = format!(
                    "Type `!relay bind {name} --here` in the agent's own interface, or give the \
                     target instead.\n{}",
                    hosts::targets_help()
                );
                Err(Failure::new(Reason::NotInConversation, detail, remedy))
            }
            several => {
                let set: Vec<_> = several.iter().map(|(variable, _)| *variable).collect();
                let detail = format!(
                    "--here found several conversations, as when one agent has started another: \
                     {} are set",
                    set.join(" and ")
                );
                let choices: String = (several.iter())
                    .map(|(_, target)| format!("\n  relay bind {name} {target}"))
                    .collect();
                let remedy = format!("Give the target that you mean instead of --here:{choices}");
                Err(Failure::new(Reason::SeveralConversations, detail, remedy))
            }
        }
    }

    /// Replaces the remedies that do not fit someone who gave no target.
    pub fn explain(&self, name: &str, failure: Failure) -> Failure {
        let Self { variable, target } = self;
        match failure.reason {
            // The usual remedy is the MCP server, which cannot bind.
            Reason::Sandboxed => failure.with_remedy(format!(
                "A person can type the same command after `!` in the agent's own interface, which \
                 runs it outside the sandbox, or run `relay bind {name} {target}` with the same \
                 flags in a terminal."
            )),
            Reason::InvalidTarget | Reason::TargetNotFound => failure.with_remedy(format!(
                "{variable} names {target}. A host may save a new conversation only with its first \
                 message, so send one and try again. `relay doctor` shows where Relay looks."
            )),
            _ => failure,
        }
    }
}
