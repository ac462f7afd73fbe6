//! `tallygate verify`, for a fleet's bundle or bucket, or for a period of any stores.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use serde::Serialize;
use tallygate_analysis::{
    Backend, PRIVATE, StoreArgs, Stores, VerifyArgs, is_bucket, is_fleet_bundle, save,
};
use tallygate_core::RELEASE;
use tallygate_receipts::{Enrolled, KeyFile, Store};
use tallygate_view::console::inform;
use tallygate_view::page::{Format, counted};

use crate::bundle::Bundle;
use crate::custody::Custody;
use crate::digests::Digests;
use crate::period::Asked;
use crate::review::{Account, Review};

/// Checks the digests in the bucket at a place, as [`Digests::check`] does.
type DigestsAt = fn(&Path, &KeyFile, &Asked, Option<&Path>) -> Result<Digests>;

#[derive(Parser)]
#[command(bin_name = "tallygate")]
struct HandedOver {
    #[command(subcommand)]
    command: Command,
    #[arg(long, global = true)]
    home: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    Verify {
        #[command(flatten)]
        args: VerifyArgs,
        #[arg(long, default_value = "text")]
        format: Format,
    },
}

/// How a page that was made again compares with the bundle's copy.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Copy {
    Same,
    Different,
    /// The two were not made alike, so they may differ.
    OfAnotherRelease,
    WithOtherKeys,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    account: Account<'a>,
    page: Option<Copy>,
}

/// Runs this process's command line, as `tallygate` handed it over.
pub fn run_handed_over(backend: &'static dyn Backend, digests_at: DigestsAt) -> Result<ExitCode> {
    let HandedOver { command: Command::Verify { args, format }, home } = HandedOver::parse();
    let asked = Asked::of_flags(args.since, args.until)?;
    let fleets = Vec::from_iter(args.stores.iter().filter(|path| is_bucket(path)));
    let (mut review, copy) = match fleets[..] {
        [path] if is_fleet_bundle(path) && args.stores.len() == 1 => of_bundle(&args, path)?,
        _ if fleets.len() > 1 || fleets.iter().any(|path| is_fleet_bundle(path)) => {
            bail!("a fleet's bundle or bucket answers for its own period, so verify one at a time")
        }
        _ => (of_stores(&args, asked, home, backend, digests_at)?, None),
    };

    let stamps = args.authority.as_ref().map(|_| review.credit_stamps());
    let mut page = review.page(args.all);
    match stamps {
        Some(0) => page.alarm(NO_STAMPS),
        Some(stamps) => page.sentence(format!(
            "OpenSSL has checked the signatures of {} against the given authority.",
            counted(stamps, "time stamp")
        )),
        None => {}
    }
    if !review.integrity.is_intact() {
        page.table(review.integrity.problems(args.all));
    }
    match copy {
        Some(Copy::Same) => page.sentence("The page that was made from the evidence is the same as the bundle's copy."),
        Some(Copy::Different) => page.alarm(OTHER_PAGE),
        Some(Copy::OfAnotherRelease) => page.sentence("The bundle's copy of the page differs, and is NOT checked: it says that another release of Tallygate made it. Read only the page that was just made."),
        Some(Copy::WithOtherKeys) => page.sentence("The bundle's copy of the page differs, and is NOT checked: it was made with another key file, which fleet.json lists. Read only the page that was just made."),
        None => {}
    }
    page.print(format, &Json { account: review.account(), page: copy })?;
    let code = review.integrity.conclude();
    let mut findings = Vec::from_iter(review.shortfall());
    findings.extend((copy == Some(Copy::Different)).then(|| OTHER_PAGE.into()));
    findings.extend((stamps == Some(0)).then(|| NO_STAMPS.into()));
    if format == Format::Json {
        findings.iter().for_each(inform);
    }
    Ok(if findings.is_empty() { code } else { ExitCode::FAILURE })
}

const START_OF_A_PAGE: &[u8] = b"<!doctype html>";
const NO_STAMPS: &str = "NO DIGEST HAS A TIME STAMP BY THE GIVEN AUTHORITY.";
const OTHER_PAGE: &str =
    "THE BUNDLE'S PAGE IS NOT WHAT ITS EVIDENCE GIVES. Go by the one that was just made.";

