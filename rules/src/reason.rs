//! Every reason code, with its meaning and its remedy. `docs/reasons.md` is made from this table.

use serde::{Deserialize, Serialize};

/// A reason with its particulars, which never hold conversation text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{detail}")]
pub struct Cause {
    pub reason: Reason,
    pub detail: String,
}

/// What follows when a reason stands in the way of a send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Try another carrier, or this one later.
    Passing,
    /// Try another carrier; waiting will not help.
    Unfit,
    /// Sending ends, on every carrier.
    Stop,
}

macro_rules! reasons {
    ($($group:literal { $($name:ident $code:literal $meaning:literal $remedy:literal,)* })*) => {
        /// A stable code for why something stands as it does, or was refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[doc = $meaning] #[serde(rename = $code)] $name,)*)*
        }

        impl Reason {
            /// All of them, under headings.
            pub const GROUPS: &[(&str, &[Self])] = &[$(($group, &[$(Self::$name),*])),*];

            pub fn code(self) -> &'static str {
                match self { $($(Self::$name => $code,)*)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $($(Self::$name => $meaning,)*)* }
            }

            /// What to do about the cause, whatever the host. Empty where nothing needs doing.
            pub fn remedy(self) -> &'static str {
                match self { $($(Self::$name => $remedy,)*)* }
            }
        }
    };
}

