//! The pack tools, under Context Relay's names and with its arguments.

pub(super) mod deliver;
pub(super) mod import;
pub(super) mod lock;
pub(super) mod make;
pub(super) mod messages;

use std::{fs, os::unix::fs::DirBuilderExt, path::Path};

use relay_kit::{Failure, Outcome, Reason};
use relay_packs::{Code, Draft, Handle, History, MemoryStatus, Note, Pack, Store};
use relay_sdk::{Client, v1::Binding};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{call::Call, tool::internal};

/// A `history` handle from relay_import or relay_read_thread, or a whole history.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum HistoryRef {
    Handle(String),
    Whole(Map<String, Value>),
}

impl HistoryRef {
    fn load(self, store: &Store) -> relay_packs::Result<History> {
        match self {
            Self::Handle(handle) => store.history(&Handle::try_from(handle)?),
            Self::Whole(history) => serde_json::from_value(history.into())
                .map_err(|why| Code::InvalidHistory.because(why.to_string())),
        }
    }
}

/// A `draftId`, which includes what the user has since changed in the selector; or a whole pack.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum PackRef {
    Draft(String),
    Whole(Map<String, Value>),
}

impl PackRef {
    fn draft_id(&self) -> Option<String> {
        match self {
            Self::Draft(id) => Some(id.clone()),
            Self::Whole(_) => None,
        }
    }

    fn load(self, store: &Store) -> relay_packs::Result<Pack> {
        match self {
            Self::Draft(id) => store.load(&id)?.draft.pack(),
            Self::Whole(pack) => unconfirmed(Draft::from(&Pack::from_value(&pack.into())?))?.pack(),
        }
    }
}

/// An agent can write "user-confirmed" into any pack or file, so there it counts as a proposal.
fn unconfirmed(mut draft: Draft) -> relay_packs::Result<Draft> {
    let basket = draft.basket().clone();
    for memory in basket.memory.iter().filter(|it| it.status == MemoryStatus::UserConfirmed) {
        let cited = basket.excerpts.iter().filter(|it| memory.source_excerpt_ids.contains(&it.id));
        let quotes = cited.map(|excerpt| excerpt.selection_order).collect();
        let note = Note { kind: memory.kind, text: memory.text.clone(), quotes };
        draft.forget_note(&memory.id);
        draft.add_note(note, MemoryStatus::ModelProposed)?;
    }
    Ok(draft)
}

/// What is held back from a pack, and what perhaps should be.
fn warnings(pack: &Pack) -> Vec<String> {
    let proposed = pack.memory.iter().filter(|it| it.status == MemoryStatus::ModelProposed).count();
    let held_back = (proposed > 0).then(|| {
        format!(
            "background left out until the user confirms it in the selector: {proposed}; a \
             confirmation counts only when `pack` is that draft's id"
        )
    });
    let secrets = pack.secrets().into_iter().map(|place| format!("likely secret in {place}"));
    held_back.into_iter().chain(secrets).collect()
}

/// Runs `work` off the server's threads, since a history can be large.
async fn with_store<T: Send + 'static>(
    call: &Call,
    work: impl FnOnce(&Store) -> relay_packs::Result<T> + Send + 'static,
) -> Outcome<T> {
    let home = call.setup.settings.home().path().to_owned();
    let done = tokio::task::spawn_blocking(move || work(&Store::open(&home)?)).await;
    done.map_err(internal)?.map_err(refusal)
}

/// With the code in capitals, as Context Relay's callers expect it.
fn refusal(error: relay_packs::Error) -> Failure {
    Failure::new(Reason::Other(error.code.name()), error.detail, error.code.remedy())
}

/// The binding with this name; failing that, one of this target or bare conversation id.
async fn bound(client: &Client, thread: &str) -> Outcome<Binding> {
    let mut found = client.bindings().await?;
    if let Some(named) = found.iter().find(|binding| binding.name == thread) {
        return Ok(named.clone());
    }
    found.retain(|Binding { target, .. }| {
        target == thread || target.split_once(':').is_some_and(|(_, id)| id == thread)
    });
    let one_target = found.windows(2).all(|pair| pair[0].target == pair[1].target);
    let best = found.into_iter().min_by_key(|binding| !binding.allow_send);
    best.filter(|_| one_target).ok_or_else(|| {
        let detail = format!("{thread:?} does not name one bound conversation");
        let remedy =
            "Use a name from relay_bindings, or ask the user to run `relay bind NAME TARGET`.";
        Failure::new(Reason::NotBound, detail, remedy)
    })
}

/// Has the file at `path` deleted with the draft that it was made from, if there is one.
async fn note_copy(call: &Call, draft_id: Option<String>, path: &str) -> Outcome {
    let (Some(id), path) = (draft_id, Path::new(path).to_owned()) else { return Ok(()) };
    with_store(call, move |store| store.note_copy(&id, &path)).await
}

/// Puts a whole file in place that only the user can read.
fn keep(folder: &Path, name: &str, content: &str) -> Outcome<String> {
    let path = folder.join(name);
    let write = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        relay_base::replace_file(&path, content)
    };
    write().map_err(|why| Failure::unwritable(&path, &why))?;
    Ok(path.display().to_string())
}
