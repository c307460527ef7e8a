//! Records to store, and short ways to store them.

use std::time::Duration;

use relay_rules::{
    Attachment, Binding, Caller, Digest, Ending, Exchange, Fingerprint, Frozen, Grants,
    HostOptions, Key, Kind, Label, Mode, Readiness, Reason, Reply, Resend, Schedule, State, Target,
    TextForm, Time, schedule::Settings,
};
use relay_storage::{Commit, Epoch, Error, Part, Record, Store};

pub const NO_LIMIT: u64 = u64::MAX;
/// When every backup is restored.
pub const RESTORED: Time = Time(7);

pub fn target(name: &str) -> Target {
    Target::parse(&format!("test:{name}")).unwrap()
}

/// To the target of the same name.
pub fn binding(name: &str) -> Binding {
    Binding {
        env_file: None,
        options: HostOptions {
            given: [("mode".into(), "plan".into())].into(),
            pinned: [("version".into(), "2".into())].into(),
        },
        label: Label { title: "a title\0'".into(), folder: "/a folder".into() },
        name: name.into(),
        target: target(name),
        grants: Grants { read: Vec::new(), send: Some(Vec::new()) },
        readiness: Readiness {
            mode: Mode::Agent,
            mode_stated: false,
            stated: "ready".into(),
            observed: "idle".into(),
            carrier: "test".into(),
            at: Time(1),
            end: None,
        },
    }
}

pub fn caller(name: &str) -> Caller {
    Caller { name: name.into(), secret: Digest::of(name), rights: [].into(), created: Time(1) }
}

pub fn schedule(binding: &str) -> Schedule {
    let hour = Duration::from_secs(3600);
    let settings = Settings {
        text: "Report.".into(),
        interval_min: hour,
        interval_max: hour,
        floor: hour,
        keep_prodding: false,
        end: Time(1 << 50),
    };
    let mut schedule =
        Schedule::new(binding.into(), target(binding), "local".into(), settings, Time(1));
    schedule.revision = 1;
    schedule
}

pub fn key(id: &str) -> Key {
    Key { caller: "local".into(), id: id.into() }
}

/// Holds what a text column or a careless encoding would change.
pub fn request(id: &str) -> String {
    format!("\u{feff} ask {id}\0\r\n'\"\\ e\u{301} 🦀 ")
}

/// Neither is text.
pub fn attachments(id: &str) -> [Vec<u8>; 2] {
    [0xfe, 0xff].map(|first| [&[first, 0], id.as_bytes()].concat())
}

pub fn frozen(binding_name: &str, id: &str) -> Frozen {
    Frozen {
        key: key(id),
        binding: binding(binding_name),
        kind: Kind::Message,
        request: Fingerprint::of(&request(id)),
        attachments: Vec::from(attachments(id).map(|content| Attachment {
            name: format!("{id}.png"),
            media_type: "image/png".into(),
            size: content.len() as u32,
            digest: Digest::of(content),
        })),
        readers: Vec::new(),
        senders: Vec::new(),
        via: Vec::new(),
        pin: None,
        send_by: Time(1 << 50),
        resend: Resend::Auto,
        unless_already_asked: false,
        adoption: None,
        annotations: [("note".to_owned(), format!("{id}\0%_"))].into(),
        links: Default::default(),
        traceparent: String::new(),
        created: Time(1),
    }
}

pub async fn bind(store: &dyn Store, names: &[&str]) {
    for name in names {
        store.put_binding(binding(name)).await.unwrap();
    }
}

pub async fn try_freeze(store: &dyn Store, frozen: Frozen, limit: u64) -> Result<Exchange, Error> {
    let id = &frozen.key.id;
    let request = relay_storage::Request { text: request(id), attachments: attachments(id).into() };
    store.freeze(Exchange::new(frozen), request, limit).await
}

pub async fn freeze(store: &dyn Store, binding: &str, id: &str) -> Exchange {
    try_freeze(store, frozen(binding, id), NO_LIMIT).await.unwrap()
}

/// A step that moves an exchange on without ending it.
pub fn progress(exchange: &Exchange, epoch: Epoch) -> Commit {
    let mut next = exchange.clone();
    next.revision += 1;
    next.standing = Reason::TargetBusy.into();
    let target = exchange.target().clone();
    Commit { target, epoch, memory: None, exchanges: vec![next], texts: Vec::new() }
}

/// The step that ends an exchange, with a reply and a receipt.
pub fn ending(exchange: &Exchange, epoch: Epoch, state: State, at: Time) -> Commit {
    let id = &exchange.key().id;
    let (text, receipt) = (format!("reply {id}\0"), format!("receipt {id}"));
    let reply = Reply {
        message_id: "m".into(),
        earlier_ids: Vec::new(),
        digest: Digest::of(&text),
        form: TextForm::Source,
    };
    let mut commit = progress(exchange, epoch);
    commit.exchanges[0].ending = Some(Ending { state, at, reply: Some(reply) });
    commit.exchanges[0].receipt = Some(Digest::of(&receipt));
    commit.texts = vec![
        (exchange.sequence, Part::Reply, text.into()),
        (exchange.sequence, Part::Receipt, receipt.into()),
    ];
    commit
}

pub async fn finish(store: &dyn Store, exchange: &Exchange, state: State, at: u64) -> Exchange {
    let commit = ending(exchange, claim(store, exchange.target()).await, state, Time(at));
    let finished = commit.exchanges[0].clone();
    store.commit(commit).await.unwrap();
    finished
}

pub async fn claim(store: &dyn Store, target: &Target) -> Epoch {
    store.claim(target).await.unwrap().epoch
}

pub async fn export(store: &dyn Store) -> Vec<Record> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let mut records = Vec::new();
    let collect = async {
        while let Some(record) = receiver.recv().await {
            records.push(record);
        }
    };
    tokio::join!(store.export(sender), collect).0.unwrap();
    records
}

pub fn ids(exchanges: &[Exchange]) -> Vec<&str> {
    exchanges.iter().map(|exchange| exchange.key().id.as_str()).collect()
}

#[track_caller]
pub fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> Reason {
    match result {
        Err(Error::Refused(cause)) => cause.reason,
        other => panic!("not a refusal: {other:?}"),
    }
}

pub async fn put_schedule(store: &dyn Store, schedule: Schedule) {
    assert!(store.advance_schedule(&schedule, None).await.unwrap());
}
