//! Asking each tab that shows a conversation what it can see, for `relay doctor`.

use std::sync::Arc;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Error, Tab};
use crate::{
    chatgpt::page::{Diagnosis, Page},
    config::Config,
};

/// One transport's conversation tabs, or why it could not list them.
pub(crate) type Examination = Result<Vec<Examined>, String>;

#[derive(Deserialize, Serialize)]
pub(crate) struct Examined {
    pub conversation: String,
    pub diagnosis: Result<Diagnosis, String>,
}

pub(crate) async fn examine_tabs(
    config: &Arc<Config>,
    tabs: Result<Vec<Tab>, Error>,
    structure: bool,
) -> Examination {
    let examine = |tab: Tab| async move {
        let conversation = config.conversation_at(&tab.url).filter(|_| !tab.discarded)?;
        let diagnose = async {
            let page = Page::attach(&tab, config.clone(), conversation.clone()).await?;
            page.diagnose(structure).await
        };
        let diagnosis = diagnose.await.map_err(|error| error.to_string());
        Some(Examined { conversation, diagnosis })
    };
    let tabs = tabs.map_err(|error| error.to_string())?;
    Ok(join_all(tabs.into_iter().map(examine)).await.into_iter().flatten().collect())
}
