//! The tools that make a pack and look at it. None needs a coordinator.

use relay_kit::{Outcome, sha256};
use relay_packs::{Draft, Finding, MemoryKind, MemoryStatus, Note, Pack, Selection};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HistoryRef, PackRef, keep, warnings, with_store};
use crate::{call::Call, piece::Piece};

/// Make a pack: exact quotes from a history, with background and a question. Nothing else of the
/// history enters it. Gives a `draftId` to pass as `pack` to the other tools, and the preview.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Make {
    history: HistoryRef,
    /// They become quotes 1, 2 and so on.
    selections: Vec<Choice>,
    /// What the receiver is asked.
    #[serde(default)]
    question: String,
    /// Background. Unless it is "quoted", it stays out until the user confirms it in the selector.
    #[serde(default)]
    memory: Vec<Background>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Choice {
    /// A message. On its own, the whole of it.
    local_id: Option<String>,
    /// Exact words that occur once, in that message or else in the whole history.
    quote: Option<String>,
    /// Instead of `quote`: a range in UTF-16 units.
    start: Option<usize>,
    end: Option<usize>,
}

// Other keys are let through, since Context Relay's callers give an entry all of its fields.
#[derive(Deserialize, JsonSchema)]
struct Background {
    text: String,
    /// "background" (the default), "constraint", "decision" or "open-question".
    #[serde(default)]
    #[schemars(with = "String", skip_serializing)]
    kind: MemoryKind,
    /// "quoted" if the text stands word for word in one of its quotes.
    #[schemars(with = "Option<String>")]
    status: Option<MemoryStatus>,
    /// The numbers of the quotes that support it; all by default.
    quotes: Option<Vec<u64>>,
    /// False leaves it out even if it is quoted.
    included: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Made {
    #[serde(rename = "draftId")]
    draft_id: String,
    #[serde(flatten)]
    preview: Previewed,
}

pub(in crate::tools) async fn make(args: Make, call: Call) -> Outcome<Made> {
    let (draft_id, pack) = with_store(&call, |store| {
        let selection = |Choice { local_id, quote, start, end }| Selection {
            message: local_id,
            start,
            end,
            quote,
        };
        let selections: Vec<_> = args.selections.into_iter().map(selection).collect();
        let (history, mut draft) = (args.history.load(store)?, Draft::default());
        draft.select(&history, &selections)?;
        draft.ask(args.question)?;
        for Background { text, kind, status, quotes, included } in args.memory {
            let quotes = quotes.unwrap_or_else(|| (1..=draft.basket().counter).collect());
            let status = match (status, included) {
                (Some(MemoryStatus::Quoted), None | Some(true)) => MemoryStatus::Quoted,
                _ => MemoryStatus::ModelProposed,
            };
            draft.add_note(Note { kind, text, quotes }, status)?;
        }
        let pack = draft.pack()?;
        Ok((store.create(draft, Some(store.put_catalog(&history)?))?.id, pack))
    })
    .await?;
    Ok(Made { draft_id, preview: Previewed::of(&pack, 0)? })
}

/// Show the exact text that sending a pack would send.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Preview {
    pack: PackRef,
    /// The preview's `next_offset`, to read on.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Previewed {
    /// Tell the user of these before sending.
    warnings: Vec<String>,
    /// relay_preview gives the rest of a long one.
    preview: Piece,
}

impl Previewed {
    pub(super) fn of(pack: &Pack, offset: usize) -> Outcome<Self> {
        Ok(Self { warnings: warnings(pack), preview: Piece::of(&pack.prompt(), offset)? })
    }
}

pub(in crate::tools) async fn preview(args: Preview, call: Call) -> Outcome<Previewed> {
    Previewed::of(&with_store(&call, |store| args.pack.load(store)).await?, args.offset)
}

/// Write a pack to a file in Relay's own folder, for the user to share, and give its content.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Export {
    pack: PackRef,
    /// Context Relay reads only the JSON.
    format: Format,
    /// The content's `next_offset`, to read on.
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Md,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Exported {
    path: String,
    warnings: Vec<String>,
    content: Piece,
}

pub(in crate::tools) async fn export(args: Export, call: Call) -> Outcome<Exported> {
    let draft_id = args.pack.draft_id();
    let pack = with_store(&call, |store| args.pack.load(store)).await?;
    let (content, extension) = match args.format {
        Format::Json => (pack.to_json(), "json"),
        Format::Md => (pack.to_markdown(), "md"),
    };
    let name = format!("{:.16}.pack.{extension}", sha256(&content));
    let path = keep(&call.setup.settings.home().path().join("exports"), &name, &content)?;
    super::note_copy(&call, draft_id, &path).await?;
    Ok(Exported { path, warnings: warnings(&pack), content: Piece::of(&content, args.offset)? })
}

/// Compare a pack's quotes with their source, freshly imported or read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct CheckSources {
    pack: PackRef,
    history: HistoryRef,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Checked {
    /// For each quote its `number`, a `status` (unchanged, changed or missing) and the `reason`.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    sources: Vec<Finding>,
}

pub(in crate::tools) async fn check_sources(args: CheckSources, call: Call) -> Outcome<Checked> {
    with_store(&call, |store| {
        Ok(Checked { sources: args.pack.load(store)?.check(&args.history.load(store)?) })
    })
    .await
}
