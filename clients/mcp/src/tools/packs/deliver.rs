//! The tools that send a pack. Context Relay's "receipt id" is the id of the pack's exchange.

use std::{fs, path::PathBuf, time::Duration};

use relay_base::Home;
use relay_kit::{Failure, Outcome, Reason, sha256};
use relay_packs::Pack;
use relay_sdk::{
    Client,
    v1::{Exchange, StartExchangeRequest},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{PackRef, bound, keep, make::Previewed, refusal, with_store};
use crate::{
    call::Call,
    host_tools::HostTool,
    standing::Standing,
    tools::{
        ask::{labels, start},
        exchanges::{Inspect, Wait, inspect, wait},
    },
};

const FORMAT: u32 = 1;
const FOLDER: &str = "prepared";
/// How long a pack stays prepared without being sent.
const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// A pack as it was previewed. It is on disk, so that a server started afresh can send it.
#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    format: u32,
    pub binding: String,
    target: String,
    pack: Value,
}

pub(super) enum Receipt {
    Prepared(Box<Prepared>),
    Started(Box<Exchange>),
}

/// Each file in it is named by the digest of its id.
fn folder(call: &Call) -> PathBuf {
    call.setup.settings.home().path().join(FOLDER)
}

impl Receipt {
    pub(super) async fn find(call: &Call, client: &Client, id: &str) -> Outcome<Self> {
        // Read first: a send that runs meanwhile removes the file once the exchange exists.
        let stored = fs::read(folder(call).join(sha256(id))).unwrap_or_default();
        match client.exchange(id).await {
            Err(unknown) if unknown.is_not_found() => {}
            known => return Ok(Self::Started(Box::new(known?))),
        }
        let prepared = serde_json::from_slice::<Box<Prepared>>(&stored).ok();
        prepared.filter(|it| it.format == FORMAT).map(Self::Prepared).ok_or_else(|| {
            let detail = format!("nothing was sent or is prepared under the id {id:?}");
            let remedy = "Call relay_prepare, and use its `receiptId`.";
            Failure::new(Reason::NotPrepared, detail, remedy)
        })
    }
}

/// Removes the packs that were prepared at least `age` ago.
pub fn prune_prepared(home: &Home, age: Duration) -> Outcome {
    for entry in fs::read_dir(home.path().join(FOLDER)).into_iter().flatten().flatten() {
        let (path, written) = (entry.path(), entry.metadata().and_then(|file| file.modified()));
        if written.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age) {
            fs::remove_file(&path).map_err(|cause| Failure::unwritable(&path, &cause))?;
        }
    }
    Ok(())
}

/// Fix a pack's text and its target, and get the preview and the `receiptId` for relay_send. Sends
/// nothing. The same text for the same target gives the same id, so it cannot go out twice.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Prepare {
    pack: PackRef,
    /// A name or target from relay_bindings, or the bare id in such a target.
    #[serde(rename = "targetThreadId")]
    thread: String,
    /// Only if the user, told of a likely secret in the pack, wants it sent all the same.
    #[serde(default)]
    allow_secrets: bool,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Ready {
    /// Also the exchange's id for relay_wait, once it is sent.
    #[serde(rename = "receiptId")]
    receipt_id: String,
    target: String,
    next: String,
    #[serde(flatten)]
    preview: Previewed,
}

pub(in crate::tools) async fn prepare(args: Prepare, call: Call) -> Outcome<Ready> {
    let draft_id = args.pack.draft_id();
    let pack = with_store(&call, |store| args.pack.load(store)).await?;
    if !args.allow_secrets {
        let remedy = "Quote around it; or, if the user wants it sent, set `allow_secrets`.";
        pack.refuse_secrets().map_err(|error| refusal(error).with_remedy(remedy))?;
    }
    let client = call.client().await?;
    let binding = bound(&client, &args.thread).await?;
    let (name, target) = (binding.name, binding.target);
    if !binding.allow_send {
        let remedy = format!("Ask the user to run `relay bind {name} {target} --allow-send`.");
        return Err(Failure::new(Reason::SendNotGranted, format!("`{name}` only reads"), remedy));
    }
    relay_kit::refuse_own_thread(&client, &name, &call.threads()).await?;

    let id = relay_packs::bound::request(&client, &pack, &name).await?.exchange_id;
    let next = match client.exchange(&id).await {
        Ok(_) => "This was handed over before and will not go again: call relay_reconcile.",
        Err(unknown) if unknown.is_not_found() => {
            let (target, pack) = (target.clone(), json!(pack.outgoing()));
            let prepared = Prepared { format: FORMAT, binding: name, target, pack };
            // What cannot be removed now is tried again with the next pack.
            let _ = prune_prepared(call.setup.settings.home(), KEPT);
            let path = keep(&folder(&call), &sha256(&id), &json!(prepared).to_string())?;
            super::note_copy(&call, draft_id, &path).await?;
            "Show the user the preview. If they want it sent, call relay_send."
        }
        Err(error) => return Err(error.into()),
    };
    Ok(Ready { receipt_id: id, target, next: next.into(), preview: Previewed::of(&pack, 0)? })
}

/// Send a prepared pack once, when the user has asked for it, and wait for the reply as relay_ask
/// does. Repeating the call is always safe.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Deliver {
    /// From relay_prepare.
    #[serde(rename = "receiptId")]
    id: String,
    /// As for relay_ask.
    #[serde(default)]
    host_tools: Vec<HostTool>,
    wait_seconds: Option<u32>,
}

pub(in crate::tools) async fn deliver(args: Deliver, call: Call) -> Outcome<Standing> {
    let Deliver { id, host_tools, wait_seconds } = args;
    let client = call.client().await?;
    let Receipt::Prepared(prepared) = Receipt::find(&call, &client, &id).await? else {
        return wait(Wait { id, offset: 0, host_tools, wait_seconds }, call).await;
    };
    let Prepared { binding, target, pack, .. } = *prepared;
    if client.binding(&binding).await?.target != target {
        let detail = format!("`{binding}` no longer names {target}, so nothing was sent");
        return Err(Failure::new(Reason::BindingChanged, detail, "Call relay_prepare again."));
    }
    relay_kit::refuse_own_thread(&client, &binding, &call.threads()).await?;
    let pack = Pack::from_value(&pack).map_err(refusal)?;
    let request = StartExchangeRequest {
        exchange_id: id.clone(),
        annotations: labels(&call, Some("a pack".to_owned())),
        ..relay_packs::bound::request(&client, &pack, &binding).await?
    };
    let standing = start(&call, &client, request, &target, &host_tools, wait_seconds).await?;
    // One that is left behind is swept later.
    let _ = fs::remove_file(folder(&call).join(sha256(&id)));
    Ok(standing)
}

/// Find out what became of a pack by reading its conversation now. Never sends.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Reconcile {
    /// From relay_prepare.
    #[serde(rename = "receiptId")]
    id: String,
    /// As for relay_ask.
    #[serde(default)]
    host_tools: Vec<HostTool>,
}

pub(in crate::tools) async fn reconcile(args: Reconcile, call: Call) -> Outcome<Standing> {
    let Reconcile { id, host_tools } = args;
    match Receipt::find(&call, &call.client().await?, &id).await? {
        Receipt::Started(_) => inspect(Inspect { id, host_tools }, call).await,
        Receipt::Prepared(_) => {
            let next = "It is prepared and has not been sent. relay_send sends it.".to_owned();
            Ok(Standing { next, ..Standing::default() })
        }
    }
}
