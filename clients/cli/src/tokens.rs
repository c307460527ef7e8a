//! `relay token`: callers and their rights.

use relay_kit::{
    Outcome, Output, connect,
    render::{table, when, word},
};
use relay_proto::json;
use relay_sdk::v1::{self, CreateTokenRequest, Grant, Right};
use serde_json::json;

#[derive(Debug, clap::Subcommand)]
pub enum Token {
    /// Make a caller, and print its secret this once
    #[command(after_help = "Example:\n  relay token create ci --send reviewer --read '*'")]
    Create {
        /// The caller's name, which stands in its receipts
        name: String,
        #[command(flatten)]
        rights: Rights,
    },
    /// List the callers and their rights
    List,
    /// Withdraw a caller's secret and end its open calls; its exchanges go on
    Revoke {
        /// The caller's name
        name: String,
    },
}

#[derive(Debug, clap::Args)]
#[group(required = true)]
pub struct Rights {
    /// May read these bindings ('*' for all)
    #[arg(long, value_name = "BINDING,..", value_delimiter = ',')]
    read: Vec<String>,

    /// May also ask and steer these
    #[arg(long, value_name = "BINDING,..", value_delimiter = ',')]
    send: Vec<String>,

    /// May also change these, and see and end others' exchanges; '*' allows everything
    #[arg(long, value_name = "BINDING,..", value_delimiter = ',')]
    admin: Vec<String>,
}

impl Token {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let client = connect(out).await?;
        match self {
            Self::Create { name, rights: Rights { read, send, admin } } => {
                let grant = |right: Right, bindings: Vec<String>| {
                    bindings.into_iter().map(move |binding| Grant { binding, right: right.into() })
                };
                let grants = grant(Right::Read, read).chain(grant(Right::Send, send));
                let grants = grants.chain(grant(Right::Admin, admin)).collect();
                let made = client.create_token(CreateTokenRequest { name, grants }).await?;
                out.note(
                    "Give this secret to the caller as RELAY_TOKEN. It cannot be shown again.",
                );
                out.result(json::object(&made), || made.secret.clone())
            }
            Self::List => {
                let tokens = client.tokens().await?;
                let objects: Vec<_> = tokens.iter().map(json::object).collect();
                out.result(json!({ "tokens": objects }), || {
                    table(["NAME", "MADE", "RIGHTS"], tokens.iter().map(row))
                })
            }
            Self::Revoke { name } => {
                client.revoke_token(&name).await?;
                out.result(json!({ "name": name }), || format!("Revoked {name}."))
            }
        }
    }
}

fn row(token: &v1::Token) -> [String; 3] {
    let right = |grant: &Grant| format!("{} {}", word(grant.right()), grant.binding);
    let rights: Vec<_> = token.grants.iter().map(right).collect();
    [token.name.clone(), when(token.create_time.as_ref()), rights.join(", ")]
}
