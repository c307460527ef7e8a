//! Making one call: where it goes, its deadline, and whether it is repeated.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use relay_base::{Channel, lock};
use relay_proto::{MAX_MESSAGE_BYTES, v1::relay_service_client::RelayServiceClient};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Response, Status};

use crate::{Connector, Error, Notice, Result, connect::Link};

/// Room for a carrier to start its host and read a long conversation.
const DEADLINE: Duration = Duration::from_secs(300);
const WHOLE_STORE_DEADLINE: Duration = Duration::from_secs(6 * 3600);
pub(crate) const PAUSE: Duration = Duration::from_millis(200);

/// The generated client.
pub type Api = RelayServiceClient<Channel>;

pub(crate) type Rpc<Q, A> = fn(Api, Q) -> BoxFuture<'static, Result<Response<A>, Status>>;

/// One method of [`Api`] as an [`Rpc`].
macro_rules! rpc {
    ($method:ident) => {
        |mut api: $crate::Api, request| Box::pin(async move { api.$method(request).await })
    };
}
pub(crate) use rpc;

/// A connection to the coordinator. Clones share it, and it follows the coordinator through
/// restarts.
#[derive(Clone)]
pub struct Client {
    connector: Arc<Connector>,
    link: Arc<Mutex<Link>>,
    deadline: Duration,
}

impl Connector {
    /// Returns once the coordinator has answered a health check.
    pub async fn connect(&self) -> Result<Client> {
        let link = Mutex::new(self.reach().await?).into();
        Ok(Client { connector: self.clone().into(), link, deadline: DEADLINE })
    }
}

impl Client {
    /// Connects as the environment says, and starts nothing. [`Connector`] offers more choice.
    pub async fn connect() -> Result<Self> {
        Connector::from_env()?.connect().await
    }

    /// Where the coordinator was last found.
    pub fn url(&self) -> String {
        lock(&self.link).url.clone()
    }

    /// The generated client, aimed at where the coordinator is now.
    pub fn api(&self) -> Result<Api> {
        Ok(Api::new(self.channel()?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub(crate) fn channel(&self) -> Result<Channel> {
        let found = self.connector.url();
        let mut link = lock(&self.link);
        match found {
            Some(url) if url == link.url => {}
            Some(url) => *link = self.connector.link(url)?,
            None => {
                let cause = "it has stopped".to_owned();
                return Err(Error::Unreachable { url: link.url.clone(), cause });
            }
        }
        Ok(link.channel.clone())
    }

    pub(crate) fn for_whole_store(&self) -> Self {
        Self { deadline: WHOLE_STORE_DEADLINE, ..self.clone() }
    }

    pub(crate) fn error(&self, status: &Status) -> Error {
        Error::from_status(status, &self.url())
    }

    pub(crate) async fn call<Q, A>(&self, request: Q, rpc: Rpc<Q, A>) -> Result<A> {
        self.answer(rpc(self.api()?, request)).await
    }

    pub(crate) async fn answer<A>(
        &self,
        call: impl Future<Output = Result<Response<A>, Status>>,
    ) -> Result<A> {
        match timeout(self.deadline, call).await {
            Ok(answer) => answer.map(Response::into_inner).map_err(|status| self.error(&status)),
            Err(_) => {
                let cause = format!("no answer within {:?}", self.deadline);
                Err(Error::Unreachable { url: self.url(), cause })
            }
        }
    }

    /// Repeats a call while the coordinator is away. Only for calls that are safe to repeat.
    pub(crate) async fn insist<Q: Clone, A>(&self, request: &Q, rpc: Rpc<Q, A>) -> Result<A> {
        let Connector { patience, notify, .. } = &*self.connector;
        let mut lost_at: Option<Instant> = None;
        loop {
            match self.call(request.clone(), rpc).await {
                Err(error @ Error::Unreachable { .. }) => {
                    let since = lost_at.get_or_insert_with(|| {
                        notify(Notice::Lost);
                        Instant::now()
                    });
                    if since.elapsed() >= *patience {
                        return Err(error);
                    }
                    sleep(PAUSE).await;
                }
                answer => {
                    if lost_at.is_some() {
                        notify(Notice::Back);
                    }
                    return answer;
                }
            }
        }
    }
}
