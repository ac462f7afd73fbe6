//! The page for the auditor. The same evidence always gives the same bytes, however its logs are
//! cut into segments.

mod approvals;
mod bodies;
mod changes;
mod events;
mod exceptions;
mod lists;
mod overrides;
mod policies;
mod releases;
mod removals;
mod replay;
mod review;
mod successions;
mod suspensions;

use anyhow::Result;
use chrono::{NaiveTime, TimeDelta};
use tallygate_analysis::{Chapter, Document, Stores};
use tallygate_core::Time;
use tallygate_receipts::KeyFile;
use tallygate_view::page::{Page, Table, counted};

use lists::minute;
use releases::Releases;
use review::Review;

/// All that the page is made from.
pub(crate) struct Sources<'a> {
    /// A scan of these visits only the period's own receipts.
    pub(crate) stores: &'a Stores,
    pub(crate) since: Time,
    /// The first moment after the period.
    pub(crate) until: Time,
    /// When the bundle was made.
    pub(crate) made: Time,
    pub(crate) keys: &'a KeyFile,
    /// The text of each `releases/SERIAL.note`.
    pub(crate) releases: &'a [String],
    /// The chain lines of the erasures and prunings that were made after the period.
    pub(crate) later_removals: &'a [String],
    /// The answer to whether the period is complete.
    pub(crate) completeness: Page,
}

/// The page as HTML.
pub(crate) fn render(sources: Sources<'_>) -> Result<String> {
    let Sources { stores, since, until, made, keys, .. } = sources;
    let review = Review::of(stores, sources.later_removals)?;
    let releases = Releases::read(sources.releases, &keys.releasers);
    let Review { policies, bodies, .. } = &review;

    let mut in_force = policies.page();
    in_force.table(review.successions.table(&releases));
    in_force.append(releases.page(since, &review.machines_by_serial));
    in_force.append(review.changes.page(bodies));
    let chapters = [
        ("Completeness", sources.completeness),
        ("Policies and modes", in_force),
        ("Exceptions", policies.exceptions.page(bodies)),
        ("Approvals", review.approvals.page(bodies)),
        ("Overrides", review.overrides.page(bodies)),
        ("Suspensions", review.suspensions.page(bodies)),
        ("Erasures and prunings", review.removals.page()),
        ("Replay", replay::page(stores)?),
        ("Digging further", commands(policies.latest_hashes())),
        ("Terms", terms()),
    ];
    let extent = format!(
        "{} in {}, from {}. The period runs from {} up to {}, and the bundle was made at {}. All times are UTC.",
        counted(bodies.calls, "call"),
        counted(bodies.receipts, "receipt"),
        counted(review.machines() as u64, "machine"),
        minute(since),
        minute(until),
        minute(made),
    );
    let verdicts = format!(
        "The policy objected to {}. The gate stopped, or asked a person about, {}.",
        counted(bodies.objected_to, "call"),
        counted(bodies.acted_on, "call"),
    );
    let names = "Machines are named as in the key file. The name beside a call, an answer or a change \
        is what that account claimed for itself: nothing proves who sat at the keyboard.";
    let document = Document {
        brand: "Tallygate audit",
        title: title(since, until),
        lead: [extent, verdicts, names.to_owned()].into_iter().chain(bodies.warning()).collect(),
        chapters: chapters.map(|(title, page)| Chapter { title, page }).into(),
    };
    document.to_html()
}

/// A period of whole days is named by its first and its last.
fn title(since: Time, until: Time) -> String {
    if [since, until].iter().any(|end| end.time() != NaiveTime::MIN) {
        return format!("{} to {}", minute(since), minute(until));
    }
    let last = until.checked_sub_signed(TimeDelta::days(1)).unwrap_or(until);
    match [since, last].map(|day| day.date_naive()) {
        [first, last] if first == last => first.to_string(),
        [first, last] => format!("{first} to {last}"),
    }
}

fn terms() -> Page {
    let mut page = Page::new();
    for definition in [
        "A call is one thing that an AI agent tried to do, such as running a command or changing a file.",
        "The hook is what makes an agent ask the gate before each call. The gate judges the call by the policy's rules.",
        "A machine that only observes records each verdict, and lets the call run anyway. One that enforces stops the call, or asks a person.",
        "A receipt is the record of one call or change. Each is sealed to the one before it, and together they are a machine's chain. The machine signs its chain as it grows.",
        "A digest is the collector's signed daily list of where every chain ended. The collector is a separate machine.",
    ] {
        page.sentence(definition);
    }
    page
}

fn commands([older, newer]: [String; 2]) -> Page {
    let mut page = Page::new();
    page.sentence("BUNDLE is the bundle that holds this page, and KEYS is the key file, which you should get by another way. Nothing here needs a network.");
    for (purpose, command) in [
        (
            "Make this page again, to compare it with this copy",
            "verify BUNDLE --key KEYS --html again.html".into(),
        ),
        (
            "Draw a sample: a seed of your choice gives anyone the same calls",
            "log BUNDLE --keys KEYS --sample 25 --seed 1".into(),
        ),
        (
            "Explain and replay a call, by its number under Receipt",
            "why BUNDLE RECEIPT --keys KEYS".into(),
        ),
        ("Read a policy, by its hash", format!("policy show {newer} BUNDLE")),
        ("Compare two policies", format!("policy diff {older} {newer} BUNDLE")),
        (
            "List every call, answer, change and erasure",
            "log BUNDLE --keys KEYS -n all --format json".into(),
        ),
    ] {
        let mut table = Table::new(purpose, &[]);
        table.command(format!("tallygate {command}"));
        page.table(table);
    }
    page
}
