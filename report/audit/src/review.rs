//! The result of verifying a fleet's logs and judging a period.

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::{Integrity, Stores};
use tallygate_receipts::{Status, Verification};
use tallygate_view::page::{Page, Table};

use crate::bundle::{Bundle, Manifest};
use crate::custody::{Custody, UNCHECKED_STAMPS};
use crate::page::{self, Sources};
use crate::period::Period;

pub struct Review {
    pub integrity: Integrity,
    /// `None` if there are no keys to tell which machines there should be.
    period: Option<Period>,
    custody: Custody,
}

/// The fields of the JSON. The first four are as for local stores.
#[derive(Serialize)]
pub struct Account<'a> {
    intact: bool,
    status: Status,
    receipts: u64,
    stores: &'a [Verification],
    period: Option<&'a Period>,
    #[serde(flatten)]
    custody: &'a Custody,
}

impl Review {
    pub fn of(stores: &Stores, custody: Custody) -> Result<Self> {
        if custody.keys.machines.is_empty() {
            return Ok(Self { integrity: stores.verify()?, period: None, custody });
        }
        let (integrity, period) = Period::of(stores, &custody)?;
        Ok(Self { integrity, period: Some(period), custody })
    }

    /// Why the period is not complete, if it is not.
    pub fn shortfall(&self) -> Option<String> {
        self.period.as_ref().filter(|period| !period.complete).map(Period::answer)
    }

    /// How many time stamps the given authority has signed. They are then no longer called unproved.
    pub(crate) fn credit_stamps(&mut self) -> u64 {
        self.period.iter_mut().for_each(|it| it.unproved.retain(|what| what != UNCHECKED_STAMPS));
        self.custody.digests.stamped
    }

    pub fn account(&self) -> Account<'_> {
        let stores = self.integrity.chains();
        Account {
            intact: self.integrity.is_intact(),
            status: stores.iter().map(|store| store.status).max().unwrap_or_default(),
            receipts: stores.iter().map(|store| store.receipts).sum(),
            stores,
            period: self.period.as_ref(),
            custody: &self.custody,
        }
    }

    /// It names no path, so that it is the same wherever the evidence lies.
    pub fn page(&self, all: bool) -> Page {
        let mut page = Page::new();
        match &self.period {
            Some(period) => page.append(period.verdict_page(all)),
            None => page.sentence("Signatures were not checked, nor whether a machine is lacking: `--key FILE` enrols the machines."),
        }
        if !self.integrity.is_intact() && self.period.as_ref().is_some_and(|it| it.complete) {
            page.alarm("But evidence from outside the period does NOT verify.");
        }
        let around = if self.custody.seal.is_some() {
            ", counting those just before and after the period"
        } else {
            ""
        };
        page.sentence(format!("{}{around}.", self.integrity.describe()));
        self.custody.in_words().into_iter().for_each(|sentence| page.sentence(sentence));
        let mut remarks = Table::new("Remarks by the bundle's maker", &[]);
        self.custody.remarks.iter().for_each(|remark| remarks.note(format!("• {remark}")));
        page.table(remarks);
        self.period.iter().for_each(|period| page.append(period.caveats_page(all)));
        page
    }

    /// The web page for the auditor. `stores` are the logs of `bundle`, of which this is the review.
    pub fn auditors_page(&self, stores: &Stores, bundle: &Bundle) -> Result<String> {
        let Manifest { since, until, made, .. } = bundle.manifest;
        let excerpts = stores.all().iter().filter_map(|store| store.excerpt());
        let later =
            excerpts.flat_map(|excerpt| excerpt.outside().filter(|it| it.seq >= excerpt.own.end));
        let later_removals =
            &Vec::from_iter(later.map(|it| String::from_utf8_lossy(it.line).into_owned()));
        let (keys, releases, completeness) =
            (&self.custody.keys, &bundle.releases()?, self.page(true));
        page::render(Sources {
            stores,
            since,
            until,
            made,
            keys,
            releases,
            later_removals,
            completeness,
        })
    }
}
