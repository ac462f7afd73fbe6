//! Any command line is read without a crash, and reads the same again from its recorded facts.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use tallygate_core::{Effects, NoAnswer, Recorder};
use tallygate_fuzz::scripts::{call_of, form_of};
use tallygate_shell::effects_of;

fuzz_target!(|command: &str| {
    let call = call_of(command);
    let form = form_of(&call);
    let mut disk = |name: &str, subject: &str| match (name, subject.len() % 4) {
        ("workspace", _) => Ok(json!({ "project": "/h/p", "home": "/h", "temp": ["/tmp"] })),
        ("real", 1..) => Ok(json!(subject)),
        ("kind", kind @ 1..) => Ok(json!(["absent", "file", "folder"][kind - 1])),
        ("glob", 1..) => Ok(json!(["/h/p/a", "/h/p/-é b"])),
        _ => Err(NoAnswer::unknown(name, subject)),
    };
    let mut recorder = Recorder::new(&mut disk);
    let effects = effects_of(&form, &[], &mut recorder);
    assert_eq!(effects_of(&form, &[], &mut recorder.finish()), effects);
    assert_eq!(serde_json::from_value::<Effects>(json!(effects)).ok(), Some(effects));
});
