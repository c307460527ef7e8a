//! The browser route's part of `relay doctor`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_kit::Check;
use relay_proto::carrier::Obstacle;
use relay_service::Settings;

use crate::{
    chatgpt::{page::Diagnosis, selectors},
    config::{Config, write_private},
    transport::{
        Cdp, Extensions, NOT_SET_UP,
        examine::{Examination, Examined, examine_tabs},
    },
};

const NAME: &str = "browser";

/// The browser route's options for `relay doctor`.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Doctor {
    /// Save the structure of the open ChatGPT conversations, without their text, for a bug report
    #[arg(long, value_name = "FILE")]
    save_page: Option<PathBuf>,
}

impl Doctor {
    /// Checks the settings, each transport, and every tab that shows a conversation. It only reads.
    pub async fn examine(&self, settings: &Settings) -> Vec<Check> {
        let structure = self.save_page.is_some();
        // A coordinator elsewhere has its own browser.
        if settings.is_remote() && !structure {
            return Vec::new();
        }
        let config = match Config::new(settings) {
            Ok(config) => Arc::new(config),
            Err(error) => return vec![Check::failed(NAME, error, "Correct it.")],
        };
        if let Err(error) = selectors::load(&config) {
            return vec![Check::failed(NAME, error, "Correct it, or remove it.")];
        }
        let examinations = examine_browsers(&config, structure).await;
        let tabs: Vec<_> = examinations.iter().flatten().flatten().collect();
        let reached = examinations.iter().any(Result::is_ok);

        let mut checks: Vec<_> = tabs.iter().map(|tab| judge(tab, &tabs)).collect();
        // One transport is enough.
        let unreached = if reached { Check::unused } else { Check::failed };
        let errors = examinations.iter().filter_map(|examination| examination.as_ref().err());
        checks.extend(errors.map(|error| unreached(NAME, error, "")));
        if examinations.is_empty() {
            let remedy = format!("For ChatGPT targets, {NOT_SET_UP}.");
            checks.push(Check::unused(NAME, "none is set up", remedy));
        } else if reached && tabs.is_empty() {
            let remedy = format!("Open one at {}/c/<id>.", config.origin);
            checks.push(Check::unused(NAME, "connected, and no tab shows a conversation", remedy));
        }
        checks.extend(self.save_page.as_deref().map(|path| save(path, &tabs)));
        checks
    }
}

/// The verdict on the tab that shows `conversation`, if any does.
pub(crate) async fn examine_conversation(settings: &Settings, conversation: &str) -> Option<Check> {
    let examinations = examine_browsers(&Arc::new(Config::new(settings).ok()?), false).await;
    let tabs: Vec<_> = examinations.iter().flatten().flatten().collect();
    tabs.iter().find(|tab| tab.conversation == conversation).map(|tab| judge(tab, &tabs))
}

async fn examine_browsers(config: &Arc<Config>, structure: bool) -> Vec<Examination> {
    let cdp = async {
        let cdp = Cdp::new(config.clone());
        Some(examine_tabs(config, cdp.tabs().await?, structure).await)
    };
    let (cdp, extension) = tokio::join!(cdp, Extensions::examine(config.clone(), structure));
    [cdp, extension].into_iter().flatten().collect()
}

fn judge(tab: &Examined, tabs: &[&Examined]) -> Check {
    const TAB: &str = "browser tab";
    let about = |detail: &str| format!("chatgpt:{}: {detail}", tab.conversation);
    let diagnosis = match &tab.diagnosis {
        Ok(diagnosis) => diagnosis,
        Err(error) => return Check::failed(TAB, about(error), ""),
    };
    if let Some(notice) = diagnosis.notice {
        return Check::failed(TAB, about(&Obstacle::from(notice).detail), "");
    }
    if !diagnosis.unmatched.is_empty() {
        let parts = diagnosis.unmatched.iter().map(|part| format!("{} ({})", part.part, part.keys));
        let detail = format!("nothing matches {}", parts.collect::<Vec<_>>().join(", nor "));
        let remedy = "Override those entries (`relay browser selectors` shows how), or report it \
                      with `relay doctor --save-page FILE`.";
        return Check::failed(TAB, about(&detail), remedy);
    }
    if tabs.iter().filter(|other| other.conversation == tab.conversation).count() > 1 {
        return Check::failed(TAB, about("several tabs show it"), "Close all but one.");
    }
    let Diagnosis { layout, composer, messages, gives_source, .. } = diagnosis;
    let form = if *gives_source { "Markdown source" } else { "rendered (no Copy button matches)" };
    let [layout, composer] = [layout, composer].map(|name| name.as_deref().unwrap_or_default());
    let found = format!("{layout} layout, {composer} composer, {messages} messages mounted");
    Check::ok(TAB, about(&format!("{found}, replies as {form}")))
}

fn save(path: &Path, tabs: &[&Examined]) -> Check {
    const SAVED: &str = "saved page";
    let diagnoses = tabs.iter().filter_map(|tab| tab.diagnosis.as_ref().ok());
    let pages: Vec<_> = diagnoses.filter_map(|diagnosis| diagnosis.structure.as_deref()).collect();
    if pages.is_empty() {
        return Check::failed(SAVED, "there is no page to save", "Open the conversation.");
    }
    let shown = path.display();
    match write_private(path, pages.join("\n<!-- another tab -->\n").as_bytes()) {
        Ok(()) => Check::ok(SAVED, format!("{shown} holds its structure, without its text")),
        Err(cause) => {
            let detail = format!("cannot write {shown}: {cause}");
            Check::failed(SAVED, detail, "Check the path and its permissions.")
        }
    }
}
