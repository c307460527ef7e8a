//! The tools that start an exchange.

use std::{collections::BTreeMap, path::PathBuf};

use futures_util::future::join_all;
use relay_kit::{
    Failure, Outcome, Reason, attachments, hosts,
    several::{id_for, none_sent},
    sha256,
};
use relay_sdk::{
    Client,
    v1::{Adoption, AttachedFile, Exchange, ResendPolicy, StartExchangeRequest},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::exchanges::{NOTE, THREAD, unfinished};
use crate::{
    call::Call,
    host_tools::{HostTool, LentTools, Purpose},
    several::{self, Standings},
    standing::{self, Standing},
    tool::invalid,
};

/// Send a message once to a bound conversation and get the reply to it. Do what the result's `next`
/// says. Repeating the call with the same id is always safe.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ask {
    /// A name from relay_bindings, or several as "a,b,c".
    binding: String,
    /// Your own id for this one message, such as "review-auth-1": letters, digits and ._-: only.
    /// Reuse it for every retry.
    id: String,
    /// Sent exactly as it is.
    text: String,
    /// "self": return at once, so that you can end your turn and be woken with the outcome. Or a
    /// binding to wake.
    reply_to: Option<String>,
    /// Paths of images, or for ChatGPT also documents, in the folders that the user allows.
    #[serde(default)]
    attach: Vec<PathBuf>,
    /// A few words to know it by in relay_receipts. Not sent.
    note: Option<String>,
    /// Send only if the conversation still ends with the message of this id.
    after: Option<String>,
    /// Only these carriers: "native", "browser" or "host".
    #[serde(default)]
    via: Vec<String>,
    /// Whether to send once more if it arrived and its turn provably ended unanswered.
    resend: Option<Resend>,
    /// Send it although the same text is still unfinished under another id.
    #[serde(default)]
    repeat: bool,
    /// Which of these Codex desktop tools you really have. With any, Relay may hand you an
    /// `operation` to perform on a ChatGPT conversation.
    #[serde(default)]
    host_tools: Vec<HostTool>,
    /// Return sooner than the server's limit of about 50 s.
    wait_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Resend {
    Auto = ResendPolicy::Auto as isize,
    Once = ResendPolicy::Once as isize,
    Never = ResendPolicy::Never as isize,
}

pub(super) async fn ask(args: Ask, call: Call) -> Outcome<Standings> {
    let attachments = read_attachments(&args.attach, &call)?;
    let (client, names) = (&call.client().await?, relay_kit::several::split(&args.binding)?);
    relay_kit::several::check_names(client, &names, &call.threads()).await?;
    let reply_to = match args.reply_to {
        Some(name) if name == hosts::OWN_BINDING => own_binding(client, &call).await?,
        name => name.unwrap_or_default(),
    };
    let wait_seconds = if reply_to.is_empty() { args.wait_seconds } else { Some(0) };
    if !args.host_tools.is_empty() && (names.len() > 1 || !reply_to.is_empty()) {
        return Err(invalid(
            "`host_tools` need you to stay with one conversation until it answers",
        ));
    }
    let request = StartExchangeRequest {
        exchange_id: args.id,
        binding: names[0].to_owned(),
        request: args.text.into_bytes(),
        after_message_id: args.after,
        via: args.via,
        resend: args.resend.unwrap_or(Resend::Auto) as i32,
        unless_already_asked: !args.repeat,
        attachments,
        annotations: labels(&call, args.note),
        reply_to,
        asked_from: call.threads(),
        ..Default::default()
    };
    if names.len() > 1 {
        let started = start_several(client, &names, &request).await?;
        return several::wait(client, started, call.deadline(wait_seconds)).await;
    }
    let target = client.binding(&request.binding).await?.target;
    refuse_repeat(client, &target, &request).await?;
    Ok(start(&call, client, request, &target, &args.host_tools, wait_seconds).await?.into())
}

async fn own_binding(client: &Client, call: &Call) -> Outcome<String> {
    let own = call.own_thread().ok_or_else(|| {
        let detail = "your host does not tell which conversation is yours";
        let remedy = "Give `reply_to` the name that relay_bindings shows for it, or leave it out.";
        Failure::new(Reason::NotInConversation, detail, remedy)
    })?;
    hosts::own_binding(client, &own).await
}

/// Checks the request for every binding, and only then starts any. Returns each under its id.
async fn start_several(
    client: &Client,
    names: &[&str],
    request: &StartExchangeRequest,
) -> Outcome<Vec<(String, Outcome<Exchange>)>> {
    if request.after_message_id.is_some() {
        return Err(invalid("`after` names a message of one conversation"));
    }
    let one = |name: &&str| StartExchangeRequest {
        exchange_id: id_for(&request.exchange_id, name),
        binding: (*name).to_owned(),
        ..request.clone()
    };
    let requests: Vec<_> = names.iter().map(one).collect();
    for request in &requests {
        let (name, target) = (&request.binding, client.binding(&request.binding).await?.target);
        refuse_repeat(client, &target, request).await?;
        client.check(request.clone()).await.map_err(|error| none_sent(name, error))?;
    }
    let start = |request: StartExchangeRequest| async move {
        (request.exchange_id.clone(), client.start(request).await.map_err(Failure::from))
    };
    Ok(join_all(requests.into_iter().map(start)).await)
}

/// Only a person may decide that a credential is meant to go, so no argument allows one.
fn read_attachments(paths: &[PathBuf], call: &Call) -> Outcome<Vec<AttachedFile>> {
    let files = attachments::read(paths, |path| call.setup.folders.open(path))?;
    let Some(place) = attachments::secrets(&files).into_iter().next() else { return Ok(files) };
    let detail = format!("nothing was sent: likely secret in {place}");
    Err(Failure::new(Reason::LikelySecret, detail, "Leave that file out, and tell the user."))
}

/// An agent that has lost its context tends to ask again under a fresh id. Refusing it here leaves
/// that id unused. Of two calls that pass this together, the coordinator fails the second unsent.
async fn refuse_repeat(client: &Client, target: &str, request: &StartExchangeRequest) -> Outcome {
    if !request.unless_already_asked {
        return Ok(());
    }
    let digest = sha256(&request.request);
    let pending = client.exchanges(unfinished(), usize::MAX).await?;
    let attached: Vec<_> = request.attachments.iter().map(|file| sha256(&file.content)).collect();
    let is_twin = |it: &&Exchange| {
        it.target_identity == target
            && it.request_sha256 == digest
            && it.attachments.iter().map(|file| &file.sha256).eq(&attached)
    };
    let twin = pending.iter().rfind(is_twin);
    let Some(twin) = twin else { return Ok(()) };
    match client.exchange(&request.exchange_id).await {
        Err(unknown) if unknown.is_not_found() => {}
        known => return Ok(known.map(drop)?),
    }
    let id = &twin.exchange_id;
    let detail =
        format!("the same text is still unfinished under the id {id:?}, so nothing was sent");
    let remedy = format!("Call relay_wait with id {id:?}. To really send it twice, set `repeat`.");
    Err(Failure::new(Reason::AlreadyAsked, detail, remedy))
}

/// Find a message that was already sent, or may have been, by you with another tool or by anyone
/// else, and wait for the reply to it. Never sends.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Adopt {
    /// A name from relay_bindings.
    binding: String,
    /// Your own id for this exchange, as for relay_ask.
    id: String,
    /// The message's exact text.
    text: String,
    /// The id of the last message before it, if you know it.
    after: Option<String>,
    /// The tool that sent it returned successfully.
    #[serde(default)]
    acknowledged: bool,
    /// As for relay_ask.
    note: Option<String>,
    /// As for relay_ask.
    #[serde(default)]
    host_tools: Vec<HostTool>,
    wait_seconds: Option<u32>,
}

