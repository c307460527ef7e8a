//! The page's files.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("../page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = &files! {
    "index.html" "icon.svg" "base.css" "controls.css" "selector.css" "exchanges.css" "api.js"
    "background.js" "basket.js" "dialog.js" "dom.js" "draft.js" "drafts.js" "exchange.js"
    "exchanges.js" "help.js" "main.js" "messages.js" "outgoing.js" "passages.js" "sources.js"
    "timeline.js" "windowed.js"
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
