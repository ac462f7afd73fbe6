//! Plausible answers about a disk that does not exist.

use fastrand::Rng;
use serde_json::Value;
use tallygate_core::disk::{
    Branch, FilesIn, Kind, Matches, RealPath, Standing, Unsaved, Work, Workspace,
};
use tallygate_core::{Answer, Call, Facts, NoAnswer, Question};

pub(super) struct MadeUpDisk<'a> {
    pub(super) call: &'a Call,
    pub(super) home: &'a str,
    pub(super) rng: &'a mut Rng,
}

impl Facts for MadeUpDisk<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        match name {
            Workspace::NAME => Workspace::reply(Ok(Workspace {
                project: self.call.cwd.clone(),
                home: self.home.to_owned(),
                temp: vec!["/tmp".into()],
                gate_home: format!("{}/.tallygate", self.home),
                ..Workspace::default()
            })),
            Branch::NAME => Ok(if self.rng.u8(..5) == 0 { "main" } else { "topic" }.into()),
            RealPath::NAME => Ok(subject.into()),
            FilesIn::NAME => FilesIn::reply(Ok(Vec::new())),
            Matches::NAME => Matches::reply(Ok(vec![subject.replace('*', "one")])),
            Kind::NAME => Kind::reply(Ok(match subject.rsplit_once('/').unwrap_or_default().1 {
                name if name.ends_with(".sh") => Kind::Script,
                name if name.contains('.') => Kind::File,
                _ => Kind::Folder,
            })),
            Unsaved::NAME => Unsaved::reply(Ok(self.unsaved(subject))),
            _ => Err(NoAnswer::unknown(name, subject)),
        }
    }
}

impl MadeUpDisk<'_> {
    /// One time in five there is work that no commit holds.
    fn unsaved(&mut self, subject: &str) -> Option<Work> {
        let path = serde_json::from_str::<Unsaved>(subject).ok()?.path;
        (self.rng.u8(..5) == 0).then_some(Work { path, standing: Standing::Changed })
    }
}
