//! Generated machines, each with a home and an `/etc` of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use serde_json::Value;
use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox};

use crate::place::Place;

const CALLS_IN_A_ROUND: u64 = 40;

pub(crate) struct Laptops {
    /// The security lead's own machine.
    pub(crate) lead: Sandbox,
    pub(crate) place: Place,
    pub(crate) count: usize,
    rounds: AtomicU64,
}

impl Laptops {
    pub(crate) fn new() -> Self {
        let lead = Sandbox::new();
        let folder = Place::Folder(lead.home.join("bucket"));
        let place = env::var("ROLLOUT_S3").map_or(folder, |endpoint| Place::S3 { endpoint });
        let count = env::var("ROLLOUT_MACHINES").map_or(20, |count| count.parse().unwrap());
        Self { lead, place, count, rounds: 0.into() }
    }

    pub(crate) fn name(number: usize) -> String {
        format!("laptop-{number:03}")
    }

    pub(crate) fn home(&self, number: usize) -> PathBuf {
        self.lead.home.join("laptops").join(Self::name(number))
    }

    /// Does what device management would with the staging folder.
    pub(crate) fn set_up(&self) {
        for number in 0..self.count {
            fs::create_dir_all(self.home(number)).unwrap();
            let mut copy = self.lead.program("cp".as_ref());
            Ran::of(copy.args(["-RP", "staging/."]).arg(self.home(number)), b"").exits(0);
        }
    }

    pub(crate) fn tallygate(&self, number: usize, args: &[&str], stdin: &[u8]) -> Ran {
        let (mut command, home) = (self.lead.command("tallygate"), self.home(number));
        command.env("TALLYGATE_HOME", &home).env("TALLYGATE_ETC", home.join("etc"));
        self.place.sign_in("machine", &mut command);
        Ran::of(command.args(args), stdin)
    }

    /// What `work` gives on each machine, in their order.
    fn on_each<T: Send>(&self, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let (numbers, work) = (Vec::from_iter(0..self.count), &work);
        thread::scope(|scope| {
            let shares = numbers.chunks(self.count.div_ceil(2));
            let threads: Vec<_> = shares
                .map(|share| scope.spawn(move || Vec::from_iter(share.iter().copied().map(work))))
                .collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        })
    }

    /// Every machine's timer syncs, and each must end with this exit code.
    pub(crate) fn sync(&self, code: i32) -> Vec<Value> {
        self.on_each(|number| {
            let (keys, name) =
                (self.home(number).join("etc/tallygate/trusted.keys"), Self::name(number));
            let args = ["fleet", "sync", self.place.url(), "--trust", keys.to_str().unwrap()];
            let args = [&args[..], &["--machine", &name, "--format", "json"]].concat();
            self.tallygate(number, &args, b"").exits(code).json()
        })
    }

    pub(crate) fn ship(&self) {
        let args = ["report", "ship", self.place.url(), "--bodies"];
        self.on_each(|number| self.tallygate(number, &args, b"").exits(0));
    }

    /// The machines sync, their agents work, and they ship. Gives those that run a candidate.
    pub(crate) fn work(&self) -> BTreeSet<usize> {
        let synced = self.sync(0);
        let round = self.rounds.fetch_add(1, Ordering::Relaxed);
        let generator = Generator::new(CALLS_IN_A_ROUND).seed(round).period(0, chrono::Utc::now());
        let keys = self.on_each(|number| {
            let made = generator.write_machine(&self.home(number), number as u32).unwrap();
            format!("{}, {}, dev-{number:03}\n", made.key, Self::name(number))
        });
        self.lead.write("project/fleet.keys", keys.concat());
        self.ship();
        (0..self.count).filter(|&number| synced[number]["candidate"] == true).collect()
    }
}
