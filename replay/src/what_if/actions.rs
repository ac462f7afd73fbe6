//! The calls with which the gate would have done something else, by rule and by person.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tallygate_core::GateAction;
use tallygate_view::page::{Cell, Table, count, counted};

const ROWS_SHOWN: usize = 20;

/// What the gate would newly have done with a call.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum NewAction {
    Sure(GateAction),
    /// An enforced rule may have objected to an imported call, depending on the work tree of the time.
    Undecided,
}

/// Why the gate would have acted otherwise on one call.
#[derive(Serialize, Deserialize)]
pub(super) struct Grounds {
    pub(super) action: NewAction,
    pub(super) rules: Vec<Cause>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cause {
    pub(super) rule: String,
    /// The offending part of the call. Like the reason, it is empty if the body is gone.
    pub(super) example: String,
    pub(super) reason: String,
}

/// Who made a call, as far as its receipt tells.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Maker {
    pub(super) log: String,
    pub(super) actor: String,
    /// The name in the body, if there is one.
    pub(super) person: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct ActionCounts {
    pub(super) newly_stopped: u64,
    pub(super) newly_asked: u64,
    pub(super) newly_passed: u64,
    undecided: u64,
}

impl ActionCounts {
    fn add(&mut self, action: NewAction) {
        *match action {
            NewAction::Sure(GateAction::Stopped) => &mut self.newly_stopped,
            NewAction::Sure(GateAction::Asked) => &mut self.newly_asked,
            NewAction::Sure(GateAction::Passed) => &mut self.newly_passed,
            NewAction::Undecided => &mut self.undecided,
        } += 1;
    }

    fn absorb(&mut self, other: Self) {
        self.newly_stopped += other.newly_stopped;
        self.newly_asked += other.newly_asked;
        self.newly_passed += other.newly_passed;
        self.undecided += other.undecided;
    }

    pub(super) fn interruptions(self) -> u64 {
        self.newly_stopped + self.newly_asked
    }

    fn rank(self) -> Reverse<[u64; 3]> {
        Reverse([self.interruptions(), self.newly_passed, self.undecided])
    }
}

#[derive(Default)]
pub(super) struct ActionTally {
    makers: BTreeMap<Maker, OfMaker>,
}

#[derive(Default)]
struct OfMaker {
    all: ActionCounts,
    rules: BTreeMap<String, (Cause, ActionCounts)>,
}

impl OfMaker {
    fn add_rule(&mut self, cause: Cause, counts: ActionCounts) {
        let (kept, sum) = self.rules.entry(cause.rule.clone()).or_default();
        // The example is of a call that is sure, if there is one.
        if kept.example.is_empty() || (sum.interruptions() == 0 && counts.interruptions() > 0) {
            *kept = cause;
        }
        sum.absorb(counts);
    }
}

impl ActionTally {
    pub(super) fn add(&mut self, maker: Maker, Grounds { action, rules }: Grounds) {
        let mut one = ActionCounts::default();
        one.add(action);
        let of_maker = self.makers.entry(maker).or_default();
        of_maker.all.absorb(one);
        rules.into_iter().for_each(|cause| of_maker.add_rule(cause, one));
    }

