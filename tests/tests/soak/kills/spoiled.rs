//! Shows that the judge can fail. One real exchange is judged sound, and then spoiled in each way.

use std::{fs, time::SystemTime};

use anyhow::{Result, ensure};
use relay_sdk::v1::{Delivery, Exchange, ExchangeState, SteerEvidence};
use relay_tests::{Stack, TestHost};

use super::judge::{
    Conversation, Entry, Fault, Kind, Kind::*, THE_END, Told, against_host, against_store,
};

const TEXT: &str = "Request one";
const STEER: &str = "Request steer";

/// The host's record, what is done to the result, and what the judge must find. In the record, `>`
/// marks input and `+` input with a file. Any other line is an answer, whose `.` stands for its end.
type Case = (&'static [&'static str], fn(&mut Exchange), &'static [Kind]);

const CASES: &[Case] = &[
    (&[">Request one", "Yes.", ">a person", "No."], |_| {}, &[]),
    (&[">Request one", "No.", ">Request steer", "Yes."], steered, &[]),
    (&[], not_sent, &[]),
    (&[">Request one", "Yes.", ">Request one"], |_| {}, &[Duplicate]),
    (&[">Request one", "Yes.", ">This is Relay\na", ">This is Relay\nb"], |_| {}, &[Duplicate]),
    (&[">Request one"], not_sent, &[FalseNotSent]),
    (&[], |_| {}, &[FalseDelivery]),
    (&["+Request one", "Yes."], |_| {}, &[FalseDelivery]),
    (&["Yes.", ">Request one", "No."], |_| {}, &[WrongReply]),
    (&[">Request one", ">a person", "Yes."], |_| {}, &[WrongReply]),
    (&[">Request one", "Yes.", ">Request steer", "No."], steered, &[WrongReply]),
    (&[">Request one", ">a person", ">Request steer", "Yes."], steered, &[WrongReply]),
    (&["Yes.", ">Request one"], |it| it.set_state(ExchangeState::Failed), &[WrongReply]),
    (&[">Request one", "Yes.", "More."], |_| {}, &[PartialReply]),
    (&[">Request one", "Ye"], |it| it.remote_assistant_text = Some("Ye".into()), &[PartialReply]),
];

pub fn run(_seed: u64, _size: usize) -> Result<String> {
    tokio::runtime::Runtime::new()?.block_on(spoil())
}

async fn spoil() -> Result<String> {
    let (host, mut stack) = (TestHost::new("test"), Stack::new()?);
    host.reply_with(|_| Some(format!("Yes{THE_END}")));
    stack.add_carrier("test", host.clone()).await?;
    stack.up().await?;
    stack.bind("0", &host.conversation()).await?;
    let (began, client) = (SystemTime::now(), stack.client().await?);
    let sound = client.ask("0", "one", TEXT).await?;
    let told = |text: &str, ending| Told { lane: 0, text: text.into(), at: began, ending };
    let kinds = |faults: Vec<Fault>| Vec::from_iter(faults.iter().map(|fault| fault.kind));

    for (record, spoil, expected) in CASES {
        let mut ending = sound.clone();
        spoil(&mut ending);
        let steer = Exchange { exchange_id: "steer".into(), ..Default::default() };
        let told = [told(TEXT, ending), told(STEER, steer)];
        let found = kinds(against_host(&told, &[conversation(record)]));
        ensure!(found == *expected, "in {record:?} it found {found:?}, not {expected:?}");
    }
    let sound_record = || conversation(&[">Request one", "Yes."]);
    let twice = Conversation { unlisted: vec![TEXT.into()], ..sound_record() };
    for record in [vec![twice], vec![Conversation::default(), sound_record()]] {
        ensure!(kinds(against_host(&[told(TEXT, sound.clone())], &record)) == [Duplicate]);
    }

    let losses = async |ending: &Exchange, forgotten: &[_]| {
        against_store(&[told(TEXT, ending.clone())], &client, forgotten).await.map(kinds)
    };
    let gone = Exchange { exchange_id: "gone".into(), ..sound.clone() };
    ensure!(losses(&sound, &[]).await?.is_empty());
    ensure!(losses(&gone, &[began..SystemTime::now()]).await?.is_empty());
    ensure!(losses(&gone, &[SystemTime::UNIX_EPOCH..began]).await? == [Loss]);
    ensure!(losses(&Exchange { reason: "other".into(), ..sound.clone() }, &[]).await? == [Loss]);
    fs::remove_file(sound.response_path())?;
    fs::write(sound.response_path(), "another reply")?;
    ensure!(losses(&sound, &[]).await? == [Loss]);
    stack.quiet();
    Ok("it finds each kind of fault, and none in a sound record".into())
}

fn steered(ending: &mut Exchange) {
    let steer = SteerEvidence { exchange_id: "steer".into(), ..Default::default() };
    ending.transport_evidence.get_or_insert_default().steers.push(steer);
}

fn not_sent(ending: &mut Exchange) {
    ending.set_state(ExchangeState::Failed);
    ending.set_delivery(Delivery::NotSent);
    ending.remote_assistant_text = None;
}

fn conversation(lines: &[&str]) -> Conversation {
    let entry = |line: &&str| match line.strip_prefix(['>', '+']) {
        Some(text) => Entry::Said { text: text.into(), files: line.starts_with('+').into() },
        None => Entry::Answered(line.replace('.', THE_END)),
    };
    Conversation { entries: lines.iter().map(entry).collect(), unlisted: Vec::new() }
}
