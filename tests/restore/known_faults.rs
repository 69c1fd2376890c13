//! Kinds of fault that other checkpoint tools have shipped, each cut down to a small case.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use super::{User, assert_says, begin, committed, index, is_root, paths, text, turn};
use crate::support::{Copy, Ran, Sandbox};

fn store_size(sandbox: &Sandbox) -> u64 {
    sandbox.sh("du -sk ~ | cut -f1").trim().parse::<u64>().unwrap() << 10
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn files_ignored_by_a_later_rule_stay_when_the_restore_takes_the_rule_away() {
    let sandbox = Sandbox::with_git();
    let id = sandbox.snapshot();
    sandbox.sh("echo data/ > .gitignore; mkdir data; echo precious > data/set");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.sh("ls -A; cat data/set"), ".git\ndata\nprecious\n");
}

#[test]
fn files_ignored_at_the_checkpoint_stay_when_the_rule_has_gone_since() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("printf 'data/\\n*.log\\n' > .gitignore; mkdir data; echo precious > data/set");
    let id = sandbox.snapshot();
    sandbox.sh("rm .gitignore; echo new > data/new; echo later > later.log");
    let restored = sandbox.json(&["restore", &id]);
    assert_eq!(paths(&restored["changes"]), [".gitignore"]);
    assert_eq!(paths(&restored["skipped"]), ["data", "later.log"]);
    assert_eq!(sandbox.sh("cat data/set data/new later.log"), "precious\nnew\nlater\n");
}

#[test]
fn a_file_over_the_size_limit_stays_and_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.write(".turnback.toml", "max_file_size = '1KiB'");
    sandbox.write("large", "x".repeat(2000));
    let id = sandbox.snapshot();
    for change in ["echo more >> large", "echo small now > large"] {
        sandbox.sh(change);
        let before = sandbox.copy();
        assert_says(&sandbox.ok(&["restore", &id]), "Not covered:\n  large (larger than max_file_size)");
        assert_eq!(sandbox.copy(), before);
    }
}

#[test]
fn what_a_script_made_goes_and_redo_brings_it_back_whole() {
    let sandbox = Sandbox::new();
    let id = sandbox.snapshot();
    sandbox.sh("mkdir -p output/deep/empty; for n in $(seq 100); do echo $n > output/deep/$n; done");
    let filled = sandbox.copy();
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.copy(), Copy::default());
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.copy(), filled);
}

#[test]
fn undo_keeps_a_file_that_the_user_added_after_the_turn() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "old\n");
    turn(&sandbox, "agent", "echo new > a");
    sandbox.write("mine", "mine\n");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("cat a mine"), "old\nmine\n");
}

#[test]
fn undo_keeps_what_another_session_did() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo old > a; echo old > b");
    turn(&sandbox, "A", "echo A > a");
    turn(&sandbox, "B", "echo B > b");
    sandbox.ok(&["undo", "--session", "A"]);
    assert_eq!(sandbox.sh("cat a b"), "old\nB\n");

    // Turns that were never ended cannot be told apart.
    for (session, script) in [("A", "echo A2 > a"), ("B", "echo B2 > b")] {
        begin(&sandbox, session, script);
        sandbox.sh(script);
    }
    assert_eq!(paths(&sandbox.fails(&["undo", "--session", "A"], 3, "overlap")["paths"]), ["b"]);
    sandbox.ok(&["undo", "--session", "A", "--", "a"]);
    assert_eq!(sandbox.sh("cat a b"), "old\nB2\n");
}

/// Flips a bit wherever the store has the middle of `content`, which must not compress.
fn damage(sandbox: &Sandbox, content: &[u8]) {
    let (needle, mut found) = (&content[content.len() / 2..][..16], 0);
    for file in sandbox.sh("find ~ -name '*.redb'").lines() {
        let mut bytes = fs::read(file).unwrap();
        while let Some(at) = bstr::ByteSlice::find(&bytes[..], needle) {
            bytes[at] ^= 1;
            found += 1;
        }
        fs::write(file, bytes).unwrap();
    }
    assert_ne!(found, 0);
}

