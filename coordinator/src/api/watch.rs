//! Keeping a watcher's list of exchanges, or its view of a conversation, up to date.

use std::{collections::BTreeSet, pin::pin, time::Duration};

use futures_util::{StreamExt, stream};
use relay_proto::v1::*;
use relay_rules::{Key, Reason, Right, Target};
use relay_storage::Filter;
use tokio::{
    sync::{broadcast, mpsc},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Rpc, Stream, search::Query};
use crate::{
    changes::Change,
    refusal::{Refusal, Result},
};

/// The longest time between two responses about a list.
const BEAT: Duration = Duration::from_secs(2);
/// Changes that come within this time go out together.
const GATHERING: Duration = Duration::from_millis(50);
/// Other coordinators' hints can be lost, so a list is read again this often beside them.
const RELISTING: Duration = Duration::from_secs(60);

const READ_GAP_IDLE: Duration = Duration::from_secs(3);
const READ_GAP_WORKING: Duration = Duration::from_secs(1);
/// A read that takes longer is reported as failed, and still waited for.
const SLOW_READ: Duration = Duration::from_secs(8);

struct ListWatch {
    rpc: Rpc,
    query: Query,
    changes: broadcast::Receiver<Change>,
    listed: Instant,
}

impl Rpc {
    pub async fn watch_exchanges(
        &self,
        request: WatchExchangesRequest,
    ) -> Result<Stream<WatchExchangesResponse>> {
        let (query, changes) =
            (self.query(request.filter.unwrap_or_default())?, self.core.changes.subscribe());
        let watch = ListWatch { rpc: self.clone(), query, changes, listed: Instant::now() };
        let next = async |mut watch: ListWatch| Ok(Some((watch.next().await?, watch)));
        Ok(stream::iter([Ok(outdated())]).chain(stream::try_unfold(watch, next)).boxed())
    }

    pub async fn watch_conversation(
        &self,
        request: WatchConversationRequest,
    ) -> Result<Stream<WatchConversationResponse>> {
        let target = self.core.binding(&self.caller, Right::Read, &request.binding).await?.target;
        let (rpc, (tell, told)) = (self.clone(), mpsc::channel(1));
        let reading = tokio::spawn(async move {
            if let Err(refusal) = rpc.keep_reading(&request, &target, &tell).await {
                let _ = tell.send(Err(refusal)).await;
            }
        });
        let next = async |(mut told, reading): (mpsc::Receiver<_>, _)| {
            Some((told.recv().await?, (told, reading)))
        };
        Ok(stream::unfold((told, AbortOnDropHandle::new(reading)), next).boxed())
    }

    async fn keep_reading(
        &self,
        request: &WatchConversationRequest,
        target: &Target,
        tell: &mpsc::Sender<Result<WatchConversationResponse>>,
    ) -> Result<()> {
        let (mut exchanges, mut last) = (self.core.conversations.subscribe(target), None);
        loop {
            let (began, mut read) = (Instant::now(), pin!(self.read_directly(request)));
            let read = match timeout(SLOW_READ, &mut read).await {
                Ok(read) => read,
                Err(_) => {
                    let slow = format!("the host has not answered for {} s", SLOW_READ.as_secs());
                    let slow = unread(Reason::HostError.because(slow).into())?;
                    let _ = tell.send(Ok(last.insert(slow).clone())).await;
                    read.await
                }
            };
            let is_working = read.as_ref().is_ok_and(|it| it.activity() == Activity::Generating);
            let seen = |it| WatchConversationResponse { conversation: Some(it), ..<_>::default() };
            let now = read.map(seen).or_else(unread)?;
            if last.as_ref() != Some(&now) {
                let _ = tell.send(Ok(last.insert(now).clone())).await;
            }
            // However long a read takes, the host is left alone for longer.
            sleep(GATHERING + began.elapsed().min(SLOW_READ) * 2).await;
            let gap = if is_working { READ_GAP_WORKING } else { READ_GAP_IDLE };
            let _ = timeout(gap, exchanges.changed()).await;
        }
    }

