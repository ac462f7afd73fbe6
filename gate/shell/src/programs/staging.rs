//! What `git add` would bring into the repository.

use tallygate_core::exposure::{Among, Exposure, Outlet, Tree};

use super::Started;
use crate::trace::picking;
use crate::walk::Walker;
use crate::{marks, paths};

impl Walker<'_> {
    pub(super) fn stage(&mut self, started: &Started) {
        let args = started.args;
        if self.remote || args.has("-u --update") && args.operands.is_empty() {
            return;
        }
        let excluded = |spec: &&str| {
            [":!", ":^", ":(exclude)"].iter().find_map(|it| Some(spec.strip_prefix(it)?.to_owned()))
        };
        let left_out: Vec<String> = args.operands.iter().filter_map(excluded).collect();
        let mut specs: Vec<&str> =
            args.operands.iter().filter(|it| excluded(it).is_none()).copied().collect();
        if specs.is_empty() && (args.has("-A --all") || !left_out.is_empty()) {
            specs.push(":/");
        }
        let among = if args.has("-f --force") { Among::NotTracked } else { Among::Untracked };
        for spec in specs.into_iter().filter(|spec| marks::is_known(spec)) {
            let spec = match spec.strip_prefix(":/") {
                Some(rest) => paths::join(&self.top_of_repository(), rest),
                None => marks::active(spec),
            };
            let (folder, glob) = paths::split_known(&spec);
            let included = Some(marks::shown(glob).into_owned()).filter(|glob| !glob.is_empty());
            for path in self.absolute(folder).iter().filter(|path| !marks::has_marks(path)) {
                let only = picking(included.as_slice(), &left_out);
                let mut exposure = Exposure::default();
                (exposure.by, exposure.to) = ("git add".to_owned(), Outlet::Staged);
                exposure.tree =
                    Some(Tree { path: paths::tidy(path), only, among, ..Tree::default() });
                self.expose(exposure);
            }
        }
    }

    /// The project, if the shell is in it, and otherwise the shell's folder.
    pub(crate) fn top_of_repository(&mut self) -> String {
        let folder = self.folders().first().cloned().unwrap_or_default();
        let project = self.workspace().map(|workspace| workspace.project.clone());
        project.filter(|project| paths::below(&folder, project).is_some()).unwrap_or(folder)
    }
}
