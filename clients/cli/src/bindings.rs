//! `relay bind`, `bindings`, `unbind` and `read`.

use relay_base::{Settings, env_file};
use relay_kit::{
    Failure, Outcome, Output, Reason, connect,
    follow::host_start,
    render::{table, word},
};
use relay_proto::json;
use relay_sdk::v1::{
    Binding, CreateBindingRequest, Message, ReadConversationRequest, ReadConversationResponse,
};
use serde_json::json;

use crate::values::Mode;

#[derive(Debug, clap::Args)]
pub struct Named {
    /// The binding
    pub name: String,
}

#[derive(Debug, clap::Args)]
pub struct Bind {
    /// What to call it: letters, digits and ._-:
    name: String,

    /// The conversation, in one of the forms below
    target: String,

    /// Allow sending, through every carrier or only those named; without it, the binding only reads
    #[arg(long, value_name = "CARRIER,..", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    allow_send: Option<Vec<String>>,

    /// Read only through these carriers [default: all]
    #[arg(long, value_name = "CARRIER,..", value_delimiter = ',')]
    allow_read: Vec<String>,

    /// The carrier instance that has the conversation; it alone reads, and sends unless --allow-send names others
    #[arg(long, value_name = "CARRIER", conflicts_with = "allow_read")]
    carrier: Option<String>,

    /// The mode that the conversation must have; needed only where the carrier cannot tell
    #[arg(long)]
    mode: Option<Mode>,

    /// Your own reason to think the conversation ready, kept in its receipts
    #[arg(long, value_name = "TEXT")]
    evidence: Option<String>,

    /// A file of NAME=value lines for the commands of its turns; read for each turn, and never stored
    #[arg(long, value_name = "PATH", value_parser = relay_kit::absolute_path)]
    env_file: Option<String>,
}

impl Bind {
    pub(crate) async fn run(mut self, out: &Output) -> Outcome {
        if let Some(carrier) = self.carrier {
            if let Some(senders) = self.allow_send.as_mut().filter(|named| named.is_empty()) {
                senders.push(carrier.clone());
            }
            self.allow_read = vec![carrier];
        }
        // With a coordinator elsewhere, the file is on that side too.
        if let Some(file) = &self.env_file
            && !Settings::load()?.is_remote()
        {
            env_file::read(file.as_ref())?;
        }
        let request = CreateBindingRequest {
            name: self.name,
            target: self.target,
            mode: self.mode.map_or(0, i32::from),
            read_carriers: self.allow_read,
            allow_send: self.allow_send.is_some(),
            send_carriers: self.allow_send.unwrap_or_default(),
            evidence: self.evidence.unwrap_or_default(),
            env_file: self.env_file.unwrap_or_default(),
        };
        let (client, slow) = (connect(out).await?, host_start(&request.target));
        let made =
            out.while_waiting(&slow, client.create_binding(request)).await.map_err(|error| {
                let mut failure = Failure::from(error);
                if matches!(failure.reason, Reason::InvalidTarget | Reason::TargetNotFound) {
                    failure.remedy = relay_kit::hosts::targets_help();
                }
                failure
            })?;
        if !made.host_warning.is_empty() {
            out.note(format_args!("warning: {}", made.host_warning));
        }
        let binding = made.binding.unwrap_or_default();
        out.result(json::object(&binding), || {
            let Binding { name, target, .. } = &binding;
            let bound = format!("Bound {name} to {target} ({} mode)", word(binding.mode()));
            match (binding.allow_send, binding.send_carriers.join(", ")) {
                (false, _) => format!("{bound}, for reading only; --allow-send also lets it send."),
                (true, only) if only.is_empty() => format!("{bound}, for reading and sending."),
                (true, only) => format!("{bound}, for reading, and sending through {only}."),
            }
        })
    }
}

pub(crate) async fn list(out: &Output) -> Outcome {
    let bindings = connect(out).await?.bindings().await?;
    let through =
        |names: &[String]| if names.is_empty() { "yes".to_owned() } else { names.join(",") };
    let row = |binding: &Binding| {
        let send =
            if binding.allow_send { through(&binding.send_carriers) } else { "no".to_owned() };
        let read = through(&binding.read_carriers);
        [binding.name.clone(), binding.target.clone(), word(binding.mode()), read, send]
    };
    let objects: Vec<_> = bindings.iter().map(json::object).collect();
    out.result(json!({ "bindings": objects }), || match bindings.as_slice() {
        [] => "No bindings. Make one with `relay bind NAME TARGET --allow-send`.".to_owned(),
        all => table(["NAME", "TARGET", "MODE", "READ", "SEND"], all.iter().map(row)),
    })
}

pub(crate) async fn unbind(name: &str, out: &Output) -> Outcome {
    connect(out).await?.unbind(name).await?;
    out.result(json!({ "name": name }), || format!("Unbound {name}. Its receipts stay."))
}

#[derive(Debug, clap::Args)]
pub struct Read {
    /// The binding
    name: String,

    /// How many of the newest turns
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    turns: u32,

    /// Instead, everything after this message
    #[arg(long, value_name = "MESSAGE", conflicts_with = "turns")]
    after: Option<String>,

    /// Use only these carriers
    #[arg(long, value_name = "CARRIER", value_delimiter = ',')]
    via: Vec<String>,
}

impl Read {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let request = ReadConversationRequest {
            binding: self.name,
            last_turns: if self.after.is_some() { 0 } else { self.turns },
            after_message_id: self.after.unwrap_or_default(),
            via: self.via,
        };
        let (client, slow) = (connect(out).await?, host_start(&request.binding));
        let read = out.while_waiting(&slow, client.read(request)).await?;
        out.result(json::object(&read), || transcript(&read))
    }
}

fn transcript(read: &ReadConversationResponse) -> String {
    let mut text: String = read.messages.iter().map(|each| message(each) + "\n").collect();
    text += &format!("{} is {}.\n", read.target, word(read.activity()));
    if !read.pending_prompt.is_empty() {
        text += &format!("It asks: {}\n", read.pending_prompt);
    }
    if read.cut_off {
        text += "This read may lack messages.\n";
    }
    if !read.reason.is_empty() {
        text += &format!("A send would be held up: {}\n", read.detail);
    }
    text
}

/// The text is indented, so that it cannot pass for another message's heading.
pub(crate) fn message(message: &Message) -> String {
    let marks = [
        (message.commentary, ", commentary"),
        (message.synthetic, ", written by the host"),
        (message.provisional, ", provisional"),
        (message.cut_off, ", cut off"),
    ];
    let marks: String = marks.into_iter().filter_map(|(set, mark)| set.then_some(mark)).collect();
    let body: String = message.text.lines().map(|line| format!("  {line}\n")).collect();
    format!("{}{marks} [{}]\n{body}", word(message.role()), message.id)
}
