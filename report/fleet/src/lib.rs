//! A fleet's bucket: shipping to it, reading it, bundling a period, publishing its tables and releasing policy through it.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod bucket;
mod bundle;
mod digests;
mod filed_digests;
mod origin;
mod publish;
mod releases;
mod ship;
mod shipped;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tallygate_analysis::export::table::{Encoder, Layout};
use tallygate_analysis::{Backend, Stores, is_fleet_bundle};
use tallygate_audit::bundle::Bundle;
use tallygate_parquet::ParquetEncoder;

pub use bundle::BundleArgs;
pub use filed_digests::digests_at;
use origin::Origin;
pub use publish::PublishArgs;
pub use releases::run_handed_over;
pub use ship::ShipArgs;

/// Lets the report and replay read buckets and write Parquet.
pub struct Storage;

impl Backend for Storage {
    fn add_bucket(&self, stores: &mut Stores, place: &Path, bodies: Option<&str>) -> Result<()> {
        if is_fleet_bundle(place) {
            return Bundle::open(place)?.add_to(stores, None).map(drop);
        }
        Origin::open(place, bodies)?.add_to(stores).map(drop)
    }

    fn encoder(&self, layout: &'static Layout) -> Box<dyn Encoder> {
        Box::new(ParquetEncoder::new(layout))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
