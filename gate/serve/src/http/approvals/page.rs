//! The approvers' page. It holds no data, and gets all that it shows with the approver's key.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{Redirect, Response};
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The path, the media type and the text of each file.
const FILES: [(&str, &str, &str); 5] = [
    ("/approvals", "text/html; charset=utf-8", include_str!("../../../page/approvals.html")),
    ("/approvals/page.css", "text/css; charset=utf-8", include_str!("../../../page/page.css")),
    ("/approvals/page.js", SCRIPT, include_str!("../../../page/page.js")),
    ("/approvals/card.js", SCRIPT, include_str!("../../../page/card.js")),
    ("/approvals/inert.js", SCRIPT, include_str!("../../../page/inert.js")),
];

/// With trusted types required and none allowed, no script can turn text into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const SAFEGUARDS: [(HeaderName, &str); 7] = [
    (CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (X_FRAME_OPTIONS, "DENY"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// Redirections are relative, so that they hold under a proxy's prefix.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let redirections = Router::new()
        .route("/", get(async || Redirect::temporary("approvals")))
        .route("/approvals/", get(async || Redirect::temporary("../approvals")));
    FILES.into_iter().fold(redirections, |router, (path, media_type, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], text)))
    })
}

/// Keeps a response out of caches and out of other sites' pages.
pub(crate) async fn safeguarded(mut response: Response) -> Response {
    let safeguards = SAFEGUARDS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(safeguards);
    response
}
