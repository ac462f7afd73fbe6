//! Where a store ships to, and how much of its chain each of those places is known to hold.
//!
//! Pruning uses no network, so `ship` leaves this behind for it. The files lie beside the store,
//! because stores are copied to auditors.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Result, if_found};
use crate::files::{self, Handle, Pending};
use crate::lines::{Backward, Lines};
use crate::lock::Lock;
use crate::log::Log;
use crate::parse;
use crate::receipt::Head;

const BUCKETS_FILE: &str = "shipped-receipts.json";
const BODY_PLACES_FILE: &str = "shipped-bodies";
const LOCK_FILE: &str = "ship.lock";

/// Whoever holds the lock may be uploading a long history.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// A bucket, or a folder, to which the chain is shipped.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Bucket {
    url: String,
    /// Whether it has ever answered. If not, its URL may be a slip of the keyboard.
    reached: bool,
    /// The bucket holds every line of the store up to this head.
    holds: Option<Head>,
}

/// The bucket that lags furthest behind the store.
pub(crate) struct Backlog {
    pub(crate) url: String,
    /// The first receipt that it is not known to hold.
    pub(crate) first: u64,
}

/// The places that a store ships to. Only one process has them at a time.
pub struct Destinations {
    log: Log,
    buckets: Vec<Bucket>,
    body_places: Vec<String>,
    _lock: Lock,
}

impl Log {
    /// Waits until no other process is shipping this store.
    pub fn destinations(&self) -> Result<Destinations> {
        let lock = Lock::take(files::folder_of(self.dir()), LOCK_FILE, Instant::now() + PATIENCE)?;
        let (buckets, body_places) = (self.buckets()?, self.body_places()?);
        Ok(Destinations { log: self.clone(), buckets, body_places, _lock: lock })
    }

    /// `None` if the store does not ship.
    pub(crate) fn backlog(&self) -> Result<Option<Backlog>> {
        // Imported history lies beside the gate's own store, whose buckets are not its own.
        if self.imported {
            return Ok(None);
        }
        let mut backlogs = Vec::new();
        for Bucket { url, holds, .. } in self.buckets()? {
            let first = holds.map_or(Ok(0), |head| self.first_beyond(&head))?;
            backlogs.push(Backlog { url, first });
        }
        Ok(backlogs.into_iter().min_by_key(|backlog| backlog.first))
    }

    /// The first receipt of which a bucket that holds the chain up to `head` lacks anything.
    fn first_beyond(&self, head: &Head) -> Result<u64> {
        let last = head.count.saturating_sub(1);
        let Some(segment) = self.segments()?.into_iter().rfind(|first| *first <= last) else {
            return Ok(0);
        };
        // The store may have been replaced since, by a new log or an older copy.
        let mut is_this_chain = false;
        self.read_from(last, |receipt, _| {
            is_this_chain = receipt.head() == *head;
            ControlFlow::Break(())
        })?;
        if !is_this_chain {
            return Ok(0);
        }
        // A torn write at the end of a segment is shipped only along with the next segment.
        let chain = Handle::read_only(self.chain_file(segment))?;
        let mut lines = Backward::new(&chain);
        let is_torn = lines.next_line()?.is_some_and(|line| parse::receipt(line).is_err());
        Ok(if is_torn { last } else { head.count })
    }

    fn buckets(&self) -> Result<Vec<Bucket>> {
        let file = self.beside(BUCKETS_FILE);
        let Some(json) = if_found(files::read(&file))? else {
            // Release 0.1.0 noted only where bodies went. That shows that the store ships.
            let unconfirmed = |url| Bucket { url, reached: false, holds: None };
            return Ok(self.body_places()?.into_iter().map(unconfirmed).collect());
        };
        let damaged = |error| std::io::Error::other(format!("{error}; delete it, and ship again"));
        serde_json::from_slice(&json).map_err(damaged).doing("read", &file)
    }

    fn body_places(&self) -> Result<Vec<String>> {
        let text = if_found(files::read(&self.beside(BODY_PLACES_FILE)))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.dir().with_file_name(name)
    }
}

impl Destinations {
    /// Every place that gets receipts or has got bodies, in order and once.
    pub fn urls(&self) -> Vec<&str> {
        let urls = self.buckets.iter().map(|bucket| &bucket.url).chain(&self.body_places);
        let mut urls: Vec<&str> = urls.map(String::as_str).collect();
        urls.sort_unstable();
        urls.dedup();
        urls
    }

    /// The places that erasures have to reach.
    pub fn body_places(&self) -> &[String] {
        &self.body_places
    }

    /// Notes an attempt to ship to `url`, so that nothing is pruned while it cannot be reached.
    pub fn note_attempt(&mut self, url: &str) -> Result<()> {
        self.change_buckets(|buckets| {
            if buckets.iter().all(|bucket| bucket.url != url) {
                buckets.push(Bucket { url: url.to_owned(), reached: false, holds: None });
            }
        })
    }

    /// Notes that `url` has answered. What it was known to hold stands only if `still_holds` agrees.
    pub fn note_answer(&mut self, url: &str, still_holds: impl Fn(&Head) -> bool) -> Result<()> {
        let known = self.buckets.iter().find(|bucket| bucket.url == url);
        let holds = known.and_then(|bucket| bucket.holds.clone()).filter(still_holds);
        self.change_buckets(|buckets| set_reached(buckets, url, holds))
    }

    /// Notes that `url` holds the chain up to `head`. A URL that never answered then stops counting.
    pub fn note_shipped(&mut self, url: &str, head: &Head) -> Result<()> {
        self.change_buckets(|buckets| {
            set_reached(buckets, url, Some(head.clone()));
            buckets.retain(|bucket| bucket.reached);
        })
    }

    pub fn note_body_place(&mut self, url: &str) -> Result<()> {
        if self.body_places.iter().any(|place| place == url) {
            return Ok(());
        }
        self.body_places.push(url.to_owned());
        self.save_body_places()
    }

    /// From now on pruning does not wait for `url`, and erasures do not go there.
    pub fn forget(&mut self, url: &str) -> Result<()> {
        self.change_buckets(|buckets| buckets.retain(|bucket| bucket.url != url))?;
        let Some(at) = self.body_places.iter().position(|place| place == url) else {
            return Ok(());
        };
        self.body_places.remove(at);
        self.save_body_places()
    }

    fn change_buckets(&mut self, change: impl FnOnce(&mut Vec<Bucket>)) -> Result<()> {
        let before = self.buckets.clone();
        change(&mut self.buckets);
        if self.buckets == before {
            return Ok(());
        }
        let file = self.log.beside(BUCKETS_FILE);
        let json = serde_json::to_string_pretty(&self.buckets).map_err(Into::into);
        save(&file, &(json.doing("write", &file)? + "\n"))
    }

    fn save_body_places(&self) -> Result<()> {
        let lines: String = self.body_places.iter().map(|place| format!("{place}\n")).collect();
        save(&self.log.beside(BODY_PLACES_FILE), &lines)
    }
}

fn set_reached(buckets: &mut Vec<Bucket>, url: &str, holds: Option<Head>) {
    let reached = Bucket { url: url.to_owned(), reached: true, holds };
    match buckets.iter_mut().find(|bucket| bucket.url == url) {
        Some(bucket) => *bucket = reached,
        None => buckets.push(reached),
    }
}

fn save(file: &Path, text: &str) -> Result<()> {
    files::put(file, text.as_bytes(), Pending::replace)
}
