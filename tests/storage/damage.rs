//! What a user sees of damage, and the way on from it.

use std::fs;

use bstr::ByteSlice;
use serde_json::{Value, json};

use super::{KEEP_ONE, ids, noise, store_dir};
use crate::support::{Ran, Sandbox};

/// Flips a bit of some content wherever the store has it. Noise is stored as it is.
fn spoil(sandbox: &Sandbox, content: &[u8]) {
    let mut found = 0;
    for path in fs::read_dir(store_dir(sandbox)).unwrap().map(|file| file.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        for at in bytes.find_iter(&content[1000..1032]).collect::<Vec<_>>() {
            bytes[at] ^= 1;
            found += 1;
        }
        fs::write(path, bytes).unwrap();
    }
    assert!(found > 0);
}

fn incomplete(report: &Value) -> Vec<&str> {
    report["incomplete"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect()
}

#[test]
fn verify_names_what_damage_affects_and_repair_refills_what_it_can() {
    // In the main database, and in a segment.
    for padding in [0, 3 << 20] {
        let (sandbox, [lost, present]) = (Sandbox::new(), [1, 2].map(|seed| noise(seed, 20_000)));
        sandbox.write("padding", noise(0, padding));
        sandbox.write("dir/lost", &lost);
        sandbox.write("present", &present);
        sandbox.write("sound", "one");
        let first = sandbox.snapshot();
        sandbox.sh("rm dir/lost; echo two > sound");
        let second = sandbox.snapshot();
        assert!(sandbox.ok(&["verify"]).contains("all are sound"));
        spoil(&sandbox, &lost);
        spoil(&sandbox, &present);

        let ran = Ran::of(&mut sandbox.turnback(&["--json", "verify"]));
        assert_eq!(incomplete(&serde_json::from_str(&ran.stdout).unwrap()), [&first, &second]);
        assert_eq!(ran.error(1, "damaged")["paths"], json!(["dir/lost", "present"]));
        let ran = Ran::of(&mut sandbox.turnback(&["verify"]));
        assert!(ran.stdout.contains(&first[..10]) && ran.stderr.contains("verify --repair"), "{ran:?}");

        let repaired = sandbox.json(&["verify", "--repair"]);
        assert_eq!((incomplete(&repaired), &repaired["paths"]), (vec![&*first], &json!(["dir/lost"])));
        assert_eq!(incomplete(&sandbox.json(&["verify"])), [&first]);
        sandbox.ok(&["log"]);
        sandbox.ok(&["gc"]);
        let error = sandbox.fails(&["restore", &first], 1, "damaged");
        assert!(error["message"].as_str().unwrap().contains("turnback restore ID PATH"), "{error}");
        sandbox.sh("rm present");
        sandbox.ok(&["restore", &first, "sound", "present"]);
        assert_eq!(sandbox.read("sound"), "one");
        assert_eq!(fs::read(sandbox.root.join("present")).unwrap(), present);
    }
}

#[test]
fn a_snapshot_does_not_rely_on_what_is_known_to_be_damaged() {
    for finder in [&["verify"][..], &["cat", "ID", "file"]] {
        let (sandbox, content) = (Sandbox::new(), noise(1, 20_000));
        sandbox.write("file", &content);
        let old = sandbox.snapshot();
        spoil(&sandbox, &content);
        sandbox.fails(
            &Vec::from_iter(finder.iter().map(|it| if *it == "ID" { &*old } else { it })),
            1,
            "damaged",
        );
        let new = sandbox.snapshot();
        sandbox.sh("rm file");
        sandbox.ok(&["restore", &new]);
        assert_eq!(fs::read(sandbox.root.join("file")).unwrap(), content);
    }
}

#[test]
fn gc_deletes_nothing_from_a_damaged_store_and_stores_says_why() {
    let (sandbox, content) = (Sandbox::new(), noise(1, 20_000));
    sandbox.write("file", &content);
    let both = [sandbox.snapshot(), sandbox.snapshot()];
    spoil(&sandbox, &content);
    sandbox.fails(&KEEP_ONE, 1, "damaged");
    assert_eq!(ids(&sandbox), [&*both[1], &both[0]]);
    assert!(sandbox.ok(&["stores"]).contains("verify --repair"));
    assert_eq!(sandbox.json(&["verify", "--repair"])["set_aside"], json!(null));
    assert_eq!(sandbox.json(&["stores"])[0]["problem"], json!(null));
    assert_eq!(sandbox.json(&KEEP_ONE)["removed"], 1);
}

#[test]
fn a_zero_filled_store_harms_no_other_project_and_is_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo ours > a; mkdir ../other; echo theirs > ../other/a");
    sandbox.snapshot();
    let theirs = sandbox.json(&["-C", "../other", "snapshot"]);
    for path in fs::read_dir(store_dir(&sandbox)).unwrap().map(|file| file.unwrap().path()) {
        fs::write(&path, vec![0; path.metadata().unwrap().len() as usize]).unwrap();
    }
    for command in ["snapshot", "log", "undo", "gc", "verify"] {
        let error = sandbox.fails(&[command], 1, "damaged");
        assert!(error["message"].as_str().unwrap().contains("turnback verify --repair"), "{error}");
    }
    assert_eq!(sandbox.ok(&["-C", "../other", "cat", theirs["id"].as_str().unwrap(), "a"]), "theirs\n");
    sandbox.ok(&["-C", "../other", "snapshot"]);
    sandbox.ok(&["-C", "../other", "gc"]);
    assert_eq!(sandbox.json(&["stores"]).as_array().unwrap().len(), 2);

    let repaired = sandbox.json(&["verify", "--repair"]);
    let aside = std::path::Path::new(repaired["set_aside"].as_str().unwrap());
    assert_eq!(sandbox.ok(&["cat", &sandbox.snapshot(), "a"]), "ours\n");
    sandbox.ok(&["gc"]);
    assert!(aside.join("main.redb").exists() && sandbox.ok(&["stores"]).contains("set aside"));
    sandbox.ok(&["forget", "--store", aside.file_name().unwrap().to_str().unwrap()]);
    assert!(!aside.exists() && ids(&sandbox).len() == 1);
}

