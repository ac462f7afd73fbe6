//! Files of public keys, and what a key that is given has to have signed.
#![allow(clippy::unwrap_used)]

use std::fs;

use serde_json::json;
use tallygate_tests::Sandbox;

/// A machine that has shipped one call to `bucket`, and its key.
fn shipped() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.call("Read", json!({ "file_path": "README.md" })).exits(0);
    sandbox.tallygate(&["report", "ship", "bucket"]).exits(0);
    let key = key_of(&sandbox);
    (sandbox, key)
}

fn key_of(sandbox: &Sandbox) -> String {
    sandbox.tallygate(&["checkpoint", "--public-key"]).exits(0).stdout.trim().to_owned()
}

#[test]
fn a_key_that_signed_nothing_is_a_finding() {
    let (sandbox, key) = shipped();
    sandbox.write("project/keys", key);
    let commands = [["verify", "--key"], ["report", "--keys"], ["replay", "--keys"]];
    let run = |[command, flag]: [&str; 2]| sandbox.tallygate(&[command, flag, "keys"]);
    commands.into_iter().for_each(|command| drop(run(command).exits(0)));

    let note = sandbox.tallygate(&["checkpoint"]).exits(0).stdout;
    fs::remove_dir_all(sandbox.store().join("checkpoints")).unwrap();
    for command in commands {
        run(command).exits(1).says("no checkpoint by a given key");
    }
    sandbox.tallygate(&["verify"]).exits(0).says("not anchored");
    sandbox.write("project/kept.note", note);
    sandbox.tallygate(&["verify", "--key", "keys", "--checkpoint", "kept.note"]).exits(0);
}

#[test]
fn a_shipped_log_that_has_lost_its_checkpoints_is_a_finding() {
    let (sandbox, key) = shipped();
    sandbox.write("project/keys", key);
    let log = sandbox.receipts("call")[0]["log"].as_str().unwrap().to_owned();
    let notes = sandbox.project.join(format!("bucket/evidence/v1/log={log}/checkpoints"));
    fs::remove_dir_all(notes).unwrap();
    for command in [&["report"][..], &["report", "publish"], &["replay"]] {
        sandbox.tallygate(&[command, &["bucket", "--keys", "keys"]].concat()).exits(1);
    }
}

#[test]
fn verify_and_the_report_read_a_key_file_however_it_was_saved() {
    let (sandbox, key) = shipped();
    let other = key_of(&Sandbox::new());
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        format!("# key, machine, person\n{key}, laptop 7, Zoë Doe\n").into_bytes(),
        format!("key,machine,person\n{key},laptop 7,Zoë Doe\n{other},spare,\n").into_bytes(),
        format!("\u{feff}\"Key\";\"Machine\";\"Person\"\r\n\"{key}\";\"laptop 7\";\"Zoë Doe\"\r\n")
            .into_bytes(),
        format!("{key},laptop 7,Zoë Doe,macOS 15.1.2\n\n,,,,\n").into_bytes(),
        format!("key,Employee,Asset\n{key},Zoë Doe,laptop 7\n").into_bytes(),
        format!("# key, person, machine\n{key}, Zoë Doe, laptop 7\n").into_bytes(),
        format!("# key, machine, who has it\n{key},   \"laptop 7\", Zoë Doe\n").into_bytes(),
        format!("# key\t\t\tmachine\tperson\n{key}\tlaptop 7\tZoë Doe\n").into_bytes(),
        format!("#,key,machine,person\n1,{key},laptop 7,Zoë Doe\n").into_bytes(),
        format!("{key}\n{key},laptop 7,Zoë Doe\n{key}\n").into_bytes(),
        format!("key,host,user,Notes\n{key},laptop 7,Zoë Doe,\"new\n2026-03-01\"\n").into_bytes(),
        format!("{key}\tlaptop 7\tZoë Doe\n{other} spare\n").into_bytes(),
        format!("Devices\n\nUser,Model,Device Name,Key\nZoë Doe,\"Air, 13\",laptop 7,{key}\n")
            .into_bytes(),
        format!("Device Name,User,key\nlaptop 7,Zoë Doe,{key}\n{other}\n").into_bytes(),
        utf16(format!("\u{feff}key,machine,person\r\n{key},laptop 7,Zoë Doe\r\n")),
    ] {
        let shown = String::from_utf8_lossy(&file).into_owned();
        sandbox.write("project/fleet.csv", file);
        sandbox.tallygate(&["verify", "--key", "fleet.csv"]).exits(0).says("anchored to");
        let args = ["report", "bucket", "--keys", "fleet.csv", "--format", "json"];
        let report = sandbox.tallygate(&args).exits(0).json();
        let names = [&report["machines"][0]["name"], &report["people"][0]["name"]];
        assert_eq!(names, ["laptop 7", "Zoë Doe"], "{shown}");
    }
}

