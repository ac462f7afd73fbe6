//! The exceptions and allowlist entries in the policies, and the calls that each excused.

use std::collections::BTreeSet;
use std::rc::Rc;

use tallygate_core::{Layer, Time};
use tallygate_policy::Policy;
use tallygate_view::page::{Cell, Page, Table, Tone};

use super::bodies::{Bodies, at_least};
use super::events::{Excuse, Usage};
use super::lists::{Chain, Groups, UNKNOWN, short};

const MOST_EXCEPTIONS: usize = 5000;

#[derive(Default)]
pub(super) struct Exceptions {
    /// Each with its place in `uses`.
    known: Groups<Rc<Exception>, u16, MOST_EXCEPTIONS>,
    uses: Vec<Use>,
    has_unread_policy: bool,
    /// Whether a call was counted for several entries, which its receipt does not tell apart.
    has_shared_count: bool,
}

/// The exceptions of one policy.
pub(super) struct Held(Vec<u16>);

/// One whose terms were changed counts as another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Exception {
    excuse: Excuse,
    /// `None` if only receipts tell of it.
    terms: Option<Terms>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Terms {
    layer: Layer,
    scope: String,
    expires: Option<Time>,
}

struct Use {
    exception: Rc<Exception>,
    machines: BTreeSet<u32>,
    calls: u64,
    /// The calls under a policy with this exception that have no body.
    doubtful_calls: u64,
}

impl Exceptions {
    pub(super) fn add_policy(&mut self, policy: &Policy) -> Held {
        let numbers = policy.exceptions().into_iter().filter_map(|it| {
            let terms = Terms { layer: it.layer, scope: short(&it.scope), expires: it.expires };
            self.number(Exception {
                excuse: Excuse::new(&it.id, &it.reason, &it.owner),
                terms: Some(terms),
            })
        });
        Held(BTreeSet::from_iter(numbers).into_iter().collect())
    }

    fn number(&mut self, exception: Exception) -> Option<u16> {
        let exception = Rc::new(exception);
        let new = || {
            let exception = exception.clone();
            self.uses.push(Use {
                exception,
                machines: BTreeSet::new(),
                calls: 0,
                doubtful_calls: 0,
            });
            (self.uses.len() - 1) as u16
        };
        self.known.entry(exception.clone(), new).copied()
    }

    pub(super) fn note_unread_policy(&mut self) {
        self.has_unread_policy = true;
    }

    pub(super) fn add_machine(&mut self, Held(held): &Held, chain: &Chain) {
        for &number in held {
            self.uses[usize::from(number)].machines.insert(chain.machine_number);
        }
    }

    pub(super) fn add_calls(&mut self, held: Option<&Held>, usage: &Usage, chain: &Chain) {
        let held = held.map_or(&[][..], |Held(held)| held);
        for &number in held {
            self.uses[usize::from(number)].doubtful_calls += usage.without_body;
        }
        for (excuse, calls) in &usage.excused {
            let mut meant = self.meant_by(excuse, held);
            if meant.is_empty() {
                meant.extend(self.number(Exception { excuse: excuse.clone(), terms: None }));
            }
            self.has_shared_count |= meant.len() > 1;
            for number in meant {
                let used = &mut self.uses[usize::from(number)];
                used.calls += calls;
                used.machines.insert(chain.machine_number);
            }
        }
    }

    /// A body may have had its reason or its owner redacted, and then the id alone must do.
    fn meant_by(&self, excuse: &Excuse, held: &[u16]) -> Vec<u16> {
        let those = |fits: &dyn Fn(&Excuse) -> bool| -> Vec<u16> {
            let fits = |number: &u16| fits(&self.uses[usize::from(*number)].exception.excuse);
            held.iter().copied().filter(fits).collect()
        };
        let same = those(&|it| it == excuse);
        if same.is_empty() { those(&|it| it.id == excuse.id) } else { same }
    }

    pub(super) fn page(&self, bodies: &Bodies) -> Page {
        let mut page = Page::new();
        let number = self.known.number();
        page.sentence(match (self.has_unread_policy, self.uses.is_empty()) {
            (false, true) => "No policy in force had an exception or an allowlist entry.".into(),
            (false, false) => format!("Exceptions and allowlist entries in the policies: {number}."),
            (true, _) => format!("Some policies were not read, so their exceptions are unknown. Known exceptions and allowlist entries: {number}."),
        });
        if !self.uses.is_empty() {
            bodies.doubt_calls(&mut page, "whether it was excused");
        }
        let columns = [
            "Exception",
            "Layer",
            "Lifts",
            "Reason",
            "Owner",
            "Expires",
            "Machines",
            "Calls excused",
        ];
        let mut table = Table::new("Exceptions, the most used first", &columns);
        let use_of = |number: &u16| &self.uses[usize::from(*number)];
        for (exception, number) in self.known.foremost(|_, number| use_of(number).calls) {
            let (Exception { excuse, terms }, used) = (&**exception, use_of(number));
            let of_terms =
                |cell: fn(&Terms) -> Cell| terms.as_ref().map_or_else(|| Cell::name(UNKNOWN), cell);
            table.row([
                Cell::name(&excuse.id),
                of_terms(|terms| Cell::name(terms.layer.as_str())),
                of_terms(|terms| Cell::code(&terms.scope)),
                Cell::text(&excuse.reason),
                Cell::name(if excuse.owner.is_empty() { "not named" } else { &excuse.owner }),
                of_terms(|terms| {
                    terms.expires.map_or_else(|| Cell::name("never").toned(Tone::Warn), Cell::time)
                }),
                Cell::count(used.machines.len() as u64),
                match used.doubtful_calls {
                    0 => Cell::count(used.calls),
                    doubtful => Cell::name(&at_least(used.calls, doubtful)),
                },
            ]);
        }
        if self.has_shared_count {
            table
                .note("Where a receipt does not tell two entries apart, its call counts for both.");
        }
        self.known.note_the_rest(
            &mut table,
            "most used",
            "`tallygate policy show` prints all those of a policy.",
        );
        page.table(table);
        page
    }
}
