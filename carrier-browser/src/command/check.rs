//! `relay browser check`: one real exchange with the site, and a verdict on each of its steps.

use std::{
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use relay_kit::{Check, Failure, Keyboard, Outcome, Output, Reason, connect, render::word};
use relay_proto::time;
use relay_sdk::{
    Client,
    v1::{
        Activity, Delivery, Exchange, ExchangeState, ReadConversationRequest,
        ReadConversationResponse, ResendPolicy, Role, StartExchangeRequest, TextForm,
    },
};
use relay_service::Settings;

use crate::doctor;

const CARRIER: &str = "browser";
/// An editor that escapes Markdown, or loses blank lines or indentation, changes this.
const PROBE: &str = "a_b *c* `d`\n\n    e: 😀";
/// The message is not left in a queue, to be sent when nobody expects it any more.
const SEND_WITHIN: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub struct LiveCheck {
    /// The binding of a ChatGPT conversation that may take a test message
    name: String,
    /// Agree to the message without being asked
    #[arg(long)]
    yes: bool,
    /// How long to wait for the reply
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration, default_value = "5m")]
    timeout: Duration,
}

impl LiveCheck {
    pub(super) async fn run(self, out: &Output) -> Outcome {
        let (settings, client) = (Settings::load()?, connect(out).await?);
        let mut checks = Vec::new();
        if let Err(failure) = self.walk(&settings, &client, &mut checks, out).await {
            checks.push(Check::of("coordinator", failure));
        }
        Check::report(&checks, out)
    }

    /// Stops at a failure that leaves the later steps nothing to judge.
    async fn walk(
        &self,
        settings: &Settings,
        client: &Client,
        checks: &mut Vec<Check>,
        out: &Output,
    ) -> Outcome {
        // A coordinator elsewhere has its own browser, and its own files.
        let local = !settings.is_remote();
        let (binding, conversation) = self.binding(client).await;
        checks.push(binding);
        let Some(conversation) = conversation else { return Ok(()) };
        checks.push(judge_read(self.read(client).await));
        if local {
            checks.extend(doctor::examine_conversation(settings, &conversation).await);
        }
        if checks.iter().any(Check::has_failed) {
            return Ok(());
        }

        let mark = format!("{:012x}", fastrand::u64(..1 << 48));
        let text = format!(
            "This is test {mark} of a tool on my computer. Repeat the next three lines exactly, \
             in one code block.\n{PROBE}"
        );
        if !self.yes && !self.agrees(&text).await {
            let remedy = "Answer y at a terminal, or pass --yes.";
            checks.push(Check::failed("agreement", "not given, so nothing was sent", remedy));
            return Ok(());
        }
        let request = StartExchangeRequest {
            exchange_id: format!("browser-check-{mark}"),
            binding: self.name.clone(),
            request: text.into(),
            via: vec![CARRIER.into()],
            send_within: Some(time::span(SEND_WITHIN)),
            resend: ResendPolicy::Never.into(),
            ..Default::default()
        };
        out.note(format_args!("Sending it as `{}`, and waiting.", request.exchange_id));
        client.start(request.clone()).await?;
        let exchange = client.wait(&request.exchange_id, Some(self.timeout)).await?;
        checks.extend(judge_exchange(&exchange));
        if exchange.state() != ExchangeState::Completed {
            return Ok(());
        }

        client.start(request).await?;
        checks.push(judge_repeat(self.read(client).await, &mark));
        checks.extend(exchange.receipt_path.as_deref().filter(|_| local).map(judge_receipt));
        Ok(())
    }

    /// Also gives the conversation's id, if the binding is one that can be checked.
    async fn binding(&self, client: &Client) -> (Check, Option<String>) {
        const STEP: &str = "binding";
        let binding = match client.binding(&self.name).await {
            Ok(binding) => binding,
            Err(error) => return (Check::of(STEP, error), None),
        };
        let (target, senders) = (&binding.target, &binding.send_carriers);
        let sends = binding.allow_send && (senders.is_empty() || senders.contains(&CARRIER.into()));
        let problem = match target.strip_prefix("chatgpt:") {
            Some(id) if sends => return (Check::ok(STEP, target), Some(id.to_owned())),
            Some(_) => "may not be sent to through the browser",
            None => "is not a ChatGPT conversation",
        };
        let remedy = "Bind one with `relay bind NAME URL --allow-send`.";
        (Check::failed(STEP, format!("{target} {problem}"), remedy), None)
    }