#[test]
fn repair_copes_with_any_one_file_missing_or_emptied() {
    for name in ["format", "main.redb", "segment-000001.redb", "lock", "upkeep"] {
        for harm in ["rm", ": >"] {
            let sandbox = Sandbox::new();
            sandbox.write("large", noise(0, 2_200_000));
            let id = sandbox.snapshot();
            sandbox.ok(&["gc"]);
            sandbox.sh(&format!("cd {}; test -f {name}; {harm} {name}", store_dir(&sandbox).display()));
            assert_eq!(
                sandbox.json(&["verify", "--repair"])["new_store"],
                name == "main.redb",
                "{harm} {name}"
            );
            sandbox.snapshot();
            assert_eq!(ids(&sandbox).contains(&id), name != "main.redb");
            assert_eq!(sandbox.json(&["verify"])["incomplete"], json!([]));
        }
    }
}

#[test]
fn a_repair_that_is_killed_can_be_run_again() {
    let (sandbox, content) = (Sandbox::new(), noise(1, 20_000));
    sandbox.write("file", &content);
    let id = sandbox.snapshot();
    spoil(&sandbox, &content);
    sandbox.sh("cp -a ../home ../saved");
    for step in (0..).step_by(11) {
        sandbox.sh("rm -r ../home; cp -a ../saved ../home");
        let ran =
            Ran::of(sandbox.turnback(&["verify", "--repair"]).env("TURNBACK_FAULT", format!("kill:{step}")));
        assert_eq!(sandbox.json(&["verify", "--repair"])["incomplete"], json!([]), "step {step}");
        assert_eq!(ids(&sandbox), [&*id]);
        if ran.code.is_some() {
            return assert!(step > 50);
        }
    }
}

#[test]
fn a_snapshot_does_not_rely_on_a_segment_that_was_deleted() {
    let sandbox = Sandbox::new();
    sandbox.write("large", noise(0, 3 << 20));
    sandbox.write("small", "text");
    sandbox.snapshot();
    let whole = sandbox.copy();
    fs::remove_file(store_dir(&sandbox).join("segment-000001.redb")).unwrap();
    assert!(sandbox.json(&["stores"])[0]["problem"].as_str().unwrap().contains("a segment is missing"));
    let ran = Ran::of(&mut sandbox.turnback(&["run", "--", "rm", "small", "large"]));
    assert!(ran.stderr.contains("verify --repair"), "{ran:?}");
    sandbox.ok(&["undo"]);
    assert!(sandbox.copy() == whole);
}
