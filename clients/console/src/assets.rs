//! The page's files.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("../page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = &files! {
    "address.js" "api.js" "base.css" "controls.css" "conversations.css" "conversations/composer.js"
    "conversations/lane.js" "conversations/status.js" "conversations/thread.js"
    "conversations/view.js" "dialog.js" "dom.js" "exchanges.css" "exchanges/detail.js"
    "exchanges/evidence.js" "exchanges/state.js" "exchanges/timeline.js" "exchanges/view.js"
    "format.js" "icon.svg" "index.html" "lists.js" "live.js" "main.js" "markdown.js" "notices.js"
    "patch.js" "reading.css" "reading.js" "selector.css" "selector/background.js"
    "selector/basket.js" "selector/draft.js" "selector/drafts.js" "selector/help.js"
    "selector/messages.js" "selector/outgoing.js" "selector/passages.js" "selector/removing.js"
    "selector/sources.js" "selector/view.js" "selector/windowed.js"
};

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, content)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        routes.route(&path, get(async move || ([(CONTENT_TYPE, kind)], content)))
    })
}
