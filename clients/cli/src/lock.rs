//! `relay lock`: what holds a lane, and freeing it.

use relay_kit::{
    Outcome, Output, connect,
    render::{Fields, count, joined, word},
};
use relay_proto::json;
use relay_sdk::v1::DiagnoseLockResponse;

use crate::{bindings::Named, exchanges};

#[derive(Debug, clap::Subcommand)]
pub enum Lock {
    /// Say which exchange holds a binding's lane, and whether it can be ended
    Diagnose(Named),
    /// Read the conversation once more, then end the holder as cancelling would
    ///
    /// Nothing is sent and no receipt changes. A holder that is still making progress is refused.
    Recover {
        /// The binding
        name: String,
        /// From `relay lock diagnose`; it names that very hold
        token: String,
        /// Accept that the holder's request may have arrived without its reply being bound
        #[arg(long, required = true)]
        confirm: bool,
    },
}

impl Lock {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let client = connect(out).await?;
        match self {
            Self::Diagnose(Named { name }) => {
                let lock = client.diagnose_lock(&name).await?;
                out.result(json::object(&lock), || diagnosis(&name, &lock))
            }
            Self::Recover { name, token, .. } => {
                let holder = client.recover_lock(&name, &token).await?;
                out.result(json::object(&holder), || exchanges::ending(&holder))
            }
        }
    }
}

fn diagnosis(name: &str, lock: &DiagnoseLockResponse) -> String {
    if !lock.held {
        return format!("Nothing holds the lane of {name}.");
    }
    let recover = match lock.recoverable {
        true => format!("yes: relay lock recover {name} {} --confirm", lock.token),
        false => "no, it is still making progress".to_owned(),
    };
    Fields::default()
        .add("held by", format!("{} ({})", lock.exchange_id, lock.caller))
        .add("state", joined([&word(lock.state()), &lock.reason.replace('_', " ")], ": "))
        .add("behind it", count(lock.waiting.into(), "exchange"))
        .add("recoverable", recover)
        .finish()
}
