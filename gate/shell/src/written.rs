//! The text that a command line writes to files, where the line itself holds that text.

use tallygate_core::Facts;
use tallygate_core::effects::Target;
use tallygate_core::form::Form;

use crate::walk::Walker;
use crate::{marks, tools};

/// Each write of a shell command, in order, with its text if that is known: that of `echo`, `printf`
/// or a heredoc, written by a redirect or by `tee`.
pub fn texts_written(form: &Form<'_>, facts: &mut dyn Facts) -> Vec<(Target, Option<String>)> {
    let mut walker = Walker::new(&form.call.cwd, facts);
    walker.texts = Some(Default::default());
    tools::enter_folder(&mut walker, form);
    tools::run_commands(&mut walker, form);
    let mut texts = walker.texts.unwrap_or_default();
    let writes = walker.effects.writes.into_iter().enumerate();
    writes.map(|(position, target)| (target, texts.remove(&position))).collect()
}

impl Walker<'_> {
    /// Notes a command's output as the text of the writes that it has listed, from `first` on.
    pub(crate) fn note_output(&mut self, first: usize, output: &str) {
        let Some(texts) = self.texts.as_mut().filter(|_| marks::is_known(output)) else { return };
        for (position, target) in self.effects.writes.iter().enumerate().skip(first) {
            if matches!(target.by.as_str(), ">" | ">>" | "tee") {
                texts.entry(position).or_insert_with(|| marks::shown(output).into_owned());
            }
        }
    }
}
