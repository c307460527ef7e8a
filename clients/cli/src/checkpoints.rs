//! `relay checkpoints`: ask a long-running worker for progress on a schedule.

use std::{collections::HashMap, path::PathBuf, pin::pin, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use relay_kit::{
    Outcome, Output, connect, follow, own_threads, refuse_own_thread,
    render::{Fields, count, length, phrase, when},
};
use relay_proto::{json, time::span};
use relay_sdk::v1::{
    AddCorrectionRequest, Checkpoint, Schedule, ScheduleState, StartCheckpointsRequest,
};

use crate::{
    bindings::{self, Named},
    request::{Request, Source},
    send,
};

#[derive(Debug, clap::Subcommand)]
pub enum Checkpoints {
    /// Start a binding's schedule, or change the running one
    ///
    /// A checkpoint steers a running turn. An idle worker gets it as an ordinary message, once;
    /// the schedule then rests until new work appears.
    Start(Start),
    /// Show the schedule, its newest checkpoints and the worker's reports
    Show(Named),
    /// Print checkpoints and reports as they arrive, until the schedule ends or Ctrl-C
    ///
    /// With --json, the whole schedule is printed on a line of its own at each change.
    Watch(Named),
    /// Add a correction, which goes first and is kept until it can be delivered
    Correct(Correct),
    /// End the routine checkpoints; corrections that are waiting still go out
    Stop(Named),
}

#[derive(Debug, clap::Args)]
pub struct Start {
    /// The binding
    name: String,

    /// What a checkpoint says [default: a request for commits, progress and blockers]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Option<String>,

    /// Take that text from a file
    #[arg(short, long, conflicts_with = "text")]
    file: Option<PathBuf>,

    /// Take the file's bytes as they are, without decoding
    #[arg(long, requires = "file")]
    exact: bool,

    /// The shortest gap between routine checkpoints [default: 20m]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    interval_min: Option<Duration>,

    /// The longest gap; each is drawn between the two [default: a twentieth more]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    interval_max: Option<Duration>,

    /// Never steer routinely sooner than this after the last checkpoint [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    floor: Option<Duration>,

    /// End the schedule after this time [default: 12h]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    run_for: Option<Duration>,

    /// Go on asking an idle worker instead of resting
    #[arg(long)]
    keep_prodding: bool,
}

#[derive(Debug, clap::Args)]
pub struct Correct {
    /// The binding
    name: String,

    #[command(flatten)]
    source: Source,

    /// Your own key for this correction; repeating the command with it adds nothing
    #[arg(long)]
    key: String,
}

impl Checkpoints {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let schedule = match self {
            Self::Start(start) => start.run(out).await?,
            Self::Show(Named { name }) => {
                let schedule = connect(out).await?.checkpoints(&name).await?;
                return out.result(json::object(&schedule), || {
                    summary(&schedule) + &Reports::default().news(&schedule)
                });
            }
            Self::Watch(Named { name }) => return watch(&name, out).await,
            Self::Correct(Correct { name, source, key }) => {
                let (client, text) = send::prepare(source.read(&[], out)?, &name, &[], out).await?;
                refuse_own_thread(&client, &name, &own_threads()).await?;
                text.freeze(|request| {
                    let (binding, key) = (name.clone(), key.clone());
                    client.add_correction(AddCorrectionRequest { binding, key, request })
                })
                .await?
            }
            Self::Stop(Named { name }) => connect(out).await?.stop_checkpoints(&name).await?,
        };
        out.result(json::object(&schedule), || summary(&schedule))
    }
}

impl Start {
    async fn run(self, out: &Output) -> Outcome<Schedule> {
        let file = self.file.map(|path| Request::from_file(&path, self.exact, out)).transpose()?;
        let client = connect(out).await?;
        refuse_own_thread(&client, &self.name, &own_threads()).await?;
        let text = match file {
            Some(file) => file.fit(&client, &self.name, &[], out).await?.text,
            None => self.text.unwrap_or_default(),
        };
        let request = StartCheckpointsRequest {
            binding: self.name,
            text,
            interval_min: self.interval_min.map(span),
            interval_max: self.interval_max.map(span),
            floor: self.floor.map(span),
            run_for: self.run_for.map(span),
            keep_prodding: self.keep_prodding,
        };
        Ok(client.start_checkpoints(request).await?)
    }
}

