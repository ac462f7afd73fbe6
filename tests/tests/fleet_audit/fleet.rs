//! Generated laptops, the folder that they ship to, and their collector.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use chrono::{TimeDelta, Utc};
use tallygate_core::Time;
use tallygate_datasets::Generator;
use tallygate_engine::Home;
use tallygate_receipts::{Digest, DigestedLog, Log, Role, SigningKey};
use tallygate_tests::{Ran, Sandbox, files_under};
use zip::ZipArchive;

use crate::evidence::Evidence;

/// Days count from the first of the month under review.
pub(crate) const MONTH: Range<i64> = 0..31;
pub(crate) const AROUND_THE_MONTH: Range<i64> = -4..35;
pub(crate) const SMALL: u32 = 3;
/// The one laptop that enforces, and so has a policy of its own.
pub(crate) const ENFORCER: u32 = 2;

/// These lie in the sandbox's project, where commands run.
pub(crate) const BUCKET: &str = "bucket";
pub(crate) const KEYS: &str = "fleet.keys";
pub(crate) const ZIP: &str = "march.zip";
pub(crate) const UNPACKED: &str = "march";
const COLLECTOR_KEY: &str = "collector.key";

const CALLS_A_DAY: u64 = 2;
const DAYS_OF_DIGESTS: Range<i64> = -3..42;

/// The files of the small fleet, which is generated and bundled once.
static SMALL_FLEET: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let fleet = Fleet::of(SMALL);
    fleet.bundle(&[]).exits(0);
    let folder = &fleet.sandbox.project;
    let read = |file: PathBuf| (file.strip_prefix(folder).unwrap().into(), fs::read(file).unwrap());
    let is_needed = |file: &PathBuf| {
        !file.iter().any(|part| [".git", "receipts", "outbox"].iter().any(|it| part == *it))
    };
    files_under(folder).into_iter().filter(is_needed).map(read).collect()
});

pub(crate) struct Fleet {
    pub(crate) sandbox: Sandbox,
    since: Time,
}

pub(crate) fn name_of(laptop: u32) -> String {
    format!("laptop-{laptop:03}")
}

impl Fleet {
    /// A fleet with a collector and no laptop yet.
    pub(crate) fn reviewed_from(since: Time) -> Self {
        let fleet = Self { sandbox: Sandbox::new(), since };
        let collector = SigningKey::make(Role::Collector, &fleet.path(COLLECTOR_KEY)).unwrap();
        let header = "key,machine,person,enrolled_from,enrolled_until";
        fs::write(fleet.path(KEYS), format!("{header}\n{},collector\n", collector.public()))
            .unwrap();
        fleet
    }

    /// An honest March, shipped and digested.
    pub(crate) fn of(laptops: u32) -> Self {
        let fleet = Self::reviewed_from(march());
        for laptop in 0..laptops {
            fleet.work(laptop, AROUND_THE_MONTH);
            fleet.enrol(laptop, None, None);
        }
        fleet.ship(0..laptops);
        fleet.sign_digests();
        fleet
    }

    /// A copy of the small fleet, with its bundle. Its laptops keep only their keys.
    pub(crate) fn small() -> Self {
        let fleet = Self { sandbox: Sandbox::new(), since: march() };
        for (file, content) in SMALL_FLEET.iter() {
            fleet.sandbox.write(&format!("project/{}", file.display()), content);
        }
        fleet
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.sandbox.project.join(name)
    }

    /// The midnight at which this day starts.
    pub(crate) fn day(&self, day: i64) -> Time {
        self.since + TimeDelta::days(day)
    }

    pub(crate) fn days(&self, days: &Range<i64>) -> Range<Time> {
        self.day(days.start)..self.day(days.end)
    }

    fn date(&self, day: i64) -> String {
        self.day(day).date_naive().to_string()
    }

    fn home(&self, laptop: u32) -> Home {
        Home::at(self.path("laptops").join(name_of(laptop)), &self.sandbox.home)
    }

    pub(crate) fn log(&self, laptop: u32) -> Log {
        self.home(laptop).log()
    }

    pub(crate) fn key(&self, laptop: u32) -> SigningKey {
        SigningKey::read(&self.home(laptop).signing_key()).unwrap()
    }

    pub(crate) fn work(&self, laptop: u32, days: Range<i64>) {
        self.work_in(if laptop == ENFORCER { "enforce" } else { "observe" }, laptop, days);
    }

    pub(crate) fn work_in(&self, mode: &str, laptop: u32, days: Range<i64>) {
        let length = u16::try_from(days.end - days.start).unwrap();
        let generator = Generator::new(CALLS_A_DAY * u64::from(length))
            .seed(days.start.cast_unsigned())
            .period(length, self.day(days.end) - TimeDelta::hours(1))
            .policy(format!("mode = \"{mode}\"\n"));
        generator.write_machine(self.home(laptop).dir(), laptop).unwrap();
    }

