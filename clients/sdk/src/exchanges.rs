//! Asking, steering and following exchanges.

use std::time::{Duration, Instant};

use futures_util::{TryStreamExt, stream::BoxStream};
use relay_proto::v1::*;

use crate::{
    Client, Error, Progress, Result,
    client::{PAUSE, rpc},
    streams::{self, Change},
};

/// A reply within this time needs no second call. It is short, since until the first call is
/// answered a lost connection leaves it open whether the request was frozen.
const QUICK_REPLY: Duration = Duration::from_millis(500);

const TIME_FOR_ROOM: Duration = Duration::from_secs(300);

/// Names an exchange. A plain string names one of the caller's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExchangeRef {
    pub exchange_id: String,
    /// Whose it is, if another caller's.
    pub caller: String,
}

impl<S: AsRef<str> + ?Sized> From<&S> for ExchangeRef {
    fn from(id: &S) -> Self {
        Self { exchange_id: id.as_ref().to_owned(), caller: String::new() }
    }
}

impl Client {
    /// Sends `text` once under `id` and waits until the exchange is final or uncertain.
    /// Dropping the future only stops the waiting.
    pub async fn ask(&self, binding: &str, id: &str, text: &str) -> Result<Exchange> {
        let request = StartExchangeRequest {
            exchange_id: id.to_owned(),
            binding: binding.to_owned(),
            request: text.into(),
            wait: Some(relay_proto::time::span(QUICK_REPLY)),
            ..Default::default()
        };
        let mut exchange = self.start(request).await?;
        // Only the end is wanted here, and one call for that costs less than a stream of changes.
        let wait = WaitExchangeRequest { exchange_id: id.to_owned(), ..Default::default() };
        while !exchange.is_settled() {
            match self.call(wait.clone(), rpc!(wait_exchange)).await {
                Ok(answer) => exchange = answer.exchange.unwrap_or_default(),
                Err(Error::Unreachable { .. }) => return self.wait(id, None).await,
                Err(Error::Refused(refusal)) if refusal.reason == "store_unavailable" => {
                    tokio::time::sleep(PAUSE).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(exchange)
    }

    /// Freezes or adopts a request, repeating the call through a restart of the coordinator, and
    /// while it has no room for one more upload.
    pub async fn start(&self, request: StartExchangeRequest) -> Result<Exchange> {
        // gRPC drops the fields that a server does not know, so the text would go alone.
        let is_plain = request.attachments.is_empty() && request.reply_to.is_empty();
        if !is_plain && self.version().await?.is_none() {
            return Err(Error::Outdated { lacks: "attachments and wake-ups" });
        }
        let answer = with_room(|| self.insist(&request, rpc!(start_exchange))).await;
        Ok(confirmed(answer, &request.exchange_id)?.exchange.unwrap_or_default())
    }

    /// Fails as [`Client::start`] would, and freezes nothing.
    pub async fn check(&self, request: StartExchangeRequest) -> Result<()> {
        let request = CheckExchangeRequest { start: Some(request) };
        with_room(|| self.call(request.clone(), rpc!(check_exchange))).await.map(drop)
    }

    /// Freezes a message for the running turn, repeating the call through a restart.
    pub async fn steer(&self, request: SteerRequest) -> Result<Exchange> {
        let answer = self.insist(&request, rpc!(steer)).await;
        Ok(confirmed(answer, &request.key)?.exchange.unwrap_or_default())
    }

    /// Returns the exchange once it is final or uncertain, or as it stands after `timeout`.
    pub async fn wait(
        &self,
        exchange: impl Into<ExchangeRef>,
        timeout: Option<Duration>,
    ) -> Result<Exchange> {
        let exchange = exchange.into();
        let mut latest = None;
        let follow = async {
            let mut changes = self.watch(exchange.clone());
            while let Some(change) = changes.try_next().await? {
                if latest.insert(change).is_settled() {
                    break;
                }
            }
            Ok::<_, Error>(())
        };
        tokio::time::timeout(timeout.unwrap_or(Duration::MAX), follow).await.unwrap_or(Ok(()))?;
        match latest {
            Some(latest) => Ok(latest),
            None => self.exchange(exchange).await,
        }
    }

    /// The exchange as it stands and then at each change, until it is final. The stream rides out
    /// a restart of the coordinator, and ends after its first error.
    pub fn watch(&self, exchange: impl Into<ExchangeRef>) -> BoxStream<'static, Result<Exchange>> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        let request = WatchExchangeRequest { exchange_id, caller, after_revision: 0 };
        streams::watch(self.clone(), request, rpc!(watch_exchange), |answer| {
            let resource = answer.exchange.unwrap_or_default();
            Change { revision: Some(resource.revision), may_be_last: resource.is_final(), resource }
        })
    }

    /// As [`Client::watch`], with the reply as it is written. Give each `live` to a
    /// [`LiveText`](crate::LiveText).
    pub fn tail(
        &self,
        exchange: impl Into<ExchangeRef>,
    ) -> BoxStream<'static, Result<TailExchangeResponse>> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        let request = TailExchangeRequest { exchange_id, caller };
        streams::watch(self.clone(), request, rpc!(tail_exchange), |resource| {
            let exchange = resource.exchange.as_ref();
            let may_be_last = exchange.is_some_and(Progress::is_final);
            Change { revision: exchange.map(|it| it.revision), may_be_last, resource }
        })
    }

    pub async fn exchange(&self, exchange: impl Into<ExchangeRef>) -> Result<Exchange> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        let request = GetExchangeRequest { exchange_id, caller };
        Ok(self.call(request, rpc!(get_exchange)).await?.exchange.unwrap_or_default())
    }

