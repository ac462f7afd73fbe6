//! Git's files, cut short and with bytes changed.

use std::fs;

use tallygate_core::disk::Standing;

use crate::scratch::Scratch;

#[test]
fn no_damage_makes_unsaved_work_look_saved() {
    let scratch = Scratch::with(&["src/changed", "src/staged", "src/clean", "docs/a", "top"]);
    for round in 0..3 {
        scratch.write("src/clean", &"a line of text\n".repeat(20 + round));
        scratch.commit();
    }
    scratch.git("reset -q --hard HEAD~");
    scratch.git("gc -q");
    scratch.write("top", "again");
    scratch.commit();
    scratch.write("src/staged", "staged");
    scratch.git("add src/staged");
    scratch.write("src/changed", "changed");
    scratch.write("src/untracked", "untracked");
    let unsaved = scratch.status("").unwrap();
    assert_eq!(unsaved.iter().filter(|(_, standing)| *standing == Standing::Staged).count(), 1);

    let (mut random, mut doubts) = (fastrand::Rng::with_seed(1), 0);
    for command in ["status", "update-index --index-version 4", "pack-refs --all"] {
        scratch.git(command);
        let found = walkdir::WalkDir::new(&scratch.location.data).sort_by_file_name();
        let files = found.into_iter().map(|entry| entry.unwrap().into_path());
        for file in files.filter(|file| file.is_file()).collect::<Vec<_>>() {
            let sound = fs::read(&file).unwrap();
            // Objects are read-only.
            fs::remove_file(&file).unwrap();
            let is_read_in_parts = file.ends_with("index") || file.extension().is_some();
            for round in 0..sound.len().min(if is_read_in_parts { 200 } else { 10 }) {
                let (mut bytes, at) = (sound.clone(), random.usize(..sound.len()));
                match round % 4 {
                    0 => bytes.truncate(at),
                    1 => bytes[at] = 0xff,
                    _ => bytes[at] ^= 1 << random.u8(..8),
                }
                fs::write(&file, bytes).unwrap();
                scratch.checkout().inspect(|it| drop(it.committed(&scratch.path("src/clean"))));
                let Some(status) = scratch.status("") else {
                    doubts += 1;
                    continue;
                };
                for (path, _) in &unsaved {
                    let is_named = status.iter().any(|(other, _)| path.starts_with(other));
                    assert!(is_named, "{path:?}, with byte {at} of {file:?} damaged");
                }
            }
            fs::write(&file, sound).unwrap();
        }
    }
    assert!(doubts > 200, "{doubts}");
}
