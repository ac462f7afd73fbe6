//! Object storage, or a folder that stands in for it, behind plain blocking calls.

mod aws;
pub(crate) mod index;
pub(crate) mod lines;
pub(crate) mod names;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use tallygate_core::Time;
use tokio::runtime::{Builder, Runtime};

/// How many requests one call has in flight.
const AT_ONCE: usize = 16;

/// How often a write is tried that keeps meeting another, and the first pause, which then doubles.
const ATTEMPTS_ON_CONFLICT: u32 = 5;
const PAUSE_ON_CONFLICT: Duration = Duration::from_millis(100);

/// Where a bucket is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    S3 { bucket: String, prefix: String },
    Folder(PathBuf),
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        ensure!(!url.is_empty(), "the URL is empty: give s3://BUCKET/PREFIX or a folder");
        let Some((scheme, rest)) = url.split_once("://") else {
            ensure!(
                !url.to_lowercase().starts_with("s3:"),
                "cannot use {url}: expected s3://BUCKET/PREFIX"
            );
            return Ok(Self::Folder(url.into()));
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" if !bucket.is_empty() => {
                Ok(Self::S3 { bucket: bucket.into(), prefix: prefix.trim_matches('/').into() })
            }
            "file" if bucket.is_empty() => {
                Ok(Self::Folder(format!("/{}", Path::from_url_path(prefix)?).into()))
            }
            _ => bail!(
                "cannot use {url}: expected s3://BUCKET/PREFIX, file:///FOLDER or a folder. \
                 An S3 server's own address goes in AWS_ENDPOINT_URL"
            ),
        }
    }

    /// The one spelling of this place, as far as it can be known without reaching it.
    pub(crate) fn in_full(&self) -> String {
        let Self::Folder(folder) = self else { return self.to_string() };
        let full = folder.canonicalize().or_else(|_| std::path::absolute(folder));
        full.as_ref().unwrap_or(folder).components().collect::<PathBuf>().display().to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::S3 { bucket, prefix } if prefix.is_empty() => write!(f, "s3://{bucket}"),
            Self::S3 { bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
            Self::Folder(folder) => write!(f, "{}", folder.display()),
        }
    }
}

/// An entry of a listing.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub(crate) path: String,
    pub(crate) size: u64,
    /// By the bucket's clock.
    pub(crate) received: Time,
}

impl Object {
    pub(crate) fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }
}

/// Every write is atomic: an object is there whole, or not at all.
#[derive(Clone)]
pub(crate) struct Bucket {
    pub(crate) address: Address,
    store: Arc<dyn ObjectStore>,
    runtime: &'static Runtime,
}

impl Bucket {
    pub(crate) fn open(address: Address) -> Result<Self> {
        Self::connect(&address).with_context(|| format!("cannot open {address}"))
    }

    /// As [`open`](Self::open), but a folder is made if need be. A bucket never is.
    pub(crate) fn open_to_write(address: Address) -> Result<Self> {
        if let Address::Folder(folder) = &address {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {address}"))?;
        }
        Self::open(address)
    }

    fn connect(address: &Address) -> Result<Self> {
        let (address, store): (_, Arc<dyn ObjectStore>) = match address {
            Address::Folder(folder) => {
                let folder = folder.canonicalize()?;
                let store = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
                (Address::Folder(folder), Arc::new(store))
            }
            Address::S3 { bucket, prefix } => {
                let s3 = runtime()?.block_on(aws::connect(bucket))?;
                let store = PrefixStore::new(s3, Path::parse(prefix)?);
                (address.clone(), Arc::new(store))
            }
        };
        Ok(Self { address, store, runtime: runtime()? })
    }

    /// The objects directly in `folder` and the names of its folders, both sorted.
    pub(crate) fn list(&self, folder: &str) -> Result<(Vec<Object>, Vec<String>)> {
        let listing = self.runtime.block_on(self.store.list_with_delimiter(Some(&path(folder)?)));
        let listing = listing.map_err(self.failed("list", folder))?;
        let objects = listing.objects.into_iter().map(|meta| Object {
            path: meta.location.into(),
            size: meta.size,
            received: meta.last_modified,
        });
        let folders = listing.common_prefixes.iter().filter_map(Path::filename);
        let mut objects: Vec<Object> = objects.collect();
        let mut folders: Vec<String> = folders.map(str::to_owned).collect();
        objects.sort_by(|a, b| a.path.cmp(&b.path));
        folders.sort();
        Ok((objects, folders))
    }

