//! What people approved or refused: in the queue, and at the agent's own prompt.

use std::rc::Rc;

use tallygate_core::GateAction;
use tallygate_core::record::{ApprovalRecord, Settlement};
use tallygate_core::text::one_line;
use tallygate_view::attempts::{Attempts, Reported};
use tallygate_view::page::{Cell, Page, Table, Tone, count};

use super::bodies::{Bodies, at_least};
use super::events::{Call, Step};
use super::lists::{ASK_THE_LOG, Groups, Place, Recent, Timeline, UNKNOWN, name_or_unknown, short};

const MOST_PEOPLE: usize = 5000;
const LONGEST_COMMENT: usize = 2000;

#[derive(Default)]
pub(super) struct Approvals {
    answers: Timeline,
    comments: Timeline,
    /// Calls that passed on an approval whose own receipt is not among those read.
    spent_unanswered: Timeline,
    by_person: Groups<String, Answers, MOST_PEOPLE>,
    totals: Answers,
    unknown_answers: u64,
    /// The approving answers after which another person still had to approve.
    partial_answers: u64,
    staged: u64,
    spent: u64,
    questions: u64,
    /// Calls that ran after the host had asked about them.
    confirmed: Timeline,
    /// For the log that is being read, by the approval's id.
    queue: Recent<String, Queued>,
    /// For the same log, by the key of a call that was asked about. Other attempts under it are `None`.
    waiting: Recent<u64, Attempts<Option<Rc<Question>>>>,
}

#[derive(Default)]
struct Answers {
    approved: u64,
    refused: u64,
    /// How many of the approved calls were made in the approver's own name.
    own: u64,
    /// For how many of them it is unknown whose they were.
    of_unknown: u64,
}

#[derive(Default)]
struct Queued {
    call: Option<Call>,
    is_answered: bool,
}

struct Question {
    place: Place,
    call: Call,
    has_run: std::cell::Cell<bool>,
}

impl Answers {
    fn add(&mut self, record: &ApprovalRecord, is_own: Option<bool>) {
        self.approved += u64::from(record.approved);
        self.refused += u64::from(!record.approved);
        self.own += u64::from(record.approved && is_own == Some(true));
        self.of_unknown += u64::from(record.approved && is_own.is_none());
    }
}

impl Call {
    pub(super) const COLUMNS: [&str; 3] = ["Agent of", "Call", "Rules"];

    pub(super) fn cells(&self) -> [Cell; 3] {
        let text = self.text.as_deref().map_or_else(|| Cell::text(UNKNOWN), Cell::code);
        let whose = match (&self.person, &self.caller) {
            (Some(person), Some(caller)) => Cell::text(&format!("{caller} via {person}")),
            (person, _) => name_or_unknown(person.as_deref()),
        };
        [whose, text, Cell::name(&self.rules)]
    }
}

impl Approvals {
    /// `key` stands for the pseudonym that a call and its outcome share.
    pub(super) fn add(&mut self, key: u64, place: Place, step: Step) {
        match step {
            Step::Attempt(effect) => self.add_attempt(key, effect),
            Step::Outcome(reported) => self.add_outcome(key, reported),
            Step::Asked(call) => self.add_question(key, place, *call),
            Step::Settled(settled) => self.add_settlement(&place, settled.0, settled.1),
            Step::Answer(record) => self.add_answer(&place, record.map(|it| *it)),
        }
    }

    fn add_settlement(&mut self, place: &Place, settlement: Settlement, call: Call) {
        match settlement {
            Settlement::Staged { approval, .. } => {
                self.staged += 1;
                self.queue
                    .insert(short(&approval), Queued { call: Some(call), is_answered: false });
            }
            // It may have been staged before the period.
            Settlement::Held { approval } => {
                let queued = self.queue.remove(&short(&approval)).unwrap_or_default();
                self.queue.insert(short(&approval), Queued { call: Some(call), ..queued });
            }
            Settlement::Approved { approval, by } => {
                self.spent += 1;
                let queued = self.queue.remove(&short(&approval)).unwrap_or_default();
                if !(queued.is_answered && queued.call.is_some()) {
                    let cells = [Cell::name(&approval), Cell::name(&by)];
                    self.spent_unanswered.add(place, [&cells[..], &call.cells()].concat());
                }
            }
            _ => {}
        }
    }

