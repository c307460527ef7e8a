//! `relay pack create`

use clap::{Arg, ArgAction, ArgGroup, ArgMatches};
use relay_kit::{Outcome, Output};
use relay_packs::{Draft, History, MemoryKind, MemoryStatus, Note, Selection};

use crate::files::Destination;
use crate::source::Source;

/// Make a pack of chosen messages or fragments
///
/// Quotes are numbered in the order given. `relay pack import FILE` shows the messages' numbers.
/// Background counts as confirmed by you, and as resting on all the quotes.
#[derive(Debug, clap::Args)]
pub struct Create {
    #[command(flatten)]
    source: Source,

    /// The conversation's number, id or title, if the file has several
    #[arg(long, short, value_name = "NAME", conflicts_with = "thread")]
    conversation: Option<String>,

    #[command(flatten)]
    picks: Picks,

    /// What to ask the receiver
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    question: Option<String>,

    /// Something that the receiver should know
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    background: Vec<String>,

    /// Background that is a constraint
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    constraint: Vec<String>,

    /// Background that is a decision
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    decision: Vec<String>,

    /// Background that is an open question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    open_question: Vec<String>,

    #[command(flatten)]
    destination: Destination,
}

impl Create {
    pub async fn run(self, out: &Output) -> Outcome {
        self.destination.spare(self.source.file.as_deref())?;
        let (history, report) = self.source.one(self.conversation.as_deref(), out).await?;
        report.warnings.iter().for_each(|warning| out.note(format_args!("warning: {warning}")));
        let mut draft = Draft::default();
        for pick in self.picks.0 {
            draft.select(&history, &expand(pick, &history))?;
        }
        let quotes: Vec<_> = (1..=draft.basket().counter).collect();
        for (kind, texts) in [
            (MemoryKind::Background, self.background),
            (MemoryKind::Constraint, self.constraint),
            (MemoryKind::Decision, self.decision),
            (MemoryKind::OpenQuestion, self.open_question),
        ] {
            for text in texts {
                let note = Note { kind, text, quotes: quotes.clone() };
                draft.add_note(note, MemoryStatus::UserConfirmed)?;
            }
        }
        draft.ask(self.question.unwrap_or_default())?;
        self.destination.write(&draft.pack()?, out)
    }
}

/// `3-5` means three messages, unless it is one message's id.
fn expand(pick: Selection, history: &History) -> Vec<Selection> {
    let name = pick.message.as_deref().filter(|_| pick.start.is_none());
    match name.filter(|name| history.message(name).is_err()).and_then(span) {
        Some((first, last)) if first <= last => {
            // One number past the end is enough to be refused.
            let numbers = (first..=last).take(history.dialogue().count() + 1);
            numbers.map(|number| Selection::message(number.to_string())).collect()
        }
        _ => vec![pick],
    }
}

fn span(text: &str) -> Option<(usize, usize)> {
    let (start, end) = text.split_once("..").or_else(|| text.split_once('-'))?;
    Some((start.trim().parse().ok()?, end.trim().parse().ok()?))
}

/// The selections in the order of the command line, which derived flags would lose.
#[derive(Debug)]
struct Picks(Vec<Selection>);

const PICKS: [&str; 3] = ["message", "range", "quote"];

impl clap::Args for Picks {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let message = flag("message")
            .short('m')
            .value_name("MESSAGE")
            .help("Quote whole messages, by number or id: 4, or 1,3,7-9")
            .value_delimiter(',')
            .value_parser(|name: &str| Ok::<_, &str>(Selection::message(name.trim())));
        let range = flag("range")
            .value_name("MESSAGE:START-END")
            .help("Quote part of a message, in UTF-16 units from 0 with the end excluded")
            .value_parser(|text: &str| {
                let (name, units) = text.rsplit_once(':').unwrap_or_default();
                let (start, end) = span(units).ok_or("write it like 4:0-120")?;
                Ok::<_, &str>(Selection::range(name, start, end))
            });
        let quote = flag("quote")
            .value_name("TEXT")
            .help("Quote the one place where exactly these words occur")
            .allow_hyphen_values(true)
            .value_parser(|words: &str| Ok::<_, &str>(Selection::quote(words)));
        let group = ArgGroup::new("selection").args(PICKS).required(true).multiple(true);
        command.args([message, range, quote]).group(group)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Picks {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |flag| {
            let picks = matches.get_many::<Selection>(flag).into_iter().flatten().cloned();
            matches.indices_of(flag).into_iter().flatten().zip(picks)
        };
        let mut picks: Vec<_> = PICKS.into_iter().flat_map(placed).collect();
        picks.sort_by_key(|(place, _)| *place);
        Ok(Self(picks.into_iter().map(|(_, pick)| pick).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|picks| *self = picks)
    }
}