    /// Up to `limit` exchanges, newest first and without their reply text, over as many pages as
    /// that takes.
    pub async fn exchanges(
        &self,
        mut filter: ListExchangesRequest,
        limit: usize,
    ) -> Result<Vec<Exchange>> {
        let mut found = Vec::new();
        while found.len() < limit {
            filter.page_size = (limit - found.len()).min(1000) as u32;
            let page = self.exchange_page(filter.clone()).await?;
            found.extend(page.exchanges);
            if page.next_page_token.is_empty() {
                break;
            }
            filter.page_token = page.next_page_token;
        }
        Ok(found)
    }

    /// One page of a list. That of a search may be empty, and still have a next one.
    pub async fn exchange_page(
        &self,
        request: ListExchangesRequest,
    ) -> Result<ListExchangesResponse> {
        self.call(request, rpc!(list_exchanges)).await
    }

    /// What changes in a list. The stream ends with an error when the coordinator is lost.
    pub async fn watch_exchanges(
        &self,
        filter: ListExchangesRequest,
    ) -> Result<BoxStream<'static, Result<WatchExchangesResponse>>> {
        let request = WatchExchangesRequest { filter: Some(filter) };
        Ok(streams::once(self.clone(), self.call(request, rpc!(watch_exchanges)).await?))
    }

    /// What an unknown id may mean: the ids that begin with it, and other callers who have it.
    pub async fn find_exchanges(&self, id: ExchangeRef) -> Result<FindExchangesResponse> {
        let request = FindExchangesRequest { id_prefix: id.exchange_id, caller: id.caller };
        self.call(request, rpc!(find_exchanges)).await
    }

    /// Reads the conversation now, and returns the exchange after that read.
    pub async fn inspect(&self, exchange: impl Into<ExchangeRef>) -> Result<Exchange> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        let request = InspectExchangeRequest { exchange_id, caller };
        Ok(self.call(request, rpc!(inspect_exchange)).await?.exchange.unwrap_or_default())
    }

    /// Stops the waiting, never the model. `abandon` ends the exchange even if its carrier is gone.
    pub async fn cancel(
        &self,
        exchange: impl Into<ExchangeRef>,
        abandon: bool,
    ) -> Result<Exchange> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        let request = CancelExchangeRequest { exchange_id, caller, abandon };
        Ok(self.call(request, rpc!(cancel_exchange)).await?.exchange.unwrap_or_default())
    }

    /// The bytes of the request with its attachments, the reply and the receipt.
    pub async fn evidence(&self, exchange: impl Into<ExchangeRef>) -> Result<GetEvidenceResponse> {
        let ExchangeRef { exchange_id, caller } = exchange.into();
        self.call(GetEvidenceRequest { exchange_id, caller }, rpc!(get_evidence)).await
    }
}

/// Repeats a call while the coordinator has no room for one more upload.
async fn with_room<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let began = Instant::now();
    loop {
        match call().await {
            Err(Error::Refused(refusal))
                if refusal.reason == "too_many_uploads" && began.elapsed() < TIME_FOR_ROOM =>
            {
                tokio::time::sleep(refusal.retry_after.unwrap_or(PAUSE)).await;
            }
            answer => return answer,
        }
    }
}

/// A call that freezes a request may have done so even though no answer came.
pub(crate) fn confirmed<T>(answer: Result<T>, id: &str) -> Result<T> {
    answer.map_err(|error| match error {
        Error::Unreachable { .. } => Error::Unconfirmed { id: id.to_owned() },
        other => other,
    })
}
