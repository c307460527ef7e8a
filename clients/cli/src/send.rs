//! `relay ask`, `relay adopt` and `relay steer`: the commands that freeze a request.

use std::{mem, path::PathBuf, time::Duration};

use futures_util::future::try_join_all;
use relay_kit::{
    Failure, Outcome, Output, Waiting, connect, hosts, own_threads, refuse_own_thread,
    several::{self, Member},
};
use relay_proto::time::span;
use relay_sdk::{
    Client,
    v1::{Adoption, StartExchangeRequest, SteerRequest},
};

use crate::{
    here::Here,
    request::{Fitted, Request, Source, dry_run},
    values::{self, Resend, SteerReason},
};

/// What the three commands share.
#[derive(Debug, clap::Args)]
struct Message {
    /// The binding; `ask` takes several, as a,b,c
    name: String,

    #[command(flatten)]
    source: Source,

    /// Use only these carriers
    #[arg(long, value_name = "CARRIER", value_delimiter = ',', display_order = 10)]
    via: Vec<String>,

    /// Keep a label of your own with the exchange and in its receipt; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::annotation, display_order = 11)]
    annotate: Vec<(String, String)>,

    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Debug, clap::Args)]
pub struct Ask {
    #[command(flatten)]
    message: Message,

    /// Attach an image or, where the host takes one, a document; may be repeated
    ///
    /// Images are PNG, JPEG, GIF or WebP. A request has up to 10 attachments of 20 MiB together, and
    /// --dry-run shows what the target takes.
    #[arg(short, long, value_name = "FILE", display_order = 0)]
    attach: Vec<PathBuf>,

    /// Your own id for the exchange, which makes the command safe to repeat
    ///
    /// The same id with the same target and text gives the same exchange, for ever, and never
    /// sends again. Without it a new id is made, and shown before anything is sent.
    #[arg(long)]
    id: Option<String>,

    /// Return at once, and have the outcome sent into this conversation; `self` is the one that runs the command
    ///
    /// It arrives once, after any turn that is running there, quoted and redacted.
    #[arg(long, value_name = "BINDING", conflicts_with = "timeout", display_order = 4)]
    reply_to: Option<String>,

    /// Send only if the conversation still ends with this message ("" for an empty one)
    ///
    /// `relay read` shows the ids of messages.
    #[arg(long, value_name = "MESSAGE")]
    after: Option<String>,

    /// Whether to send once more if the request arrived and its turn provably ended unanswered
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    resend: Resend,

    /// Give up, unsent, if sending has not begun within this time
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = relay_kit::duration)]
    send_by: Duration,

    /// Show the files, bytes and estimated tokens beside the target's limit, and send nothing
    #[arg(long, display_order = 5)]
    dry_run: bool,
}

#[derive(Debug, clap::Args)]
pub struct Adopt {
    #[command(flatten)]
    message: Message,

    /// Your own id for the exchange, which makes the command safe to repeat
    #[arg(long)]
    id: Option<String>,

    /// The last message before the request ("" for none); by default the newest 20 turns are searched
    #[arg(long, value_name = "MESSAGE")]
    after: Option<String>,

    /// The id that the host stores with the message, if its sender set one
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// The host acknowledged that send
    #[arg(long)]
    acknowledged: bool,

    /// How often its sender has already sent it again
    #[arg(long, value_name = "N", default_value_t = 0)]
    resends_used: u32,

    /// With `once`, send it once more if it is found and its turn provably ended unanswered
    #[arg(long, value_name = "WHEN", default_value = "never", hide_possible_values = true)]
    resend: Resend,
}

#[derive(Debug, clap::Args)]
pub struct Steer {
    #[command(flatten)]
    message: Message,

    /// Your own key for this steer; repeating the command with it never sends again
    ///
    /// The steer is an exchange with the id steer:KEY. Without a key a new one is made, and shown
    /// before anything is sent.
    #[arg(long)]
    key: Option<String>,

    /// Why it is sent
    #[arg(long, default_value = "corrective")]
    reason: SteerReason,

    /// Give up, unsent, if sending has not begun within this time
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = relay_kit::duration)]
    send_by: Duration,
}

impl Ask {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let (list, mut message) = (self.message.name.clone(), self.message);
        let names = several::split(&list)?;
        if self.dry_run {
            let request = message.source.read_unchecked(&self.attach, out)?;
            return dry_run(request, &names, &message.via, out).await;
        }
        if names.len() > 1 && self.after.is_some() {
            let detail = "--after names a message of one conversation";
            return Err(Failure::usage(detail, "Ask each of them by itself."));
        }
        message.waiting.no_wait |= self.reply_to.is_some();
        let request = StartExchangeRequest {
            reply_to: self.reply_to.unwrap_or_default(),
            asked_from: own_threads(),
            after_message_id: self.after,
            send_within: Some(span(self.send_by)),
            resend: self.resend.into(),
            ..Default::default()
        };
        message.start(&names, self.id, &self.attach, request, out).await
    }
}

