//! The files that are part of a request, and what became of them at the host.

use crate::{Cause, Digest, Exchange, Reason};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    /// The caller's text, so it goes with a prune and is no part of the id's identity.
    pub name: String,
    pub media_type: String,
    pub size: u32,
    pub digest: Digest,
}

/// A file on a message, as the host has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShownAttachment {
    pub media_type: String,
    /// `None` where its bytes cannot be read.
    pub digest: Option<Digest>,
}

/// `relay/v1/evidence.proto` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtHost {
    Unchanged,
    Changed,
    Listed,
    NotSeen,
}

impl Exchange {
    /// What the request's message shows of an attachment, and the media type of the host's copy.
    pub fn at_host(&self, index: usize) -> Option<(AtHost, &str)> {
        let (all, shown) = (&self.frozen.attachments, &self.sighting()?.attachments);
        let sent = all.get(index)?;
        let same = shown.iter().find(|it| it.digest == Some(sent.digest));
        // Once one is missing, a place in the list no longer tells which is which.
        let in_its_place = shown.get(index).filter(|_| shown.len() >= all.len());
        Some(match (same, in_its_place) {
            (Some(same), _) => (AtHost::Unchanged, &same.media_type),
            (_, Some(other)) if other.digest.is_some() => (AtHost::Changed, &other.media_type),
            (_, Some(listed)) => (AtHost::Listed, &listed.media_type),
            (None, None) => (AtHost::NotSeen, ""),
        })
    }

    /// Keeps the fullest list that any read gave. A host may store a message's files after its text,
    /// and not every carrier sees them.
    pub(crate) fn record_attachments(&mut self, shown: &[ShownAttachment]) {
        let shown = &shown[..shown.len().min(self.frozen.attachments.len())];
        let seen = self.current_mut().and_then(|attempt| attempt.seen.as_mut());
        if let Some(seen) = seen.filter(|seen| seen.attachments.len() < shown.len()) {
            seen.attachments = shown.to_vec();
        }
    }

    /// Why the reply may be to less than the whole request.
    pub(crate) fn missing_attachments(&self) -> Option<Cause> {
        let (sent, shown) = (self.frozen.attachments.len(), self.sighting()?.attachments.len());
        let detail = || format!("the request's message shows {shown} of its {sent} attachments");
        (shown < sent).then(|| Reason::AttachmentNotSeen.because(detail()))
    }
}
