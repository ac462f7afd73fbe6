//! `log --follow`: looking again and again at what has been added.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use tallygate_analysis::{Backend, Extent, StoreArgs};
use tallygate_receipts::Head;
use tallygate_view::console::{inform, stream};

use crate::query::Query;
use crate::search::{Found, Learned, search};
use crate::story::Narrator;

const PAUSE: Duration = Duration::from_millis(250);
/// Each look at a bucket costs requests.
const PAUSE_FOR_A_BUCKET: Duration = Duration::from_secs(5);
/// Following rests this many times as long as it reads, up to the longest pause.
const REST: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Follower {
    /// Without one, each receipt is a line of JSON.
    narrator: Option<Narrator>,
    heads: BTreeMap<String, Head>,
    learned: Learned,
    warnings: BTreeSet<String>,
    has_met_fault: bool,
}

/// Shows what was found `first`, and then what comes. It ends once nobody reads the output.
pub(crate) fn follow(
    args: &StoreArgs,
    backend: Option<&'static dyn Backend>,
    query: &Query,
    first: Found<'_>,
    narrator: Option<Narrator>,
) -> Result<ExitCode> {
    let mut follower = Follower { narrator, ..Follower::default() };
    let shortest = if args.names_a_bucket() { PAUSE_FOR_A_BUCKET } else { PAUSE };
    let (mut is_read, mut pause) = (follower.show(first)?, shortest);
    while is_read {
        std::thread::sleep(pause);
        let start = Instant::now();
        let looked =
            args.open_quietly(backend, Extent::After(follower.heads.clone())).and_then(|stores| {
                let found = search(&stores, query, usize::MAX, &follower.learned)?;
                pause = (start.elapsed() * REST).clamp(shortest, LONGEST_PAUSE);
                Ok(follower.show(found))
            });
        match looked {
            Ok(shown) => is_read = shown?,
            Err(error) => follower.warn_once(format!("warning: {error:#}. Trying again.")),
        }
    }
    Ok(if follower.has_met_fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Follower {
    /// Says whether anybody still reads.
    fn show(&mut self, found: Found<'_>) -> Result<bool> {
        let is_read = stream(|out| match &mut self.narrator {
            Some(narrator) => narrator.write_all(out, &found),
            None => found.each(|row| writeln!(out, "{}", serde_json::to_string(&row.json())?)),
        })?;
        found.caveats().for_each(|caveat| self.warn_once(caveat));
        let mut heads: BTreeMap<String, Head> = BTreeMap::new();
        for chain in found.integrity.chains() {
            for problem in &chain.problems {
                self.warn_once(format!("{} DOES NOT VERIFY: {problem}", chain.store));
            }
            // Of several copies the longest counts. A log that has shrunk is followed from its new end.
            let is_longest =
                |head: &&Head| heads.get(&head.log).is_none_or(|it| it.count < head.count);
            if let Some(head) = chain.head.as_ref().filter(is_longest) {
                heads.insert(head.log.clone(), head.clone());
            }
        }
        self.heads.extend(heads);
        self.has_met_fault |= !found.integrity.is_intact();
        self.learned = found.learned;
        Ok(is_read)
    }

    fn warn_once(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            inform(&warning);
            self.warnings.insert(warning);
        }
    }
}
