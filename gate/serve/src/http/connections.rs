//! The open connections. When all places are taken, a peer that keeps the service waiting makes way.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::room::Share;

const MAX_CONNECTIONS: u64 = 512;
/// For a request's headers, and so also for a connection that is idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// For a request's headers, and for what is read of a body at one time.
const BUFFER_BYTES: usize = 32 << 10;
/// How long a peer may keep the service waiting before it can lose its place.
const GRACE: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_millis(20);

pub(super) struct Connections {
    app: TowerToHyperService<Router>,
    http: http1::Builder,
    open: GracefulShutdown,
    places: Arc<Semaphore>,
    peers: Mutex<Vec<Weak<Peer>>>,
}

/// The other end of one connection. Each of its requests carries it as an extension.
#[derive(Default)]
pub(super) struct Peer {
    /// Since when the service has waited for it to send or to read. `None` while it is served.
    awaited_since: Mutex<Option<Instant>>,
    /// The memory that its request holds until it is answered.
    shares: Mutex<Vec<Share>>,
    dismissed: Notify,
}

/// How many connections may be open: at most half of the files, so that the log can always be opened.
pub(super) fn places() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_CONNECTIONS.min(files / 2) as usize
}

impl Connections {
    pub(super) fn new(app: Router) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        http.half_close(true).max_buf_size(BUFFER_BYTES);
        Self {
            app: TowerToHyperService::new(app),
            http,
            open: GracefulShutdown::new(),
            places: Arc::new(Semaphore::new(places())),
            peers: Mutex::default(),
        }
    }

    /// Serves connections until this future is dropped.
    pub(super) async fn accept_from(&self, listener: &TcpListener) -> Result<()> {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => self.serve(stream, self.place().await?),
                // The peer gave up, or too many files are open. Neither lasts, so try again.
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }

    /// Waits for the requests that are under way.
    pub(super) async fn finish(self) {
        self.open.shutdown().await;
    }

    async fn place(&self) -> Result<OwnedSemaphorePermit> {
        loop {
            if self.places.available_permits() == 0 {
                self.dismiss_the_slowest();
            }
            if let Ok(place) = timeout(RETRY_AFTER, self.places.clone().acquire_owned()).await {
                return Ok(place?);
            }
        }
    }

    fn dismiss_the_slowest(&self) {
        let peers = self.peers.lock();
        let late = peers.iter().filter_map(|peer| {
            let peer = peer.upgrade()?;
            Some((peer.late_since()?, peer))
        });
        if let Some((_, slowest)) = late.min_by_key(|(since, _)| *since) {
            slowest.dismissed.notify_one();
        }
    }

    fn serve(&self, stream: TcpStream, place: OwnedSemaphorePermit) {
        let _ = stream.set_nodelay(true);
        let peer = Arc::new(Peer::default());
        peer.set_awaited(true);
        let mut peers = self.peers.lock();
        peers.retain(|peer| peer.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));

        let (app, places, asking) = (self.app.clone(), self.places.clone(), peer.clone());
        let answer = service_fn(move |mut request: Request<Incoming>| {
            let (peer, places) = (asking.clone(), places.clone());
            peer.set_awaited(false);
            request.extensions_mut().insert(peer.clone());
            let response = app.call(request);
            async move {
                let mut response = response.await;
                peer.shares.lock().clear();
                peer.set_awaited(true);
                // A peer that is never idle makes way too, between two of its requests.
                if let (Ok(response), 0) = (&mut response, places.available_permits()) {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            }
        });
        let connection = self.open.watch(self.http.serve_connection(TokioIo::new(stream), answer));
        tokio::spawn(async move {
            let (mut connection, _place) = (pin!(connection), place);
            loop {
                tokio::select! {
                    biased;
                    _ = &mut connection => break,
                    // Its request may have arrived meanwhile, and is then answered.
                    () = peer.dismissed.notified() => if peer.late_since().is_some() { break },
                }
            }
        });
    }
}

impl Peer {
    pub(super) fn set_awaited(&self, is_awaited: bool) {
        *self.awaited_since.lock() = is_awaited.then(Instant::now);
    }

    pub(super) fn hold_until_answered(&self, share: Share) {
        self.shares.lock().push(share);
    }

    fn late_since(&self) -> Option<Instant> {
        self.awaited_since.lock().filter(|since| since.elapsed() >= GRACE)
    }
}
