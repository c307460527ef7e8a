//! What a person can do about an exchange, given its host and its state.

use crate::{Exchange, Reason, State};

impl Exchange {
    /// `how_to_open` gives the carrier's words for getting to the conversation, if it has any.
    pub fn remedy(&self, how_to_open: impl FnOnce() -> Option<String>) -> String {
        let (reason, id) = (self.standing.reason, &self.key().id);
        let mut steps = vec![reason.remedy().to_owned()];
        if let Some(how) = needs_a_person(reason).then(how_to_open).flatten() {
            let how = how.replace("{binding}", &self.frozen.binding.name);
            steps.push(format!("To open it, {how}."));
        }
        match self.state() {
            State::Uncertain if !self.cancelling && self.unvouched().is_some() => {
                steps.push(format!(
                    "Then `relay cancel {id}` frees the lane. To let such a request be sent under \
                     a new id, free it with `relay lock recover` instead."
                ));
            }
            State::Uncertain if !self.cancelling => steps.push(format!(
                "Then run `relay inspect {id}`, or `relay cancel {id}` to free the lane."
            )),
            State::Failed if !self.is_steer() && reason != Reason::AlreadyAsked => {
                steps.push("If it is still wanted, ask again under a new id.".into());
            }
            _ => {}
        }
        steps.retain(|step| !step.is_empty());
        steps.join(" ")
    }
}

/// Whether the remedy has someone look at the conversation, or act in it.
fn needs_a_person(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        Paused
            | ActivityUnknown
            | Abandoned
            | BoundaryMoved
            | RivalClaimant
            | Interleaved
            | UnrecognisedItem
            | AttachmentNotSeen
            | UploadFailed
            | ReplyMissing
            | TurnFailed
            | TurnCrashed
            | ReplyTooLarge
            | RequestNotSeen
            | RequestVanished
            | RequestAmbiguous
            | RequestAltered
            | BoundaryNotSeen
            | ReadCutOff
            | EndUnproven
            | ObservationsDisagree
            | Restored
            | DraftPresent
            | JournalLost
            | IdentityChanged
            | ModeChanged
            | LoginRequired
            | Challenge
            | ConsentRequired
            | UnknownNotice
            | SafetyRefusal
            | ChoiceRequired
            | OwnedElsewhere
            | SandboxMismatch
            | Denied
            | CleanupFailed
    )
}