#[test]
fn damaged_content_is_an_error_before_any_file_is_written() {
    let (sandbox, content) = (Sandbox::new(), noise(20_000));
    sandbox.write("a", "old");
    sandbox.write("z", &content);
    let id = sandbox.snapshot();
    sandbox.sh("echo new > a; echo new > z; touch -d 2001-01-01 .");
    let before = sandbox.copy();
    damage(&sandbox, &content);

    sandbox.fails(&["restore", &id], 1, "damaged");
    assert_eq!(sandbox.copy(), before);
    assert_eq!(sandbox.sh("find . -maxdepth 0 -newermt 2002-01-01"), "", "not even a temporary file");
}

#[test]
fn a_damaged_copy_of_what_is_replaced_is_stored_anew_first() {
    let (sandbox, content) = (Sandbox::new(), noise(20_000));
    sandbox.write("a", "old");
    let id = sandbox.snapshot();
    sandbox.write("a", &content);
    sandbox.snapshot();
    damage(&sandbox, &content);

    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.read("a"), "old");
    sandbox.ok(&["redo"]);
    assert!(fs::read(sandbox.root.join("a")).unwrap() == content);
}

#[test]
fn a_commit_since_is_refused_unless_only_files_are_to_change() {
    let sandbox = committed("echo old > a");
    let id = sandbox.snapshot();
    sandbox.sh("echo new > a; git commit -qam second");
    let message = text(&sandbox.fails(&["restore", &id], 3, "head_mismatch")["message"]);
    sandbox.git(&["rev-parse", "HEAD", "HEAD~"]).lines().for_each(|commit| assert_says(&message, commit));
    assert_eq!(sandbox.read("a"), "new\n");

    let repository = Copy::of(&sandbox.root.join(".git"));
    sandbox.ok(&["restore", &id, "--allow-head-mismatch"]);
    assert_eq!(sandbox.read("a"), "old\n");
    assert_eq!(Copy::of(&sandbox.root.join(".git")), repository);
}

#[test]
fn a_staged_hunk_follows_restore_and_redo() {
    let sandbox = committed("seq 20 > a");
    let (id, clean) = (sandbox.snapshot(), index(&sandbox));
    sandbox.sh("sed -i s/^2$/staged/ a; git add a; sed -i s/^18$/unstaged/ a");
    let (staged, hunk) = (index(&sandbox), sandbox.git(&["diff", "--cached"]));
    sandbox.ok(&["restore", &id]);
    assert_eq!(index(&sandbox), clean);
    sandbox.ok(&["redo"]);
    assert_eq!((index(&sandbox), sandbox.git(&["diff", "--cached"])), (staged, hunk));
}

#[test]
fn a_moved_file_comes_back_and_its_new_directory_goes() {
    let sandbox = Sandbox::new();
    sandbox.write("A/f", "f");
    let id = sandbox.snapshot();
    sandbox.sh("mkdir B; mv A/f B/f");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.sh("find . -mindepth 1"), "./A\n./A/f\n");
}

#[test]
fn only_the_file_that_differs_is_touched_and_it_gets_the_present_time() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (0..1000).map(|number| format!("{}/{number}", number % 10)).collect();
    names.iter().for_each(|name| sandbox.write(name, name));
    sandbox.sh("touch -d 2001-01-01 */*");
    let id = sandbox.snapshot();
    sandbox.sh("echo changed > 0/0; touch -d 2002-01-01 0/0");
    let stamps = || {
        let all = names.iter().map(|name| sandbox.root.join(name).metadata().unwrap());
        all.map(|it| (it.mtime(), it.ino(), it.ctime(), it.ctime_nsec())).collect::<Vec<_>>()
    };
    let before = stamps();
    sandbox.ok(&["restore", &id]);
    let after = stamps();
    assert_eq!(after[1..], before[1..]);
    assert!(after[0].0 >= before[0].2);
}

