//! The records of format 2. Once a format is released its keys stay. A field that is added later
//! is an `Option` or is marked `#[default]`, so that older records read as they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use relay_rules::{pace::Estimate, schedule::*, wake_up::*, *};

use super::{Stored, objects, variants};
use crate::{Bytes, Record};

objects! {
    Binding {
        "name" name: String, "target" target: Target, "grants" grants: Grants,
        "readiness" readiness: Readiness, "env_file" env_file: Option<String>,
        #[default] "options" options: HostOptions, #[default] "label" label: Label,
    }
    #[derive(Default)]
    HostOptions {
        "given" given: BTreeMap<String, String>, "pinned" pinned: BTreeMap<String, String>,
    }
    #[derive(Default)]
    Label { "title" title: String, "folder" folder: String, }
    Grants { "read" read: Vec<String>, "send" send: Option<Vec<String>>, }
    Readiness {
        "mode" mode: Mode, "mode_stated" mode_stated: bool, "stated" stated: String,
        "observed" observed: String, "carrier" carrier: String, "at" at: Time,
        "end" end: Option<Boundary>,
    }
    Caller {
        "name" name: String, "secret" secret: Digest, "rights" rights: BTreeMap<String, Right>,
        "created" created: Time,
    }

    Exchange {
        "sequence" sequence: u64, "revision" revision: u64, "frozen" frozen: Arc<Frozen>,
        "standing" standing: Cause, "blocked_by" blocked_by: Option<String>,
        "attempts" attempts: Vec<Attempt>, "notes" notes: Vec<Note>,
        "steers" steers: Vec<SteerRecord>, #[default] "unrecognised" unrecognised: Vec<String>,
        #[default] "unproven" unproven: Vec<String>,
        #[default] "turn_notes" turn_notes: Vec<String>, "waiting" waiting: Option<Waiting>,
        "doubt" doubt: bool, "stop" stop: Option<Cause>, "lapsed" lapsed: bool,
        "restored" restored: bool, "cancelling" cancelling: bool, "turn" turn: Option<String>,
        "glimpse" partial_reply: Option<(String, String)>, "holders" holders: Vec<String>,
        "cleanups" cleanups: Vec<Cleanup>, "ending" ending: Option<Ending>,
        "receipt" receipt: Option<Digest>, "pruned" pruned: bool,
        "wake_up" wake_up: Option<WakeUp>,
    }
    Frozen {
        "key" key: Key, "binding" binding: Binding, "kind" kind: Kind,
        "request" request: Fingerprint, "readers" readers: Vec<String>,
        "senders" senders: Vec<String>, "via" via: Vec<String>, "pin" pin: Option<Boundary>,
        "send_by" send_by: Time, "resend" resend: Resend,
        #[default] "unless_already_asked" unless_already_asked: bool,
        "adoption" adoption: Option<Adoption>, "annotations" annotations: BTreeMap<String, String>,
        "traceparent" traceparent: String, "created" created: Time,
        #[default] "attachments" attachments: Vec<Attachment>, #[default] "links" links: Links,
    }
    #[derive(Default)]
    Links {
        "reply_to" reply_to: Option<ReplyTo>, "wake_up_of" wake_up_of: Option<String>,
        "chain" chain: u32,
    }
    ReplyTo { "binding" binding: String, "target" target: Target, }
    Attachment {
        "name" name: String, "media_type" media_type: String, "size" size: u32,
        "digest" digest: Digest,
    }
    Key { "caller" caller: String, "id" id: String, }
    Cause { "reason" reason: Reason, "detail" detail: String, }
    Fingerprint {
        "exact" exact: Digest, "trimmed" trimmed: Digest, "unspaced" unspaced: Digest,
        "unmarked" unmarked: Digest, "displayed" displayed: Option<Digest>,
    }
    Adoption {
        "boundary" boundary: Option<Boundary>, "acknowledged" acknowledged: bool,
        "resends_used" resends_used: u32, "client_id" client_id: Option<String>,
    }
    Attempt {
        "id" id: String, #[default] "order" order: u64, "carrier" carrier: Option<String>,
        "journal" journal: JournalPosition, "at" at: Time, "boundary" boundary: Option<Boundary>,
        #[default] "boundary_confirmed" boundary_confirmed: bool,
        "boundary_reader" boundary_reader: Option<String>, "turn" turn: Option<String>,
        "resend" resend: bool, "stores_id" stores_id: bool, "host_trims" host_trims: bool,
        "rivalled" rivalled: bool, "fate" fate: Option<Fate>, "seen" seen: Option<Sighting>,
    }
    JournalPosition { "id" id: String, "sequence" sequence: u64, }
    Fate { "outcome" outcome: Outcome, "obstacle" obstacle: Option<Cause>, "proof" proof: String, }
    Sighting {
        "message_id" message_id: String, "carrier" carrier: String, "grade" grade: Grade,
        "host_trimmed" host_trimmed: bool, #[default] "frame" frame: String,
        "generation" generation: Option<Generation>,
        #[default] "attachments" attachments: Vec<ShownAttachment>,
    }
    ShownAttachment { "media_type" media_type: String, "digest" digest: Option<Digest>, }
    Note {
        "carrier" carrier: String, "at" at: Time, "outcome" outcome: String,
        "agent_reported" agent_reported: bool,
    }
    SteerRecord { "key" key: Key, "message_id" message_id: String, "request" request: Digest, }
    Waiting {
        "observed" observed: Option<(Time, Activity)>, "next_check" next_check: Time,
        "why" why: String, "estimate" estimate: Option<Estimate>,
        #[default] "prompt" prompt: String,
    }
    Estimate {
        "early" early: Time, "expected" expected: Time, "late" late: Time, "samples" samples: u32,
    }
    Cleanup {
        "carrier" carrier: String, "at" at: Time, "released" released: bool, "proof" proof: String,
    }
    Ending { "state" state: State, "at" at: Time, "reply" reply: Option<Reply>, }
    Reply {
        "message_id" message_id: String, #[default] "earlier_ids" earlier_ids: Vec<String>,
        "digest" digest: Digest, "form" form: TextForm,
    }

    LedgerEntry {
        "order" order: u64, "key" key: Key, "attempt_id" attempt_id: String,
        "purpose" purpose: Purpose, "request" request: Fingerprint,
        "boundary" boundary: Option<Boundary>, "stores_id" stores_id: bool,
        "host_trims" host_trims: bool, "by_text" by_text: ByText, "unanswered" unanswered: bool,
        "text_reader" text_reader: Option<String>, "seen" seen: Option<Seen>,
    }
    Seen { "message_id" message_id: String, "by_id" by_id: bool, }
    Gap {
        "restored" restored: Time, #[default] "next_order" next_order: u64,
        "unread_from" unread_from: Option<Boundary>,
        "attempts" attempts: Arc<BTreeMap<String, Boundary>>, "texts" texts: Arc<BTreeSet<Digest>>,
    }

    Schedule {
        "binding" binding: String, "target" target: Target, "caller" caller: String,
        "settings" settings: Settings, "revision" revision: u64, "phase" phase: Phase,
        "next_due" next_due: Time, "routine_waiting" routine_waiting: bool,
        "corrections" corrections: Vec<String>, "reason" reason: Option<Reason>,
        "checkpoints" checkpoints: Vec<Checkpoint>, "created" created: Time,
        "correction_keys" correction_keys: BTreeMap<String, Digest>,
        "last_routine" last_routine: Option<Time>, "tries" tries: u64,
        "flight" flight: Option<Flight>, "retry" retry: Option<(Time, Time)>,
        "next_report" next_report: Time,
    }
    Settings {
        "text" text: String, "interval_min" interval_min: Duration,
        "interval_max" interval_max: Duration, "floor" floor: Duration,
        "keep_prodding" keep_prodding: bool, "end" end: Time,
    }
    Flight {
        "exchange_id" exchange_id: String, "reason" reason: SteerReason, "text" text: String,
        "pin" pin: Option<Boundary>, "at" at: Time, "last_request" last_request: Option<String>,
    }
    Checkpoint {
        "number" number: u64, "reason" reason: SteerReason, "exchange_id" exchange_id: String,
        "steered" steered: bool, "delivery" delivery: Delivery, "at" at: Time,
        "message_id" message_id: Option<String>, "report" report: Vec<Line>,
        "report_complete" report_complete: bool, #[default] "pruned" pruned: bool,
    }
    Line {
        "id" id: String, "turn_id" turn_id: String, "text" text: String, "form" form: TextForm,
        "commentary" commentary: bool, "cut_off" cut_off: bool,
    }
}

