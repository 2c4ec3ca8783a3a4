//! The dashboard's files, which are in the program.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../web/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "index.html",
    "icon.svg",
    "style/base.css",
    "style/graph.css",
    "style/parts.css",
    "main.js",
    "press.js",
    "api.js",
    "dom.js",
    "parts/catalog.js",
    "parts/chart.js",
    "parts/derivation.js",
    "parts/dialog.js",
    "parts/graph.js",
    "parts/plan.js",
    "parts/policies.js",
    "parts/results.js",
    "parts/retract.js",
    "pages/kv.js",
    "pages/networks.js",
    "pages/retractions.js",
    "pages/sites.js",
    "pages/sql.js",
    "pages/streams.js",
];

/// They hold no data, and so need no token.
pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = if name == "index.html" { "/".to_owned() } else { format!("/web/{name}") };
        routes.route(&path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    })
}