reasons! {
    "On the way" {
        Queued "queued" "it waits for its place in the lane" "",
        LaneBlocked "lane_blocked" "it waits behind an uncertain exchange"
            "Run `relay inspect` or `relay cancel` on the exchange that blocks it, or `relay lock diagnose` on the binding.",
        MutationInFlight "mutation_in_flight" "an earlier send to this conversation has not been seen yet" "",
        TargetBusy "target_busy" "a turn is running" "",
        Paused "paused" "the turn waits for a person, as at an approval prompt"
            "Answer the prompt in the host's own interface. Relay never does.",
        ActivityUnknown "activity_unknown" "the carrier cannot tell whether a turn is running"
            "Look at the conversation.",
        Sending "sending" "the request has not been seen in the conversation yet" "",
        Generating "generating" "the request was seen and the reply is not finished" "",
        CancelPending "cancel_pending" "the open attempt could not be sealed yet"
            "Start its carrier again, or end it with `relay cancel --abandon`.",
    }
    "Endings" {
        ReplyBound "reply_bound" "the reply is bound" "",
        SteerSeen "steer_seen" "the steer was seen in the conversation" "",
        Cancelled "cancelled" "the waiting was stopped; the model was not" "",
        Abandoned "abandoned" "it was ended while its attempt could not be sealed"
            "Read the conversation before sending the same text again.",
        SendByPassed "send_by_passed" "the send-by time passed" "Clear what kept it waiting.",
        TooManyAttempts "too_many_attempts" "the carriers turned it down too often"
            "Run `relay doctor`.",
        BoundaryMoved "boundary_moved" "the conversation no longer ends at the expected message"
            "Read what was added.",
        RivalClaimant "rival_claimant" "another message with the same text could be taken for this one"
            "Read the conversation, and change the wording.",
        AlreadyAsked "already_asked" "the same text is still unfinished under another id"
            "Wait for that exchange instead.",
        NotGenerating "not_generating" "there is no running turn to steer" "Use `relay ask` instead.",
        SteerRefused "steer_refused" "the host does not take a steer in this turn"
            "Use `relay ask`, which waits for the turn to end.",
        Interleaved "interleaved" "someone else's input shares the turn, so its answer is not ours alone"
            "Judge the answer that was seen.",
        UnrecognisedItem "unrecognised_item" "the turn holds something unknown that could be answer text or someone's input"
            "Judge the answer in the conversation. A newer Relay may know the item.",
        AttachmentNotSeen "attachment_not_seen" "the request's message shows fewer attachments than were sent"
            "Judge the answer that was seen.",
        ReplyMissing "reply_missing" "the turn ended without an answer" "Read the conversation.",
        TurnFailed "turn_failed" "the turn ended in an error"
            "Read the error in the conversation.",
        TurnCrashed "turn_crashed" "the process that ran the turn died"
            "Check what the turn had done.",
        Interrupted "interrupted" "someone stopped the turn" "",
        Truncated "truncated" "the model ran out of output tokens" "Ask for less.",
        ReplyTooLarge "reply_too_large" "the reply is over the reply limit of 32 MiB"
            "Read it in the host's own interface.",
    }
    "Missing proof" {
        RequestNotSeen "request_not_seen" "the request may have been sent, but is not in the conversation"
            "Look for it in the conversation.",
        RequestVanished "request_vanished" "the request was seen, and is now gone"
            "Return to the branch that holds it.",
        RequestAmbiguous "request_ambiguous" "more than one message could be the request"
            "Read the conversation.",
        RequestAltered "request_altered" "the message with the attempt's id has other text"
            "Read the conversation.",
        BoundaryNotSeen "boundary_not_seen" "the message that marks the boundary could not be found"
            "Bring that part of the conversation into view, or return to its branch.",
        ReadCutOff "read_cut_off" "only part of the conversation or the reply could be read"
            "Read it in the host's own interface, or let another carrier read it.",
        EndUnproven "end_unproven" "nothing proves that the turn is over"
            "Look at the conversation.",
        ObservationsDisagree "observations_disagree" "two carriers show different conversations"
            "Bring the stale view of it up to date.",
        Restored "restored" "the store was restored from a backup, so nothing more is sent"
            "Read the conversation to see whether the request is there.",
    }
    "Carriers and hosts" {
        CarrierUnavailable "carrier_unavailable" "no carrier can reach the conversation just now"
            "Run `relay doctor`.",
        CarrierIncapable "carrier_incapable" "no allowed carrier can do that for this conversation"
            "Check `--via` and the binding's carriers, and run `relay doctor`.",
        UnknownLayout "unknown_layout" "the page matches no known layout"
            "Run `relay doctor`, which names the part that no longer matches.",
        AmbiguousTab "ambiguous_tab" "several tabs show the conversation" "Close all but one of them.",
        DraftPresent "draft_present" "the composer holds someone's draft" "Send or clear the draft, which may be only an attached file.",
        UnsupportedText "unsupported_text" "the route cannot carry this text unchanged"
            "Change what the detail names, or use another carrier.",
        UnsupportedAttachment "unsupported_attachment" "the route cannot carry one of the attachments"
            "Send only what the detail allows. Text can go in the request itself, as with `--file`.",
        Sealed "sealed" "the attempt was sealed before it began" "",
        JournalLost "journal_lost" "the carrier's journal was wiped or restored, and proves nothing"
            "Read the conversation to see whether the request arrived.",
        HostError "host_error" "the host gave an error" "Run `relay doctor`, and see the host's own log.",
        ModeUnclear "mode_unclear" "the carrier cannot tell the conversation's mode"
            "State it with `relay bind --mode`.",
    }
    "Stops" {
        TargetNotFound "target_not_found" "the host has no such conversation"
            "Check the id; `relay bind --help` says where each host shows it.",
        TargetArchived "target_archived" "the conversation is archived" "Unarchive it in the host.",
        IdentityChanged "identity_changed" "another conversation stands where the target was"
            "Return to the bound conversation.",
        ModeChanged "mode_changed" "the conversation is not in the mode that was bound"
            "Switch it back, or bind it again.",
        LoginRequired "login_required" "the host wants a login" "Sign in there.",
        Challenge "challenge" "the site shows a bot challenge" "Complete it yourself.",
        ConsentRequired "consent_required" "a consent card waits for a person"
            "Answer it yourself.",
        UnknownNotice "unknown_notice" "a dialog or notice that Relay does not recognise stands in the way"
            "Read it, and deal with it yourself.",
        SafetyRefusal "safety_refusal" "a safety system refused" "Read its message in the conversation.",
        RateLimited "rate_limited" "a rate or usage limit was reached" "Wait for the limit to lift.",
        LengthLimit "length_limit" "the conversation has reached its greatest length"
            "Start another, and carry context over with `relay pack`.",
        ChoiceRequired "choice_required" "a person must choose between two replies" "Choose one.",
        OwnedElsewhere "owned_elsewhere" "another process holds the conversation"
            "Close it there, and reopen it on the server that Relay uses.",
        EnvironmentFailed "environment_failed" "the binding's environment file cannot be read or applied"
            "Mend what the detail names, or bind again without `--env-file`.",
        InterruptedByDown "interrupted_by_down" "`relay down --force` ended the turn"
            "Check what the turn had done.",
        SandboxMismatch "sandbox_mismatch" "loading the conversation would change what its tools may do"
            "Open it first on the server that Relay uses.",
        UnsupportedVersion "unsupported_version" "Relay cannot work with this version of the host"
            "Install a version that is tested; `relay doctor` names it.",
        LoadFailed "load_failed" "the host cannot load the conversation" "Mend the cause that is named.",
        Denied "denied" "the host refused permission" "Grant it in the host. No other carrier is tried.",
        DigestMismatch "digest_mismatch" "the request's bytes or file no longer have the frozen digest"
            "Run `relay verify --all`, and ask again under a new id.",
        UploadFailed "upload_failed" "an attachment could not be uploaded"
            "Try the file by hand, to see what the site says of it.",
        CleanupFailed "cleanup_failed" "text or a file that was inserted but not sent could not be removed"
            "Clear the composer by hand.",
    }
    "Refused calls" {
        InvalidId "invalid_id" "an id or a name is malformed"
            "Use up to 200 letters, digits and `._-:`, starting with a letter or digit.",
        InvalidTarget "invalid_target" "the target is malformed"
            "Give `<kind>:<id>` or a conversation's URL; `relay bind --help` lists the kinds, and says where each host shows the id.",
        InvalidRequest "invalid_request" "a field has a value that is not allowed" "Correct the field named.",
        RequestEmpty "request_empty" "the request is empty" "Give some text.",
        RequestNotUtf8 "request_not_utf8" "the request is not UTF-8" "Save it as UTF-8.",
        RequestTooLarge "request_too_large" "the request is over a limit" "Shorten it, or send it in parts.",
        BadAttachment "bad_attachment" "an attachment is empty, or is an image that cannot be decoded"
            "Save or export the file again, or scale the image down.",
        AnnotationsTooLarge "annotations_too_large" "the annotations are over their limit" "Store less in them.",
        IdConflict "id_conflict" "the id is already used for another target or other bytes"
            "Repeat the same request, or choose a new id.",
        BindingNotFound "binding_not_found" "there is no such binding"
            "See `relay bindings`, or make it with `relay bind`.",
        BindingConflict "binding_conflict" "the name is bound to another conversation"
            "Choose another name, or run `relay unbind` first.",
        BindingInUse "binding_in_use" "the binding has unfinished exchanges"
            "Wait for them or cancel them; `relay list` shows them.",
        SendNotGranted "send_not_granted" "the binding does not allow sending"
            "Bind it again with `--allow-send`.",
        ExchangeNotFound "exchange_not_found" "there is no such exchange" "See `relay list`.",
        ScheduleNotFound "schedule_not_found" "the binding has no running checkpoint schedule"
            "Start one with `relay checkpoints start`.",
        Pruned "pruned" "the exchange's content was deleted" "Look for it in a backup.",
        LaneFull "lane_full" "too much waits for this conversation" "Try again when some of it has finished.",
        CallerLimit "caller_limit" "the caller has too many unfinished exchanges or open calls"
            "Try again when some have finished, or raise RELAY_CALLER_LIMIT.",
        TooManyUploads "too_many_uploads" "too many large requests are arriving at once"
            "Repeat the call in a moment, under the same id.",
        TooManyWakeUps "too_many_wake_ups" "conversations have woken each other too often"
            "Tell the user. Asking without a wake-up still works.",
        RedactionFailed "redaction_failed" "the secrets to keep out of a wake-up cannot be gathered"
            "Mend the file or the pattern that the detail names.",
        LockActive "lock_active" "the lane's holder is still making progress" "Wait for it, or run `relay cancel`.",
        StaleToken "stale_token" "the hold has changed since it was diagnosed" "Run `relay lock diagnose` again.",
        Unauthenticated "unauthenticated" "the token is unknown or was revoked"
            "Set RELAY_TOKEN to a secret from `relay token create`.",
        PermissionDenied "permission_denied" "the caller lacks a right" "Ask an admin for a token that has it.",
        TokenExists "token_exists" "there is already a caller of that name" "Choose another name, or revoke it first.",
        TokenNotFound "token_not_found" "there is no such caller" "See `relay token list`.",
        NotErased "not_erased" "a prune or an unbind could not clear the deleted text from the disk"
            "Put right what the detail names, such as by freeing space, and run `relay prune`.",
        StoreUnavailable "store_unavailable" "the store cannot be read or written"
            "Free disk space, repair the disk or bring the database back; then repeat the call under the same id.",
        ShuttingDown "shutting_down" "the coordinator is stopping" "Repeat the call once it is back.",
    }
}

