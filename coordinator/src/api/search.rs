//! Listing exchanges, and finding them by words or by the beginning of an id.
//!
//! A search reads the stored texts themselves. An index would be a second copy for `prune` to miss.

use relay_proto::v1::{self, *};
use relay_rules::{Caller, Exchange, Key, Right, State};
use relay_storage::{Filter, Part};

use super::{Rpc, fields};
use crate::{
    present,
    refusal::{Result, invalid},
};

/// How many exchanges one page of a search reads.
const SEARCHED: usize = 1_000;
const SEARCH_BYTES: usize = 1 << 10;
const PREVIEW_CHARACTERS: usize = 200;
const FOUND_IDS: usize = 32;

/// What a list is to hold.
pub struct Query {
    pub filter: Filter,
    /// In lower case.
    words: Vec<String>,
    with_previews: bool,
}

impl Rpc {
    pub async fn list_exchanges(
        &self,
        request: ListExchangesRequest,
    ) -> Result<ListExchangesResponse> {
        let before = match request.page_token.as_str() {
            "" => u64::MAX,
            token => token.parse().map_err(|_| invalid("page_token is not from this list"))?,
        };
        let (size, query) = (fields::page_size(request.page_size), self.query(request)?);
        let read = if query.words.is_empty() { size } else { SEARCHED };
        let page = self.core.store.list(query.filter.clone(), before, read).await?;
        let (mut exchanges, mut next) = (Vec::new(), page.next);
        for exchange in page.exchanges.iter().filter(|exchange| self.sees(exchange)) {
            if exchanges.len() == size {
                next = Some(exchange.sequence + 1);
                break;
            }
            exchanges.extend(self.listed(exchange, &query).await?);
        }
        let next_page_token = next.map(|next| next.to_string()).unwrap_or_default();
        Ok(ListExchangesResponse { exchanges, next_page_token })
    }

    pub fn query(&self, request: ListExchangesRequest) -> Result<Query> {
        if request.search.len() > SEARCH_BYTES {
            return Err(invalid(format!("search is over its limit of {SEARCH_BYTES} bytes")));
        }
        let own = (!request.all_callers).then(|| self.caller.name.clone());
        let filter = Filter {
            caller: Some(request.caller).filter(|name| !name.is_empty()).or(own),
            binding: Some(request.binding).filter(|name| !name.is_empty()),
            states: request.states.into_iter().map(state).collect::<Result<_>>()?,
            annotations: request.annotations,
        };
        let words = request.search.split_whitespace().map(str::to_lowercase).collect();
        Ok(Query { filter, words, with_previews: request.with_previews })
    }

    /// The exchange as a list shows it, if it holds the query's words.
    pub async fn listed(&self, exchange: &Exchange, query: &Query) -> Result<Option<v1::Exchange>> {
        let is_read = query.with_previews || !query.words.is_empty();
        let [asked, reply] = if is_read { self.texts(exchange).await? } else { Default::default() };
        Ok(hold_all([&exchange.key().id, &asked, &reply], &query.words).then(|| {
            let preview = || Preview { request: beginning(&asked), reply: beginning(&reply) };
            let shown = present::exchange(exchange, None, &self.core);
            v1::Exchange { preview: query.with_previews.then(preview), ..shown }
        }))
    }

    /// The request and the reply; empty where there is none.
    async fn texts(&self, exchange: &Exchange) -> Result<[String; 2]> {
        let text = |part| self.core.store.text(exchange.sequence, part);
        let (request, reply) = tokio::try_join!(text(Part::Request), text(Part::Reply))?;
        Ok([request, reply].map(Option::unwrap_or_default))
    }

    pub async fn find_exchanges(
        &self,
        request: FindExchangesRequest,
    ) -> Result<FindExchangesResponse> {
        let FindExchangesRequest { id_prefix: id, caller } = request;
        if id.is_empty() {
            return Err(invalid("id_prefix is empty"));
        }
        let caller = if caller.is_empty() { self.caller.name.clone() } else { caller };
        let (store, mut found) = (&self.core.store, FindExchangesResponse::default());
        for id in store.ids(&Key { caller: caller.clone(), id: id.clone() }, FOUND_IDS).await? {
            if self.sees_key(Key { caller: caller.clone(), id: id.clone() }).await? {
                found.exchange_ids.push(id);
            }
        }
        if self.caller.rights.values().any(|right| *right == Right::Admin) {
            let names = store.callers().await?.into_iter().map(|it| it.name);
            for other in names.chain([Caller::LOCAL.into()]).filter(|name| *name != caller) {
                if self.sees_key(Key { caller: other.clone(), id: id.clone() }).await? {
                    found.other_callers.push(other);
                }
            }
        }
        Ok(found)
    }

    async fn sees_key(&self, key: Key) -> Result<bool> {
        Ok(self.core.store.exchange(&key).await?.is_some_and(|exchange| self.sees(&exchange)))
    }
}

fn state(value: i32) -> Result<State> {
    let state = fields::choice("states", value, present::state)?;
    state.ok_or_else(|| invalid("states holds the unspecified state"))
}

/// `words` are in lower case.
fn hold_all(texts: [&String; 3], words: &[String]) -> bool {
    let texts =
        texts.map(|text| if words.is_empty() { String::new() } else { text.to_lowercase() });
    words.iter().all(|word| texts.iter().any(|text| text.contains(word)))
}

fn beginning(text: &str) -> String {
    text.trim_start().chars().take(PREVIEW_CHARACTERS).collect()
}