    /// An agent would have to make a tool call for each read, so none is asked.
    async fn read_directly(
        &self,
        request: &WatchConversationRequest,
    ) -> Result<ReadConversationResponse> {
        let binding = self.core.binding(&self.caller, Right::Read, &request.binding).await?;
        let (routes, granted) =
            (self.core.carriers.routes_after_asking(&binding.target).await, &binding.grants.read);
        let direct = routes.iter().filter(|route| !route.through_agent).map(|it| &it.carrier);
        let via: Vec<_> =
            direct.filter(|name| granted.is_empty() || granted.contains(name)).cloned().collect();
        if via.is_empty() && !routes.is_empty() {
            return Err(Reason::CarrierIncapable.because("only an agent can read it").into());
        }
        let (binding, last_turns) = (binding.name, request.last_turns);
        self.read_conversation(ReadConversationRequest {
            binding,
            last_turns,
            via,
            ..<_>::default()
        })
        .await
    }
}

/// A failed read as a response, unless no later one can succeed.
fn unread(Refusal(cause): Refusal) -> Result<WatchConversationResponse> {
    if matches!(cause.reason, Reason::BindingNotFound | Reason::InvalidRequest) {
        return Err(cause.into());
    }
    let (reason, remedy) = (cause.reason.code().into(), cause.reason.remedy().into());
    Ok(WatchConversationResponse { conversation: None, reason, detail: cause.detail, remedy })
}

fn outdated() -> WatchExchangesResponse {
    WatchExchangesResponse { outdated: true, ..Default::default() }
}

impl ListWatch {
    /// What the caller may not see does not even make a response come sooner.
    async fn next(&mut self) -> Result<WatchExchangesResponse> {
        let due = Instant::now() + BEAT;
        while let Ok(first) = timeout_at(due, self.changes.recv()).await {
            sleep(GATHERING).await;
            let response = self.gather(first.unwrap_or(Change::Many)).await?;
            if response != WatchExchangesResponse::default() || Instant::now() >= due {
                return Ok(response);
            }
        }
        // Having heard of no change proves nothing while the store is away.
        let store = &self.rpc.core.store;
        store.term()?;
        if store.has_other_writers() && self.listed.elapsed() > RELISTING {
            self.listed = Instant::now();
            return Ok(outdated());
        }
        Ok(WatchExchangesResponse::default())
    }

    async fn gather(&mut self, first: Change) -> Result<WatchExchangesResponse> {
        let (mut keys, mut bindings) = (BTreeSet::new(), BTreeSet::new());
        let rest: Vec<_> = (0..self.changes.len()).map(|_| self.changes.try_recv()).collect();
        for change in [Ok(first)].into_iter().chain(rest) {
            match change {
                Ok(Change::Exchange(key)) => drop(keys.insert(key)),
                Ok(Change::Binding(name)) => drop(bindings.insert(name)),
                Ok(Change::Many) | Err(_) => return Ok(outdated()),
            }
        }
        bindings.retain(|name| self.rpc.caller.may(Right::Read, name));
        let bindings = bindings.into_iter().collect();
        let mut response = WatchExchangesResponse { bindings, ..Default::default() };
        // Of all that a filter asks about, only the state can change.
        let in_any_state = Filter { states: Vec::new(), ..self.query.filter.clone() };
        for key in keys {
            let found = self.rpc.core.store.exchange(&key).await?;
            let Some(exchange) = found.filter(|it| self.rpc.sees(it) && in_any_state.admits(it))
            else {
                continue;
            };
            if self.query.filter.admits(&exchange) {
                response.exchanges.extend(self.rpc.listed(&exchange, &self.query).await?);
            } else {
                let Key { caller, id: exchange_id } = key;
                response.dropped.push(ExchangeKey { exchange_id, caller });
            }
        }
        Ok(response)
    }
}
