//! Which cell of a key file's row holds what.

use tallygate_core::text::{among, one_line};
use tallygate_core::when;

use super::rows::{Row, has_key_id};
use super::{Enrolled, Refusal};
use crate::error::Error;
use crate::key::PublicKey;

const LONGEST_NAME: usize = 100;

/// Headings in lower case and without spaces or signs, the most telling first.
const MACHINE_HEADINGS: &str = "machine machinename devicename computername hostname device \
    computer host laptop name serialnumber serial assetname assettag asset";
const PERSON_HEADINGS: &str = "person username user owner assigneduser primaryuser primaryuserupn \
    userprincipalname fullname useremail emailaddress email employee employeename";
const FROM_HEADING: &str = "enrolledfrom";
const UNTIL_HEADING: &str = "enrolleduntil";
/// Someone who writes one of these may well mean the time in service.
const LIKE_DATE_HEADINGS: &str = "from since until to retired";
/// Exports say under these when a machine joined device management, which is another matter.
const MANAGEMENT_HEADINGS: &str = "enrolled enrolledat enrolledon enrolleddate enrolleddatetime \
    enrollmentdate enrolmentdate enrollmenttime enrollmentdatetime lastenrolled lastenrolleddate";

pub(super) struct Columns {
    headings: Vec<String>,
    key: usize,
    machine: Option<usize>,
    person: Option<usize>,
    enrolled_from: Option<usize>,
    enrolled_until: Option<usize>,
}

impl Columns {
    /// The order key, machine, person, if the key comes first.
    pub(super) fn by_position(key: usize) -> Option<Self> {
        let unnamed = Self::named(Vec::new(), key);
        (key == 0).then_some(Self { machine: Some(1), person: Some(2), ..unnamed })
    }

    /// `None` if the row names no column that is known.
    pub(super) fn of_header(header: &Row, key: usize) -> Option<Self> {
        Some(Self::named(headings_of(header), key)).filter(Self::knows_a_heading)
    }

    /// `None` unless the comment is a header, as `# key, machine, person` is.
    pub(super) fn of_comment(comment: &Row, key: usize) -> Option<Self> {
        // Tabs may only line the headings up, and the `#` may itself head a column of numbers.
        let mut headings = headings_of(comment);
        headings.retain(|heading| !heading.is_empty());
        match key.checked_sub(headings.iter().position(|heading| heading.ends_with("key"))?)? {
            0 => {}
            1 => headings.insert(0, String::new()),
            _ => return None,
        }
        let named = Some(Self::named(headings, key)).filter(Self::knows_a_heading)?;
        // A comment may describe the usual order in words of its own.
        let is_usual = named.machine.is_none_or(|it| it == 1)
            && named.person.is_none_or(|it| it == 2)
            && named.enrolled_from.or(named.enrolled_until).is_none();
        Some(match Self::by_position(key).filter(|_| is_usual) {
            Some(usual) => Self { headings: named.headings, ..usual },
            None => named,
        })
    }

    fn named(headings: Vec<String>, key: usize) -> Self {
        let find = |known: &str| {
            known.split(' ').find_map(|known| headings.iter().position(|heading| heading == known))
        };
        let [machine, person, enrolled_from, enrolled_until] =
            [MACHINE_HEADINGS, PERSON_HEADINGS, FROM_HEADING, UNTIL_HEADING].map(find);
        Self { headings, key, machine, person, enrolled_from, enrolled_until }
    }

    fn knows_a_heading(&self) -> bool {
        self.headings.iter().any(|heading| is_known(heading))
    }

    pub(super) fn read(&self, row: &Row) -> Result<Enrolled, Refusal> {
        // A key may have been appended to an export, whatever that one's columns are.
        if let [only] = &row.cells[..]
            && let Ok(key) = only.parse::<PublicKey>()
        {
            return Ok(key.into());
        }
        let key = self.key_of(row)?;
        self.refuse_unread_dates(row)?;
        let time = |column: Option<usize>| {
            let dated = |cell| {
                let what = format!("`{}` is no date such as 2026-03-01", one_line(cell, 40));
                when::dated(cell).ok_or(row.refused(what))
            };
            column.and_then(|column| row.cell(column)).map(dated).transpose()
        };
        let (enrolled_from, enrolled_until) =
            (time(self.enrolled_from)?, time(self.enrolled_until)?);
        if enrolled_until.is_some() && enrolled_until < enrolled_from {
            return Err(row.refused("its enrolled_until is before its enrolled_from"));
        }
        let (machine, person) = (name_in(row, self.machine)?, name_in(row, self.person)?);
        Ok(Enrolled { key, machine, person, enrolled_from, enrolled_until })
    }

