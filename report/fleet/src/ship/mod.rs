//! `ship`: copying a store to a bucket.
//!
//! What to upload is decided by the bucket's listing alone, so a run that is cut off anywhere leaves
//! nothing to repair. An object goes up only after all that it refers to: policies and bodies,
//! then receipts, then checkpoints.

mod bodies;
mod chain;
mod machine;

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tallygate_analysis::progress_bar;
use tallygate_core::text::one_line;
use tallygate_engine::{Gate, Home};
use tallygate_receipts::{Head, Note};
use tallygate_view::console::inform;
use tallygate_view::page::{Format, Page, count, counted};

use crate::bucket::names::{self, Piece};
use crate::bucket::{Address, Bucket, Object};
use machine::Machine;

/// The flags of `tallygate-report ship`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ShipArgs {
    /// s3://BUCKET/PREFIX, or a folder
    url: String,
    /// A receipts/ folder, or a copy of one [default: your own]
    #[arg(value_name = "STORE")]
    stores: Vec<PathBuf>,
    /// Also upload commands, paths and names, to this place [default: bodies/ under URL]
    #[arg(long, value_name = "URL")]
    bodies: Option<Option<String>>,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
}

/// What a run did. Serialised, it is the object that `--format json` prints.
#[derive(Debug, Default, Serialize)]
struct Shipment {
    url: String,
    receipts: u64,
    objects: u64,
    bytes: u64,
    bodies_erased: u64,
    logs: Vec<ShippedLog>,
}

#[derive(Debug, Serialize)]
struct ShippedLog {
    store: PathBuf,
    #[serde(flatten)]
    head: Head,
    /// The public key to enrol. A copy of a store has none.
    key: Option<String>,
    /// How the store contradicts the bucket or its own checkpoints.
    problems: Vec<String>,
}

impl ShipArgs {
    /// Uploads what the bucket lacks. The exit code is 1 if a store contradicts it.
    pub fn run(&self) -> Result<ExitCode> {
        let address = Address::parse(&self.url)?;
        let machines = Machine::all(&self.stores)?;
        if self.stores.is_empty() {
            record_release();
        }
        for machine in &machines {
            if let Some(mut destinations) = machine.destinations()? {
                destinations.note_attempt(&address.in_full())?;
            }
        }
        let bucket = Bucket::open_to_write(address)?;
        let bodies =
            self.bodies.as_ref().map(|url| open_for_bodies(url.as_ref().unwrap_or(&self.url)));
        let bodies = bodies.transpose()?;

        let mut shipment = Shipment { url: bucket.address.to_string(), ..Shipment::default() };
        let progress = progress_bar("Shipping", machines.len() as u64);
        for machine in progress.wrap_iter(machines.iter()) {
            let shipped = shipment.add(machine, &bucket, bodies.as_ref());
            shipped
                .with_context(|| format!("{} is not fully shipped", machine.log.dir().display()))?;
        }
        progress.finish_and_clear();
        shipment.page().print(self.format, &shipment)?;
        if shipment.logs.iter().all(|log| log.problems.is_empty()) {
            return Ok(ExitCode::SUCCESS);
        }
        inform("A store has lost or changed receipts. `tallygate-report URL` shows the details.");
        Ok(ExitCode::FAILURE)
    }
}

/// A machine on which no agent is at work would otherwise never tell of a release or a refusal.
fn record_release() {
    let Some(home) = Home::from_env().ok().filter(|home| home.store_dir().is_dir()) else { return };
    let gate = Gate::open(home);
    // What is on record already must go up all the same.
    if let Some(Err(error)) = gate.release().map(|_| gate.record_release()) {
        inform(format_args!("warning: the release has no receipt yet: {error}"));
    }
}

/// In a folder, bodies are as private as in the store, unless their folder has been made already.
fn open_for_bodies(url: &str) -> Result<Bucket> {
    let bucket = Bucket::open_to_write(Address::parse(url)?)?;
    if let Address::Folder(folder) = &bucket.address {
        let made = std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join(names::BODIES));
        made.with_context(|| format!("cannot write to {url}"))?;
    }
    Ok(bucket)
}

