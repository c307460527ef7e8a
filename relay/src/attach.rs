//! `relay attach`: the host's own interface, on the server that Relay uses.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::Command,
};

use relay_kit::{Failure, Keyboard, Outcome, Output, connect};
use relay_opencode::{Api, Error, LOOK_EVERY, Server, wire::Session};
use relay_sdk::v1::ReadConversationRequest;
use relay_service::Settings;
use tokio::time::sleep;

/// Open a conversation in Codex or OpenCode, on the server that Relay uses
///
/// Relayed turns show there as they run, and you can type, approve and interrupt as usual.
/// OpenCode does not show a prompt that was already waiting, so that is put to you here first.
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
        let Some((host @ ("codex" | "opencode"), id)) = target.split_once(':') else {
            let detail = format!("{target} has no terminal interface");
            let remedy = "Open it where it runs: a ChatGPT conversation is in its browser tab.";
            return Err(Failure::new("cannot_attach", detail, remedy));
        };
        // The carrier is asked, since this shell's settings may not be those that it started with.
        let read =
            ReadConversationRequest { binding: self.name, last_turns: 1, ..Default::default() };
        let read = client.read(read).await?;
        if read.host_address.is_empty() {
            let detail = format!("the carrier `{}` names no server for {target}", read.carrier);
            let remedy = "It takes the admin right, and a binding that the native carrier reads.";
            return Err(Failure::new("cannot_attach", detail, remedy));
        }
        if !read.host_warning.is_empty() {
            out.note(format_args!("warning: {}", read.host_warning));
        }
        let mut interface = match host {
            "codex" => relay_carrier_native::codex_interface(&settings, &read.host_address, id)?,
            _ => opencode(&settings, &read.host_address, id, out).await?,
        };
        let cause = interface.exec();
        let detail = format!("cannot start {}: {cause}", interface.get_program().display());
        let remedy = format!("Install it, or name it in RELAY_{}_PROGRAM.", host.to_uppercase());
        Err(Failure::new("cannot_attach", detail, remedy))
    }
}

async fn opencode(settings: &Settings, address: &str, id: &str, out: &Output) -> Outcome<Command> {
    let failed = |cause: &dyn std::error::Error| {
        let detail = format!("Relay uses the server at {address}, but from here: {cause}");
        let remedy = "Run it on the carrier's machine, with the settings that Relay started with.";
        Failure::new("cannot_attach", detail, remedy)
    };
    let server = Server::at(address.parse().map_err(|error| failed(&error))?, settings)?;
    let prepare = async {
        let api = server.connect().await?;
        let session = api.session(id).await?;
        put_waiting_prompts(&api, &session, out).await?;
        Ok(api.interface(&settings.program("opencode"), &session))
    };
    prepare.await.map_err(|error: Error| failed(&error))
}

/// OpenCode's interface shows only the prompts that come after it has started. One prompt is often
/// followed by the next before it could have, so the person is kept here for the rest of the turn.
async fn put_waiting_prompts(api: &Api, session: &Session, out: &Output) -> Result<(), Error> {
    let mut keyboard = Keyboard::default();
    while let Some(ask) = api.asks(session).await?.into_iter().next() {
        out.quote(&format!("OpenCode asks {}", ask.subject()), &ask.details());
        if !api.put(session, &ask, async |question| keyboard.ask(question).await).await? {
            break;
        }
        tokio::select! {
            _ = keyboard.ask("OpenCode opens when this turn ends, or when you press Enter.") => {}
            waited = while_generating(api, session) => waited.map(|()| out.note(""))?,
        }
    }
    Ok(())
}

async fn while_generating(api: &Api, session: &Session) -> Result<(), Error> {
    while api.running_beside(session).await?.contains(&session.id)
        && api.asks(session).await?.is_empty()
    {
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