    pub(crate) fn enrol(&self, laptop: u32, from: Option<i64>, until: Option<i64>) {
        let (key, name) = (self.log(laptop).public_key().unwrap(), name_of(laptop));
        let [from, until] = [from, until].map(|day| day.map_or(String::new(), |it| self.date(it)));
        let row = format!("{key},{name},dev-{laptop:03},{from},{until}\n");
        fs::write(self.path(KEYS), self.keys() + &row).unwrap();
    }

    pub(crate) fn keys(&self) -> String {
        fs::read_to_string(self.path(KEYS)).unwrap()
    }

    pub(crate) fn strike_from_key_file(&self, name: &str) {
        let keys = self.keys();
        let kept = keys.split_inclusive('\n').filter(|row| !row.contains(&format!(",{name}")));
        fs::write(self.path(KEYS), kept.collect::<String>()).unwrap();
    }

    /// Ships copies of the stores, since with a key at hand `ship` would sign with today's time.
    pub(crate) fn ship(&self, laptops: Range<u32>) {
        let outbox = self.path("outbox");
        fs::create_dir(&outbox).unwrap();
        let mut ship = self.sandbox.command("tallygate");
        ship.args(["report", "ship", BUCKET]);
        for laptop in laptops {
            let (mut cp, copy) =
                (self.sandbox.program("cp".as_ref()), outbox.join(name_of(laptop)));
            Ran::of(cp.arg("-R").arg(self.log(laptop).dir()).arg(&copy), b"").exits(0);
            ship.arg(copy);
        }
        Ran::of(ship.arg("--bodies"), b"").exits(0);
        fs::remove_dir_all(outbox).unwrap();
    }

    /// Writes the digests that a collector would have, had each receipt been shipped at once.
    pub(crate) fn sign_digests(&self) {
        let collector = SigningKey::read(&self.path(COLLECTOR_KEY)).unwrap();
        let days = DAYS_OF_DIGESTS.filter(|day| self.day(*day) <= Utc::now());
        let mut heads: BTreeMap<i64, Vec<DigestedLog>> = days.map(|it| (it, Vec::new())).collect();
        let bucket = Evidence::bucket(self);
        for log in bucket.logs() {
            let (key, chain) = (bucket.signer_of(&log), bucket.chain(&log));
            for (day, heads) in &mut heads {
                let last = chain.iter().rfind(|(at, _)| *at < self.day(*day));
                heads.extend(last.map(|it| DigestedLog { head: it.1.clone(), key: key.clone() }));
            }
        }
        let mut previous = None;
        for (day, heads) in heads {
            let digest = Digest::sign(self.day(day), previous, heads, &collector);
            let file = format!("project/{BUCKET}/digests/v1/{}.note", digest.day());
            self.sandbox.write(&file, digest.to_string());
            previous = Some(digest.link());
        }
    }

    pub(crate) fn without_collector(self) -> Self {
        self.strike_from_key_file("collector");
        fs::remove_file(self.path(COLLECTOR_KEY)).unwrap();
        fs::remove_dir_all(self.path(BUCKET).join("digests")).unwrap();
        self
    }

    /// Runs `tallygate` with the month as `--since` and `--until`.
    pub(crate) fn over_the_month(&self, args: &[&str]) -> Ran {
        let (since, until) = (self.date(MONTH.start), self.date(MONTH.end));
        self.sandbox.tallygate(&[args, &["--since", &since, "--until", &until]].concat())
    }

    /// Makes the bundle, signed if there is a collector, and unpacks it beside the zip.
    pub(crate) fn bundle(&self, more: &[&str]) -> Ran {
        let mut args = vec!["report", "bundle", BUCKET, "--keys", KEYS, "-o", ZIP];
        if self.path(COLLECTOR_KEY).exists() {
            args.extend(["--sign", COLLECTOR_KEY]);
        }
        if self.path(ZIP).exists() {
            fs::remove_file(self.path(ZIP)).unwrap();
            fs::remove_dir_all(self.path(UNPACKED)).unwrap();
        }
        let ran = self.over_the_month(&[&args, more].concat());
        assert!(self.path(ZIP).exists(), "{ran:#?}");
        unpack(&self.path(ZIP), &self.path(UNPACKED));
        ran
    }
}

pub(crate) fn march() -> Time {
    "2024-03-01T00:00:00Z".parse().unwrap()
}

fn unpack(zip: &Path, to: &Path) {
    let mut archive = ZipArchive::new(File::open(zip).unwrap()).unwrap();
    archive.extract_unwrapped_root_dir(to, |_| true).unwrap();
}