impl Shipment {
    fn add(&mut self, machine: &Machine, bucket: &Bucket, bodies: Option<&Bucket>) -> Result<()> {
        let Some(Head { log, .. }) = machine.head()? else { return Ok(()) };
        ensure!(names::is_log_id(&log), "`{}` is not the id of a log", one_line(&log, 40));
        let (url, folder) = (bucket.address.to_string(), names::of_log(names::EVIDENCE, &log));
        let mut destinations = machine.destinations()?;
        // Listed first, so that a shipper running beside this one cannot make the store look short.
        let held_notes = bucket.objects(&format!("{folder}/{}", names::CHECKPOINTS))?;
        let held = Piece::among(&bucket.objects(&folder)?, names::RECEIPTS_SUFFIX);
        let mut notes = machine.notes()?;
        let Some((head, signed)) = machine.signed_head(&notes)? else { return Ok(()) };
        notes.extend(signed.clone());
        let segments = machine.segments(&head)?;
        let first = segments.first().map_or(0, |segment| segment.start);
        if let Some(destinations) = &mut destinations {
            destinations
                .note_answer(&url, |known| names::gaps(&held, first, known.count).is_empty())?;
        }

        for (hash, snapshot) in machine.policies()? {
            let name = format!("{}/{hash}", names::POLICIES);
            if !bucket.has(&name)? {
                self.upload(bucket, &name, snapshot)?;
            }
        }
        if let Some(bodies) = bodies {
            if let Some(destinations) = &mut destinations {
                destinations.note_body_place(&bodies.address.to_string())?;
            }
            self.bodies(machine, &log, &segments, bodies)?;
        }
        let fork = self.chain(machine, &segments, bucket, &folder, &held)?;
        let mut problems: Vec<String> = fork
            .map(|seq| format!("forked: the bucket holds another receipt {seq}"))
            .into_iter()
            .collect();
        if !held.is_empty() && names::end_of(&held) < first {
            let (from, to) = (names::end_of(&held), first - 1);
            problems
                .push(format!("incomplete: receipts {from} to {to} went before they were shipped"));
        }

        let note_counts = notes.iter().map(|note| note.head().count);
        let once = note_counts.chain([names::end_of(&held)]).max().unwrap_or(0);
        if once > head.count {
            problems.push(format!("shrunken: it has {} receipts, and once had {once}", head.count));
            if let Some(note) = &signed {
                self.note(bucket, &format!("{folder}/{}", names::SHRUNK), note)?;
            }
        }
        for note in notes.iter().filter(|note| note.head().log == log && !holds(&held_notes, note))
        {
            self.note(bucket, &format!("{folder}/{}", names::CHECKPOINTS), note)?;
        }
        if let Some(destinations) = &mut destinations {
            destinations.note_shipped(&url, &head)?;
            let current = bodies.map(|bodies| bodies.address.to_string());
            let places = destinations.body_places().iter();
            let earlier: Vec<_> = places.filter(|place| Some(*place) != current.as_ref()).collect();
            self.erasures_only(machine, &log, &earlier)?;
        }
        let (store, key) = (machine.log.dir().to_owned(), machine.key()?);
        self.logs.push(ShippedLog { store, head, key, problems });
        Ok(())
    }

    fn note(&mut self, bucket: &Bucket, folder: &str, note: &Note) -> Result<()> {
        self.upload(bucket, &format!("{folder}/{}", note.file_name()), note.to_string().into())
            .map(drop)
    }

    /// Writes an object only if it is absent, and says whether it was.
    fn upload(&mut self, bucket: &Bucket, name: &str, bytes: Vec<u8>) -> Result<bool> {
        let size = bytes.len() as u64;
        let created = bucket.create(name, bytes)?;
        if created {
            self.objects += 1;
            self.bytes += size;
        }
        Ok(created)
    }

    fn page(&self) -> Page {
        let mut page = Page::new();
        for log in &self.logs {
            log.problems
                .iter()
                .for_each(|what| page.alarm(format!("{} is {what}", log.store.display())));
        }
        page.headline(match self.objects {
            0 if self.logs.is_empty() => "There are no receipts to ship yet".to_owned(),
            0 => format!("{} is up to date", self.url),
            objects => format!(
                "Shipped {} to {} ({}, {} bytes)",
                counted(self.receipts, "receipt"),
                self.url,
                counted(objects, "object"),
                count(self.bytes)
            ),
        });
        if self.bodies_erased > 0 {
            page.sentence(format!("Bodies erased there: {}.", count(self.bodies_erased)));
        }
        page
    }
}

fn holds(sorted: &[Object], note: &Note) -> bool {
    let name = note.file_name();
    sorted.binary_search_by(|object| object.name().cmp(&name)).is_ok()
}
