//! Lists and maps that stay small however many receipts there are, and the cells that many tables share.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use tallygate_core::Time;
use tallygate_core::text::one_line;
use tallygate_view::page::{Cell, Table, count};

/// How many rows a table has at most.
pub(super) const LISTED: usize = 300;
pub(super) const UNKNOWN: &str = "unknown";
pub(super) const ASK_THE_LOG: &str = "`tallygate log BUNDLE -n all --format json` has them all.";
/// Texts out of receipts and policies are kept to this many characters.
const LONGEST: usize = 200;

pub(super) fn short(text: &str) -> String {
    one_line(text, LONGEST)
}

pub(super) fn minute(at: Time) -> String {
    Cell::time(at).shown()
}

/// `None` stands for a name whose body is gone.
pub(super) fn name_or_unknown(text: Option<&str>) -> Cell {
    Cell::name(text.unwrap_or(UNKNOWN))
}

/// The log that is being read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Chain {
    pub(super) log: String,
    pub(super) machine: String,
    /// The logs of one machine share it.
    pub(super) machine_number: u32,
}

/// When and where a receipt was written. No two receipts have the same place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) at: Time,
    pub(super) chain: Rc<Chain>,
    pub(super) seq: u64,
}

impl Place {
    /// Its number, as `log` shows it and `why` takes it.
    pub(super) fn receipt(&self) -> Cell {
        Cell::name(&format!("{:.8}:{}", self.chain.log, self.seq))
    }
}

/// The latest rows of a table of receipts, and the number of all.
#[derive(Default)]
pub(super) struct Timeline {
    rows: BTreeMap<Place, Vec<Cell>>,
    total: u64,
}

impl Timeline {
    pub(super) fn add(&mut self, place: &Place, cells: impl Into<Vec<Cell>>) {
        self.total += 1;
        self.rows.insert(place.clone(), cells.into());
        if self.rows.len() > LISTED {
            self.rows.pop_first();
        }
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    /// The time and the machine stand before the `columns`, and the receipt's number after them.
    pub(super) fn table(&self, title: &str, columns: &[&str]) -> Table {
        self.table_with_advice(title, columns, ASK_THE_LOG)
    }

    /// `advice` says where the rows are that were left out.
    pub(super) fn table_with_advice(&self, title: &str, columns: &[&str], advice: &str) -> Table {
        let mut table = Table::new(title, &[&["Time", "Machine"], columns, &["Receipt"]].concat());
        for (place, cells) in &self.rows {
            let start = [Cell::time(place.at), Cell::name(&place.chain.machine)];
            table.row(start.into_iter().chain(cells.iter().cloned()).chain([place.receipt()]));
        }
        if self.total > self.rows.len() as u64 {
            let (listed, total) = (self.rows.len(), count(self.total));
            table.note(format!("These are the latest {listed} of {total}. {advice}"));
        }
        table
    }
}

/// A map that takes no new key once it has `MOST`.
pub(super) struct Groups<K, V, const MOST: usize> {
    pub(super) all: BTreeMap<K, V>,
    has_overflowed: bool,
}

impl<K, V, const MOST: usize> Default for Groups<K, V, MOST> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), has_overflowed: false }
    }
}

impl<K: Ord, V, const MOST: usize> Groups<K, V, MOST> {
    pub(super) fn entry(&mut self, key: K, new: impl FnOnce() -> V) -> Option<&mut V> {
        let fits = self.all.len() < MOST || self.all.contains_key(&key);
        self.has_overflowed |= !fits;
        fits.then(|| self.all.entry(key).or_insert_with(new))
    }

    /// How many keys there are, in words.
    pub(super) fn number(&self) -> String {
        let bound = if self.has_overflowed { "over " } else { "" };
        format!("{bound}{}", count(self.all.len() as u64))
    }

    /// The entries of the highest `rank`, the highest first, as many as a table holds.
    pub(super) fn foremost<R: Ord>(&self, rank: impl Fn(&K, &V) -> R) -> Vec<(&K, &V)> {
        let mut entries: Vec<_> = self.all.iter().collect();
        entries.sort_by_key(|(key, value)| std::cmp::Reverse(rank(key, value)));
        entries.truncate(LISTED);
        entries
    }

    /// Says under `table` that it holds only those entries `which`, if that is so.
    pub(super) fn note_the_rest(&self, table: &mut Table, which: &str, advice: &str) {
        if self.all.len() > LISTED {
            table.note(format!("These are the {LISTED} {which}, of {}. {advice}", self.number()));
        }
    }
}

/// A map that forgets an entry once some thousands of newer ones have come.
pub(super) struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> Recent<K, V> {
    const GENERATION: usize = 2000;

    pub(super) fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= Self::GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<V> {
        let older = self.older.remove(key);
        self.newer.remove(key).or(older)
    }

    pub(super) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.newer.get_mut(key).or(self.older.get_mut(key))
    }
}

#[cfg(test)]
mod tests {
    use tallygate_view::page::Note;

    use super::*;

    fn notes(table: &Table) -> Vec<&str> {
        let sentences = table.notes.iter().filter_map(|note| match note {
            Note::Sentence(text) => Some(text.as_str()),
            _ => None,
        });
        sentences.collect()
    }

    #[test]
    fn a_long_timeline_keeps_the_latest_rows_in_any_order_and_counts_all() {
        let chain = Rc::new(Chain { log: "log".into(), machine: "m".into(), machine_number: 0 });
        let mut timeline = Timeline::default();
        for seq in (0..1000).map(|number| number * 7 % 1000) {
            let at = Time::from_timestamp_secs(seq as i64).unwrap();
            timeline.add(&Place { at, chain: chain.clone(), seq }, []);
        }
        let table = timeline.table("Rows", &[]);
        let receipts = table.rows.iter().map(|row| row[2].shown());
        assert!(receipts.eq((700..1000).map(|seq| format!("log:{seq}"))));
        assert!(notes(&table)[0].starts_with("These are the latest 300 of 1,000."));
    }

    #[test]
    fn full_groups_go_on_counting_known_keys_and_claim_no_exact_number() {
        let mut groups = Groups::<u32, u32, 400>::default();
        for key in (0..500).chain([399, 499]) {
            groups.entry(key, || 0).into_iter().for_each(|times| *times += 1);
        }
        assert_eq!(groups.foremost(|_, times| *times)[..2], [(&399, &2), (&0, &1)]);
        assert_eq!(groups.number(), "over 400");
    }
}
