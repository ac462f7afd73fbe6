//! Tools that do what a command or a database's client does, and so have the same effects.

use tallygate_core::branches::{Branching, Push, UNKNOWN};
use tallygate_core::effects::Run;
use tallygate_core::form::{Form, Role};

use super::{local_path, run};
use crate::programs::statements::{Dialect, statements};
use crate::walk::Walker;

pub(super) fn read(walker: &mut Walker, form: &Form<'_>) {
    for words in form.equivalent_commands().filter(|words| !words.is_empty()) {
        let words: Vec<String> = words.iter().map(|word| local_path(walker, form, word)).collect();
        run(walker, &words.iter().map(String::as_str).collect::<Vec<_>>());
    }
    run_sql(walker, form);
    change_branches(walker, form);
}

/// A commit that a tool makes on a server changes the branch there as a push does.
fn change_branches(walker: &mut Walker, form: &Form<'_>) {
    let refspec =
        |name: &str| format!("HEAD:refs/heads/{}", name.trim().trim_start_matches("refs/heads/"));
    let mut push = Push::default();
    push.refspecs = form.texts(Role::Branch).map(refspec).collect();
    if !push.refspecs.is_empty() {
        UNKNOWN.clone_into(&mut push.remote);
        let mut branching = Branching::default();
        (branching.folders, branching.push) = (vec![UNKNOWN.to_owned()], Some(push));
        let mut tool = Run::new(&form.call.tool, Vec::new());
        tool.branching = Some(branching.into());
        walker.list_run(tool);
    }
}

fn run_sql(walker: &mut Walker, form: &Form<'_>) {
    let mut all = Vec::new();
    for source in form.texts(Role::Sql).chain(form.keys(Role::Statement).map(|key| key.name)) {
        walker.charge(source.len());
        // The tool does not tell its dialect, and MySQL has comments and escapes of its own.
        let [standard, mysql] =
            [Dialect::Standard, Dialect::Mysql].map(|dialect| statements(source, dialect));
        let differs = mysql != standard;
        all.extend(standard);
        all.extend(mysql.into_iter().filter(|_| differs));
    }
    if !all.is_empty() {
        all.dedup();
        let mut client = Run::new(&form.call.tool, Vec::new());
        client.statements = all;
        walker.list_run(client);
    }
}
