//! The list of client commands, with their help.

use relay_kit::{Outcome, Output};

use crate::{
    bindings, checkpoints, evidence, exchanges, list, lock, redact, send, store, tokens,
    which::Which,
};

macro_rules! with_exit_codes {
    ($examples:literal) => {
        concat!(
            $examples,
            "

Exit codes:
  0 done           2 wrong usage                      4 uncertain: it may have been sent
  1 failed         3 still pending: `relay wait ID`   5 someone else wrote in the same turn"
        )
    };
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Name a conversation, and say what Relay may do with it
    ///
    /// The conversation must exist, and is read to check that it is ready. Binding the same name
    /// and target again changes the grants and options.
    #[command(after_help = relay_kit::hosts::targets_help())]
    Bind(bindings::Bind),
    /// List the bindings
    Bindings,
    /// Remove a binding; its receipts stay
    Unbind(bindings::Named),
    /// Send a message once, and print the reply to it
    ///
    /// The message waits until the conversation is idle. Ctrl-C or --timeout only stops the
    /// waiting: the exchange goes on, and `relay wait ID` picks it up again.
    #[command(after_help = with_exit_codes!(r#"Examples:
  relay ask reviewer "Is the patch safe to merge?"
  git diff | relay ask reviewer "Is this safe?" --id review-42 --timeout 10m
  relay ask reviewer "Where is the race?" --file src --file '!*.lock' --dry-run
  relay ask reviewer "Why is the button cut off?" --attach screenshot.png
  relay ask codex,claude,chatgpt "Which design is safer?"
  relay ask reviewer "Review the branch." --reply-to self"#))]
    Ask(send::Ask),
    /// Find a message that someone else sent, and print the reply to it, without sending
    #[command(after_help = with_exit_codes!("Example:
  relay adopt reviewer --file question.txt --id review-42"))]
    Adopt(send::Adopt),
    /// Wait for one exchange or several, and print each reply
    #[command(after_help = with_exit_codes!("Example:
  relay wait review-42 --timeout 90s"))]
    Wait(exchanges::Wait),
    /// Watch a reply as it is written
    ///
    /// It begins with the text so far. Live text proves nothing, and may differ from the reply that
    /// is bound at the end. Into a pipe it goes as it comes, so use `relay wait` for the exact reply.
    #[command(after_help = with_exit_codes!("Example:
  relay tail review-42 | tee progress.log"))]
    Tail(exchanges::Wait),
    /// Show an exchange: where it stands, its evidence, its question and its reply
    Show(Which),
    /// List or search exchanges, newest first
    List(list::List),
    /// Read an exchange's conversation now, then show the exchange
    Inspect(Which),
    /// Give up an exchange; the model is never stopped
    Cancel(exchanges::Cancel),
    /// Print the end of a bound conversation
    Read(bindings::Read),
    /// Check a receipt and the files beside it; needs no coordinator
    ///
    /// It works from the files alone, also after their folder was moved, and names the file that
    /// was changed.
    Verify(evidence::Verify),
    /// Fetch an exchange's request, attachments, reply and receipt into a folder, and verify them
    #[command(after_help = "Example:\n  relay evidence review-42 --out proof/review-42")]
    Evidence(evidence::Evidence),
    /// Put a message into the turn that is running
    ///
    /// It returns once the message is seen in that turn. If no turn is running, nothing is sent.
    #[command(after_help = with_exit_codes!(r#"Example:
  relay steer worker "Leave the public API as it is." --key keep-api"#))]
    Steer(send::Steer),
    /// Ask a long-running worker for progress on a schedule
    #[command(subcommand)]
    Checkpoints(checkpoints::Checkpoints),
    /// Copy standard input to standard output without its secrets; needs no coordinator
    ///
    /// It removes what the built-in rules recognise, the secret values of the environment and of
    /// the folder's .env files, and matches of the setting `redact_patterns`.
    #[command(after_help = "Example:\n  cargo test 2>&1 | relay redact > test.log")]
    Redact(redact::Redact),
    /// Find out what holds up a conversation's queue, and free it
    #[command(subcommand)]
    Lock(lock::Lock),
    /// Give other callers a name and rights
    #[command(subcommand)]
    Token(tokens::Token),
    /// Copy the store to a file, while it is serving
    Backup(store::Backup),
}

impl Command {
    pub async fn run(self, out: &Output) -> Outcome {
        match self {
            Self::Bind(bind) => bind.run(out).await,
            Self::Bindings => bindings::list(out).await,
            Self::Unbind(binding) => bindings::unbind(&binding.name, out).await,
            Self::Ask(ask) => ask.run(out).await,
            Self::Adopt(adopt) => adopt.run(out).await,
            Self::Wait(wait) => wait.run(false, out).await,
            Self::Tail(tail) => tail.run(true, out).await,
            Self::Show(which) => exchanges::show(which, out).await,
            Self::List(list) => list.run(out).await,
            Self::Inspect(which) => exchanges::inspect(which, out).await,
            Self::Cancel(cancel) => cancel.run(out).await,
            Self::Read(read) => read.run(out).await,
            Self::Verify(verify) => verify.run(out).await,
            Self::Evidence(evidence) => evidence.run(out).await,
            Self::Steer(steer) => steer.run(out).await,
            Self::Checkpoints(checkpoints) => checkpoints.run(out).await,
            Self::Redact(redact) => redact.run(out),
            Self::Lock(lock) => lock.run(out).await,
            Self::Token(token) => token.run(out).await,
            Self::Backup(backup) => backup.run(out).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Subcommand;

    #[test]
    fn the_commands_are_well_formed() {
        super::Command::augment_subcommands(clap::Command::new("relay")).debug_assert();
    }
}
