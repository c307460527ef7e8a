//! What commands know of the hosts, which is only what each says of itself.

use std::{env, ffi::OsString, sync::OnceLock};

use futures_util::future::LocalBoxFuture;
use relay_base::settings::Setting;
use relay_sdk::Client;

use crate::{Failure, Outcome, Reason, render::columns};

static HOSTS: OnceLock<Vec<&HostInfo>> = OnceLock::new();

/// The part of a host's descriptor that help, redaction and the own-conversation guard read.
pub struct HostInfo {
    /// What its targets have before the colon.
    pub kind: &'static str,
    /// What they have after it, as help shows that.
    pub id: &'static str,
    /// Where a person finds the id.
    pub where_to_find: &'static str,
    /// Its settings, and the keys of those that hold a secret.
    pub settings: &'static [Setting],
    pub secrets: &'static [&'static str],
    /// For a host whose turns may run on a server that Relay did not start.
    pub foreign_variables: Option<ForeignVariables>,
    /// The variable in which the host tells an agent's commands the id of their conversation.
    pub own_id_variable: Option<&'static str>,
    /// The keys under which it tells an MCP server the same, in the `_meta` of a call.
    pub own_id_keys: &'static [&'static str],
    /// For a host that leaves the variable out of a person's own `!command`.
    pub own_id_lookup: Option<OwnIdLookup>,
    /// For a host that may go on to another conversation while this process keeps the variable.
    pub own_id_now: Option<fn() -> Option<String>>,
}

/// What a turn's commands can come across on such a server, so that its secrets can be redacted.
pub type ForeignVariables =
    fn() -> LocalBoxFuture<'static, Result<Vec<(String, OsString)>, String>>;

/// Asks a host for the id of the conversation that runs this process, if one does.
pub type OwnIdLookup = fn() -> LocalBoxFuture<'static, Result<Option<String>, String>>;

/// For `main`, before it parses its arguments.
pub fn register(hosts: Vec<&'static HostInfo>) {
    HOSTS.get_or_init(|| hosts);
}

pub fn all() -> &'static [&'static HostInfo] {
    HOSTS.get().map_or(&[], Vec::as_slice)
}

/// Help on how each host's targets are written.
pub fn targets_help() -> String {
    let row = |it: &&HostInfo| [format!("  {}:{}", it.kind, it.id), it.where_to_find.into()];
    format!("Where to find the target:\n{}", columns(all().iter().map(row)).trim_end())
}

/// Each host's variable that is set, with the target that it names.
pub fn own_variables() -> Vec<(&'static str, String)> {
    let set = |host: &&HostInfo| {
        let variable = host.own_id_variable?;
        let id = env::var_os(variable).filter(|id| !id.is_empty())?;
        let id = host.own_id_now.and_then(|now| now()).unwrap_or_else(|| id.display().to_string());
        Some((variable, format!("{}:{id}", host.kind)))
    };
    all().iter().filter_map(set).collect()
}

/// The targets of the conversations whose agents run this command. There are several when one
/// agent has started another, and each of them may be waiting for it.
pub fn own_threads() -> Vec<String> {
    own_variables().into_iter().map(|(_, target)| target).collect()
}

/// An agent that asks its own thread would wait for a turn that cannot end until the wait does.
pub async fn refuse_own_thread(client: &Client, binding: &str, own: &[String]) -> Outcome {
    if own.is_empty() {
        return Ok(());
    }
    let target = client.binding(binding).await?.target;
    if own.iter().any(|own| own.eq_ignore_ascii_case(&target)) {
        let detail =
            format!("`{binding}` is the very thread that is asking, so it could not answer");
        let remedy = "Ask a binding of another conversation.";
        return Err(Failure::new(Reason::OwnThread, detail, remedy));
    }
    Ok(())
}

/// What `reply_to` calls the conversation in which the asker runs.
pub const OWN_BINDING: &str = "self";

/// The binding through which the conversation `own` can be woken.
pub async fn own_binding(client: &Client, own: &str) -> Outcome<String> {
    let mut bindings = client.bindings().await?.into_iter();
    let found = bindings.find(|it| it.allow_send && it.target.eq_ignore_ascii_case(own));
    found.map(|binding| binding.name).ok_or_else(|| {
        let detail = "this conversation is not bound for sending, so it cannot be woken";
        let remedy = format!(
            "The user can allow it with `relay bind NAME {own} --allow-send`. Until then, ask \
             without a wake-up and wait."
        );
        Failure::new(Reason::NotBound, detail, remedy)
    })
}
