//! A list of exchanges, which is read once and then kept up to date.

use std::{cmp::Reverse, collections::BTreeMap};

use relay_kit::{Failure, Outcome};
use relay_sdk::{
    Client, UNFINISHED_STATES,
    v1::{Exchange, ExchangeState, ListExchangesRequest, WatchExchangesResponse},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Changes, Feed};
use crate::api::{coordinator::soon, exchanges::row};

const MOST_ROWS: usize = 1_000;

/// As it stands in the page's address.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    search: String,
    binding: String,
    caller: String,
    state: String,
    /// `key=value`
    label: String,
    limit: usize,
}

struct List {
    /// Newest first.
    rows: Vec<Exchange>,
    limit: usize,
    /// Older exchanges may pass the filter too.
    has_more: bool,
}

pub async fn follow(client: &Client, query: &Query, feed: &mut Feed) -> Outcome {
    let filter = query.filter()?;
    let mut changes = Changes::of(client, filter.clone()).await?;
    let mut list =
        List { rows: Vec::new(), limit: query.limit.clamp(1, MOST_ROWS), has_more: false };
    loop {
        let change = changes.next(feed).await?;
        // Rows that leave make room for older ones, which only a new read can find.
        if change.outdated || list.apply(change) < list.limit && list.has_more {
            list.read(client, filter.clone(), feed).await?;
        }
        feed.show(list.to_json(false)).await;
    }
}

impl Query {
    fn filter(&self) -> Outcome<ListExchangesRequest> {
        let states = match self.state.as_str() {
            "" => Vec::new(),
            "unfinished" => UNFINISHED_STATES.into(),
            name => {
                let state = ExchangeState::from_str_name(&format!(
                    "EXCHANGE_STATE_{}",
                    name.to_uppercase()
                ));
                let unknown = || Failure::usage(format!("{name:?} is no state"), "Choose one.");
                vec![state.ok_or_else(unknown)?]
            }
        };
        let annotations = match self.label.split_once('=') {
            Some((key, value)) => [(key.to_owned(), value.to_owned())].into(),
            None if self.label.is_empty() => BTreeMap::new(),
            None => {
                return Err(Failure::usage("the label has no value", "Write it as `key=value`."));
            }
        };
        Ok(ListExchangesRequest {
            search: self.search.clone(),
            binding: self.binding.clone(),
            caller: self.caller.clone(),
            states: states.into_iter().map(i32::from).collect(),
            annotations,
            all_callers: true,
            with_previews: true,
            ..Default::default()
        })
    }
}

impl List {
    /// A long search shows each match as it is found, unless the page has rows to show already.
    async fn read(
        &mut self,
        client: &Client,
        mut filter: ListExchangesRequest,
        feed: &mut Feed,
    ) -> Outcome {
        let is_first = feed.confirmed.is_none();
        self.rows.clear();
        loop {
            filter.page_size = (self.limit - self.rows.len()) as u32;
            let page = soon(client.exchange_page(filter.clone())).await?;
            self.rows.extend(page.exchanges);
            self.has_more = !page.next_page_token.is_empty();
            if !self.has_more || self.rows.len() >= self.limit {
                return Ok(());
            }
            if is_first {
                feed.show(self.to_json(true)).await;
            }
            filter.page_token = page.next_page_token;
        }
    }

    /// Returns how many rows there are now.
    fn apply(&mut self, change: WatchExchangesResponse) -> usize {
        let age = |it: &Exchange| Reverse(it.create_time.map(|time| (time.seconds, time.nanos)));
        let oldest = self.rows.last().filter(|_| self.has_more).map(age);
        for gone in change.dropped {
            self.rows.retain(|it| it.exchange_id != gone.exchange_id || it.caller != gone.caller);
        }
        for new in change.exchanges {
            let is_same =
                |it: &&mut Exchange| it.exchange_id == new.exchange_id && it.caller == new.caller;
            match self.rows.iter_mut().find(is_same) {
                // The list may have been read after this change was gathered.
                Some(old) if old.revision > new.revision => {}
                Some(old) => *old = new,
                None if oldest.is_some_and(|oldest| age(&new) > oldest) => {}
                None => self.rows.insert(self.rows.partition_point(|it| age(it) < age(&new)), new),
            }
        }
        self.has_more |= self.rows.len() > self.limit;
        self.rows.truncate(self.limit);
        self.rows.len()
    }

    fn to_json(&self, is_searching: bool) -> Value {
        let rows: Vec<_> = self.rows.iter().map(row).collect();
        json!({ "rows": rows, "has_more": self.has_more, "is_searching": is_searching })
    }
}