impl Reason {
    pub fn because(self, detail: impl Into<String>) -> Cause {
        let detail = detail.into();
        if detail.is_empty() { self.into() } else { Cause { reason: self, detail } }
    }

    /// There is no catch-all, so that a new reason has to be classed on purpose.
    pub fn severity(self) -> Severity {
        use Reason::*;
        match self {
            TargetNotFound | TargetArchived | IdentityChanged | ModeChanged | LoginRequired
            | Challenge | ConsentRequired | UnknownNotice | SafetyRefusal | RateLimited
            | LengthLimit | ChoiceRequired | OwnedElsewhere | SandboxMismatch
            | UnsupportedVersion | LoadFailed | Denied | DigestMismatch | EnvironmentFailed
            | InterruptedByDown | UploadFailed | CleanupFailed | NotGenerating | SteerRefused
            | AlreadyAsked => Severity::Stop,
            CarrierIncapable
            | UnknownLayout
            | AmbiguousTab
            | DraftPresent
            | UnsupportedText
            | UnsupportedAttachment => Severity::Unfit,
            Queued | LaneBlocked | MutationInFlight | TargetBusy | Paused | ActivityUnknown
            | Sending | Generating | CancelPending | ReplyBound | SteerSeen | Cancelled
            | Abandoned | SendByPassed | TooManyAttempts | BoundaryMoved | RivalClaimant
            | Interleaved | UnrecognisedItem | AttachmentNotSeen | ReplyMissing | TurnFailed
            | TurnCrashed | Interrupted | Truncated | ReplyTooLarge | RequestNotSeen
            | RequestVanished | RequestAmbiguous | RequestAltered | BoundaryNotSeen
            | ReadCutOff | EndUnproven | ObservationsDisagree | Restored | CarrierUnavailable
            | Sealed | JournalLost | HostError | ModeUnclear | InvalidId | InvalidTarget
            | InvalidRequest | RequestEmpty | RequestNotUtf8 | RequestTooLarge
            | AnnotationsTooLarge | IdConflict | BindingNotFound | BindingConflict
            | BindingInUse | SendNotGranted | ExchangeNotFound | ScheduleNotFound | Pruned
            | BadAttachment | TooManyUploads | LaneFull | CallerLimit | LockActive | StaleToken
            | Unauthenticated | PermissionDenied | TokenExists | TokenNotFound | NotErased
            | StoreUnavailable | ShuttingDown | TooManyWakeUps | RedactionFailed => {
                Severity::Passing
            }
        }
    }
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        Self { reason, detail: reason.meaning().to_owned() }
    }
}
