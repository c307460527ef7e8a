//! Stands between a client and the coordinator, and holds one chosen call for good.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Router, body::Body, extract::Request, response::Response};
use relay_service::{Channel, Token};
use relay_tests::{Stack, gate::Gate};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Status,
    codegen::Service,
    transport::{Server, server::TcpIncoming},
};

/// A moment in the next call of a method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// The coordinator has not heard of the call.
    Before(&'static str),
    /// The coordinator has carried it out, and the client has not heard so.
    After(&'static str),
}

type Trap = Arc<Mutex<Option<(Point, Gate)>>>;

pub struct Tripwire {
    url: String,
    token: Token,
    trap: Trap,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

impl Tripwire {
    pub fn start(stack: &Stack) -> Result<Self> {
        let incoming = TcpIncoming::bind(stack.address(0))?.with_nodelay(Some(true));
        let url = format!("http://{}", incoming.local_addr()?);
        let (channel, trap) = (stack.channel(&stack.coordinator_url(), None)?, Trap::default());
        let shared = trap.clone();
        let routes = Router::new().fallback(async move |request: Request| {
            let answer = forward(request, channel, shared).await;
            answer.unwrap_or_else(|| Status::unavailable("the connection broke").into_http())
        });
        let server = Server::builder().add_routes(routes.into()).serve_with_incoming(incoming);
        let _server = AbortOnDropHandle::new(tokio::spawn(server));
        Ok(Self { url, token: stack.token()?, trap, _server })
    }

    pub fn route<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("RELAY_URL", &self.url).env("RELAY_TOKEN", self.token.expose())
    }

    /// The call waits at the gate, and breaks when that is opened.
    pub fn arm(&self, point: Point) -> Gate {
        let gate = Gate::new();
        *self.trap.lock().unwrap() = Some((point, gate.clone()));
        gate
    }
}

async fn forward(request: Request, mut channel: Channel, trap: Trap) -> Option<Response> {
    let method = request.uri().path().rsplit('/').next()?.to_owned();
    pass(&trap, |point| matches!(point, Point::Before(name) if name == method)).await?;
    poll_fn(|context| channel.poll_ready(context)).await.ok()?;
    let response = channel.call(request.map(tonic::body::Body::new)).await.ok()?;
    if !response.headers().contains_key("grpc-status") {
        pass(&trap, |point| matches!(point, Point::After(name) if name == method)).await?;
    }
    Some(response.map(Body::new))
}

async fn pass(trap: &Trap, is_here: impl Fn(Point) -> bool) -> Option<()> {
    let sprung = trap.lock().unwrap().take_if(|(point, _)| is_here(*point));
    let Some((_, gate)) = sprung else { return Some(()) };
    gate.pass().await;
    None
}