    /// Names are given last, since a later body may tell who made a call that has none.
    pub(super) fn finish(self, mut name_of: impl FnMut(&Maker) -> String) -> Actions {
        let mut people: BTreeMap<String, OfMaker> = BTreeMap::new();
        for (maker, OfMaker { all, rules }) in self.makers {
            let person = people.entry(name_of(&maker)).or_default();
            person.all.absorb(all);
            rules.into_values().for_each(|(cause, counts)| person.add_rule(cause, counts));
        }
        let mut actions = Actions::default();
        for (person, OfMaker { all, rules }) in people {
            actions.all.absorb(all);
            let row = |(cause, counts)| RuleAndPerson { cause, person: person.clone(), counts };
            actions.by_rule.extend(rules.into_values().map(row));
            actions.by_person.push(Person { person, counts: all });
        }
        actions.by_rule.sort_by_key(|row| row.counts.rank());
        actions.by_person.sort_by_key(|row| row.counts.rank());
        actions
    }
}

/// Serialised, it is `effects` in the JSON. The mode counts here.
#[derive(Default, Serialize)]
pub(super) struct Actions {
    #[serde(flatten)]
    pub(super) all: ActionCounts,
    by_rule: Vec<RuleAndPerson>,
    by_person: Vec<Person>,
}

#[derive(Serialize)]
struct RuleAndPerson {
    #[serde(flatten)]
    cause: Cause,
    person: String,
    #[serde(flatten)]
    counts: ActionCounts,
}

#[derive(Serialize)]
struct Person {
    person: String,
    #[serde(flatten)]
    counts: ActionCounts,
}

impl Actions {
    /// Each rule that would no longer act, once for each person, with the number of such calls.
    pub(super) fn lifted(&self) -> impl Iterator<Item = (&str, u64)> {
        self.by_rule.iter().map(|row| (&*row.cause.rule, row.counts.newly_passed))
    }

    /// What the gate would have done otherwise with so many `calls`.
    pub(super) fn describe(&self, calls: u64) -> String {
        let ActionCounts { newly_stopped, newly_asked, newly_passed, .. } = self.all;
        let calls = counted(calls, "call");
        let people = self.by_person.iter().filter(|row| row.counts.interruptions() > 0).count();
        let stopped = match people {
            0 => format!("None of {calls} is sure to be newly stopped"),
            _ => format!(
                "Of {calls}, {} would newly be stopped and {} asked about, for {}",
                count(newly_stopped),
                count(newly_asked),
                counted(people as u64, "person"),
            ),
        };
        match newly_passed {
            0 => stopped,
            _ => format!("{stopped}; {} would newly pass", count(newly_passed)),
        }
    }

    pub(super) fn stopped_by_rule(&self) -> Table {
        let columns = ["Rule", "Person", "Stopped", "Asked", "Example", "Reason"];
        let mut table = Table::new("Newly stopped or asked about", &columns).with_lines_below(2);
        let rows = self.by_rule.iter().filter(|row| row.counts.interruptions() > 0);
        for RuleAndPerson { cause, person, counts } in rows {
            table.row([
                Cell::name(&cause.rule),
                Cell::text(person),
                Cell::count(counts.newly_stopped),
                Cell::count(counts.newly_asked),
                Cell::code(&cause.example),
                Cell::text(&cause.reason),
            ]);
        }
        table.limit_for_reading(ROWS_SHOWN);
        table
    }

    pub(super) fn stopped_by_person(&self) -> Table {
        let columns = ["Person", "Stopped", "Asked", "Undecided"];
        let shown = columns.len() - usize::from(self.all.undecided == 0);
        let mut table = Table::new("Who would notice", &columns[..shown]);
        for Person { person, counts } in &self.by_person {
            let numbers = [counts.newly_stopped, counts.newly_asked, counts.undecided];
            if numbers != [0; 3] {
                table.row([Cell::text(person)].into_iter().chain(numbers.map(Cell::count)));
            }
        }
        table.limit_for_reading(ROWS_SHOWN);
        if self.all.undecided > 0 {
            table.note("Undecided calls are imported, and depend on the work tree of the time.");
        }
        table
    }

    pub(super) fn passed(&self) -> Table {
        let columns = ["Rule", "Person", "Calls", "Example"];
        let mut table = Table::new("No longer stopped or asked about", &columns);
        for RuleAndPerson { cause, person, counts } in &self.by_rule {
            if counts.newly_passed > 0 {
                let (calls, example) =
                    (Cell::count(counts.newly_passed), Cell::code(&cause.example));
                table.row([Cell::name(&cause.rule), Cell::text(person), calls, example]);
            }
        }
        table.limit_for_reading(ROWS_SHOWN);
        table
    }
}
