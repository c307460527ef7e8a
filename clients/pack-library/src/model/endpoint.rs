//! An OpenAI-compatible chat completions endpoint.

use std::env;
use std::net::IpAddr;

use relay_base::{Settings, causes};
use reqwest::{Client, Url, redirect, retry};
use serde_json::{Value, json};

use super::{ModelSettings, unavailable};
use crate::Result;
use crate::error::ensure;
use crate::text::abridge;

const MAX_ANSWER_BYTES: usize = 8 << 20;

pub struct Endpoint {
    url: Url,
    model: String,
    key: Option<String>,
}

impl Endpoint {
    pub fn new(base: &str, set: &ModelSettings, settings: &Settings) -> Result<Self> {
        let invalid = |key, problem: &str| unavailable(settings.invalid(key, problem));
        let url = Url::parse(base.trim()).ok();
        let mut url = (url.filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| invalid("model_url", "use a URL such as http://127.0.0.1:11434/v1"))?;
        let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{path}/chat/completions"));
        let model = set.model_name.as_deref();
        let model = model.ok_or_else(|| invalid("model_name", "the endpoint needs one"))?;
        // The name is not repeated in the error, as people put the key itself there.
        let read = |name: &str| {
            let key = env::var(name.trim()).ok().filter(|key| !key.trim().is_empty());
            key.ok_or_else(|| invalid("model_key_variable", "no variable of that name is set"))
        };
        let key = set.model_key_variable.as_deref().map(read).transpose()?;
        if key.is_some() && url.scheme() == "http" && !is_local(&url) {
            return Err(invalid("model_url", "a key goes to another machine only over https"));
        }
        Ok(Self { url, model: model.to_owned(), key: key.map(|key| key.trim().to_owned()) })
    }

    pub fn name(&self) -> String {
        format!("{} at {}", self.model, self.url.host_str().unwrap_or_default())
    }

    pub async fn ask(&self, prompt: &str) -> Result<String> {
        let broken = |error: reqwest::Error| {
            let why = causes(&error.without_url());
            unavailable(format!("{} does not answer: {why}", self.name()))
        };
        let body =
            json!({ "model": self.model, "messages": [{ "role": "user", "content": prompt }] });
        let mut request = self.client().map_err(broken)?.post(self.url.clone()).json(&body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let (mut response, mut bytes) = (request.send().await.map_err(broken)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            bytes.extend(chunk);
            let limit = MAX_ANSWER_BYTES >> 20;
            let fits = bytes.len() <= MAX_ANSWER_BYTES;
            ensure!(fits, InvalidModelOutput, "over {limit} MiB came back");
        }
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let (name, status) = (self.name(), response.status());
        ensure!(status.is_success(), ModelUnavailable, "{name} said {status}{}", self.why(&answer));
        let choice = &answer["choices"][0];
        ensure!(choice["finish_reason"] != "length", InvalidModelOutput, "the answer was cut off");
        Ok(choice["message"]["content"].as_str().unwrap_or_default().to_owned())
    }

    /// A redirect would take the pack to an address that the user did not name.
    fn client(&self) -> reqwest::Result<Client> {
        #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let builder = Client::builder().redirect(redirect::Policy::none()).retry(retry::never());
        if is_local(&self.url) { builder.no_proxy() } else { builder }.build()
    }

    /// The endpoint's own words, which may repeat the key.
    fn why(&self, answer: &Value) -> String {
        let Some(words) = answer["error"]["message"].as_str() else { return String::new() };
        let words =
            self.key.iter().fold(words.to_owned(), |words, key| words.replace(key, "[key]"));
        format!(": {}", abridge(&words, 300))
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
