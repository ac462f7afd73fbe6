//! What an auditor may be handed: damaged bundles, other keys, and key files in every form.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};
use tallygate_receipts::{Role, SigningKey};
use zip::ZipArchive;

use crate::fleet::{Fleet, KEYS, MONTH, UNPACKED, ZIP, name_of};
use crate::verdict::Verifier;

with_each_verifier!(
    a_stored_bundle_of_format_1_is_still_complete,
    a_bundle_that_was_cut_short_is_refused,
    a_flipped_byte_is_noticed_in_every_kind_of_file,
    a_signed_manifest_cannot_be_edited_and_no_file_added,
    a_manifest_of_the_wrong_shape_gets_an_error,
    a_bundle_without_bodies_is_complete,
    the_auditors_keys_count_and_not_the_bundles,
    a_key_file_may_come_out_of_any_program,
    a_bad_key_file_gets_an_error,
    no_machine_or_date_drops_out_of_a_key_file,
    a_key_files_dates_count_wherever_its_header_stands,
);

fn edit_manifest(fleet: &Fleet, edit: impl FnOnce(&mut Value)) {
    let file = fleet.path(UNPACKED).join("fleet.json");
    let mut manifest = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    edit(&mut manifest);
    fs::write(file, manifest.to_string()).unwrap();
}

/// Its files are never made again, since auditors keep such bundles for years.
fn a_stored_bundle_of_format_1_is_still_complete(verifier: Verifier) {
    let fleet = Fleet::small();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/fleet-bundle-1");
    for name in [ZIP, KEYS] {
        fs::copy(stored.join(name), fleet.path(name)).unwrap();
    }
    verifier.judge(&fleet, ZIP).is_complete();
}

fn a_bundle_that_was_cut_short_is_refused(verifier: Verifier) {
    let fleet = Fleet::small();
    let whole = fs::read(fleet.path(ZIP)).unwrap();
    for length in [0, 10, whole.len() / 2, whole.len() - 30] {
        fs::write(fleet.path(ZIP), &whole[..length]).unwrap();
        verifier.run(&fleet, ZIP, Some(KEYS)).exits(2).says("error");
    }
}

fn a_flipped_byte_is_noticed_in_every_kind_of_file(verifier: Verifier) {
    let fleet = Fleet::small();
    let whole = fs::read(fleet.path(ZIP)).unwrap();
    let mut archive = ZipArchive::new(File::open(fleet.path(ZIP)).unwrap()).unwrap();
    let kinds =
        "fleet.json fleet.note audit.html .receipts. .bodies. checkpoints policies/ digests/";
    for kind in kinds.split(' ') {
        let index = (0..archive.len()).find(|it| {
            let entry = archive.by_index(*it).unwrap();
            entry.name().unwrap().contains(kind) && entry.size() > 0
        });
        let entry = archive.by_index(index.unwrap()).unwrap();
        let mut damaged = whole.clone();
        damaged[(entry.data_start().unwrap() + entry.compressed_size() / 2) as usize] ^= 1;
        fs::write(fleet.path("damaged.zip"), damaged).unwrap();
        let ran = verifier.run(&fleet, "damaged.zip", Some(KEYS));
        assert!(matches!(ran.code, 1 | 2), "{kind}: {ran:#?}");

        let file = fleet.path(UNPACKED).join(entry.name().unwrap().split_once('/').unwrap().1);
        let sound = fs::read(&file).unwrap();
        let mut damaged = sound.clone();
        damaged[sound.len() / 2] ^= 1;
        fs::write(&file, damaged).unwrap();
        let ran = verifier.run(&fleet, UNPACKED, Some(KEYS));
        assert!(matches!(ran.code, 1 | 2), "{kind}, unpacked: {ran:#?}");
        fs::write(&file, sound).unwrap();
    }
}

fn a_signed_manifest_cannot_be_edited_and_no_file_added(verifier: Verifier) {
    let fleet = Fleet::small();
    let added = fleet.path(UNPACKED).join("note\u{1b}[2J.txt");
    fs::write(&added, "All is well.").unwrap();
    verifier.judge(&fleet, UNPACKED).has_only(&["altered"]).blames_only(&[]);
    assert!(!verifier.run(&fleet, UNPACKED, Some(KEYS)).stdout.contains('\u{1b}'));

    fs::remove_file(added).unwrap();
    edit_manifest(&fleet, |manifest| manifest["remarks"] = json!(["All is well."]));
    verifier.judge(&fleet, UNPACKED).has_only(&["altered"]).blames_only(&[]);
}

