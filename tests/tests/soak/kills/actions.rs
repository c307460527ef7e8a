//! Everything that is done in a soak, and the stages that mix it.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Work(Work),
    Trouble(Trouble),
}

/// What a caller or a person does. Several do so at once in each conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Ask,
    /// Asks with an image.
    Attach,
    /// Asks, and steers the turn that this begins.
    Steer,
    /// Asks, and cancels a moment later.
    Cancel,
    /// Has Relay look for a message that a person has just sent.
    Adopt,
    /// Asks, and has the next conversation woken with the outcome.
    WakeUp,
    /// A person sends a message at the host.
    Type,
    /// A person types into the composer that Relay uses, and sends nothing.
    Draft,
    /// A person runs a shell command in the conversation.
    Command,
}

/// What befalls the processes, one at a time. Under `relay up`, the coordinator and a built-in
/// carrier are the same process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    KillCoordinator,
    KillCarrier,
    /// Takes the place of some kills of the carrier; see `Host::KILLED_EVERY`.
    KillHost,
    /// SIGSTOP for longer than the grace period, and then SIGCONT.
    PauseCoordinator,
    PauseCarrier,
    PauseHost,
    Backup,
    /// Loses the store, and restores the newest backup in its place.
    Restore,
    /// `relay restart`.
    Restart,
}

impl Trouble {
    pub fn is_kill(self) -> bool {
        matches!(self, KillCoordinator | KillCarrier | KillHost)
    }
}

pub struct Stage {
    pub name: &'static str,
    /// How many sixths of the run's kills it has.
    pub sixths: usize,
    /// Relay runs as `relay up` in the background, and not as separate services.
    pub in_background: bool,
    /// Carriers and hosts are left alone, so every exchange has to complete.
    pub all_complete: bool,
    /// Both lists are gone through in this order first, and shuffled for each further round.
    pub work: &'static [Work],
    pub trouble: &'static [Trouble],
}

use Trouble::*;
use Work::*;

/// Plain asks, whose share of uncertain exchanges depends on nothing but the kills.
pub const PLAIN: &[Stage] = &[
    Stage {
        name: "the coordinator",
        sixths: 2,
        in_background: false,
        all_complete: true,
        work: &[Ask],
        trouble: &[KillCoordinator],
    },
    Stage {
        name: "any process",
        sixths: 4,
        in_background: false,
        all_complete: false,
        work: &[Ask],
        trouble: &[KillCarrier, KillCoordinator, KillCarrier],
    },
];

const ALL_WORK: &[Work] = &[Steer, Attach, Type, WakeUp, Cancel, Command, Adopt, Draft, Steer, Ask];

#[rustfmt::skip]
pub const MIXED: &[Stage] = &[
    Stage {
        name: "the coordinator",
        sixths: 1,
        in_background: false,
        all_complete: true,
        work: &[Attach, WakeUp, Ask],
        trouble: &[
            KillCoordinator, KillCoordinator, PauseCoordinator, KillCoordinator, KillCoordinator,
        ],
    },
    Stage {
        name: "any process",
        sixths: 3,
        in_background: false,
        all_complete: false,
        work: ALL_WORK,
        trouble: &[
            Backup, KillCarrier, Restore, KillCoordinator, PauseCarrier, KillCarrier, KillCarrier,
            KillCoordinator, KillCarrier, PauseHost, KillCarrier, PauseCoordinator, KillCarrier,
            KillCoordinator,
        ],
    },
    Stage {
        name: "`relay up` or the host",
        sixths: 2,
        in_background: true,
        all_complete: false,
        work: ALL_WORK,
        trouble: &[
            Backup, Restart, KillCarrier, Restore, KillCoordinator, Restart, KillCarrier,
            KillCarrier, PauseCoordinator, KillCoordinator, KillCarrier,
        ],
    },
];

/// The `list` without end, as [`Stage`] describes.
pub fn rounds<T: Copy>(list: &[T], mut random: fastrand::Rng) -> impl Iterator<Item = T> + use<T> {
    let rounds = std::iter::successors(Some(list.to_vec()), move |last| {
        let mut next = last.clone();
        random.shuffle(&mut next);
        Some(next)
    });
    rounds.flatten()
}
