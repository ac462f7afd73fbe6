//! The recipes that `make` would run.

mod makefile;

use std::collections::BTreeSet;

use tallygate_core::Question;
use tallygate_core::disk::Kind;

use super::Part;
use super::allowance::ITEM_BYTES;
use crate::programs::Started;
use crate::walk::Walker;
use crate::{marks, paths};
use makefile::Makefile;

const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

impl Walker<'_> {
    pub(crate) fn make(&mut self, started: &Started) {
        if self.remote {
            return;
        }
        let (args, folders) = (started.args, self.folders().to_vec());
        // `-j` may be followed by its number.
        let words = args.operands.iter().filter(|word| word.parse::<u32>().is_err());
        let (settings, goals): (Vec<&str>, Vec<&str>) = words.partition(|word| word.contains('='));
        let named: Vec<&str> = args.values("-f --file --makefile").collect();
        let output = self.read_on(started.name, &|walker| {
            let mut output = String::new();
            for folder in folders.iter().filter(|folder| !marks::has_marks(folder)) {
                let mut makefile = Makefile::new(folder, &settings);
                for name in if named.is_empty() { &NAMES[..] } else { &named } {
                    if makefile.read(walker, name, false) && named.is_empty() {
                        break;
                    }
                }
                makefile
                    .variables
                    .iter()
                    .for_each(|(name, value)| walker.scripts.note_setting(name, value));
                let mut made = BTreeSet::new();
                let goals: Vec<String> = match goals.is_empty() {
                    true => makefile.default_goal().into_iter().collect(),
                    false => goals.iter().map(|goal| (*goal).to_owned()).collect(),
                };
                for goal in goals {
                    output += &walker.make_target(&makefile, &goal, &mut made);
                }
                makefile.allowance.report(walker);
            }
            output
        });
        self.also_prints(&output);
    }

    fn make_target(
        &mut self,
        makefile: &Makefile,
        name: &str,
        made: &mut BTreeSet<String>,
    ) -> String {
        self.charge(name.len() + ITEM_BYTES + makefile.job_patterns.len());
        if self.halted {
            return String::new();
        }
        let Some((rule, stem)) = makefile.rule_for(name).filter(|_| made.insert(name.to_owned()))
        else {
            return String::new();
        };
        let file = paths::tidy(&paths::join(&makefile.folder, name));
        let is_file = !makefile.is_phony(name);
        // A file that is there, and depends on nothing, is never made again.
        if is_file
            && rule.needs.is_empty()
            && Kind::ask(self.facts, &file).is_ok_and(|it| it != Kind::Absent)
        {
            return String::new();
        }
        let part = Part { path: &rule.path, entry: name, text: &rule.lines.join("\n") };
        let made = std::cell::RefCell::new(made);
        self.read_part(part, &|walker, _| {
            let mut output = String::new();
            for need in &rule.needs {
                output += &walker.make_target(makefile, need, &mut made.borrow_mut());
            }
            let (writes, deletes) = (walker.effects.writes.len(), walker.effects.deletes.len());
            for line in makefile.commands(name, stem, rule) {
                output += &walker.run_line("make", &makefile.folder, &line);
            }
            // The file that a rule is for is its output.
            if is_file {
                let own =
                    walker.effects.writes[writes..].iter_mut().filter(|write| write.path == file);
                own.for_each(|write| write.keeps = true);
                let mut deleted = walker.effects.deletes.split_off(deletes);
                deleted.retain(|target| target.path != file || rule.needs.is_empty());
                walker.effects.deletes.append(&mut deleted);
            }
            output
        })
    }
}