variants! {
    Record {
        "binding" Binding(binding: Binding), "caller" Caller(caller: Caller),
        "lane" Lane(target: Target, memory: Memory), "schedule" Schedule(schedule: Box<Schedule>),
        "exchange" Exchange(exchange: Box<Exchange>, texts: [Option<String>; 3]),
        "attachment" Attachment(sequence: u64, index: u32, content: Bytes),
    }
    Activity { "idle" Idle, "generating" Generating, "paused" Paused, "unknown" Unknown, }
    AtHost { "unchanged" Unchanged, "changed" Changed, "listed" Listed, "not_seen" NotSeen, }
    Boundary { "start" Start, "after" After(id: String), }
    ByText { "any" Any, "next" Next, "never" Never(cause: Cause), }
    Delivery {
        "pending" Pending, "not_sent" NotSent, "unknown" Unknown, "acknowledged" Acknowledged,
        "delivered" Delivered,
    }
    Generation { "continued" Continued, "restarted" Restarted, }
    Grade { "client_id" ClientId, "exact_text" ExactText, "rendered_text" RenderedText, }
    Kind { "message" Message, "steer" Steer(reason: SteerReason), }
    Mode { "chat" Chat, "work" Work, "agent" Agent, }
    Outcome { "acknowledged" Acknowledged, "not_accepted" NotAccepted, "unknown" Unknown, }
    Phase {
        "running" Running, "resting" Resting { "last_request" last_request: Option<String> },
        "ended" Ended,
    }
    Purpose { "message" Message, "steer" Steer(turn: String), "adopted" Adopted, }
    Resend { "auto" Auto, "once" Once, "never" Never, }
    Right { "read" Read, "send" Send, "admin" Admin, }
    State {
        "queued" Queued, "sending" Sending, "awaiting" Awaiting, "uncertain" Uncertain,
        "completed" Completed, "failed" Failed, "cancelled" Cancelled,
    }
    SteerReason { "corrective" Corrective, "checkpoint" Checkpoint, }
    TextForm {
        "source" Source, "rendered_plain" RenderedPlain, "rendered_markdown" RenderedMarkdown,
    }
    WakeUp { "owed" Owed, "started" Started, "withheld" Withheld(cause: Cause), }
}
