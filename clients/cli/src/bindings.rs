//! `relay bind`, `bindings`, `unbind` and `read`.

use std::collections::BTreeMap;

use relay_base::{Settings, env_file};
use relay_kit::{
    Failure, Outcome, Output, Reason, connect,
    follow::host_start,
    harmless,
    render::{Fields, listing, word},
};
use relay_proto::json;
use relay_sdk::v1::{
    Binding, CreateBindingRequest, Message, ReadConversationRequest, ReadConversationResponse,
};
use serde_json::json;

use crate::{
    here::Here,
    values::{self, Mode},
};

/// How many characters of a title the list of bindings shows.
const LISTED_TITLE: usize = 50;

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
    #[arg(required_unless_present = "here", conflicts_with = "here")]
    target: Option<String>,

    /// Instead of a target: the conversation that runs this command, as in `!relay bind NAME --here`
    #[arg(long)]
    here: bool,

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

    /// A choice that the conversation's host offers, kept with the binding; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE", value_parser = values::annotation)]
    options: Vec<(String, String)>,
}

impl Bind {
    pub(crate) async fn run(mut self, out: &Output) -> Outcome {
        if let Some(target) = self.target.take() {
            return self.bind(target, out).await;
        }
        let (here, name) = (Here::find(&self.name).await?, self.name.clone());
        self.bind(here.target.clone(), out).await.map_err(|failure| here.explain(&name, failure))
    }

    async fn bind(mut self, target: String, out: &Output) -> Outcome {
        let mut options = BTreeMap::new();
        for (key, value) in self.options {
            if options.insert(key.clone(), value).is_some() {
                return Err(Failure::usage(
                    format!("option {key} is given twice"),
                    "Give it once.",
                ));
            }
        }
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
            target,
            options,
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
            let bound = match (binding.allow_send, binding.send_carriers.join(", ")) {
                (false, _) => format!("{bound}, for reading only; --allow-send also lets it send."),
                (true, only) if only.is_empty() => format!("{bound}, for reading and sending."),
                (true, only) => format!("{bound}, for reading, and sending through {only}."),
            };
            let mut fields = Fields::default();
            fields
                .add("  title", one_line(&binding.title))
                .add("  folder", one_line(&binding.folder))
                .add("  options", listed_options(&binding));
            format!("{bound}\n{}", fields.finish())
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
        let (name, target) = (binding.name.clone(), binding.target.clone());
        let mut title = one_line(&binding.title);
        if let Some((end, _)) = title.char_indices().nth(LISTED_TITLE) {
            title.replace_range(end.., "…");
        }
        let (folder, options) = (one_line(&binding.folder), listed_options(binding));
        [name, target, word(binding.mode()), read, send, title, folder, options]
    };
    let objects: Vec<_> = bindings.iter().map(json::object).collect();
    out.result(json!({ "bindings": objects }), || match bindings.as_slice() {
        [] => "No bindings. Make one with `relay bind NAME TARGET --allow-send`.".to_owned(),
        all => listing(
            ["NAME", "TARGET", "MODE", "READ", "SEND", "TITLE", "FOLDER", "OPTIONS"],
            all.iter().map(row).collect(),
            3,
        ),
    })
}

fn listed_options(binding: &Binding) -> String {
    let pairs = binding.options.iter().map(|(key, value)| format!("{key}={value}"));
    one_line(&pairs.collect::<Vec<_>>().join(","))
}

/// Someone else's text must not pass for a line of ours. It is made harmless in a pipe too, since
/// an agent's interface passes what a `!` command prints on to a terminal.
fn one_line(text: &str) -> String {
    harmless(text).replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ")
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
