//! One tool call: its time limit, its progress, and who makes it.

use std::{sync::Arc, time::Duration};

use relay_kit::{Failure, Outcome, Reason};
use relay_sdk::Client;
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::folders::Folders;

/// Some clients give up on a call that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Live text changes with every word.
const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

/// What is kept back from the time limit for making the answer.
const MARGIN: Duration = Duration::from_secs(3);

/// What all calls share.
pub(crate) struct Setup {
    pub settings: relay_base::Settings,
    pub connector: relay_sdk::Connector,
    pub max_wait: Duration,
    pub folders: Folders,
}

/// Clones are the same call.
#[derive(Clone)]
pub(crate) struct Call {
    pub setup: Arc<Setup>,
    context: RequestContext<RoleServer>,
    began: Instant,
    status: watch::Sender<String>,
}

impl Call {
    pub(crate) fn new(setup: Arc<Setup>, context: RequestContext<RoleServer>) -> Self {
        Self { setup, context, began: Instant::now(), status: watch::Sender::new("working".into()) }
    }

    pub(crate) async fn client(&self) -> Outcome<Client> {
        Ok(self.setup.connector.connect().await?)
    }

    /// The targets of the conversations that wait for this call, as far as they are known. One that
    /// the call itself names comes first.
    pub(crate) fn threads(&self) -> Vec<String> {
        self.named_threads().into_iter().chain(relay_kit::own_threads()).collect()
    }

    /// The one conversation whose agent makes this call, if that can be told.
    pub(crate) fn own_thread(&self) -> Option<String> {
        let only = || <[String; 1]>::try_from(relay_kit::own_threads()).ok().map(|[only]| only);
        self.named_threads().into_iter().next().or_else(only)
    }

    fn named_threads(&self) -> Vec<String> {
        let told = |host: &&relay_kit::HostInfo| {
            let id =
                host.own_id_keys.iter().find_map(|key| self.context.meta.0.0.get(*key)?.as_str());
            Some(format!("{}:{}", host.kind, id?))
        };
        relay_kit::hosts::all().iter().filter_map(told).collect()
    }

    /// The first of [`Call::threads`] without its kind, as exchanges are labelled with it.
    pub(crate) fn thread_id(&self) -> Option<String> {
        Some(self.threads().first()?.split_once(':')?.1.to_owned())
    }

    /// When to stop waiting and say how things stand.
    pub(crate) fn deadline(&self, wait_seconds: Option<u32>) -> Instant {
        let asked = wait_seconds.map_or(Duration::MAX, |s| Duration::from_secs(s.into()));
        self.began + asked.min(self.setup.max_wait - MARGIN)
    }

    pub(crate) fn progress(&self, status: String) {
        self.status.send_if_modified(|told| std::mem::replace(told, status) != *told);
    }

    /// Runs the tool until it ends, the client cancels it or its time is up. Neither of the last
    /// two touches an exchange.
    pub(crate) async fn supervise<T>(&self, tool: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let reason = tokio::select! {
            outcome = tool => return outcome,
            never = self.report_progress() => match never {},
            () = self.context.ct.cancelled() => Reason::CallCancelled,
            () = sleep_until(self.began + self.setup.max_wait) => Reason::CallTimedOut,
        };
        let remedy = "Repeat the call with the same id or key; that never sends twice.";
        Err(Failure::new(reason, "the call ended before Relay had answered", remedy))
    }

    async fn report_progress(&self) -> std::convert::Infallible {
        let Some(token) = self.context.meta.get_progress_token() else {
            return std::future::pending().await;
        };
        let mut status = self.status.subscribe();
        loop {
            let _ = timeout(HEARTBEAT, status.changed()).await;
            // Nobody knows how far a reply has got, so the measure is the time waited.
            let waited = self.began.elapsed().as_secs_f64();
            let mut progress = ProgressNotificationParam::new(token.clone(), waited);
            progress.message = Some(status.borrow_and_update().clone());
            // A client that has gone away also cancels the call.
            let _ = self.context.peer.notify_progress(progress).await;
            sleep(BETWEEN_REPORTS).await;
        }
    }
}
