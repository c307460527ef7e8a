//! The tools that bring a conversation in, and those that show it to the user in the selector.

use std::path::PathBuf;

use relay_kit::Outcome;
use relay_kit::console::Console;
use relay_packs::{Catalog, CatalogEntry, Draft, Handle, Import, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{bound, messages::Messages, unconfirmed, with_store};
use crate::{call::Call, tool::invalid};

const MAX_LISTED: usize = 20;

/// What has been stored, before anything is shown of it.
struct Arrival {
    catalog: Handle,
    /// The quotes and background, if it was a pack or a backup.
    restored: Option<Draft>,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Imported {
    /// The handle for relay_pack. Null if there is a choice: then take one from `conversations`.
    history: Option<String>,
    /// If it was a pack or a draft backup: what to pass on as `pack`.
    #[serde(rename = "draftId")]
    draft_id: Option<String>,
    warnings: Vec<String>,
    conversation_count: usize,
    /// The first 20. To find another, import again with `conversation`.
    conversations: Vec<Listed>,
    #[serde(flatten)]
    first_page: Messages,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    history: String,
    title: String,
    message_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Selector {
    /// For the user to open.
    url: String,
    /// Pass it as `pack` once the user has made the selection.
    #[serde(rename = "draftId")]
    draft_id: Option<String>,
    next: String,
    warnings: Vec<String>,
}

impl Arrival {
    async fn of_file(
        call: &Call,
        text: Option<String>,
        path: Option<PathBuf>,
        source_uri: Option<String>,
    ) -> Outcome<Self> {
        let import = match (text, path) {
            (Some(text), None) => Import::bytes(text),
            (None, Some(path)) => Import::file(call.setup.folders.open(&path)?),
            _ => return Err(invalid("give exactly one of `text` and `path`")),
        };
        with_store(call, |store| {
            let (catalog, report) = store.import(import.source_uri(source_uri))?;
            let skipped = report.skipped.iter().map(|skipped| format!("skipped {skipped}"));
            let mut warnings: Vec<_> = skipped.chain(report.warnings).collect();
            let restored = report.restored.clone().map(unconfirmed).transpose()?;
            if restored != report.restored {
                warnings.push("its background stays out until the user confirms it again".into());
            }
            Ok(Self { catalog, restored, warnings })
        })
        .await
    }

    async fn of_thread(call: &Call, thread: &str) -> Outcome<Self> {
        let client = call.client().await?;
        let binding = bound(&client, thread).await?;
        let history = relay_packs::bound::read(&client, &binding.name).await?;
        with_store(call, |store| {
            let catalog = store.put_catalog(&history)?;
            Ok(Self { catalog, restored: None, warnings: history.warnings })
        })
        .await
    }

    fn list(self, store: &Store, wanted: Option<String>) -> relay_packs::Result<Imported> {
        let catalog = narrow(store.catalog(&self.catalog)?, wanted);
        let only = catalog.first().filter(|_| catalog.len() == 1).map(|entry| &entry.history);
        let history = only.map(|handle| store.history(handle)).transpose()?;
        let draft = self.restored.map(|draft| store.create(draft, Some(self.catalog)));
        let listed = |entry: &CatalogEntry| Listed {
            history: entry.history.to_string(),
            title: entry.label.clone(),
            message_count: entry.messages,
        };
        Ok(Imported {
            history: only.map(Handle::to_string),
            draft_id: draft.transpose()?.map(|saved| saved.id),
            warnings: self.warnings,
            conversation_count: catalog.len(),
            conversations: catalog.iter().take(MAX_LISTED).map(listed).collect(),
            first_page: history.map(|it| Messages::of(&it, "", (0, 0))).unwrap_or_default(),
        })
    }

    async fn open(self, call: &Call, port: Option<u16>) -> Outcome<Selector> {
        let Self { catalog, restored, warnings } = self;
        let create = |store: &Store| store.create(restored.unwrap_or_default(), Some(catalog));
        let saved = with_store(call, create).await?;
        Ok(Selector { warnings, ..Selector::at(call, port, Some(saved.id)).await? })
    }
}

fn narrow(mut catalog: Catalog, wanted: Option<String>) -> Catalog {
    if let Some(words) = wanted.as_deref().map(str::to_lowercase) {
        catalog.retain(|entry| entry.id == wanted || entry.label.to_lowercase().contains(&words));
    }
    catalog
}

impl Selector {
    async fn at(call: &Call, port: Option<u16>, draft_id: Option<String>) -> Outcome<Self> {
        // Without the console's token, with which the agent could confirm background itself.
        let url = Console::ensure(&call.setup.settings, port).await?.url(draft_id.as_deref());
        let next = "Give the user the URL. If the page does not let them in, they run `relay console` \
                    and open its link once.";
        Ok(Self { url, draft_id, next: next.to_owned(), warnings: Vec::new() })
    }
}

/// Import a conversation to quote from: a ChatGPT or Claude export, a Codex, Claude Code or OpenCode
/// session, a list of messages, or a pack. Gives a `history` handle and the first messages.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct ImportFile {
    /// The content itself.
    text: Option<String>,
    /// Instead: a file in a folder that the user has allowed.
    path: Option<PathBuf>,
    /// What packs should call the source.
    source_uri: Option<String>,
    /// In a file of several: an id, or words of a title.
    conversation: Option<String>,
}

pub(in crate::tools) async fn import_file(args: ImportFile, call: Call) -> Outcome<Imported> {
    let arrival = Arrival::of_file(&call, args.text, args.path, args.source_uri).await?;
    with_store(&call, |store| arrival.list(store, args.conversation)).await
}

/// Import as relay_import does, into a new draft, and get the URL at which the user picks the quotes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct OpenFile {
    text: Option<String>,
    path: Option<PathBuf>,
    source_uri: Option<String>,
    #[schemars(range(min = 6400, max = 6409))]
    port: Option<u16>,
}

pub(in crate::tools) async fn open_file(args: OpenFile, call: Call) -> Outcome<Selector> {
    let arrival = Arrival::of_file(&call, args.text, args.path, args.source_uri).await?;
    arrival.open(&call, args.port).await
}

/// Read a bound conversation, to quote from it. Gives a `history` handle and the first messages.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct ReadThread {
    /// A name or target from relay_bindings, or the bare id in such a target.
    thread_id: String,
}

pub(in crate::tools) async fn read_thread(args: ReadThread, call: Call) -> Outcome<Imported> {
    let arrival = Arrival::of_thread(&call, &args.thread_id).await?;
    with_store(&call, |store| arrival.list(store, None)).await
}

/// Read a bound conversation into a new draft, and get the URL at which the user picks the quotes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct OpenThread {
    /// As for relay_read_thread.
    thread_id: String,
    #[schemars(range(min = 6400, max = 6409))]
    port: Option<u16>,
}

pub(in crate::tools) async fn open_thread(args: OpenThread, call: Call) -> Outcome<Selector> {
    Arrival::of_thread(&call, &args.thread_id).await?.open(&call, args.port).await
}

/// Get the URL of the selector, the page where the user picks quotes and confirms background.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct OpenSelector {
    /// The draft to show.
    draft_id: Option<String>,
    #[schemars(range(min = 6400, max = 6409))]
    port: Option<u16>,
}

pub(in crate::tools) async fn open_selector(args: OpenSelector, call: Call) -> Outcome<Selector> {
    let find = |store: &Store| args.draft_id.map(|id| Ok(store.load(&id)?.id)).transpose();
    Selector::at(&call, args.port, with_store(&call, find).await?).await
}
