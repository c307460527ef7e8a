//! Finding the target that a person's spelling names. Only carriers know the spellings.

use futures_util::future::join_all;
use relay_proto::carrier::ResolveRequest;
use relay_rules::{Cause, Reason, Target};
use tokio::time::timeout;

use super::{Carriers, call::HURRIED};

impl Carriers {
    /// A plain `kind:id` stands as it is unless a carrier of that kind corrects or rejects it.
    pub async fn resolve(&self, spelling: &str) -> Result<Target, Cause> {
        let spelling = spelling.trim();
        let plain = Target::parse(spelling);
        let asked: Vec<_> = match &plain {
            Ok(target) => {
                let routes = self.routes_after_asking(target).await;
                routes.iter().filter_map(|route| self.get(&route.carrier)).collect()
            }
            Err(_) => self.by_name.values().collect(),
        };
        let calls = asked.into_iter().map(async |carrier| {
            let request = ResolveRequest { spelling: spelling.to_owned() };
            timeout(HURRIED, carrier.client.clone().resolve(request)).await.ok()?.ok()
        });
        let answers: Vec<_> =
            join_all(calls).await.into_iter().flatten().map(|it| it.into_inner()).collect();
        match answers.iter().find(|answer| !answer.target.is_empty()) {
            Some(answer) => Target::parse(&answer.target),
            None if answers.iter().any(|answer| answer.malformed) => {
                Err(Reason::InvalidTarget.because(format!("{spelling:.200} names no conversation")))
            }
            None if answers.is_empty() => {
                plain.map_err(|cause| self.never_answered().unwrap_or(cause))
            }
            None => plain,
        }
    }
}
