//! Variables, and what `${…}` does to them.

use std::rc::Rc;

use super::Walker;
use super::conditions::fits;
use super::expand::Fields;
use crate::limits::MAX_PATH;
use crate::marks;
use crate::syntax::{Parameter, is_name};
use crate::trace::HARMLESS_START;

impl Walker<'_> {
    /// A variable's values: none if it is unset, and several for an array or `$@`.
    pub(crate) fn values(&mut self, name: &str) -> Rc<[String]> {
        let memory = Rc::clone(&self.state.memory);
        if let Some(variable) = memory.variables.get(name) {
            return Rc::clone(&variable.values);
        }
        let sole = |folders: &[String]| folders.first().filter(|_| folders.len() == 1).cloned();
        let value = match (name, name.parse::<usize>(), &memory.positional) {
            ("@" | "*", _, Some(words)) => return words.iter().skip(1).cloned().collect(),
            ("0" | "BASH_SOURCE", ..) if let Some(script) = self.scripts.file() => {
                Some(script.to_owned())
            }
            ("#", _, Some(words))
                if self.scripts.is_inside() && !words.iter().any(|it| marks::has_marks(it)) =>
            {
                Some(words.len().saturating_sub(1).to_string())
            }
            (_, Ok(at), Some(words)) => return words.get(at).cloned().into_iter().collect(),
            ("HOME", ..) => Some(self.home()),
            ("TALLYGATE_HOME", ..) => self.workspace().map(|workspace| workspace.gate_home.clone()),
            ("TMPDIR", ..) => {
                self.workspace().map(|it| it.tmpdir.clone()).filter(|it| !it.is_empty())
            }
            ("PWD", ..) => sole(&memory.folders),
            ("OLDPWD", ..) => memory.previous.as_deref().and_then(sole),
            ("$" | "?" | "#" | "!" | "RANDOM" | "BASHPID" | "PPID" | "UID" | "EUID", ..) => {
                Some(marks::plain(name))
            }
            _ => None,
        };
        [value.unwrap_or_else(|| marks::unknown(name))].into()
    }

    pub(super) fn push_parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        fields: &mut Fields,
    ) {
        let Parameter { prefix, name, subscript, operator, operand } = parameter;
        let subscript = subscript.as_ref().map(|word| self.text(word));
        let all = self.values(name);
        let is_spread = name == "@" || subscript.as_deref() == Some("@");
        let unknown = [marks::unknown(name)];
        let values = match subscript.as_deref().map(|at| (at, at.parse::<usize>())) {
            Some(("@" | "*", _)) => &all[..],
            None if matches!(name.as_str(), "@" | "*") => &all[..],
            None => all.get(..1).unwrap_or_default(),
            Some((_, Ok(at))) if !all.iter().any(|value| marks::has_marks(value)) => {
                all.get(at..at.saturating_add(1)).unwrap_or_default()
            }
            Some(_) => &unknown,
        };
        let is_blank = values.iter().all(|value| value.is_empty() && operator.starts_with(':'));
        // A script's default is what it does unless somebody says otherwise.
        let is_blank = is_blank
            || self.scripts.is_inside()
                && operator.ends_with(['-', '='])
                && !operand.is_empty()
                && *values == unknown
                && self.assigned(name).is_none()
                && !self.scripts.set(name);
        let is_open = values.iter().any(|value| marks::is_open(value));
        let values = match (prefix, operator.trim_start_matches(':')) {
            (None, _) if operator.is_empty() && operand.is_empty() => values.to_vec(),
            (None, "=") if is_blank && is_name(name) => {
                let value = self.text(operand);
                self.set(name, vec![value.clone()]);
                vec![value]
            }
            (None, "-") if is_blank => return self.push_word(operand, fields),
            // Whatever `TMPDIR` is where the command runs, it is as temporary as the usual folder.
            (None, "-") if name == "TMPDIR" && is_open && self.assigned(name).is_none() => {
                return self.push_word(operand, fields);
            }
            (None, "+") if !is_blank && !is_open => return self.push_word(operand, fields),
            (_, kind) => {
                let operand = self.text(operand);
                match (prefix, kind) {
                    (Some('#'), _) => vec![marks::plain("")],
                    (None, "+") if is_blank => Vec::new(),
                    (None, "+") => vec![marks::derived(&operand)],
                    (None, "") if is_open && is_short_part(&operand) => vec![marks::unknown("")],
                    (None, "-" | "=" | "?") => values.to_vec(),
                    (None, _) => values
                        .iter()
                        .map(|value| self.edited(value, operator, &operand, name))
                        .collect(),
                    _ => unknown.to_vec(),
                }
            }
        };
        if quoted && !is_spread {
            return self.push_value(&values.join(" "), true, fields);
        }
        for (at, value) in values.iter().enumerate() {
            if at > 0 {
                self.charge(size_of::<String>());
                fields.part();
            }
            self.push_value(value, quoted, fields);
        }
    }

    /// `value` without the start or end that matches a pattern. Other edits give an unknown.
    fn edited(&mut self, value: &str, operator: &str, pattern: &str, name: &str) -> String {
        // `${file%.md}` for each of `*.md`.
        if let Some(stem) =
            value.strip_suffix(pattern).filter(|_| operator == "%" && !pattern.contains('*'))
        {
            return stem.to_owned();
        }
        let is_plain = |text: &str| text.len() <= MAX_PATH && !marks::has_marks(text);
        if !operator.starts_with(['#', '%']) || !is_plain(value) || !is_plain(pattern) {
            return marks::unknown(name);
        }
        self.charge(value.len() * value.len() * pattern.len() / 16);
        let matches = |text: &str| !self.halted && fits(pattern, text);
        let mut cuts: Vec<_> =
            (0..=value.len()).filter_map(|at| value.split_at_checked(at)).collect();
        if matches!(operator, "##" | "%") {
            cuts.reverse();
        }
        let kept = cuts.into_iter().find_map(|(start, end)| match operator.starts_with('#') {
            true => matches(start).then_some(end),
            false => matches(end).then_some(start),
        });
        kept.unwrap_or(value).to_owned()
    }
}

/// Whether `${NAME:range}` takes too few characters to give a key away.
fn is_short_part(range: &str) -> bool {
    let length = range.split_once(':').map_or(range.trim().strip_prefix('-'), |(_, it)| Some(it));
    length.and_then(|length| length.trim().parse().ok()).is_some_and(|it: u32| it <= HARMLESS_START)
}
