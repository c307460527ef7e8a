//! The console's list of exchanges on a store of 100,000, against one of 1,000.

use std::time::Duration;

use anyhow::{Context, Result};
use relay_tests::{
    browser::{Browser, Engine},
    console::Window,
};
use serde_json::json;

use super::{Rig, sized};
use crate::report::{Report, Samples};

const ROUNDS: usize = 15;
/// Few enough that each binding fills a page of the smaller store too.
const CONVERSATIONS: usize = 16;
/// One exchange in so many has a word to search for.
const WORD_EVERY: usize = 5_000;
const IDLE: Duration = Duration::from_secs(10);

struct Shown {
    window: Window,
    /// Of the Exchanges view.
    address: String,
    _rig: Rig,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let browser = Browser::start(Engine::Chromium, None).await?;
    let (few, many) = (1_000, sized(100_000));
    let stores = [Shown::with(few, &browser).await?, Shown::with(many, &browser).await?];
    for (name, filter) in [
        ("opens", None),
        ("filters by binding", Some("binding=3")),
        ("filters by caller", Some("by=local")),
        ("filters by state", Some("state=completed")),
    ] {
        let mut times = [Samples::default(), Samples::default()];
        for _ in 0..ROUNDS {
            for (store, times) in stores.iter().zip(&mut times) {
                let opened = store.open().await?;
                times.push(match filter {
                    Some(filter) => store.filter(filter).await?,
                    None => opened,
                });
            }
        }
        let ([small, large], ratio) = (&times, times[1].over(&times[0]));
        let result = format_args!("{large} against {small}, {ratio:.2}x");
        let measure = format!("{many} against {few}: the list {name}");
        report.target(&measure, result, "at most 1.5x", ratio <= 1.5);
    }

    let [_, large] = &stores;
    let first_match = async |word: &str| {
        let mut times = Vec::new();
        for _ in 0..5 {
            large.open().await?;
            times.push(large.filter(&format!("search={word}")).await?);
        }
        times.sort();
        anyhow::Ok(times[times.len() / 2])
    };
    let (time, within) = (first_match("heron").await?, Duration::from_secs(1));
    let measure = format!("first match of a word in one exchange of {WORD_EVERY}");
    report.target(&measure, format_args!("{time:.0?}"), "at most 1 s", time <= within);
    let time = first_match("oldest").await?;
    report.figure("first match of a word in the oldest exchange alone", format_args!("{time:.1?}"));

    large.open().await?;
    let requests = large.window.requests_within(IDLE).await?;
    report.target("requests of an idle page in 10 s", requests, "none", requests == 0);
    Ok(())
}

impl Shown {
    async fn with(finished: usize, browser: &Browser) -> Result<Self> {
        let mut rig = Rig::start().await?;
        rig.client.ask("0", "first", "The oldest.").await?;
        for begun in (0..finished).step_by(WORD_EVERY) {
            rig.client.ask("0", &format!("word-{begun}"), "A heron.").await?;
            let batch = WORD_EVERY.min(finished - begun);
            rig.converse(CONVERSATIONS, |begun, _| begun < batch).await?;
        }
        let printed =
            rig.stack.env("RELAY_CONSOLE_PORT", "0").json(&["console", "--detach"]).await?;
        let window = Window::open(browser, printed["url"].as_str().context("a link")?).await?;
        Ok(Self { address: window.address().await? + "?view=exchanges", window, _rig: rig })
    }

    /// From the start of the page's load to its first rows.
    async fn open(&self) -> Result<Duration> {
        self.window.tab.navigate("about:blank").await?;
        self.window.tab.load(&self.address).await?;
        self.window.tab.until("location.search !== ''").await?;
        self.until_rows("0").await
    }

    /// From a change of the address, which is what the filter's fields make, to the first rows.
    async fn filter(&self, filter: &str) -> Result<Duration> {
        let go = format!(
            "(start => (history.pushState(null, '', {}), dispatchEvent(new PopStateEvent('popstate')), start))
            (performance.now())",
            json!(format!("{}&{filter}", self.address))
        );
        self.until_rows(&go).await
    }

    async fn until_rows(&self, start: &str) -> Result<Duration> {
        let timed = format!(
            "(async start => {{
                while (!document.querySelector('#list a')) await new Promise(done => setTimeout(done));
                return performance.now() - start;
            }})({start})"
        );
        let milliseconds = self.window.tab.eval(&timed).await?.as_f64().context("no time")?;
        Ok(Duration::from_secs_f64(milliseconds / 1000.0))
    }
}