pub(super) async fn adopt(args: Adopt, call: Call) -> Outcome<Standing> {
    let client = call.client().await?;
    let target = client.binding(&args.binding).await?.target;
    let request = StartExchangeRequest {
        exchange_id: args.id,
        binding: args.binding,
        request: args.text.into_bytes(),
        resend: ResendPolicy::Never.into(),
        annotations: labels(&call, args.note),
        adopt: Some(Adoption {
            boundary_message_id: args.after,
            acknowledged: args.acknowledged,
            ..Default::default()
        }),
        ..Default::default()
    };
    start(&call, &client, request, &target, &args.host_tools, args.wait_seconds).await
}

/// Freezes `request` with the agent's tools on offer, and waits for it.
pub(super) async fn start(
    call: &Call,
    client: &Client,
    request: StartExchangeRequest,
    target: &str,
    tools: &[HostTool],
    wait_seconds: Option<u32>,
) -> Outcome<Standing> {
    let (binding, id) = (request.binding.clone(), request.exchange_id.clone());
    let lent = LentTools::lend(tools, target, Purpose::Exchange { binding, id });
    if let Some(lent) = &lent {
        lent.arrive(client).await?;
    }
    let started = client.start(request).await;
    if let (Err(_), Some(lent)) = (&started, &lent) {
        lent.leave(client).await;
    }
    standing::wait(call, client, started?, lent.as_ref(), call.deadline(wait_seconds)).await
}

pub(super) fn labels(call: &Call, note: Option<String>) -> BTreeMap<String, String> {
    let labels = [(NOTE, note), (THREAD, call.thread_id())];
    labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
