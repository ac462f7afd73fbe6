//! Bringing the session cache up to the log's tail. The log is the only truth.

use std::ops::ControlFlow;
use std::time::Instant;

use tallygate_receipts::{Gap, Head, Kind, Log, Receipt};

use super::cache::Cache;
use super::tree::Stale;
use super::{Body, Entry};
use crate::Error;

/// Each turn gets at least this far, so a long rebuild ends, over several calls if need be.
const RECEIPTS_PER_STEP: u64 = 4096;

enum Stop {
    Stale,
    Late,
}

/// Takes in the receipts that the cache lacks: usually none.
pub(super) fn catch_up(
    cache: &mut Cache,
    log: &Log,
    head: Option<&Head>,
    deadline: Instant,
) -> Result<(), Error> {
    cache.refresh();
    let mark = &cache.mark;
    match head.filter(|_| cache.fits_key()) {
        Some(head) if (head.count, &head.hash) == (mark.count, &mark.hash) => Ok(()),
        Some(head) if (1..head.count).contains(&mark.count) => match read_on(cache, log, deadline)?
        {
            Some(Stop::Stale) => rebuild(cache, log, Some(head), deadline),
            stop => finish(stop),
        },
        _ => rebuild(cache, log, head, deadline),
    }
}

/// Reads a cache that has caught up. If its files turn out to be damaged, it is rebuilt first.
pub(super) fn read_or_rebuild<T>(
    cache: &mut Cache,
    log: &Log,
    head: Option<&Head>,
    deadline: Instant,
    read: impl Fn(&mut Cache) -> Result<T, Stale>,
) -> Result<T, Error> {
    if let Ok(found) = read(cache) {
        return Ok(found);
    }
    rebuild(cache, log, head, deadline)?;
    read(cache).map_err(changed_meanwhile)
}

fn rebuild(
    cache: &mut Cache,
    log: &Log,
    head: Option<&Head>,
    deadline: Instant,
) -> Result<(), Error> {
    cache.reset(head.map_or(0, |head| head.count));
    finish(read_on(cache, log, deadline)?)
}

fn changed_meanwhile(_: Stale) -> Error {
    Error::Other("the session cache was changed while it was being rebuilt".into())
}

fn finish(stop: Option<Stop>) -> Result<(), Error> {
    match stop {
        None => Ok(()),
        Some(Stop::Late) => {
            Err(Error::Other("the session cache is still being rebuilt; try again".into()))
        }
        Some(Stop::Stale) => Err(changed_meanwhile(Stale)),
    }
}

fn read_on(cache: &mut Cache, log: &Log, deadline: Instant) -> Result<Option<Stop>, Error> {
    let (from, mut stop) = (cache.mark.count, None);
    log.read_from(from, |receipt, body| {
        stop = if cache.mark.count == from && !follows(cache, receipt) {
            // The cache may be that of another history, which only a rebuild can tell.
            Some(Stop::Stale)
        } else {
            take_in(cache, receipt, body, deadline).err()
        };
        if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(stop)
}

fn take_in(
    cache: &mut Cache,
    receipt: &Receipt<'_>,
    body: Option<&[u8]>,
    deadline: Instant,
) -> Result<(), Stop> {
    if matches!(receipt.kind, Kind::Erasure | Kind::Prune) && receipt.seq >= cache.mark.started_at {
        return Err(Stop::Stale);
    }
    fold(cache, receipt, body).map_err(|Stale| Stop::Stale)?;
    cache.advance(receipt.seq, &receipt.hash);
    if cache.mark.count.is_multiple_of(RECEIPTS_PER_STEP) {
        cache.trim();
        if Instant::now() >= deadline {
            cache.save();
            return Err(Stop::Late);
        }
    }
    Ok(())
}

/// A pruned log starts with a receipt that follows nothing.
fn follows(cache: &Cache, receipt: &Receipt<'_>) -> bool {
    cache.mark.count == 0 || receipt.prev == cache.mark.hash
}

fn fold(cache: &mut Cache, receipt: &Receipt<'_>, body: Option<&[u8]>) -> Result<(), Stale> {
    let at_start = &mut cache.mark.losses.at_start;
    if cache.mark.count == 0 && receipt.seq > 0 {
        *at_start = Some((receipt.seq, receipt.at));
    }
    if receipt.kind == Kind::Prune {
        at_start.take_if(|(first, _)| receipt.details().first_kept >= Some(*first));
    }
    let tells_of_loss = |gap: Gap| gap.lost_receipts() || gap.follows.is_some();
    if !follows(cache, receipt) || (receipt.kind == Kind::Gap && tells_of_loss(Gap::of(receipt))) {
        cache.take_break(receipt.at)?;
        cache.lose_pins(receipt.seq);
    }
    if cache.take_if_about_pins(receipt, body) {
        return Ok(());
    }
    if let (Kind::Carry, Some(session)) = (receipt.kind, &receipt.session)
        && let Some(record) = body.and_then(|body| serde_json::from_slice(body).ok())
    {
        return cache.take_carry(session, record, receipt.at);
    }
    match body.and_then(|body| Body::parse(receipt.kind, body)) {
        Some(body) => cache.take_entry(&entry_of(receipt, body)),
        None => cache.take_bare_line(receipt),
    }
}

/// The entry as it was appended, so that folding it again gives the same session.
fn entry_of(receipt: &Receipt<'_>, body: Body) -> Entry<'static> {
    let mut entry = Entry::new(body, receipt.at, None);
    let (line, owned) = (&mut entry.line, |text: Option<&str>| text.map(str::to_owned));
    (line.session, line.call) = (owned(receipt.session.as_deref()), owned(receipt.call.as_deref()));
    (line.mode, line.verdict, line.effect) = (receipt.mode, receipt.verdict, receipt.effect);
    line.policy = owned(receipt.policy.as_deref());
    entry
}
