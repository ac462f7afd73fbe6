//! The commands that an awk program starts, and the files that it prints into.

use tallygate_catalogue::Meaning;

use super::Started;
use crate::inline::Language;
use crate::walk::Walker;

impl Walker<'_> {
    pub(super) fn awk(&mut self, started: &Started) {
        let Started { name, program, args, .. } = started;
        self.touch_operands(started, args.select(program.reads));
        let first =
            args.operands.first().copied().filter(|_| !args.has_any(Meaning::ReplacesFirst));
        for code in args.values("-e").chain(first) {
            self.aside(|walker| {
                walker.started_by(name, |walker| {
                    let output = walker.inline(name, code, Language::Awk, &[]);
                    walker.ended(output)
                })
            });
        }
        for file in args.values("-f --file") {
            if !self.remote {
                self.program_file(name, file, &[], Language::Awk);
            }
        }
    }
}
