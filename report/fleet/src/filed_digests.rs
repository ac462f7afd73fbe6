//! Reading the collector's digests out of a bucket.

use std::path::Path;

use anyhow::Result;
use chrono::NaiveDate;
use tallygate_audit::{Asked, Digests, Filed};
use tallygate_receipts::{Digest, KeyFile};

use crate::bucket::{Bucket, names};
use crate::origin::Origin;

/// Those that bear on a period, one by one and in order.
pub(crate) fn read(bucket: &Bucket, asked: &Asked) -> Result<impl Iterator<Item = Result<Filed>>> {
    let objects = bucket.objects(names::DIGESTS)?;
    let days = Vec::from_iter(objects.iter().filter_map(|object| Filed::day_of(object.name())));
    Ok(Filed::days_for(&days, asked).to_vec().into_iter().map(|day| of_day(bucket, day)))
}

pub(crate) fn of_day(bucket: &Bucket, day: NaiveDate) -> Result<Filed> {
    Filed::read(day, |name| {
        bucket.get_up_to(&format!("{}/{name}", names::DIGESTS), Digest::MAX_BYTES)
    })
}

/// Checks those in the bucket at `place`.
pub fn digests_at(
    place: &Path,
    keys: &KeyFile,
    asked: &Asked,
    authority: Option<&Path>,
) -> Result<Digests> {
    Digests::check(read(&Origin::open(place, None)?.evidence, asked)?, keys, asked, authority)
}
