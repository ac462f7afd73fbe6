//! The key file as it is at the moment of each request.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Location;
use super::file::{self, KeyFile};

/// Longer than the tick of any file system's clock. Within it, two texts can bear one stamp.
const TICK: Duration = Duration::from_millis(2500);

/// The keys, `None` if there is no file and need be none, or why the file cannot be used.
pub(crate) type Loaded = Result<Option<Arc<KeyFile>>, String>;

pub(crate) struct WatchedFile {
    pub(crate) location: Location,
    last: Mutex<Option<Reading>>,
}

struct Reading {
    stamp: Stamp,
    /// When the stamp was first seen. The file's own times may come from another machine's clock.
    since: Instant,
    /// Whether the text was read so long after that, that any change must show in the stamp.
    is_settled: bool,
    text: Option<String>,
    loaded: Loaded,
}

/// Links are followed, so swapping one shows as another file.
#[derive(PartialEq)]
enum Stamp {
    File { device: u64, inode: u64, size: u64, times: [i64; 4] },
    Lacking(io::ErrorKind),
}

impl WatchedFile {
    pub(crate) fn new(location: Location) -> Self {
        Self { location, last: Mutex::default() }
    }

    /// Costs one `stat` while the file is left alone.
    pub(crate) fn current(&self) -> Loaded {
        let stamp = self.stamp();
        let mut last = self.last.lock();
        match &*last {
            Some(known) if known.is_settled && known.stamp == stamp => known.loaded.clone(),
            _ => {
                let reading = self.read(last.take());
                last.insert(reading).loaded.clone()
            }
        }
    }

    fn read(&self, earlier: Option<Reading>) -> Reading {
        let (path, stamp) = (&self.location.path, self.stamp());
        let unchanged = earlier.as_ref().filter(|earlier| earlier.stamp == stamp);
        let since = unchanged.map_or_else(Instant::now, |earlier| earlier.since);
        let is_settled = since.elapsed() > TICK;
        let unusable = |cause: String| format!("{}: {cause}", file::unusable(path));
        // Kubernetes deletes the folder that a link led to a moment ago.
        let text = match file::read(path).or_else(|_| file::read(path)) {
            Ok(text) => text,
            Err(error) => {
                let loaded = Err(unusable(error.to_string()));
                return Reading { stamp, since, is_settled: false, text: None, loaded };
            }
        };
        // A file that appears always changes the stamp.
        let is_settled = is_settled || text.is_none() && matches!(stamp, Stamp::Lacking(_));
        let loaded = match (&text, earlier) {
            (None, _) if self.location.is_named => Err(unusable("it does not exist".into())),
            (None, _) => Ok(None),
            (_, Some(earlier)) if earlier.text == text => earlier.loaded,
            (Some(text), _) => match KeyFile::parse(text) {
                Ok(keys) => Ok(Some(Arc::new(keys))),
                Err(error) => Err(unusable(format!("{error:#}"))),
            },
        };
        Reading { stamp, since, is_settled, text, loaded }
    }

    fn stamp(&self) -> Stamp {
        match fs::metadata(&self.location.path) {
            Ok(it) => Stamp::File {
                device: it.dev(),
                inode: it.ino(),
                size: it.size(),
                times: [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()],
            },
            Err(error) => Stamp::Lacking(error.kind()),
        }
    }
}
