//! Relay's vocabulary and rules, as pure state machines.
//!
//! Nothing here does I/O, reads a clock or draws a random number. A [`Lane`] decides everything
//! about the exchanges of one conversation, and a [`Schedule`] when a checkpoint goes out.

mod access;
mod attachment;
mod attempt;
mod binding;
mod digest;
mod exchange;
mod lane;
mod ledger;
pub mod limits;
mod markdown;
mod names;
mod observation;
pub mod pace;
mod reason;
mod remedy;
mod reply;
pub mod route;
pub mod schedule;
mod text;
mod time;
pub mod wake_up;

pub use access::{Caller, Right};
pub use attachment::{AtHost, Attachment, ShownAttachment};
pub use attempt::{Attempt, Fate, Grade, JournalPosition, Outcome, Sighting};
pub use binding::{Binding, Grants, HostOptions, Label, Readiness};
pub use digest::Digest;
pub use exchange::{
    Adoption, Cleanup, Delivery, Ending, Exchange, Frozen, Kind, Note, Reply, Resend, State,
    SteerReason, SteerRecord, Waiting,
};
pub use lane::{
    Answer, Call, CallId, Context, Effects, Event, Finished, Gap, Lane, Lock, LongPoll, Memory,
    Operation, Seal,
};
pub use ledger::{ByText, LedgerEntry, Purpose, Seen};
pub use names::{Key, Target, check_name};
pub use observation::{
    Activity, Boundary, Generation, Item, ItemClass, Message, Mode, Observation, Role, TextForm,
    Turn, TurnEnd, Window, Witness,
};
pub use reason::{Cause, Reason, Severity};
pub use schedule::Schedule;
pub use text::Fingerprint;
pub use time::Time;
