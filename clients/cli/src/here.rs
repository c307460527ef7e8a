//! `relay bind --here` and `--reply-to self`: the conversation inside which the command runs.

use relay_kit::{Failure, Outcome, Reason, hosts};

pub(crate) struct Here {
    /// What named it: a variable, or the host itself.
    source: String,
    pub target: String,
}

impl Here {
    /// An agent hands its variables on to any agent that it starts, and nothing tells which of them
    /// is the inner one. So the conversation is known only if just one is named.
    pub async fn find(name: &str) -> Outcome<Self> {
        let mut named = Self::all().await?;
        match named.as_slice() {
            [_] => Ok(named.remove(0)),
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
                let set: Vec<_> = several.iter().map(|it| it.source.as_str()).collect();
                let detail = format!(
                    "--here found several conversations, as when one agent has started another: \
                     {} each name one",
                    set.join(" and ")
                );
                let choices: String = (several.iter())
                    .map(|it| format!("\n  relay bind {name} {}", it.target))
                    .collect();
                let remedy = format!("Give the target that you mean instead of --here:{choices}");
                Err(Failure::new(Reason::SeveralConversations, detail, remedy))
            }
        }
    }

    /// The binding that `--reply-to self` means.
    pub async fn binding(client: &relay_sdk::Client) -> Outcome<String> {
        let (reason, problem) = match &Self::all().await?[..] {
            [only] => return hosts::own_binding(client, &only.target).await,
            [] => (Reason::NotInConversation, "no conversation"),
            _ => (Reason::SeveralConversations, "several conversations"),
        };
        let detail = format!("--reply-to self found {problem} around this command");
        Err(Failure::new(reason, detail, "Name the binding instead; `relay bindings` lists them."))
    }

    async fn all() -> Outcome<Vec<Self>> {
        let set = hosts::own_variables().into_iter();
        let mut named: Vec<_> =
            set.map(|(variable, target)| Self { source: variable.into(), target }).collect();
        for host in hosts::all() {
            let (Some(lookup), kind) = (host.own_id_lookup, host.kind) else { continue };
            let id = lookup().await.map_err(|cause| {
                let detail = format!("cannot ask {kind} where this command runs: {cause}");
                let remedy = format!("Give the target instead.\n{}", hosts::targets_help());
                Failure::new(Reason::NotInConversation, detail, remedy)
            })?;
            if let Some(target) = id.map(|id| format!("{kind}:{id}"))
                && named.iter().all(|it| it.target != target)
            {
                named.push(Self { source: format!("the {kind} server"), target });
            }
        }
        Ok(named)
    }

    /// Replaces the remedies that do not fit someone who gave no target.
    pub fn explain(&self, name: &str, failure: Failure) -> Failure {
        let Self { source, target } = self;
        match failure.reason {
            // The usual remedy is the MCP server, which cannot bind.
            Reason::Sandboxed => failure.with_remedy(format!(
                "A person can type the same command after `!` in the agent's own interface, which \
                 runs it outside the sandbox, or run `relay bind {name} {target}` with the same \
                 flags in a terminal."
            )),
            Reason::InvalidTarget | Reason::TargetNotFound => failure.with_remedy(format!(
                "The target is {target}, according to {source}. A host may save a new conversation only with its first \
                 message, so send one and try again. `relay doctor` shows where Relay looks."
            )),
            _ => failure,
        }
    }
}
