//! The head of each enrolled log in a bucket, held against the digest before.

use std::collections::BTreeMap;

use anyhow::Result;
use tallygate_analysis::{Extent, ListedLog, Stores};
use tallygate_receipts::{Digest, DigestedLog, Head, KeyFile, Receipt, Verification};
use tallygate_view::page::counted;

use super::outcome::Finding;
use crate::bucket::Bucket;
use crate::bucket::lines::unpack;
use crate::bucket::names::{self, Piece};
use crate::origin::{LISTERS, Origin, for_each_log};

/// One log's folder in the bucket.
struct Held<'a> {
    listed: &'a ListedLog,
    /// Of what is new since the digest before.
    chain: Option<&'a Verification>,
}

/// What the bucket holds now, be it right or wrong, and at most one finding for each log.
pub(super) fn read(
    bucket: &Bucket,
    keys: &KeyFile,
    previous: Option<&Digest>,
) -> Result<(Vec<DigestedLog>, Vec<Finding>)> {
    let stores = open_after(bucket, keys, previous)?;
    let integrity = stores.verify()?;
    let held = stores.listed().map(|listed| (&*listed.log, Held { listed, chain: None }));
    let mut held: BTreeMap<_, _> = held.collect();
    for chain in integrity.chains() {
        // Another log's folder may hold copies of its lines.
        let log = chain.log.as_deref().and_then(|log| held.get_mut(log));
        log.filter(|it| it.listed.name == chain.store)
            .into_iter()
            .for_each(|it| it.chain = Some(chain));
    }
    let ids = Vec::from_iter(held.keys().map(|&log| log.to_owned()));
    let logs = for_each_log(&ids, LISTERS, |log| held[log].digested(bucket))?;
    let logs: Vec<_> = logs.into_iter().flatten().collect();

    let faults = held.iter().filter_map(|(&log, held)| Some((log, held.fault()?)));
    let mut findings: BTreeMap<_, _> = faults.collect();
    if let Some(previous) = previous {
        for DigestedLog { head, key } in previous.logs() {
            let now = logs.binary_search_by_key(&&head.log, |it| &it.head.log).ok();
            let loss = loss(head, held.get(&*head.log), now.map(|place| &logs[place].head));
            let Some(loss) = loss else { continue };
            // Once a key has left the key file, nothing is expected of its logs.
            if let Some(machine) = keys.machines.iter().find(|it| it.key.has_label(key)) {
                let (day, receipts) = (previous.day(), counted(head.count, "receipt"));
                let detail = format!("{loss} (the digest of {day} covers {receipts})");
                findings.insert(&head.log, Finding::of(machine, &head.log, detail));
            }
        }
    }
    Ok((logs, findings.into_values().collect()))
}

fn open_after(bucket: &Bucket, keys: &KeyFile, previous: Option<&Digest>) -> Result<Stores> {
    let heads = previous.iter().flat_map(|digest| digest.logs());
    let extent = Extent::After(heads.map(|it| (it.head.log.clone(), it.head.clone())).collect());
    let mut stores = Stores::new(keys.clone(), None).showing_progress().limited_to(extent);
    let (_, folders) = bucket.list(names::EVIDENCE)?;
    // A mistyped URL gets no first digest, but an emptied bucket gets its next.
    if previous.is_none() || folders.iter().any(|folder| names::log_in(folder).is_some()) {
        Origin::new(bucket.clone(), None).add_to(&mut stores)?;
    }
    Ok(stores)
}

/// How a log has changed in a way that verifying its new receipts cannot show.
fn loss(before: &Head, held: Option<&Held<'_>>, now: Option<&Head>) -> Option<String> {
    Some(match now {
        None if held.is_some_and(|it| it.listed.signer.is_none()) => {
            "no enrolled key signs its log any more".into()
        }
        None => "its log is gone".into(),
        Some(now) if now.count < before.count => format!("its log has shrunk to {}", now.count),
        Some(now) if now.count == before.count && now != before => "its log was rewritten".into(),
        Some(_) => return None,
    })
}

impl Held<'_> {
    fn digested(&self, bucket: &Bucket) -> Result<Option<DigestedLog>> {
        let Some(signer) = &self.listed.signer else { return Ok(None) };
        let verified = self.chain.and_then(|chain| chain.head.clone());
        let head = match verified.filter(|head| head.log == self.listed.log) {
            None => last_sound_receipt(bucket, self.listed)?,
            verified => verified,
        };
        Ok(head.map(|head| DigestedLog { head, key: signer.key.label() }))
    }

    fn fault(&self) -> Option<Finding> {
        let chain = self.chain?;
        let gravest = chain.problems.iter().find(|problem| problem.status == chain.status);
        let problem = gravest.or(chain.problems.first())?;
        Some(Finding::of(self.listed.signer.as_ref()?, &self.listed.log, problem.to_string()))
    }
}

/// The head of a log in which nothing new was verified. The names of its objects prove nothing.
fn last_sound_receipt(bucket: &Bucket, listed: &ListedLog) -> Result<Option<Head>> {
    let objects = bucket.objects(&names::of_log(names::EVIDENCE, &listed.log))?;
    let mut pieces = Piece::among(&objects, names::RECEIPTS_SUFFIX);
    // What has arrived since the first listing is verified by the next digest.
    pieces.retain(|piece| piece.last < listed.end);
    pieces.sort_by_key(|piece| piece.last);
    for piece in pieces.iter().rev() {
        let lines = unpack(&bucket.get(&piece.object.path)?).unwrap_or_default();
        let receipts =
            lines.split_inclusive(|byte| *byte == b'\n').rev().filter_map(Receipt::parse);
        let mut heads = receipts.filter(|it| it.seq <= piece.last).map(|it| it.head());
        if let Some(head) = heads.find(|head| head.log == listed.log) {
            return Ok(Some(head));
        }
    }
    Ok(None)
}
