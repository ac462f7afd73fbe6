//! One run of the feed. Findings go first, so that the cursor never passes what they are about.

use std::collections::BTreeSet;

use anyhow::Result;
use tallygate_analysis::{Backend, Extent, Integrity, StoreArgs, Stores};
use tallygate_receipts::Status;

use crate::event::{Event, Happening, Selection};
use crate::findings::{Finding, Logs};
use crate::outbox::Outbox;
use crate::reading::Survey;

pub(crate) struct Run<'a> {
    pub(crate) stores: &'a StoreArgs,
    pub(crate) backend: &'static dyn Backend,
    pub(crate) selection: Selection,
    pub(crate) recheck: bool,
}

impl Run<'_> {
    /// Sends all that is new, and gives the widest verification that it made.
    pub(crate) fn feed(&self, outbox: &mut Outbox) -> Result<Integrity> {
        let mut survey = self.survey(outbox)?;
        let whole = self.recheck.then(|| self.open(Extent::Whole)?.verify()).transpose()?;
        if let Some(whole) = &whole {
            let faults = whole.faults();
            outbox.cursor().faults.retain(|log, _| faults.contains_key(log));
            // If a log that has been mended is damaged again, that is news.
            let is_still_faulty = |key: &String| faults.keys().any(|log| key.starts_with(log));
            outbox.cursor().reported.retain(is_still_faulty);
        }
        if self.rewind_broken_logs(&survey, outbox)? {
            survey = self.survey(outbox)?;
        }
        self.send_findings(&survey, whole.as_ref(), outbox)?;
        self.send_receipts(&survey, outbox)?;
        Ok(whole.unwrap_or(survey.integrity))
    }

    fn open(&self, extent: Extent) -> Result<Stores> {
        self.stores.open_part(Some(self.backend), extent)
    }

    fn survey(&self, outbox: &mut Outbox) -> Result<Survey> {
        Survey::of(self.open(Extent::After(outbox.cursor().heads()))?)
    }

    /// Nothing tells where such a log parted from what was sent, so it starts again from the top.
    fn rewind_broken_logs(&self, survey: &Survey, outbox: &mut Outbox) -> Result<bool> {
        let logs = Logs::of(survey);
        let (mut broken, mut events) = (Vec::new(), Vec::new());
        for (log, sent) in outbox.cursor().heads() {
            if let Some(status) = logs.break_with(&sent) {
                events.push(self.named(Finding::of_break(&sent, status).event, &survey.stores));
                broken.push((log, status));
            }
        }
        outbox.send_findings(&events)?;
        for (log, status) in broken {
            outbox.cursor().sent.remove(&log);
            outbox.cursor().faults.entry(log).or_insert(status.as_str().into());
        }
        Ok(!events.is_empty())
    }

    fn send_findings(
        &self,
        survey: &Survey,
        whole: Option<&Integrity>,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let (cursor, logs) = (outbox.cursor(), Logs::of(survey));
        let results = || [&survey.integrity].into_iter().chain(whole);
        let losses = cursor.heads().into_values().filter_map(|sent| logs.loss_after(&sent));

        let (mut standing, mut reported, mut new) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for Finding { key, is_standing, event } in results().flat_map(Finding::all_in).chain(losses)
        {
            let is_known = cursor.reported.contains(&key) || cursor.standing.contains(&key);
            let found = if is_standing { &mut standing } else { &mut reported };
            if found.insert(key) && !is_known {
                new.push(self.named(event, &survey.stores));
            }
        }
        for (log, fault) in results().flat_map(Integrity::faults) {
            // A log of which nothing is read, as for want of its key, is judged afresh when it is.
            if cursor.sent.contains_key(&log) || survey.starts.contains_key(&log) {
                cursor.faults.entry(log).or_insert(fault.as_str().into());
            }
        }
        outbox.send_findings(&new)?;
        outbox.cursor().standing = standing;
        outbox.cursor().reported.extend(reported);
        outbox.save()
    }

    fn send_receipts(&self, survey: &Survey, outbox: &mut Outbox) -> Result<()> {
        survey.read(self.selection, |(head, event), chain| {
            let mut event = event.map(|event| self.named(*event, &survey.stores));
            if let Some(Event { fields, .. }) = &mut event {
                let fault = outbox.cursor().faults.get(&head.log);
                fields.integrity = Some(fault.map_or(Status::Intact.as_str(), |it| it).into());
                fields.anchored = Some(head.count <= chain.anchored);
                if chain.imported {
                    fields.add("imported", true);
                }
            }
            outbox.pass(head, event.as_mut())
        })?;
        outbox.flush()
    }

    /// Every event passes here, and leaves with names only if they were asked for.
    fn named(&self, mut event: Event, stores: &Stores) -> Event {
        let fields = &mut event.fields;
        if !self.selection.payloads {
            fields.payload = None;
        } else if let Some(enrolled) = fields.log.as_ref().and_then(|log| stores.enrolled(log)) {
            let is_answer = matches!(event.happening, Happening::Approval(_));
            fields.payload.get_or_insert_default().enrol(enrolled, is_answer);
        }
        event
    }
}