    pub(crate) fn objects(&self, folder: &str) -> Result<Vec<Object>> {
        Ok(self.list(folder)?.0)
    }

    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        let found = if_found(self.runtime.block_on(self.store.head(&path(name)?)));
        Ok(found.map_err(self.failed("look for", name))?.is_some())
    }

    pub(crate) fn get_if_present(&self, name: &str) -> Result<Option<Bytes>> {
        if_found(self.runtime.block_on(self.fetch(path(name)?))).map_err(self.failed("read", name))
    }

    /// An object that anyone may have replaced by an endless one. Of more than `limit` bytes, only
    /// enough is read to tell so.
    pub(crate) fn get_up_to(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let path = path(name)?;
        let start = async {
            let (mut parts, mut bytes) = (self.store.get(&path).await?.into_stream(), Vec::new());
            while let Some(part) = parts.try_next().await?.filter(|_| bytes.len() <= limit) {
                bytes.extend_from_slice(&part);
            }
            Ok(bytes)
        };
        if_found(self.runtime.block_on(start)).map_err(self.failed("read", name))
    }

    pub(crate) fn get(&self, name: &str) -> Result<Bytes> {
        self.runtime.block_on(self.fetch(path(name)?)).map_err(self.failed("read", name))
    }

    /// The contents of several objects, in their order.
    pub(crate) fn get_all<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Result<Vec<Bytes>> {
        let fetches = stream::iter(objects).map(|object| async {
            self.fetch(path(&object.path)?).await.map_err(self.failed("read", &object.path))
        });
        self.runtime.block_on(fetches.buffered(AT_ONCE).try_collect())
    }

    /// Writes an object only if it is absent, and says whether it was. Either way it is then there.
    pub(crate) fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        let (path, payload) = (path(name)?, PutPayload::from(bytes));
        let mut attempts = 0;
        loop {
            let put = self.store.put_opts(&path, payload.clone(), PutMode::Create.into());
            let refusal = match self.runtime.block_on(put) {
                Err(refusal @ Error::AlreadyExists { .. }) => refusal,
                written => return written.map(|_| true).map_err(self.failed("write", name)),
            };
            // The client gives the same error for S3's 409, which only means "try again".
            if self.has(name)? {
                return Ok(false);
            }
            attempts += 1;
            if attempts == ATTEMPTS_ON_CONFLICT {
                let cause = anyhow!(refusal).root_cause().to_string();
                bail!("cannot write {}/{name} in {attempts} attempts: {cause}", self.address);
            }
            thread::sleep(PAUSE_ON_CONFLICT * (1 << (attempts - 1)));
        }
    }

    pub(crate) fn replace(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let written = self.runtime.block_on(self.store.put(&path(name)?, bytes.into()));
        written.map(drop).map_err(self.failed("write", name))
    }

    /// Moves an object over another. One that is gone is taken to have been moved already.
    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        let moved = self.runtime.block_on(self.store.rename(&path(from)?, &path(to)?));
        if_found(moved).map(drop).map_err(self.failed("write", to))
    }

    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        let deleted = self.runtime.block_on(self.store.delete(&path(name)?));
        if_found(deleted).map(drop).map_err(self.failed("delete", name))
    }

    /// Removes what interrupted writes have left directly in `folder`. S3 keeps nothing of them, but
    /// in a folder each leaves a file `NAME#NUMBER`, which no listing shows.
    pub(crate) fn remove_unfinished(&self, folder: &str) -> Result<()> {
        let Address::Folder(root) = &self.address else { return Ok(()) };
        let remove = || {
            for entry in fs::read_dir(root.join(folder))? {
                let file = entry?.path();
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                if name.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u64>().is_ok()) {
                    fs::remove_file(&file)?;
                }
            }
            std::io::Result::Ok(())
        };
        match remove() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other.with_context(|| {
                format!("cannot remove unfinished writes from {}/{folder}", self.address)
            }),
        }
    }

    async fn fetch(&self, path: Path) -> object_store::Result<Bytes> {
        self.store.get(&path).await?.bytes().await
    }

    /// The client's errors spell out every cause but the last, such as a refused connection.
    fn failed(&self, action: &str, name: &str) -> impl Fn(Error) -> anyhow::Error {
        move |error| {
            let error = anyhow!(error);
            let (said, last) = (error.to_string(), error.root_cause().to_string());
            let cause = if said.contains(&last) { said } else { format!("{said}: {last}") };
            anyhow!("cannot {action} {}/{name}: {cause}", self.address)
        }
    }
}

fn path(name: &str) -> Result<Path> {
    Ok(Path::parse(name)?)
}

fn if_found<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Started on first use, so that a report on local stores has none.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || Builder::new_multi_thread().worker_threads(2).enable_all().build();
    RUNTIME.get_or_init(start).as_ref().map_err(|error| anyhow!("cannot start threads: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_bucket_or_a_folder() {
        let spelled = |url| Address::parse(url).map(|address| address.to_string()).ok();
        assert_eq!(spelled("S3://audit/agents/").as_deref(), Some("s3://audit/agents"));
        assert_eq!(spelled("file:///mnt/our%20fleet").as_deref(), Some("/mnt/our fleet"));
        assert_eq!(spelled("fleet").as_deref(), Some("fleet"));
        assert_eq!(
            ["", "s3://", "s3:/a", "gs://a", "file://host/x"].map(spelled),
            [const { None }; 5]
        );
    }
}
