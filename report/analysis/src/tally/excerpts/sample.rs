//! A bounded sample in which a large group cannot crowd out a small one.

use std::collections::{BTreeMap, BTreeSet};

/// Items in groups, which may have groups of their own. At each level the largest group gives way
/// first, and within the last the item of least rank does.
pub(super) struct Sample<Rank, T> {
    len: usize,
    items: BTreeMap<Rank, T>,
    groups: BTreeMap<u64, Self>,
    /// The size and the key of each group.
    by_size: BTreeSet<(usize, u64)>,
}

impl<Rank, T> Default for Sample<Rank, T> {
    fn default() -> Self {
        let (items, groups, by_size) = Default::default();
        Self { len: 0, items, groups, by_size }
    }
}

impl<Rank: Ord, T> Sample<Rank, T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// `path` has the key of the item's group at each level. No two items may share a rank.
    pub(super) fn add(&mut self, path: &[u64], rank: Rank, item: T) {
        self.len += 1;
        let Some((&key, below)) = path.split_first() else {
            self.items.insert(rank, item);
            return;
        };
        let group = self.groups.entry(key).or_default();
        self.by_size.remove(&(group.len, key));
        group.add(below, rank, item);
        self.by_size.insert((group.len, key));
    }

    pub(super) fn shrink_to(&mut self, len: usize) {
        while self.len > len {
            self.len -= 1;
            let Some((size, key)) = self.by_size.pop_last() else {
                self.items.pop_first();
                continue;
            };
            if size == 1 {
                self.groups.remove(&key);
            } else {
                self.groups.entry(key).or_default().shrink_to(size - 1);
                self.by_size.insert((size - 1, key));
            }
        }
    }

    pub(super) fn items(&self) -> Vec<&T> {
        self.items.values().chain(self.groups.values().flat_map(Self::items)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers as many items as each path has beside it, and counts those that stay.
    fn kept(limit: usize, offers: &[([u64; 2], usize)]) -> Vec<usize> {
        let mut sample = Sample::default();
        for &(path, items) in offers {
            for item in 0..items {
                sample.add(&path, item, path);
                sample.shrink_to(limit);
            }
        }
        let count = |path| sample.items().iter().filter(|item| ***item == path).count();
        offers.iter().map(|&(path, _)| count(path)).collect()
    }

    #[test]
    fn small_groups_stay_whole_and_large_ones_share_the_rest_in_any_order() {
        let mut offers = [([1, 1], 3), ([2, 1], 900), ([2, 2], 4), ([2, 3], 500), ([3, 1], 700)];
        assert_eq!(kept(103, &offers), [3, 23, 4, 23, 50]);
        offers.reverse();
        assert_eq!(kept(103, &offers), [50, 23, 4, 23, 3]);
    }

    #[test]
    fn a_group_keeps_its_items_of_highest_rank() {
        let mut sample = Sample::default();
        [2, 9, 4, 7].into_iter().for_each(|item| sample.add(&[1], item, item));
        sample.shrink_to(2);
        assert_eq!(sample.items(), [&7, &9]);
    }
}
