//! HTTP calls to a server of either version. Each has a deadline, and none is ever repeated.

use std::{process::Command, time::Duration};

use relay_base::causes;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect, retry};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::{Error, Major};

pub(crate) const DEFAULT_USER: &str = "opencode";

const DEADLINE: Duration = Duration::from_secs(60);
const MAX_ANSWER_MEBIBYTES: usize = 256;

#[derive(Clone)]
pub struct Connection {
    http: Clients,
    url: Url,
    user: String,
    password: Option<String>,
    pub(crate) version: String,
}

/// Neither repeats or redirects a request.
#[derive(Clone)]
pub(crate) struct Clients {
    /// Keeps its connections for a moment, since reads come several at a time.
    reading: Client,
    /// Gives each request a connection of its own, so a failure to connect proves that nothing was
    /// sent.
    writing: Client,
}

impl Clients {
    pub(crate) fn new(url: &Url) -> Result<Self, Error> {
        // This fails only when a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = |idle_connections| {
            let mut http = Client::builder()
                .pool_max_idle_per_host(idle_connections)
                .pool_idle_timeout(Duration::from_secs(1))
                .retry(retry::never())
                .redirect(redirect::Policy::none())
                .no_proxy()
                .connect_timeout(Duration::from_secs(5));
            if url.scheme() == "http" {
                // Plain HTTP must work on a machine that has no root certificates.
                http = http.tls_certs_only([]);
            }
            let failed = |error| Error::Unreachable { url: url.to_string(), cause: causes(&error) };
            http.build().map_err(failed)
        };
        Ok(Self { reading: client(4)?, writing: client(0)? })
    }
}

/// What a server says of itself.
#[derive(Deserialize)]
struct Greeting {
    version: String,
    /// OpenCode 1 gives none.
    pid: Option<u32>,
}

impl Connection {
    pub(crate) fn new(http: Clients, url: Url, user: &str, password: Option<String>) -> Self {
        Self { http, url, user: user.to_owned(), password, version: String::new() }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// A worker's shell can come by it, so it has to be redacted from whatever a worker says.
    pub fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// In its environment, since every user of the machine can read a command's arguments.
    pub(crate) fn give_password(&self, command: &mut Command) {
        command.env_remove("OPENCODE_PASSWORD").env("OPENCODE_SERVER_USERNAME", &self.user);
        command.env("OPENCODE_SERVER_PASSWORD", self.password().unwrap_or_default());
    }

    /// Learns the version, and returns the server's process id if it tells. Each version answers
    /// the other's question with a web page, so only JSON counts.
    pub(crate) async fn greet(&mut self, likely: Option<Major>) -> Result<Option<u32>, Error> {
        let mut paths = [["global", "health"], ["api", "info"]];
        if likely == Some(Major::Two) {
            paths.reverse();
        }
        for path in paths {
            match self.read::<Greeting>(self.get(&path)).await {
                Ok(Greeting { version, pid }) => {
                    self.version = version;
                    return Ok(pid);
                }
                Err(Error::NotFound | Error::Unrecognised) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Unrecognised)
    }

    pub(crate) fn get(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let http = if method == Method::GET { &self.http.reading } else { &self.http.writing };
        let request = http.request(method, url).timeout(DEADLINE);
        match &self.password {
            Some(password) => request.basic_auth(&self.user, Some(password)),
            None => request,
        }
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.map_err(|error| {
            if error.is_connect() {
                Error::Unreachable { url: self.url.to_string(), cause: root_cause(&error) }
            } else {
                broken(error)
            }
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
            StatusCode::NOT_FOUND => Err(Error::NotFound),
            status => Err(Error::Status(status.as_u16())),
        }
    }

    pub(crate) async fn read<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        parse(self.send(request).await?).await
    }
}

pub(crate) async fn parse<T: DeserializeOwned>(mut response: Response) -> Result<T, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_MEBIBYTES << 20 {
            return Err(Error::TooLarge { mebibytes: MAX_ANSWER_MEBIBYTES });
        }
    }
    serde_json::from_slice(&body).map_err(|_| Error::Unrecognised)
}

fn broken(error: reqwest::Error) -> Error {
    Error::Broken { cause: causes(&error.without_url()) }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