    fn key_of(&self, row: &Row) -> Result<PublicKey, Refusal> {
        let lacking = || row.refused(format!("it has no key in column {}", self.key + 1));
        let key = row.cell(self.key).ok_or_else(lacking)?.parse();
        let key = key.map_err(|error: Error| row.refused(error.to_string()))?;
        if row.cells.iter().enumerate().any(|(at, cell)| at != self.key && has_key_id(cell)) {
            return Err(row.refused(
                "this row holds a second key; give each key a line of its own, and close any \
                 quote that runs on into the next line",
            ));
        }
        Ok(key)
    }

    /// A date that was meant to bound a machine's service must not be dropped, or taken for a name.
    fn refuse_unread_dates(&self, row: &Row) -> Result<(), Refusal> {
        for (column, cell) in row.cells.iter().enumerate() {
            if [self.enrolled_from, self.enrolled_until].contains(&Some(column))
                || self.is_extra(column)
            {
                continue;
            }
            // A machine's name may have a date in it.
            let words = if Some(column) == self.machine { 1 } else { usize::MAX };
            if let Some(date) =
                cell.splitn(words, [' ', ',', ';', '\t', '|']).find(|it| is_date(it))
            {
                return Err(row.refused(format!(
                    "the date {} is not in a column headed `enrolled_from` or `enrolled_until`; \
                     put it in one, or head its column `notes` to have it ignored",
                    one_line(date, 40)
                )));
            }
        }
        Ok(())
    }

    /// Whether the column's heading says that it is about something else.
    fn is_extra(&self, column: usize) -> bool {
        let is_of_service = |heading: &str| {
            (heading.starts_with("enr") || heading.contains("rolled"))
                && !among(MANAGEMENT_HEADINGS, heading)
                || among(LIKE_DATE_HEADINGS, heading)
        };
        ![self.machine, self.person].contains(&Some(column))
            && self.headings.get(column).is_some_and(|it| !it.is_empty() && !is_of_service(it))
    }
}

fn headings_of(header: &Row) -> Vec<String> {
    let plain = |cell: &str| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    if let [only] = &header.cells[..] {
        let words: Vec<String> = only.split_whitespace().map(plain).collect();
        let is_heading = |word: &String| word == "key" || is_known(word);
        // One cell is a title, unless it is headings with spaces between them.
        return if words.len() > 1 && words.iter().all(is_heading) { words } else { Vec::new() };
    }
    header.cells.iter().map(|cell| plain(cell)).collect()
}

fn is_known(heading: &str) -> bool {
    [MACHINE_HEADINGS, PERSON_HEADINGS, FROM_HEADING, UNTIL_HEADING]
        .iter()
        .any(|known| among(known, heading))
}

/// Also as a spreadsheet writes one, such as 3/20/26 or 20.03.2026, but not a version such as 15.1.2.
fn is_date(word: &str) -> bool {
    let day = word.split('T').next().unwrap_or(word);
    let parts: Vec<&str> = day.split(['-', '/', '.']).collect();
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    let is_year = |part: &str| part.len() == 4 && part.starts_with("20");
    matches!(parts[..], [first, _, last] if day.contains('/') || is_year(first) || is_year(last))
        && parts.iter().all(is_number)
}

fn name_in(row: &Row, column: Option<usize>) -> Result<Option<String>, Refusal> {
    let Some(name) = column.and_then(|column| row.cell(column)) else { return Ok(None) };
    if name.contains(char::REPLACEMENT_CHARACTER) {
        return Err(row.refused("a name is not UTF-8; save the file as UTF-8, or as CSV UTF-8"));
    }
    if among(name, "#") {
        return Err(row.refused("a name has a `#` in it; give a comment a line of its own"));
    }
    Ok(Some(one_line(name, LONGEST_NAME)))
}