#[test]
fn a_path_that_cannot_be_written_is_named_and_nothing_changes() {
    let sandbox = Sandbox::new();
    let user = User::of(&sandbox);
    user.sh("mkdir theirs; for file in a theirs/f z; do echo old > $file; done");
    let id = user.snapshot();
    user.sh("for file in a theirs/f z; do echo new > $file; done");
    // Only root can make a directory someone else's. Anyone can make one that cannot be entered.
    sandbox.sh(if is_root() { "chown -R 0 theirs" } else { "chmod 0 theirs" });
    let (code, kind, path) = if is_root() { (1, "io", "theirs/f") } else { (3, "in_the_way", "theirs") };

    for dry_run in [&["--dry-run"][..], &[]] {
        let error = user.turnback(&[&["restore", &id], dry_run].concat()).error(code, kind);
        assert_eq!(paths(&error["paths"]), [path]);
    }
    assert_eq!(sandbox.sh("chmod 755 theirs; ls -A; cat a theirs/f z"), "a\ntheirs\nz\nnew\nnew\nnew\n");
}

#[test]
fn every_change_of_type_restores_exactly_both_ways() {
    let kinds = [
        ("absent", ":"),
        ("file", "echo $1 > $1"),
        ("empty", "mkdir $1"),
        ("dir", "mkdir -p $1/sub; echo $1 > $1/sub/f"),
        ("link", "ln -s e $1"),
        ("dangling", "ln -s nowhere $1"),
    ];
    let sandbox = Sandbox::new();
    let mut states = Vec::new();
    for (side, moves) in [(0, "mkdir d; echo f > d/f"), (1, "mv d e; ln -s e d")] {
        sandbox.sh(&format!("rm -rf *-*; {moves}"));
        let pairs = kinds.iter().flat_map(|old| kinds.iter().map(move |new| [old, new]));
        sandbox.sh(&String::from_iter(
            pairs.map(|pair| format!("set {}-{}; {}\n", pair[0].0, pair[1].0, pair[side].1)),
        ));
        states.push((sandbox.snapshot(), sandbox.copy()));
    }
    for (id, copy) in &states {
        sandbox.ok(&["restore", id]);
        assert_eq!(sandbox.copy(), *copy);
    }
}

#[test]
fn edits_in_a_nested_repository_or_submodule_stay_and_are_reported() {
    let sandbox = committed(
        "git init -q ../lib; echo old > ../lib/f; git -C ../lib add f; git -C ../lib commit -qm lib
         git -c protocol.file.allow=always submodule -q add ../lib module",
    );
    sandbox.sh("git init -q nested; echo old > nested/f");
    let id = sandbox.snapshot();
    sandbox.sh("echo new > nested/f; echo new > module/f");
    let output = sandbox.ok(&["restore", &id]);
    assert_says(&output, "Not covered:\n  module (nested repository");
    assert_says(&output, "\n  nested (nested repository");
    assert_eq!(sandbox.sh("cat nested/f module/f"), "new\nnew\n");
}

#[test]
fn names_are_restored_byte_for_byte() {
    let sandbox = Sandbox::with_git();
    for name in ["文档/说明.md".as_bytes(), b"bad\xff/\xff", b"new\nline", b"-rf", &[b'n'; 255]] {
        sandbox.write(OsStr::from_bytes(name), name);
    }
    sandbox.git(&["add", "-A"]);
    let (id, before) = (sandbox.snapshot(), (sandbox.copy(), index(&sandbox)));
    sandbox.sh("git rm -qrf .");
    assert_eq!(sandbox.copy(), Copy::default());
    sandbox.ok(&["restore", &id]);
    assert_eq!((sandbox.copy(), index(&sandbox)), before);
}

