//! Clients on HTTP: listening on loopback, and keeping web pages out.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, Request, StatusCode};
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tallygate_engine::Gate;
use tokio::net::{TcpListener, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::relay::Relay;
use super::responses::refusal;
use super::room::places;
use super::serving::serve;
use super::upstream::is_loopback;
use crate::mcp::GRACE;
use crate::signals::Stop;
use crate::{operator, tell};

const ENDPOINT: &str = "/mcp";
/// For a request's headers, and so also for a connection that is idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(20);

pub(super) async fn run(relay: Arc<Relay>, address: &str, mut stop: Stop) -> Result<()> {
    let (listener, checker) = (bind(address).await?, &relay.gating.checker);
    let policy = checker.run(Gate::own_policy).await.map_err(anyhow::Error::msg)??;
    operator::stop_waiting()?;
    let (address, mode) = (listener.local_addr()?, policy.settings().mode);
    tell(format_args!("listening on http://{address} in {mode} mode"));

    let connections = GracefulShutdown::new();
    tokio::select! {
        failure = accept_from(&listener, &relay, &connections) => failure?,
        () = stop.requested() => {}
    }
    drop(listener);
    let closed = tokio::spawn(connections.shutdown());
    relay.exchanges.settle(GRACE).await;
    relay.exchanges.stop(checker.longest_check()).await;
    let _ = timeout(GRACE, closed).await;
    relay.gating.end().await;
    Ok(())
}

async fn bind(address: &str) -> Result<TcpListener> {
    let unreadable = || format!("`{address}` is not an address and port, such as 127.0.0.1:8788");
    let found: Vec<SocketAddr> = lookup_host(address).await.with_context(unreadable)?.collect();
    ensure!(
        found.iter().all(|address| address.ip().to_canonical().is_loopback()),
        "{address} is beyond loopback, and the proxy serves this machine alone"
    );
    TcpListener::bind(&found[..]).await.with_context(|| format!("cannot listen on {address}"))
}

/// Unlike the service, it keeps a quiet stream, and takes a closed connection for a cancellation.
async fn accept_from(
    listener: &TcpListener,
    relay: &Arc<Relay>,
    open: &GracefulShutdown,
) -> Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let places = Arc::new(Semaphore::new(2 * places()));
    loop {
        let place = places.clone().acquire_owned().await?;
        let Ok((stream, _)) = listener.accept().await else {
            // The peer gave up, or too many files are open. Neither lasts, so try again.
            sleep(RETRY_AFTER).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let relay = relay.clone();
        let service = service_fn(move |request| route(relay.clone(), request));
        let connection = open.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move { (connection.await, place).0 });
    }
}

async fn route(relay: Arc<Relay>, request: Request<Incoming>) -> Result<Response, Infallible> {
    let (uri, method) = (request.uri(), request.method());
    let paths = ["/", ENDPOINT, relay.upstream.path()].map(|path| path.trim_end_matches('/'));
    Ok(if !is_from_a_local_program(request.headers()) {
        refusal(StatusCode::FORBIDDEN, "the Host or the Origin is not the proxy's own")
    } else if !paths.contains(&uri.path().trim_end_matches('/')) {
        refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {ENDPOINT}"))
    } else if uri.query().is_some() {
        refusal(StatusCode::BAD_REQUEST, "a query is not passed on, so put it into --url")
    } else if ![Method::POST, Method::GET, Method::DELETE].contains(method) {
        refusal(StatusCode::METHOD_NOT_ALLOWED, "only POST, GET and DELETE are passed on")
    } else {
        serve(relay, request).await
    })
}

/// Any web page can reach loopback through the person's browser, also under a name of its own.
fn is_from_a_local_program(headers: &HeaderMap) -> bool {
    let mut hosts = headers.get_all(HOST).iter();
    let (Some(host), None) = (hosts.next(), hosts.next()) else { return false };
    let Ok(host) = Authority::try_from(host.as_bytes()) else { return false };
    is_loopback(host.host())
        && headers.get_all(ORIGIN).iter().all(|origin| *origin == format!("http://{host}"))
        // A page that embeds an address sends no Origin.
        && headers.get("sec-fetch-site").is_none_or(|site| site == "none" || site == "same-origin")
}