impl Adopt {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let adoption = Adoption {
            boundary_message_id: self.after,
            acknowledged: self.acknowledged,
            resends_used: self.resends_used,
            client_id: self.client_id.unwrap_or_default(),
        };
        let request = StartExchangeRequest {
            adopt: Some(adoption),
            resend: self.resend.into(),
            ..Default::default()
        };
        let name = self.message.name.clone();
        self.message.start(&[&name], self.id, &[], request, out).await
    }
}

impl Steer {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let Message { name, source, via, annotate, waiting } = self.message;
        let (client, text) = prepare(source.read(&[], out)?, &name, &via, out).await?;
        refuse_own_thread(&client, &name, &own_threads()).await?;
        let key = match self.key {
            Some(key) => key,
            None => new_name("key", &client, &name, out).await?,
        };
        let id = format!("steer:{key}");
        let steer = SteerRequest {
            binding: name,
            key,
            request: Vec::new(),
            reason: self.reason.into(),
            via,
            send_within: Some(span(self.send_by)),
            annotations: annotate.into_iter().collect(),
        };
        let started =
            text.freeze(|request| client.steer(SteerRequest { request, ..steer.clone() }));
        waiting.follow(&client, &id, started, out).await
    }
}

impl Message {
    async fn start(
        self,
        names: &[&str],
        id: Option<String>,
        attach: &[PathBuf],
        rest: StartExchangeRequest,
        out: &Output,
    ) -> Outcome {
        let mut request = self.source.read(attach, out)?;
        let client = &connect(out).await?;
        let mut start = StartExchangeRequest {
            via: self.via,
            annotations: self.annotate.into_iter().collect(),
            attachments: mem::take(&mut request.attachments),
            ..rest
        };
        if start.reply_to == hosts::OWN_BINDING {
            start.reply_to = Here::binding(client).await?;
        }
        match names {
            [_] if start.adopt.is_some() => {}
            [name] => refuse_own_thread(client, name, &own_threads()).await?,
            _ => several::check_names(client, names, &own_threads()).await?,
        }
        start.exchange_id = match id {
            Some(id) => id,
            None => new_name("exchange", client, names[0], out).await?,
        };
        if let [name] = names {
            start.binding = (*name).to_owned();
            let text = request.fit(client, name, &start.via, out).await?;
            let started = text
                .freeze(|request| client.start(StartExchangeRequest { request, ..start.clone() }));
            self.waiting.follow(client, &start.exchange_id, started, out).await?;
        } else {
            ask_several(client, names, &request, &start, self.waiting, out).await?;
        }
        if !start.reply_to.is_empty() {
            out.note(format_args!(
                "{} is sent the outcome, so there is no need to wait",
                start.reply_to
            ));
        }
        Ok(())
    }
}

/// Checks the request for every binding, and only then starts any.
async fn ask_several(
    client: &Client,
    names: &[&str],
    request: &Request,
    start: &StartExchangeRequest,
    waiting: Waiting,
    out: &Output,
) -> Outcome {
    let id_for = |name: &str| several::id_for(&start.exchange_id, name);
    let one = |name: &str, request| StartExchangeRequest {
        exchange_id: id_for(name),
        binding: name.to_owned(),
        request,
        ..start.clone()
    };
    let check = async |name: &&str| {
        let text = request.clone().fit(client, name, &start.via, out).await?;
        let checked = text.clone().freeze(|request| client.check(one(name, request))).await;
        checked.map(|()| text).map_err(|error| several::none_sent(name, error))
    };
    let texts = try_join_all(names.iter().map(check)).await?;
    let members = names.iter().zip(texts).map(|(&name, text)| Member {
        label: name.to_owned(),
        exchange: id_for(name).as_str().into(),
        start: text.freeze(move |request| client.start(one(name, request))),
    });
    several::follow(client, members.collect(), waiting, false, out).await
}

/// Makes and shows an id or a key. For a mistyped binding it would name nothing, so that is
/// refused first.
async fn new_name(what: &str, client: &Client, binding: &str, out: &Output) -> Outcome<String> {
    client.binding(binding).await?;
    let name = uuid::Uuid::now_v7().to_string();
    out.note(format_args!("{what} {name}"));
    Ok(name)
}

/// Takes a text that has been read already, so that a bad file starts nothing.
pub(crate) async fn prepare(
    request: Request,
    binding: &str,
    via: &[String],
    out: &Output,
) -> Outcome<(Client, Fitted)> {
    let client = connect(out).await?;
    let text = request.fit(&client, binding, via, out).await?;
    Ok((client, text))
}
