//! The fleet's releases, and who signed them.

use std::collections::{BTreeMap, BTreeSet};

use tallygate_core::Time;
use tallygate_receipts::{Enrolled, PublicKey};
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

use super::lists::{LISTED, short};
use crate::release_manifest::Manifest;

pub(super) struct Releases {
    /// In the order of their serials.
    all: Vec<(Manifest, Signer)>,
    unreadable: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Signer {
    Enrolled(String),
    /// The key file has no key for releases.
    Unchecked,
    Stranger,
}

impl Releases {
    pub(super) fn read(notes: &[String], releasers: &[Enrolled]) -> Self {
        let keys: Vec<PublicKey> = releasers.iter().map(|it| it.key.clone()).collect();
        let read = |note: &String| match Manifest::verify(note.as_bytes(), &keys) {
            Ok(verified) => {
                let row = releasers.iter().find(|it| it.key == verified.signer)?;
                let name = row.person.as_deref().unwrap_or(row.name());
                Some((verified.manifest, Signer::Enrolled(short(name))))
            }
            Err(_) => {
                let signer = if keys.is_empty() { Signer::Unchecked } else { Signer::Stranger };
                Some((Manifest::claimed_by(note.as_bytes())?, signer))
            }
        };
        let mut all: Vec<_> = notes.iter().filter_map(read).collect();
        all.sort_by(|(a, by_a), (b, by_b)| {
            (a.serial, by_a, a.issued).cmp(&(b.serial, by_b, b.issued))
        });
        Self { unreadable: (notes.len() - all.len()) as u64, all }
    }

    pub(super) fn signed_by(&self, serial: u64) -> String {
        match self.all.iter().find(|(release, _)| release.serial == serial) {
            Some((_, Signer::Enrolled(name))) => format!("signed by {name}"),
            Some((_, Signer::Unchecked)) => "whose signer is unchecked".into(),
            Some((_, Signer::Stranger)) => "which no enrolled key signed".into(),
            None => "which is not in the bundle".into(),
        }
    }

    /// Tells of the releases of the period, the last before it, and any other that a machine ran.
    pub(super) fn page(&self, since: Time, machines: &BTreeMap<u64, BTreeSet<u32>>) -> Page {
        let earlier = self.all.iter().filter(|(release, _)| release.issued < since);
        let at_start = earlier.map(|(release, _)| release.serial).max();
        let relevant = self.all.iter().filter(|(Manifest { serial, issued, .. }, _)| {
            *issued >= since || at_start == Some(*serial) || machines.contains_key(serial)
        });
        let relevant: Vec<_> = relevant.collect();

        let columns = ["Serial", "Issued", "Policy", "Expires", "Signed by", "Machines"];
        let mut table = Table::new("The fleet's releases", &columns);
        for (release, signer) in &relevant[relevant.len().saturating_sub(LISTED)..] {
            let rollback = if release.rollback { " (a rollback)" } else { "" };
            table.row([
                Cell::name(&release.serial.to_string()),
                Cell::time(release.issued),
                Cell::text(&format!("{release}{rollback}")),
                Cell::time(release.expires),
                match signer {
                    Signer::Enrolled(name) => Cell::text(name),
                    Signer::Unchecked => Cell::name("unchecked").toned(Tone::Warn),
                    Signer::Stranger => Cell::name("no enrolled key").toned(Tone::Bad),
                },
                Cell::count(machines.get(&release.serial).map_or(0, |it| it.len() as u64)),
            ]);
        }
        if relevant.len() > LISTED {
            let all = count(relevant.len() as u64);
            table.note(format!("These are the latest {LISTED} of {all}. The bundle's folder `releases` has them all."));
        }
        if relevant.iter().any(|(_, signer)| *signer == Signer::Unchecked) {
            table.note("The key file has no key for releases, so no signature was checked.");
        }

        let mut page = Page::new();
        page.table(table);
        let strangers = relevant.iter().filter(|(_, signer)| *signer == Signer::Stranger).count();
        let is_here = |serial: &u64| self.all.iter().any(|(release, _)| release.serial == *serial);
        let absent = machines.keys().filter(|serial| **serial > 0 && !is_here(serial)).count();
        for (releases, what) in [
            (strangers as u64, "Not signed by a key in the key file"),
            (self.unreadable, "Unreadable"),
            (absent as u64, "Run by a machine, but not in the bundle"),
        ] {
            if releases > 0 {
                page.alarm(format!("{what}: {}.", counted(releases, "release")));
            }
        }
        page
    }
}
