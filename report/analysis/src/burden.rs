//! How often each person would be interrupted in a week.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{Days, NaiveDate};
use serde::Serialize;
use tallygate_view::page::{Cell, Table};

const WEEK: u64 = 7;

/// The days from a first call to a last one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    first: NaiveDate,
    last: NaiveDate,
}

impl Span {
    pub(crate) fn of_day(day: NaiveDate) -> Self {
        Self { first: day, last: day }
    }

    pub(crate) fn joined(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// The days that both spans hold.
    pub(crate) fn within(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }

    /// Less than a week counts as one, so that a busy afternoon is not multiplied by seven.
    pub(crate) fn per_week(self, events: u64) -> f64 {
        let days = (self.last - self.first).num_days() + 1;
        events as f64 / (days as f64 / WEEK as f64).max(1.0)
    }
}

/// What happened to one person's calls.
#[derive(Clone, Debug)]
pub(crate) struct Experience {
    pub(crate) span: Span,
    pub(crate) interruptions: BTreeMap<NaiveDate, u64>,
    pub(crate) rules: BTreeMap<String, u64>,
    pub(crate) undecided: u64,
}

impl Experience {
    pub(crate) fn starting(day: NaiveDate) -> Self {
        let (interruptions, rules) = Default::default();
        Self { span: Span::of_day(day), interruptions, rules, undecided: 0 }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.span = self.span.joined(other.span);
        self.undecided += other.undecided;
        for (day, calls) in other.interruptions {
            *self.interruptions.entry(day).or_default() += calls;
        }
        for (rule, calls) in other.rules {
            *self.rules.entry(rule).or_default() += calls;
        }
    }

    fn busiest_week(&self) -> u64 {
        let week_from = |&first: &NaiveDate| {
            let last = first.checked_add_days(Days::new(WEEK - 1)).unwrap_or(NaiveDate::MAX);
            self.interruptions.range(first..=last).map(|(_, calls)| calls).sum()
        };
        self.interruptions.keys().map(week_from).max().unwrap_or(0)
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Burden {
    /// The mean over everyone who made a call.
    pub(crate) per_person_per_week: f64,
    /// The most interrupted first.
    pub(crate) people: Vec<PersonBurden>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PersonBurden {
    pub(crate) person: String,
    pub(crate) interruptions: u64,
    pub(crate) per_week: f64,
    /// The most interruptions in any seven days in a row.
    busiest_week: u64,
    depends_on_work_tree: u64,
    /// The rule that objected most often.
    mostly_by: Option<String>,
}

impl Burden {
    pub(crate) fn of(people: BTreeMap<String, Experience>) -> Self {
        let burden = |(person, seen): (String, Experience)| {
            let interruptions = seen.interruptions.values().sum();
            PersonBurden {
                person,
                interruptions,
                per_week: seen.span.per_week(interruptions),
                busiest_week: seen.busiest_week(),
                depends_on_work_tree: seen.undecided,
                mostly_by: seen.rules.into_iter().min_by_key(|it| Reverse(it.1)).map(|it| it.0),
            }
        };
        let mut people: Vec<PersonBurden> = people.into_iter().map(burden).collect();
        people.sort_by(|a, b| b.per_week.total_cmp(&a.per_week));
        let sum = people.iter().fold(0.0, |sum, person| sum + person.per_week);
        Self { per_person_per_week: sum / people.len().max(1) as f64, people }
    }

    /// Goes on from "Enforcement would interrupt", if it interrupts anybody.
    pub(crate) fn describe(&self) -> Option<String> {
        let worst = self.people.first().filter(|worst| worst.interruptions > 0)?;
        let [mean, most] =
            [self.per_person_per_week, worst.per_week].map(|rate| Cell::rate(rate).shown());
        Some(match self.people.len() {
            1 => format!("{} {most} times a week", worst.person),
            _ => format!("a person {mean} times a week, and {} {most} times", worst.person),
        })
    }

    pub(crate) fn table(&self) -> Table {
        let has_undecided = self.people.iter().any(|person| person.depends_on_work_tree > 0);
        let columns = ["Person", "Per week", "Worst week", "Mostly by", "Undecided"];
        let shown = columns.len() - usize::from(!has_undecided);
        let mut table = Table::new("Who would be interrupted", &columns[..shown]);
        for person in self.people.iter().filter(|it| it.interruptions + it.depends_on_work_tree > 0)
        {
            table.row([
                Cell::text(&person.person),
                Cell::rate(person.per_week),
                Cell::count(person.busiest_week),
                Cell::name(person.mostly_by.as_deref().unwrap_or_default()),
                Cell::count(person.depends_on_work_tree),
            ]);
        }
        if has_undecided {
            table.note(
                "Undecided counts the whole period. Live, any of those may be an interruption too.",
            );
        }
        table
    }
}