    async fn read(&self, client: &Client) -> Outcome<ReadConversationResponse> {
        let request = ReadConversationRequest {
            binding: self.name.clone(),
            last_turns: 2,
            via: vec![CARRIER.into()],
            ..Default::default()
        };
        Ok(client.read(request).await?)
    }

    /// Anything but a yes is a no. Neither a pipe nor what was typed before the question can agree.
    async fn agrees(&self, text: &str) -> bool {
        let quoted: String = text.lines().map(|line| format!("  | {line}\n")).collect();
        let question = format!("{quoted}Send this message to `{}`?", self.name);
        io::stdin().is_terminal() && Keyboard::default().agrees(&question).await == Some(true)
    }
}

fn judge_read(read: Outcome<ReadConversationResponse>) -> Check {
    const STEP: &str = "read";
    match read {
        Err(failure) => Check::of(STEP, failure),
        Ok(read) if !read.reason.is_empty() => Check::failed(
            STEP,
            format!("{} [{}]", read.detail, read.reason),
            "Put that right in the tab.",
        ),
        Ok(read) if read.activity() != Activity::Idle => {
            let detail = format!("the conversation is {}, not idle", word(read.activity()));
            Check::failed(STEP, detail, "Let its reply end. If it has, reload the tab.")
        }
        Ok(_) => Check::ok(STEP, "the conversation is idle"),
    }
}

fn judge_exchange(exchange: &Exchange) -> Vec<Check> {
    let Exchange { exchange_id: id, reason, detail, remedy, missing_proof, .. } = exchange;
    let unfinished = |step| {
        let remedy = format!("{remedy}\n`relay show {id}` has the particulars.");
        Check::of(step, Failure::new(Reason::from(&**reason), detail, remedy.trim_start()))
    };
    if exchange.delivery() != Delivery::Delivered {
        return vec![unfinished("send")];
    }
    let sent = Check::ok("send", "the page shows the message, under a lasting id");
    if exchange.state() != ExchangeState::Completed {
        return vec![sent, unfinished("reply")];
    }
    let exact = if exchange.remote_assistant_text().contains(PROBE) {
        Check::ok("exact text", "marks, blank line and indentation came back unchanged")
    } else {
        let remedy = "Look at the tab. If the message there is as written, the model did not obey.";
        Check::failed("exact text", "the reply does not repeat the lines as they were sent", remedy)
    };
    let form = exchange.transport_evidence.as_ref().map(|evidence| evidence.reply_form());
    let copy = if form == Some(TextForm::Source) {
        Check::ok("copy", "the Copy button gave the reply's Markdown source")
    } else {
        let remedy = "Replies still arrive. For their source, name the button in \
                      `shell.copy_labels` (`relay browser selectors` shows how).";
        Check::failed("copy", "no Copy button gave the source, so the rendering was used", remedy)
    };
    let proof = if missing_proof.is_empty() {
        Check::ok("proof", "none is missing, and the tab was released")
    } else {
        Check::failed("proof", format!("missing: {}", missing_proof.join("; ")), "")
    };
    vec![sent, Check::ok("reply", "it was seen to end, and is bound"), exact, copy, proof]
}

fn judge_repeat(read: Outcome<ReadConversationResponse>, mark: &str) -> Check {
    const STEP: &str = "once";
    let messages = match read {
        Ok(read) => read.messages,
        Err(failure) => return Check::of(STEP, failure),
    };
    match messages.iter().filter(|it| it.role() == Role::User && it.text.contains(mark)).count() {
        1 => Check::ok(STEP, "after asking again under the same id, the tab has the message once"),
        n => Check::failed(STEP, format!("the tab has the message {n} times"), "Look at the tab."),
    }
}

fn judge_receipt(path: &str) -> Check {
    match relay_receipt::verify(Path::new(path)) {
        Ok(_) => Check::ok("receipt", format!("{path} verifies")),
        Err(error) => Check::of("receipt", error),
    }
}
