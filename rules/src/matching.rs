//! Finding the request in an observation.

use crate::{
    Attempt, Cause, Digest, Exchange, Grade, Message, Observation, Reason, Sighting, TextForm,
    route::Route,
};

pub(crate) enum Search {
    /// The indexes of the turn, and of the message within it.
    Found(usize, usize, Sighting),
    /// A message looks right, but may still vanish.
    Provisional,
    Lacking(Cause),
}

pub(crate) fn find_request(
    exchange: &Exchange,
    attempt: &Attempt,
    reader: &Route,
    observation: &Observation,
) -> Search {
    let request = &exchange.frozen.request;
    let host_trims = attempt.host_trims || (attempt.carrier.is_none() && reader.trims_edges);
    let fits = |message: &Message| request.fits(message, host_trims);
    let requests = observation.turns.iter().enumerate().flat_map(|(turn, it)| {
        it.messages.iter().enumerate().map(move |(index, message)| (turn, index, message))
    });
    let requests: Vec<_> = requests.filter(|(.., message)| message.is_request()).collect();

    if let Some(seen) = &attempt.seen {
        return match requests.iter().find(|(.., message)| message.id == seen.message_id) {
            Some((turn, index, message)) if fits(message) => {
                Search::Found(*turn, *index, seen.clone())
            }
            Some((.., message)) if message.cut_off => Search::Lacking(Reason::ReadCutOff.into()),
            _ if observation.cut_off => Search::Lacking(Reason::ReadCutOff.into()),
            _ if seen.carrier == reader.carrier => Search::Lacking(Reason::RequestVanished.into()),
            _ => Search::Lacking(Reason::ObservationsDisagree.because(format!(
                "carrier {} does not show the request as carrier {} did",
                reader.carrier, seen.carrier
            ))),
        };
    }

    let labelled = |message: &Message| message.client_id.as_ref() == Some(&attempt.id);
    let by_id = (attempt.stores_id && reader.stores_attempt_id)
        || requests.iter().any(|(.., message)| labelled(message));
    let candidates: Vec<_> = if by_id {
        requests.iter().filter(|(.., message)| labelled(message)).collect()
    } else if let Some(cause) = exchange.unvouched() {
        // Anyone's message with its text could pass for it.
        return Search::Lacking(cause);
    } else if observation.cut_off || requests.iter().any(|(.., message)| message.cut_off) {
        // What was left out could be a second candidate.
        return Search::Lacking(Reason::ReadCutOff.into());
    } else {
        // The lane went on without a lapsed steer, and may have after a backup. A later copy of
        // the text is then another's.
        let went_on = exchange.lapsed || (exchange.restored && attempt.carrier.is_some());
        let reach = if went_on { 1 } else { usize::MAX };
        let earlier = requests.iter().rposition(|(.., it)| attempt.earlier.contains(&it.id));
        let open = requests.iter().skip(earlier.map_or(0, |last| last + 1)).take(reach);
        let place = |id: &str| observation.messages().position(|message| message.id == id);
        let in_time =
            |id: &str| attempt.until.as_ref().is_none_or(|it| place(id) <= place(it.id()));
        open.filter(|(.., message)| fits(message) && in_time(&message.id)).collect()
    };

    let is_rivals_boundary = |it: &Message| attempt.rivals.iter().any(|rival| rival.id() == it.id);
    let rivalled = attempt.rivalled || observation.messages().any(is_rivals_boundary);
    match candidates[..] {
        [] => Search::Lacking(Reason::RequestNotSeen.into()),
        [(.., message)] if message.cut_off => Search::Lacking(Reason::ReadCutOff.into()),
        [(.., message)] if !fits(message) => Search::Lacking(Reason::RequestAltered.into()),
        [_] if rivalled && !by_id => Search::Lacking(Reason::RivalClaimant.into()),
        [(.., message)] if message.provisional => Search::Provisional,
        [(turn, index, message)] => {
            let grade = match message.form {
                _ if by_id => Grade::ClientId,
                TextForm::Source => Grade::ExactText,
                _ => Grade::RenderedText,
            };
            let sighting = Sighting {
                message_id: message.id.clone(),
                carrier: reader.carrier.clone(),
                grade,
                host_trimmed: host_trims
                    && request.has_edge_space()
                    && Digest::of(&message.text) != request.exact,
                generation: message.generation,
            };
            Search::Found(*turn, *index, sighting)
        }
        _ => Search::Lacking(Reason::RequestAmbiguous.into()),
    }
}