#[test]
fn a_row_without_a_sound_key_is_refused_by_its_line() {
    let (sandbox, key) = shipped();
    let cut = &key[..key.len() - 4];
    for (file, complaint) in [
        (format!("{cut},first\n{key},second\n"), "line 1: not a Tallygate key"),
        (format!("key,machine\n\n{key},first\n{cut},second\n"), "line 4: not a Tallygate key"),
        (format!("key,machine\n{key},first\n,second\n"), "line 3: it has no key"),
        (format!("key,Enrolled From\n{key},3/1/26\n"), "line 2: `3/1/26` is no date"),
        (
            format!("key,enrolled_from,enrolled_until\n{key},2026-03-02,2026-03-01\n"),
            "line 2: its enrolled_until is before",
        ),
        (format!("first,{key}\n"), "a header must name the columns"),
    ] {
        sandbox.write("project/fleet.csv", file);
        sandbox.tallygate(&["verify", "--key", "fleet.csv"]).exits(2).says(complaint);
        sandbox.tallygate(&["report", "--keys", "fleet.csv"]).exits(2).says(complaint);
    }
    sandbox.tallygate(&["verify", "--key", "/dev/zero"]).exits(2).says("over 64 MiB");
}

#[test]
fn a_key_counts_only_in_the_role_that_its_name_gives_it() {
    let (sandbox, key) = shipped();
    let made =
        |args: &[&str]| sandbox.tallygate(&[&["fleet", "keygen"], args].concat()).exits(0).stdout;
    let (collector, releaser) = (made(&["collector.key", "--collector"]), made(&["release.key"]));
    sandbox.write("project/keys", format!("{key}\n{collector}{releaser}"));
    let report = sandbox.tallygate(&["report", "bucket", "--keys", "keys", "--format", "json"]);
    assert_eq!(report.exits(0).json()["fleet"]["logs"].as_array().unwrap().len(), 1);

    sandbox.write("project/collector.pub", collector);
    sandbox.tallygate(&["verify", "--key", "collector.pub"]).exits(2).says("no machine's key");
    let sync = ["fleet", "sync", "bucket", "--trust", "collector.pub", "--to", "managed.toml"];
    sandbox.tallygate(&sync).exits(2).says("may not sign releases");
}

#[test]
fn a_machine_that_is_out_of_service_is_not_silent() {
    let (sandbox, key) = shipped();
    let retired = key_of(&Sandbox::new());
    for (until, code) in [("2020-01-01", 0), ("", 1)] {
        let file = format!("Key;Enrolled until;Machine\r\n{key};;new\r\n{retired};{until};old\r\n");
        sandbox.write("project/keys", file);
        sandbox
            .tallygate(&["report", "bucket", "--keys", "keys", "--silent-after", "1d"])
            .exits(code);
        sandbox.tallygate(&["verify", "bucket", "--key", "keys"]).exits(code);
    }
}

#[test]
fn a_checkpoint_is_read_in_utf_16_and_two_in_one_file_are_refused() {
    let (sandbox, _) = shipped();
    let note = sandbox.tallygate(&["checkpoint"]).exits(0).stdout;
    let verify = |bytes: &[u8]| {
        sandbox.write("project/kept.note", bytes);
        sandbox.tallygate(&["verify", "--checkpoint", "kept.note"])
    };
    let saved = format!("\u{feff}{}", note.replace('\n', "\r\n"));
    verify(&Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes)))
        .exits(0)
        .says("the given checkpoint holds");
    verify(note.repeat(2).as_bytes()).exits(2).says("holds two or more");
    let (text, signature) = note.split_once('—').unwrap();
    let in_windows_1252 = [text.as_bytes(), b"\x97", signature.as_bytes()].concat();
    verify(&in_windows_1252).exits(2).says("save it as UTF-8");
}

#[test]
fn a_spare_release_key_on_the_same_line_is_not_dropped() {
    let sandbox = Sandbox::new();
    let made = |file| sandbox.tallygate(&["fleet", "keygen", file]).exits(0).stdout;
    sandbox.write("project/keys", format!("{} {}", made("a.key").trim(), made("b.key")));
    let sync = ["fleet", "sync", "bucket", "--trust", "keys", "--to", "managed.toml"];
    sandbox.tallygate(&sync).exits(2).says("line 1: this row holds a second key");
}