fn of_bundle(args: &VerifyArgs, path: &Path) -> Result<(Review, Option<Copy>)> {
    ensure!(args.bodies.is_none(), "a bundle holds its own bodies, so --bodies is not for it");
    args.html.iter().try_for_each(|file| spare_evidence(file, path))?;
    let bundle = Bundle::open(path)?;
    let manifest = &bundle.manifest;
    let mut stores = Stores::new(KeyFile::read(&args.key)?, None)
        .with_checkpoints(args.checkpoints()?)
        .showing_progress();
    let mut custody = bundle.add_to(&mut stores, args.authority.as_deref())?;
    let (since, until) =
        (args.since.unwrap_or(manifest.since), args.until.unwrap_or(manifest.until));
    ensure!(
        manifest.since <= since && since < until && until <= manifest.until,
        "the bundle is of the period from {} until {}, and cannot answer for another",
        manifest.since,
        manifest.until
    );
    (custody.asked.since, custody.asked.until) = (Some(since), Some(until));
    let unlike =
        match (manifest.release == RELEASE, custody.has_keys && custody.keys == manifest.keys) {
            (false, _) => Copy::OfAnotherRelease,
            (true, false) => Copy::WithOtherKeys,
            (true, true) => Copy::Different,
        };
    let review = Review::of(&stores, custody)?;
    let Some(file) = &args.html else { return Ok((review, None)) };

    let page = review.auditors_page(&stores, &bundle)?;
    let copy = if bundle.page()?.is_some_and(|copy| copy == page.as_bytes()) {
        Copy::Same
    } else {
        unlike
    };
    save(file, page.as_bytes(), PRIVATE)?;
    inform(format_args!("Wrote {}", file.display()));
    Ok((review, Some(copy)))
}

/// Refuses to write the page into the bundle, or over any file but an earlier page.
fn spare_evidence(page: &Path, bundle: &Path) -> Result<()> {
    let folder = std::path::absolute(page)?.parent().and_then(|it| it.canonicalize().ok());
    let is_inside =
        folder.is_some_and(|it| bundle.canonicalize().is_ok_and(|bundle| it.starts_with(bundle)));
    ensure!(!is_inside, "{} lies in the bundle; write the page elsewhere", page.display());
    let mut start = Vec::new();
    if page.is_file() {
        File::open(page)?.take(START_OF_A_PAGE.len() as u64).read_to_end(&mut start)?;
    }
    ensure!(
        START_OF_A_PAGE.starts_with(&start),
        "{} is there already, and is no page",
        page.display()
    );
    Ok(())
}

fn of_stores(
    args: &VerifyArgs,
    asked: Asked,
    home: Option<PathBuf>,
    backend: &'static dyn Backend,
    digests_at: DigestsAt,
) -> Result<Review> {
    for path in args.stores.iter().filter(|path| !is_bucket(path)) {
        // A mistyped path is likelier than a wrong flag.
        Store::open(path)?;
    }
    ensure!(
        args.html.is_none(),
        "--html is for a fleet's bundle, which `tallygate report bundle` makes"
    );
    ensure!(
        asked.range().start < asked.range().end,
        "the period is empty: --since lies in the future"
    );
    let bucket = args.stores.iter().find(|path| is_bucket(path));
    let is_asked = args.since.or(args.until).is_some();
    ensure!(
        !args.key.is_empty() || args.stores.is_empty() || !is_asked,
        "give --key FILE: only the key file says which machines there should be"
    );
    let mut keys = KeyFile::read(&args.key)?;
    // They are read first, so that none names receipts which came after the logs were listed.
    let digests = bucket.map(|place| digests_at(place, &keys, &asked, args.authority.as_deref()));
    let mut digests = digests.transpose()?.unwrap_or_default();

    let (stores, bodies) = (args.stores.clone(), args.bodies.clone());
    let stores = StoreArgs { stores, keys: args.key.clone(), bodies, home }.open(Some(backend))?;
    let mut stores = stores.with_checkpoints(args.checkpoints()?);
    if args.stores.is_empty() && args.key.is_empty() {
        keys.machines.extend(stores.own_key().cloned().map(Enrolled::from));
    }
    let present = stores.listed().map(|listed| listed.log.clone()).collect();
    digests.apply(&mut stores, &present, &keys, &asked, |_| ());
    let custody = Custody::of_stores(asked, keys, digests);
    Review::of(&stores, Custody { bodies_are_due: args.bodies.is_some(), ..custody })
}