async fn watch(name: &str, out: &Output) -> Outcome {
    let changes = connect(out).await?.watch_checkpoints(name);
    let mut changes = pin!(changes.take_until(follow::interrupt()));
    let (mut reports, mut state) = (Reports::default(), None);
    while let Some(schedule) = changes.try_next().await? {
        out.result(json::object(&schedule), || reports.news(&schedule))?;
        if state.replace(schedule.state) != Some(schedule.state) {
            out.note(format_args!("the schedule is {}", phrase(schedule.state())));
        }
    }
    Ok(())
}

fn summary(schedule: &Schedule) -> String {
    let [min, max, floor] = [schedule.interval_min, schedule.interval_max, schedule.floor]
        .map(|span| length(span.as_ref()));
    let state = match schedule.state() {
        ScheduleState::Resting => "resting until the worker has new work".to_owned(),
        state => phrase(state),
    };
    let mut fields = Fields::default();
    fields.add("binding", &schedule.binding).add("state", state);
    if schedule.state() != ScheduleState::Ended {
        fields
            .add("every", format!("{min} to {max}, never steering within {floor}"))
            .add("next", when(schedule.next_due_time.as_ref()))
            .add("ends", when(schedule.end_time.as_ref()));
    }
    if schedule.routine_waiting {
        fields.add("waiting", "a routine checkpoint");
    }
    if schedule.corrections_waiting > 0 {
        fields.add("waiting", count(schedule.corrections_waiting.into(), "correction"));
    }
    fields.add("held up by", schedule.reason.replace('_', " ")).finish()
}

/// What has been printed of each checkpoint, by its number.
#[derive(Default)]
struct Reports(HashMap<u64, Printed>);

#[derive(Default)]
struct Printed {
    delivery: Option<i32>,
    /// Each message's text by its id, since a page shows a message while it still grows.
    messages: HashMap<String, String>,
}

impl Reports {
    fn news(&mut self, schedule: &Schedule) -> String {
        self.0.retain(|number, _| schedule.checkpoints.iter().any(|each| each.number == *number));
        let mut text = String::new();
        for checkpoint in &schedule.checkpoints {
            let printed = self.0.entry(checkpoint.number).or_default();
            if printed.delivery.replace(checkpoint.delivery) != Some(checkpoint.delivery) {
                text += &heading(checkpoint);
            }
            for message in &checkpoint.report {
                let before = printed.messages.insert(message.id.clone(), message.text.clone());
                if before.as_ref() != Some(&message.text) {
                    text += &bindings::message(message);
                }
            }
        }
        text
    }
}

fn heading(checkpoint: &Checkpoint) -> String {
    let Checkpoint { number, exchange_id, send_time, .. } = checkpoint;
    let (reason, kind) = (phrase(checkpoint.reason()), phrase(checkpoint.kind()));
    let (sent, delivery) = (when(send_time.as_ref()), phrase(checkpoint.delivery()));
    let pruned = if checkpoint.pruned { ", pruned" } else { "" };
    format!("\n#{number} {reason} {kind}, {sent}: {delivery} [{exchange_id}]{pruned}\n")
}

#[cfg(test)]
mod tests {
    use relay_sdk::v1::{Message, Role};

    use super::*;

    #[test]
    fn a_watch_prints_each_part_of_a_report_once() {
        let schedule = |texts: &[&str]| {
            let message = |text: &&str| Message {
                id: format!("id-{text}"),
                role: Role::Assistant.into(),
                text: text.to_string(),
                ..Default::default()
            };
            let report = texts.iter().map(message).collect();
            let checkpoint = Checkpoint { number: 1, report, ..Default::default() };
            Schedule { checkpoints: vec![checkpoint], ..Default::default() }
        };
        let mut reports = Reports::default();
        assert!(reports.news(&schedule(&["a"])).starts_with("\n#1 "));
        assert_eq!(reports.news(&schedule(&["a"])), "");
        assert_eq!(reports.news(&schedule(&["a", "b"])), "assistant [id-b]\n  b\n");
    }
}
