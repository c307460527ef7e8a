//! The commands that show a pack to a model: `send`, `answer` and `suggest`.

use relay_base::Settings;
use relay_kit::render::word;
use relay_kit::{Failure, Outcome, Output, Waiting, own_threads, refuse_own_thread};
use relay_packs::{Model, Note, Pack, bound};
use serde_json::json;

use crate::files::{PackFile, warn_of_secrets};

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Leaving {
    #[command(flatten)]
    pack: PackFile,

    /// Go ahead even if the pack seems to hold a credential
    #[arg(long)]
    allow_secrets: bool,
}

/// Send a pack once to a bound conversation, and print the reply
///
/// The exchange's id comes from the prompt and the target. Running the command again prints the
/// same reply and sends nothing.
#[derive(Debug, clap::Args)]
pub struct Send {
    #[command(flatten)]
    leaving: Leaving,

    /// The binding to send to
    name: String,

    #[command(flatten)]
    waiting: Waiting,
}

impl Send {
    pub async fn run(self, out: &Output) -> Outcome {
        let pack = self.leaving.cleared(out)?;
        let client = relay_kit::connect(out).await?;
        refuse_own_thread(&client, &self.name, &own_threads()).await?;
        let request = bound::request(&client, &pack, &self.name).await?;
        let id = request.exchange_id.clone();
        match client.exchange(&id).await {
            Ok(_) => out.note(format_args!("exchange {id} has this pack already; not sent again")),
            Err(_) => out.note(format_args!("exchange {id}")),
        }
        self.waiting.follow(&client, &id, client.start(request), out).await
    }
}

impl Leaving {
    pub async fn answer(self, out: &Output) -> Outcome {
        let pack = self.cleared(out)?;
        let answer = model(out)?.answer(&pack).await?;
        out.text(&answer)?;
        out.result(json!({ "answer": answer }), String::new)
    }

    pub async fn suggest(self, out: &Output) -> Outcome {
        let pack = self.cleared(out)?;
        let notes = model(out)?.suggest(&pack).await?;
        out.note(
            "these are the model's proposals; `relay pack create --background` adds one as yours",
        );
        let line = |note: &Note| {
            format!("{} {:?}: {}\n", word(note.kind).replace('_', " "), note.quotes, note.text)
        };
        out.result(json!({ "suggestions": notes }), || notes.iter().map(line).collect())
    }

    fn cleared(&self, out: &Output) -> Outcome<Pack> {
        let pack = self.pack.read()?;
        if self.allow_secrets {
            warn_of_secrets(&pack, out);
        } else if let Err(error) = pack.refuse_secrets() {
            let remedy = "Select around it, or add --allow-secrets if it is meant to go.";
            return Err(Failure::from(error).with_remedy(remedy));
        }
        Ok(pack)
    }
}

fn model(out: &Output) -> Outcome<Model> {
    let model = Model::from_settings(&Settings::load()?)?;
    out.note(format_args!("asking {}", model.name()));
    Ok(model)
}
