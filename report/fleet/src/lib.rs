//! A fleet's bucket: shipping to it, reading it, publishing its tables and releasing policy through it.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod bucket;
mod origin;
mod publish;
mod releases;
mod ship;
mod shipped;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tallygate_analysis::export::table::{Encoder, Layout};
use tallygate_analysis::{Backend, Stores};
use tallygate_parquet::ParquetEncoder;

use origin::Origin;
pub use publish::PublishArgs;
pub use releases::run_handed_over;
pub use ship::ShipArgs;

/// Lets the report and replay read buckets and write Parquet.
pub struct Storage;

impl Backend for Storage {
    fn add_bucket(&self, stores: &mut Stores, place: &Path, bodies: Option<&str>) -> Result<()> {
        Origin::open(place, bodies)?.add_to(stores).map(drop)
    }

    fn encoder(&self, layout: &'static Layout) -> Box<dyn Encoder> {
        Box::new(ParquetEncoder::new(layout))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
