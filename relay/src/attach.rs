//! `relay attach`: the host's own interface, on the server that Relay uses.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
};

use relay_carrier_native::HOSTS;
use relay_kit::{Failure, Outcome, Output, Reason, connect};
use relay_sdk::v1::ReadConversationRequest;
use relay_service::Settings;

/// Open a conversation in its host's own interface, on the server that Relay uses
///
/// Relayed turns show there as they run, and you can type, approve and interrupt as usual.
/// A prompt that was already waiting is put to you here first, if the interface would not show it.
#[derive(clap::Args)]
pub struct Attach {
    /// The binding
    name: String,
}

impl Attach {
    /// Returns only on failure: the interface takes this process's place.
    pub async fn run(self, out: &Output) -> Outcome {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            let remedy = format!("Run it in one, or see the text with `relay read {}`.", self.name);
            return Err(Failure::usage("`relay attach` needs a terminal", remedy));
        }
        let (settings, client) = (Settings::load()?, connect(out).await?);
        let target = client.binding(&self.name).await?.target;
        let (kind, id) = target.split_once(':').unwrap_or_default();
        let Some(host) = HOSTS.iter().find(|host| host.info().kind == kind) else {
            let detail = format!("{target} has no terminal interface");
            let remedy = "Open it where it runs: a ChatGPT conversation is in its browser tab.";
            return Err(Failure::new(Reason::CannotAttach, detail, remedy));
        };
        // The carrier is asked, since this shell's settings may not be those that it started with.
        let read =
            ReadConversationRequest { binding: self.name, last_turns: 1, ..Default::default() };
        let read = client.read(read).await?;
        if read.host_address.is_empty() {
            let detail = format!("the carrier `{}` names no server for {target}", read.carrier);
            let remedy = "It takes the admin right, and a binding that the native carrier reads.";
            return Err(Failure::new(Reason::CannotAttach, detail, remedy));
        }
        if !read.host_warning.is_empty() {
            out.note(format_args!("warning: {}", read.host_warning));
        }
        let mut interface = host.interface(&settings, &read.host_address, id, out).await?;
        let cause = interface.exec();
        let detail = format!("cannot start {}: {cause}", interface.get_program().display());
        let remedy = format!("Install it, or name it in RELAY_{}_PROGRAM.", kind.to_uppercase());
        Err(Failure::new(Reason::CannotAttach, detail, remedy))
    }
}
