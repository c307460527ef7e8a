//! The stable codes with which a command fails.

/// Printed in snake_case. `docs/reasons.md` explains those that the coordinator gives too.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    AlreadyAsked,
    BadAttachment,
    BadBackup,
    BadSetting,
    BindingChanged,
    BoundaryNotSeen,
    BrowserNotFound,
    BrowserNotStarted,
    BrowserSetupFailed,
    CallCancelled,
    CallTimedOut,
    CancelPending,
    CannotAttach,
    CarrierUnavailable,
    CheckNotRun,
    ChecksFailed,
    ConversationChanged,
    Declined,
    Denied,
    DigestMismatch,
    EnvironmentFailed,
    ExchangeNotFound,
    FileExists,
    FileNotAllowed,
    ForeignOrigin,
    HandoverFailed,
    HandoverUncertain,
    HomeInUse,
    HostError,
    IdConflict,
    InputTooLarge,
    InstructionRepeated,
    Internal,
    InvalidArguments,
    InvalidSetting,
    InvalidTarget,
    LikelySecret,
    LoopNotFound,
    LoopRunning,
    MaxRounds,
    McpFailed,
    NewerFormat,
    NoFileMatched,
    NotAReceipt,
    NotBound,
    NotConfirmed,
    NotFinal,
    NotInBackground,
    NotInConversation,
    NotPrepared,
    NotServing,
    NotText,
    OwnThread,
    PortInUse,
    Pruned,
    RedactionFailed,
    RequestEmpty,
    RequestNotUtf8,
    RequestTooLarge,
    RoundOpen,
    Sandboxed,
    SendNotGranted,
    SeveralConversations,
    SourceDiffers,
    StartFailed,
    StateDamaged,
    StopFailed,
    StoppedWaiting,
    StoreExists,
    StoreMoved,
    StoreNotFound,
    StoreUnavailable,
    TargetNotFound,
    TurnsRunning,
    Unauthenticated,
    Unconfirmed,
    UnexpectedAnswer,
    UnreadableFile,
    UnsupportedAttachment,
    UnusableDir,
    UnwritableFile,
    Usage,
    WorkerStopped,
    WorkerUnavailable,
    /// A code of the coordinator or of the pack library that is only passed on.
    #[strum(default)]
    Other(String),
}

impl Reason {
    pub fn of(error: &relay_sdk::Error) -> Self {
        error.reason().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_reads_back_as_it_was_written() {
        for (code, reason) in [
            ("request_not_utf8", Reason::RequestNotUtf8),
            ("not_a_receipt", Reason::NotAReceipt),
            ("lane_full", Reason::Other("lane_full".into())),
        ] {
            assert_eq!((reason.to_string(), Reason::from(code)), (code.to_owned(), reason));
        }
    }
}