#[test]
fn bytes_and_modes_are_those_that_were_on_disk_whatever_git_would_convert() {
    let sandbox = committed("printf '* text=auto\\n*.bin filter=lfs -text\\n' > .gitattributes");
    sandbox.sh("git config filter.lfs.clean 'touch ~/filtered; echo pointer'
         git config filter.lfs.smudge 'touch ~/filtered; cat'
         printf 'one\\r\\ntwo\\r\\n' > crlf; echo payload > large.bin; mkdir empty
         echo run > script; chmod 755 script; echo key > key; chmod 600 key
         git add -A");
    let (id, before) = (sandbox.snapshot(), sandbox.copy());
    sandbox.sh("git reset -q --hard; rmdir empty; rm ~/filtered");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.copy(), before);
    assert!(!sandbox.home.join("filtered").exists());
    assert_eq!(sandbox.git(&["show", ":large.bin", ":crlf"]), "pointer\none\ntwo\n");
}

#[test]
fn a_large_database_that_changes_a_little_costs_little() {
    let (sandbox, mut database) = (Sandbox::new(), noise(16 << 20));
    sandbox.write("database", &database);
    sandbox.snapshot();
    let first = store_size(&sandbox);
    let mut id = String::new();
    for turn in 1..=5 {
        database.splice(turn << 21..(turn << 21) + 100, [turn as u8; 130]);
        sandbox.write("database", &database);
        id = sandbox.snapshot();
    }
    let growth = store_size(&sandbox) - first;
    assert!(growth < 4 << 20, "five turns added {growth} bytes");
    assert!(sandbox.turnback(&["cat", &id, "database"]).output().unwrap().stdout == database);
}

#[test]
fn of_eight_snapshots_at_once_seven_succeed_when_one_is_killed() {
    let sandbox = committed("for n in $(seq 50); do echo $n > $n; done");
    let start = |number: usize| {
        let mut command = sandbox.turnback(&["--json", "snapshot", "--session", &number.to_string()]);
        command.envs((number == 0).then_some(("TURNBACK_FAULT", "kill:6")));
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let outputs = std::array::from_fn::<_, 8, _>(start).map(|child| child.wait_with_output().unwrap());
    assert_eq!(outputs.each_ref().map(|output| output.status.code())[..2], [None, Some(0)]);
    for output in &outputs[1..] {
        let id = text(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["id"]);
        assert_eq!(sandbox.ok(&["ls", &id]).lines().count(), 50);
    }
    sandbox.snapshot();
    assert_eq!(sandbox.sh("find . -name '*.lock'"), "");
}

#[test]
fn a_snapshot_changes_nothing_in_the_worktree_or_the_repository() {
    let sandbox = committed("echo old > a; echo same > b");
    sandbox.sh("echo staged > a; git add a; echo new > c; git add -N c; touch b");
    let everything = || sandbox.sh("find . -printf '%p %i %s %m %T@ %C@\\n' | sort");
    let before = everything();
    for command in ["snapshot", "snapshot", "status", "diff", "log"] {
        sandbox.ok(&[command]);
    }
    assert_eq!(everything(), before);
}

#[test]
fn a_symlink_that_became_a_directory_leads_nowhere_outside() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir ../outside; echo outside > ../outside/child; ln -s ../outside d");
    let (id, before) = (sandbox.snapshot(), sandbox.copy());
    let outside = Copy::of(&sandbox.dir.join("outside"));
    sandbox.sh("rm d; mkdir d; echo inside > d/child");

    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.copy(), before);
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.read("d/child"), "inside\n");
    assert_eq!(Copy::of(&sandbox.dir.join("outside")), outside);
}

#[test]
fn the_home_directory_is_refused_with_the_way_to_insist() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.join("notes"), "mine").unwrap();
    let in_home = |args: &[&str]| Ran::of(sandbox.turnback(args).arg("--json").current_dir(&sandbox.home));

    in_home(&["snapshot"]).error(3, "broad_root");
    assert!(Ran::of(sandbox.turnback(&["snapshot"]).current_dir(&sandbox.home)).stderr.contains("--root"));
    let id = in_home(&["--root", ".", "snapshot"]).json()["id"].take();
    let listed = in_home(&["--root", ".", "ls", id.as_str().unwrap()]).json();
    assert_eq!(listed, serde_json::json!([{ "path": ".gitconfig" }, { "path": "notes" }]));
}
