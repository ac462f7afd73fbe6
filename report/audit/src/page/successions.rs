//! Each step from one policy to another, across the fleet: what it changed, and who made it.

use std::collections::BTreeSet;

use tallygate_core::Time;
use tallygate_core::record::ConfigRecord;
use tallygate_core::release::Standing;
use tallygate_policy::PolicyChange;
use tallygate_receipts::Store;
use tallygate_view::page::{Cell, Table};

use super::lists::{ASK_THE_LOG, Groups, Place, Recent, UNKNOWN, short};
use super::policies::{abridged, load};
use super::releases::Releases;

const MOST_STEPS: usize = 10_000;
/// The commands that write the policy which their receipt names.
const EDITING: [&str; 4] = ["mode", "suspend", "resume", "allow"];

#[derive(Default)]
pub(super) struct Successions {
    steps: Groups<Step, Taken, MOST_STEPS>,
    log: InLog,
}

/// What is remembered of the log that is being read.
#[derive(Default)]
struct InLog {
    /// The policy of each project that has one of its own. All other projects share the empty name.
    by_project: Recent<String, String>,
    /// The policy that the log named last.
    latest: Option<String>,
    /// For each policy, the name of the fleet's release under which it was last named.
    release_names: Recent<String, String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    before: String,
    after: String,
    author: Author,
    /// The serial of a release that arrived in between.
    release: Option<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Author {
    Command {
        name: String,
        by: String,
    },
    /// The gate found a file changed. Its receipt names only whose call came next.
    Unrecorded,
    /// The receipt's body is gone.
    Unknown,
}

struct Taken {
    store: Store,
    first: Place,
    last: Time,
    machines: BTreeSet<u32>,
}

impl Successions {
    pub(super) fn note_use(&mut self, hash: &str, release: &Standing) {
        if !hash.is_empty() {
            self.log.latest = Some(short(hash));
            self.log.release_names.insert(short(hash), short(&release.name));
        }
    }

    pub(super) fn add(
        &mut self,
        store: &Store,
        place: &Place,
        hash: &str,
        record: Option<&ConfigRecord>,
        release: &Standing,
    ) {
        let InLog { by_project, latest, release_names } = &mut self.log;
        let project = record.map(|record| short(&record.project));
        let before = project.as_ref().and_then(|it| by_project.remove(it)).or(latest.take());
        let release_before = before.as_ref().and_then(|it| release_names.get_mut(it));
        let has_arrived = release_before.is_some_and(|name| *name != short(&release.name));
        if let Some(project) = project {
            by_project.insert(project, hash.to_owned());
        }
        self.note_use(hash, release);

        let Some(before) = before.filter(|before| before != hash) else { return };
        let author = match record {
            Some(ConfigRecord { change, by, .. }) if EDITING.contains(&change.as_str()) => {
                Author::Command { name: change.clone(), by: short(by) }
            }
            Some(_) => Author::Unrecorded,
            None => Author::Unknown,
        };
        let release =
            Some(release.serial).filter(|serial| *serial > 0 && has_arrived && !release.altered);
        let step = Step { before, after: hash.to_owned(), author, release };
        let new = || Taken {
            store: store.clone(),
            first: place.clone(),
            last: place.at,
            machines: BTreeSet::new(),
        };
        if let Some(taken) = self.steps.entry(step, new) {
            taken.first = place.clone().min(taken.first.clone());
            taken.last = taken.last.max(place.at);
            taken.machines.insert(place.chain.machine_number);
        }
    }

    pub(super) fn forget_log(&mut self) {
        self.log = InLog::default();
    }

    pub(super) fn table(&self, releases: &Releases) -> Table {
        let columns = ["First", "Where", "From", "To", "What changed", "Who changed it", "Receipt"];
        let mut table = Table::new("Changes of policy", &columns);
        let mut listed = self.steps.foremost(|_, taken| (taken.machines.len(), taken.last));
        listed.sort_by_key(|&(_, taken)| &taken.first);
        for (step @ Step { before, after, .. }, taken) in &listed {
            let changes = load(&taken.store, before)
                .zip(load(&taken.store, after))
                .map(|(a, b)| a.changes_to(&b));
            let machine = &taken.first.chain.machine;
            table.row([
                Cell::time(taken.first.at),
                match taken.machines.len() - 1 {
                    0 => Cell::name(machine),
                    more => Cell::text(&format!("{machine} and {more} more")),
                },
                Cell::name(&abridged(before)),
                Cell::name(&abridged(after)),
                Cell::text(
                    &changes.map_or_else(|| UNKNOWN.into(), |it| PolicyChange::describe(&it)),
                ),
                Cell::text(&step.authors(releases)),
                taken.first.receipt(),
            ]);
        }
        if listed
            .iter()
            .any(|(step, _)| step.author == Author::Unrecorded && step.release.is_none())
        {
            table.note("Where the author is not recorded, the gate found that a policy file had changed, that a project had its own, or that Tallygate was upgraded.");
        }
        if !listed.is_empty() {
            table.note("A change takes in every edit since the policy before it was last used, also those made by hand. A machine's first policy in the period is not listed as a change, unless the bundle names the one before it.");
        }
        self.steps.note_the_rest(&mut table, "that reached the most machines", ASK_THE_LOG);
        table
    }
}

impl Step {
    fn authors(&self, releases: &Releases) -> String {
        let release =
            self.release.map(|serial| format!("release {serial}, {}", releases.signed_by(serial)));
        match (&self.author, release) {
            (Author::Command { name, by }, release) => {
                let also = release.map(|release| format!(", and {release}")).unwrap_or_default();
                format!("{by}, with tallygate {name}{also}")
            }
            (_, Some(release)) => release,
            (Author::Unrecorded, None) => "not recorded".into(),
            (Author::Unknown, None) => UNKNOWN.into(),
        }
    }
}
