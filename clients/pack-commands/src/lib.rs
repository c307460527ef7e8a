//! The `relay pack` commands.

mod create;
mod files;
mod leave;
mod list;
mod open;
mod review;
mod source;

use relay_kit::{Outcome, Output};

pub use self::open::prune_imports;

/// Carry chosen parts of one conversation to another, as a ContextPack
///
/// Only `send`, `open-thread` and --thread need a coordinator.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Import(list::List),
    Create(create::Create),
    /// Check a pack against the format's rules
    Validate(files::PackFile),
    /// Print exactly the prompt that a receiver would get
    Preview(files::PackFile),
    Export(review::Export),
    Check(review::Check),
    Send(leave::Send),
    /// Have the model of RELAY_MODEL_URL or RELAY_MODEL_PROVIDER answer a pack
    Answer(leave::Leaving),
    /// Have that model suggest background; the pack stays as it is
    Suggest(leave::Leaving),
    Open(open::Open),
    OpenThread(open::OpenThread),
}

impl Command {
    pub async fn run(self, out: &Output) -> Outcome {
        match self {
            Self::Import(list) => list.run(out).await,
            Self::Create(create) => create.run(out).await,
            Self::Validate(file) => review::validate(&file.read()?, out),
            Self::Preview(file) => review::preview(&file.read()?, out),
            Self::Export(export) => export.run(out),
            Self::Check(check) => check.run(out).await,
            Self::Send(send) => send.run(out).await,
            Self::Answer(leaving) => leaving.answer(out).await,
            Self::Suggest(leaving) => leaving.suggest(out).await,
            Self::Open(open) => open.run(out).await,
            Self::OpenThread(open) => open.run(out).await,
        }
    }
}
