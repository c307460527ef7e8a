//! OpenCode's own terminal interface, on the server that Relay uses.

use std::{path::Path, process::Command};

use relay_kit::{Failure, Keyboard, Outcome, Output, Reason};
use relay_opencode::{Api, Error, LOOK_EVERY, OpenSession, Server, wire::Session};
use relay_service::Settings;
use tokio::time::sleep;

pub async fn interface(
    program: &Path,
    settings: &Settings,
    address: &str,
    id: &str,
    out: &Output,
) -> Outcome<Command> {
    let failed = |cause: &dyn std::error::Error| {
        let detail = format!("Relay uses the server at {address}, but from here: {cause}");
        let remedy = "Run it on the carrier's machine, with the settings that Relay started with.";
        Failure::new(Reason::CannotAttach, detail, remedy)
    };
    let server = Server::at(address.parse().map_err(|error| failed(&error))?, settings)?;
    let prepare = async {
        let connected = server.connect(None).await?;
        let session = connected.open(id).await?;
        put_waiting_prompts(&session, out).await?;
        Ok(session.interface(program))
    };
    prepare.await.map_err(|error: Error| failed(&error))
}

/// The interface of version 1 shows only the prompts that come after it has started. One is often
/// followed by the next before it could have, so the person is kept here for the rest of the turn.
async fn put_waiting_prompts(open: &OpenSession<'_>, out: &Output) -> Result<(), Error> {
    let OpenSession::One(api, session) = open else { return Ok(()) };
    let mut keyboard = Keyboard::default();
    while let Some(ask) = api.asks(session).await?.into_iter().next() {
        out.quote(&format!("OpenCode asks {}", ask.subject()), &ask.details);
        if !open.put(&ask, async |question| keyboard.ask(question).await).await? {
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