fn a_manifest_of_the_wrong_shape_gets_an_error(verifier: Verifier) {
    let edits: [fn(&mut Value); 5] = [
        |manifest| *manifest = json!([]),
        |manifest| manifest["v"] = json!(2),
        |manifest| manifest["since"] = json!("March"),
        |manifest| manifest["until"] = manifest["since"].clone(),
        |manifest| manifest["logs"][0]["first"] = json!("one"),
    ];
    let fleet = Fleet::small();
    let sound = fs::read(fleet.path(UNPACKED).join("fleet.json")).unwrap();
    for edit in edits {
        edit_manifest(&fleet, edit);
        verifier.run(&fleet, UNPACKED, Some(KEYS)).exits(2).says("error");
        fs::write(fleet.path(UNPACKED).join("fleet.json"), &sound).unwrap();
    }
}

fn a_bundle_without_bodies_is_complete(verifier: Verifier) {
    let fleet = Fleet::small();
    fleet.bundle(&["--no-bodies"]).exits(0);
    verifier.judge(&fleet, ZIP).is_complete();
}

fn the_auditors_keys_count_and_not_the_bundles(verifier: Verifier) {
    let fleet = Fleet::small();
    verifier.run(&fleet, ZIP, None).exits(0).says("keys came with the evidence");

    let keys = fleet.keys();
    let stranger = |role, file| SigningKey::make(role, &fleet.path(file)).unwrap().public();
    let (own, other) = (fleet.key(1).public(), stranger(Role::Machine, "machine.key"));
    fs::write(fleet.path(KEYS), keys.replace(&own.to_string(), &other.to_string())).unwrap();
    let verdict = verifier.judge(&fleet, ZIP);
    verdict.names(1, "silent", MONTH).has_only(&["bad_signature", "silent"]);

    fs::write(fleet.path(KEYS), keys).unwrap();
    fleet.strike_from_key_file("collector");
    let other = stranger(Role::Collector, "other.key");
    fs::write(fleet.path(KEYS), format!("{}{other}\n", fleet.keys())).unwrap();
    verifier.judge(&fleet, ZIP).has_only(&["altered", "no_digest"]).blames_only(&[]);
}

fn a_key_file_may_come_out_of_any_program(verifier: Verifier) {
    let fleet = Fleet::small();
    // It never shipped, so the verdict shows that its row was read, and its name.
    fleet.enrol(9, None, None);
    let keys = fleet.keys();
    let rows = |row: fn(&str, &str) -> String| -> String {
        let cells = keys.lines().skip(1).map(|line| Vec::from_iter(line.split(',')));
        cells.map(|cells| row(cells[0], cells[1])).collect()
    };
    let export = rows(|key, machine| format!("\"Doe, J\";\"{machine}\";\"{key}\"\r\n"));
    let export = format!("\u{feff}Devices\r\n\r\n\"User\";\"Device Name\";\"Key\"\r\n{export}");
    for file in [
        rows(|key, machine| format!("{key} {machine} Jo Doe\n\n")).into_bytes(),
        rows(|key, machine| format!("# a+b\n{key}, {machine}, jo\n")).into_bytes(),
        keys.replace(',', "\t").into_bytes(),
        export.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        export.into_bytes(),
    ] {
        fs::write(fleet.path(KEYS), file).unwrap();
        verifier.judge(&fleet, ZIP).has_only(&["silent"]).blames_only(&[name_of(9)]);
    }
}

fn a_bad_key_file_gets_an_error(verifier: Verifier) {
    let fleet = Fleet::small();
    let (keys, key) = (fleet.keys(), fleet.key(1).public().to_string());
    for file in [
        String::new(),
        keys.replace(&key, &key[..key.len() - 9]),
        keys.replace(&key, &key.replace("tallygate-", "tallygate-0")),
        keys.replace("dev-001,", "dev-001,last spring"),
    ] {
        fs::write(fleet.path(KEYS), file).unwrap();
        verifier.run(&fleet, ZIP, Some(KEYS)).exits(2).says(KEYS);
    }
}

