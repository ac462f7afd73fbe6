//! What verification found, and saying so where it cannot be missed.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use serde::Serialize;
use tallygate_core::text::one_line;
use tallygate_receipts::{Problem, Status, Verification};
use tallygate_view::console::inform;
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

use crate::stores::Roster;

/// How many stores a warning names.
const NAMED: usize = 5;

/// Whether the input verifies. Serialised, it gives the fields `intact`, `receipts` and `chains`.
#[derive(Serialize)]
pub struct Integrity {
    intact: bool,
    receipts: u64,
    /// The result for each store. Those for copies of one log are next to each other.
    pub(crate) chains: Vec<Verification>,
    #[serde(skip)]
    pub(crate) roster: Roster,
}

impl Integrity {
    pub(crate) fn new(mut chains: Vec<Verification>, roster: Roster) -> Self {
        for shipped in &roster.shipped {
            let log = Some(&shipped.log);
            let is_it =
                |chain: &Verification| chain.store == shipped.name && chain.log.as_ref() == log;
            let place = chains.iter().position(is_it).unwrap_or(chains.len());
            if place == chains.len() {
                let mut unread = Verification::default();
                (unread.store, unread.log, unread.intact) =
                    (shipped.name.clone(), log.cloned(), true);
                if shipped.is_read {
                    unread.add(Problem::new(
                        Status::Damaged,
                        0,
                        "it starts with no receipt of this log",
                    ));
                }
                chains.push(unread);
            }
            shipped.problems().into_iter().for_each(|problem| chains[place].add(problem));
        }
        chains.extend(roster.faults.iter().cloned());
        chains.sort_by(|a, b| a.log.cmp(&b.log));
        let receipts = chains.chunk_by(|a, b| a.log == b.log).map(distinct_receipts).sum();
        Self { intact: chains.iter().all(|chain| chain.intact), receipts, chains, roster }
    }

    pub fn is_intact(&self) -> bool {
        self.intact
    }

    /// The result for each store.
    pub fn chains(&self) -> &[Verification] {
        &self.chains
    }

    /// A few words for a summary line.
    pub fn describe(&self) -> String {
        let verified = if self.intact { "verified" } else { "NOT verified" };
        let claimed = match self.chains.iter().map(|chain| chain.claimed).sum() {
            0 => String::new(),
            bodies => format!(", with {} only claimed", counted(bodies, "erasure")),
        };
        let skipped = match self.chains.iter().map(|chain| chain.skipped).sum() {
            0 => String::new(),
            receipts => format!(", and {} earlier ones not read", count(receipts)),
        };
        format!("{} {verified}{claimed}{skipped}", counted(self.receipts, "receipt"))
    }

    /// Adds an alarm to `page` if the input does not verify.
    pub fn warn_on(&self, page: &mut Page) {
        self.warning().into_iter().flatten().for_each(|line| page.alarm(line));
    }

    /// The exit code. A failure is also said on stderr, since stdout may go to a file.
    pub fn conclude(&self) -> ExitCode {
        if self.intact {
            return ExitCode::SUCCESS;
        }
        inform(format_args!(
            "{}: {}",
            Self::ALARM,
            one_line(&self.first_faults().join("; "), 1000)
        ));
        ExitCode::FAILURE
    }

    const ALARM: &str = "THE INPUT DOES NOT VERIFY";

    pub(crate) fn warning(&self) -> Option<Vec<String>> {
        let alarm = format!("{}. What was altered is left out.", Self::ALARM);
        (!self.intact).then(|| [vec![alarm], self.first_faults()].concat())
    }

    fn first_faults(&self) -> Vec<String> {
        let faulty: Vec<_> = self.chains.iter().filter(|chain| !chain.intact).collect();
        let line = |chain: &&Verification| {
            let gravest = chain.problems.iter().find(|problem| problem.status == chain.status);
            let what = gravest.map_or_else(|| chain.status.to_string(), Problem::to_string);
            one_line(&format!("{}: {what}", chain.store), 400)
        };
        let more = (faulty.len() > NAMED)
            .then(|| format!("and {} more", count((faulty.len() - NAMED) as u64)));
        faulty.iter().take(NAMED).map(line).chain(more).collect()
    }

    /// The gravest status of each log that does not verify.
    pub fn faults(&self) -> BTreeMap<String, Status> {
        let mut faults = BTreeMap::new();
        for chain in self.chains.iter().filter(|chain| !chain.intact) {
            let status = faults.entry(chain.log.clone().unwrap_or_default()).or_default();
            *status = chain.status.max(*status);
        }
        faults
    }

    /// Each store's problems, or the first few unless `all` are wanted.
    pub fn problems(&self, all: bool) -> Table {
        let mut table =
            Table::new("Problems", &["Store", "Receipt", "Status", "Detail"]).with_lines_below(1);
        for chain in &self.chains {
            for Problem { seq, status, detail, .. } in &chain.problems {
                let seq =
                    if chain.log.is_some() { Cell::name(&seq.to_string()) } else { Cell::blank() };
                let status = Cell::name(&status.to_string()).toned(Tone::Bad);
                table.row([Cell::path(&chain.store), seq, status, Cell::text(detail)]);
            }
        }
        table.limit_for_reading(if all { usize::MAX } else { 4 * NAMED });
        table
    }

    pub(crate) fn table(&self) -> Table {
        let mut table = Table::new("Chains", &["Store", "Receipts", "Signed", "Status"]);
        let mut chains: Vec<_> = self.chains.iter().collect();
        chains.sort_by_key(|chain| (chain.intact, &chain.store));
        for chain in chains {
            let tone = if chain.intact { Tone::Good } else { Tone::Bad };
            table.row([
                Cell::path(&chain.store),
                Cell::count(chain.receipts),
                Cell::count(chain.anchored.saturating_sub(chain.first).min(chain.receipts)),
                Cell::name(&chain.status.to_string()).toned(tone),
            ]);
        }
        table
    }
}

impl fmt::Debug for Integrity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Integrity").field(&self.chains).finish()
    }
}

/// How many different receipts some copies of one log hold.
fn distinct_receipts(copies: &[Verification]) -> u64 {
    let mut copies: Vec<_> = copies.iter().collect();
    copies.sort_by_key(|copy| copy.first);
    let (mut receipts, mut seen) = (0, 0_u64);
    for copy in copies {
        let end = copy.head.as_ref().map_or(0, |head| head.count);
        receipts += copy.receipts.min(end.saturating_sub(seen));
        seen = seen.max(end);
    }
    receipts
}