    fn add_answer(&mut self, place: &Place, record: Option<ApprovalRecord>) {
        let Some(record) = record else {
            self.unknown_answers += 1;
            return self.answers.add(place, vec![Cell::text(UNKNOWN); 3 + Call::COLUMNS.len()]);
        };
        let (id, by) = (short(&record.approval), short(&record.by));
        let call = self.queue.remove(&id).and_then(|queued| queued.call);
        let key = record.key.as_deref().map(short);
        let is_own = call.as_ref().and_then(|call| match (&call.caller, &key) {
            (Some(caller), Some(key)) => Some(caller == key),
            _ => call.person.as_ref().map(|person| *person == by),
        });
        let answer = match record.approved {
            true if !record.is_final() => {
                Cell::text(&format!("approved, awaits {} more", record.awaits))
            }
            true => Cell::name("approved").toned(Tone::Good),
            false => Cell::name("refused").toned(Tone::Bad),
        };
        let of_call =
            call.as_ref().map_or_else(|| Call::COLUMNS.map(|_| Cell::text(UNKNOWN)), Call::cells);
        let who = match key.filter(|key| *key != by) {
            Some(key) => Cell::text(&format!("{by}, with the key {key}")),
            None => Cell::name(&by),
        };
        if !record.comment.is_empty() {
            let comment = Cell::text(&one_line(&record.comment, LONGEST_COMMENT));
            self.comments.add(place, [Cell::name(&id), who.clone(), comment]);
        }
        self.answers.add(place, [[Cell::name(&id), answer, who], of_call].concat());
        self.totals.add(&record, is_own);
        self.partial_answers += u64::from(!record.is_final());
        if let Some(answers) = self.by_person.entry(by, Answers::default) {
            answers.add(&record, is_own);
        }
        self.queue.insert(id, Queued { call, is_answered: record.is_final() });
    }

    fn add_question(&mut self, key: u64, place: Place, call: Call) {
        self.questions += 1;
        let mut attempts = self.waiting.remove(&key).unwrap_or_default();
        attempts
            .add(Some(Rc::new(Question { place, call, has_run: false.into() })), GateAction::Asked);
        self.waiting.insert(key, attempts);
    }

    fn add_attempt(&mut self, key: u64, effect: GateAction) {
        if let Some(attempts) = self.waiting.get_mut(&key) {
            attempts.add(None, effect);
            self.forget_if_over(key);
        }
    }

    fn add_outcome(&mut self, key: u64, reported: Reported) {
        let Some(attempts) = self.waiting.get_mut(&key) else { return };
        // A call that failed may be reported again.
        if let Some(question) =
            attempts.settle(reported).flatten().filter(|it| !it.has_run.replace(true))
        {
            self.confirmed.add(&question.place, question.call.cells());
        }
        self.forget_if_over(key);
    }

    fn forget_if_over(&mut self, key: u64) {
        if self.waiting.get_mut(&key).is_some_and(|attempts| attempts.all().all(Option::is_none)) {
            self.waiting.remove(&key);
        }
    }

    pub(super) fn end_log(&mut self) {
        (self.queue, self.waiting) = Default::default();
    }

    pub(super) fn page(&self, bodies: &Bodies) -> Page {
        let mut page = Page::new();
        let unknown = self.unknown_answers;
        page.sentence(format!(
            "Answers given with `tallygate approve` or `deny`, or through the service: {}. Approved: {}. Refused: {}.",
            count(self.answers.total()),
            at_least(self.totals.approved, unknown),
            at_least(self.totals.refused, unknown),
        ));
        if self.partial_answers > 0 {
            let partial = at_least(self.partial_answers, unknown);
            page.sentence(format!("Approvals that needed another person's too: {partial}."));
        }
        page.sentence(format!(
            "Calls that were held for an answer: {}. Calls that passed on an approval: {}.",
            at_least(self.staged, bodies.calls_without),
            at_least(self.spent, bodies.calls_without),
        ));
        page.sentence(format!(
            "Calls that the agent's own prompt asked about: {}. Of those, seen to run afterwards: {}.",
            count(self.questions),
            count(self.confirmed.total()),
        ));
        bodies.doubt_calls(
            &mut page,
            "what it was, whose it was, and whether it was held or approved",
        );
        page.table(self.people());
        let columns = [["Approval", "Answer", "By"], Call::COLUMNS].concat();
        let mut answers = self.answers.table("Answers", &columns);
        if answers.rows.iter().flatten().any(|cell| cell.shown() == UNKNOWN) {
            answers.note("What is unknown lies in a body that is absent, or in a receipt from before the period.");
        }
        page.table(answers);
        page.table(self.comments.table("Comments", &["Approval", "By", "Comment"]));
        let title = "Passed on an approval that is not told in full above";
        page.table(
            self.spent_unanswered.table(title, &[&["Approval", "By"][..], &Call::COLUMNS].concat()),
        );
        let mut confirmed =
            self.confirmed.table("Ran after the agent's own prompt had asked", &Call::COLUMNS);
        if !confirmed.is_empty() {
            confirmed.note("The prompt's answer is not recorded, nor who gave it. A call that was not seen to run may have been refused, or left unanswered.");
        }
        page.table(confirmed);
        page
    }

    fn people(&self) -> Table {
        let columns = ["Name", "Approved", "For their own agent", "Refused"];
        let mut table = Table::new("Who answered", &columns);
        for (name, it) in self.by_person.foremost(|_, it| it.approved + it.refused) {
            table.row([
                Cell::text(name),
                Cell::count(it.approved),
                if it.of_unknown == 0 {
                    Cell::count(it.own)
                } else {
                    Cell::name(&at_least(it.own, it.of_unknown).to_string())
                },
                Cell::count(it.refused),
            ]);
        }
        self.by_person.note_the_rest(&mut table, "who answered most", ASK_THE_LOG);
        table
    }
}