/// Writes the key file, with the keys of the first three laptops for `<0>`, `<1>` and `<2>`, and
/// Windows-1252's letter for `é`.
fn write_keys(fleet: &Fleet, text: &str) {
    let with_key = |text: String, laptop| {
        text.replace(&format!("<{laptop}>"), &fleet.key(laptop).public().to_string())
    };
    let text = (0..3).fold(text.to_owned(), with_key);
    let parts = Vec::from_iter(text.split('é').map(str::as_bytes));
    fs::write(fleet.path(KEYS), parts.join(&0xe9)).unwrap();
}

fn no_machine_or_date_drops_out_of_a_key_file(verifier: Verifier) {
    let fleet = Fleet::small();
    let dated = "key,machine,person,enrolled_from,enrolled_until";
    for (file, line, cause) in [
        ("Asset,machine,key\n1041,a,<0>\n#1042,b,<1>\n", 3, "starts with `#`"),
        ("<0>\n# The rest<1>,b,bob\n", 2, "runs on from a comment"),
        ("key,machine,person\n<0>,\"a,ann\n<1>,b,bob\n", 2, "quote"),
        ("key,machine,person\n<0>,\"a,ann\n<1>,\"b\",bob\n", 2, "quote"),
        (&format!("{dated}\n<0>,\"a,ann,,2026-03-20"), 2, "quote"),
        ("<0>,a,ann<1>,b,bob\n", 1, "second key"),
        ("key,machine\n,a\n<1>,b\n", 2, "no key"),
        ("key,machine\nN/A,a\n<1>,b\n", 2, "key"),
        ("<0> <1>\n", 1, "second key"),
        ("\n\n<0>,<1>\n", 3, "second key"),
        ("key,machine,enrolled_to\n<0>,a,2026-03-20\n", 2, "`enrolled_until`"),
        ("key,machine,enroled_until\n<0>,a,2026-03-20\n", 2, "`enrolled_until`"),
        ("key,enrolled_until,enrolled_until\n<0>,,2026-03-20\n", 2, "`enrolled_until`"),
        ("key,machine,person\n<0>,a,ann,,2026-03-20\n", 2, "`enrolled_until`"),
        (&format!("{dated}\n<0>,a,2026-03-20\n"), 2, "`enrolled_until`"),
        ("<0>,a,ann,,3/20/26\n", 1, "`enrolled_until`"),
        ("<0> a ann 2026-03-20\n", 1, "`enrolled_until`"),
        (&format!("{dated}\n<0>,a,ann,,\n<0>,a,ann,,2026-03-20\n"), 3, "other names or dates"),
        (&format!("{dated}\n<0>,a,ann,2026-03-21,2026-03-20\n"), 2, "is before"),
        ("<0>,a,José\n", 1, "not UTF-8"),
        ("<0>, a, ann # ours\n", 1, "`#`"),
    ] {
        write_keys(&fleet, file);
        let refused = verifier.run(&fleet, ZIP, Some(KEYS)).exits(2);
        refused.says(&format!("{KEYS}, line {line}: ")).says(cause);
    }
    write_keys(&fleet, "key,Wer,Was\n<0>,ann,a\n");
    verifier.run(&fleet, ZIP, Some(KEYS)).exits(2).says("a header must name the columns");
}

fn a_key_files_dates_count_wherever_its_header_stands(verifier: Verifier) {
    let fleet = Fleet::small();
    let keys = fleet.keys();
    let collector = keys.lines().nth(1).unwrap().split(',').next().unwrap();
    let joined = "\u{feff}key,machine,enrolled_until\r\n";
    for file in [
        "# key, machine, person, enrolled_from, enrolled_until\n<1>, laptop-001, , , 2024-03-20\n",
        "# Ours, José\n#,key,machine,enrolled_until\n1,<1>,laptop-001,2024-03-20\n",
        "User;Host;Key;Enrolled until\nDoe, J;laptop-001;<1>;2024-03-20\n# <1>;was bob's\n",
        "key,host,Enrollment date,enrolled_until\n<1>,laptop-001,2024-03-25,2024-03-20\n",
        "key,machine,enrolled_until\n<1>\n<1>,laptop-001,2024-03-20\n<1>,laptop-001,2024-03-20\n",
        &format!("{joined}<0>,laptop-000,\r\n{joined}<1>,laptop-001,2024-03-20\r\n"),
    ] {
        write_keys(&fleet, &format!("{file}<0>\n<2>\n{collector}\n"));
        verifier.judge(&fleet, ZIP).has_only(&["not_enrolled"]).blames_only(&[name_of(1)]);
    }
}
