//! What is staged follows restore, undo and redo, in every kind of repository.

use super::{assert_says, committed, index, paths, text, turn};
use crate::support::{Copy, Sandbox};

const FILES: &str = "mkdir in out; for file in in/partly in/gone in/mode out/far; do seq 20 > $file; done";

const STAGE_EVERY_WAY: &str = "
    sed -i s/^2$/staged/ in/partly; git add in/partly; sed -i s/^18$/unstaged/ in/partly
    git rm -q in/gone; chmod +x in/mode; ln -s partly in/link; : > in/empty; echo only staged > in/lost
    git add in/mode in/link in/empty in/lost; rm in/lost
    echo intended > in/intent; chmod +x in/intent; git add -N in/intent";

const FORGET: &str = "git reset -q --hard; git clean -qfd; git gc -q --prune=now";

/// Stages things in every way, makes git forget them, and goes there and back.
#[track_caller]
fn round_trip(sandbox: &Sandbox) {
    let state = || (sandbox.copy(), index(sandbox));
    sandbox.sh(STAGE_EVERY_WAY);
    let (id, staged, patch) = (sandbox.snapshot(), state(), sandbox.git(&["diff", "--cached"]));
    let blob = sandbox.git(&["rev-parse", ":./in/lost"]);
    sandbox.sh(&format!("{FORGET}; ! git cat-file -e {blob}"));
    let clean = state();

    assert_eq!(paths(&sandbox.json(&["restore", &id])["staged"]).len(), 7);
    assert_eq!(state(), staged);
    assert_eq!(sandbox.git(&["diff", "--cached"]), patch);
    sandbox.git(&["fsck", "--no-dangling"]);
    sandbox.ok(&["redo"]);
    assert_eq!(state(), clean);
    assert_eq!(sandbox.sh("find .. -name 'turnback-*' -o -name '*.lock' -path '*/.git/*'"), "");
}

#[test]
fn staged_state_of_every_kind_comes_back_after_git_has_pruned_it() {
    round_trip(&committed(FILES));
}

#[test]
fn in_a_sha256_repository() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("git init -q --object-format=sha256; {FILES}; git add .; git commit -qm first"));
    round_trip(&sandbox);
}

#[test]
fn with_a_split_index() {
    round_trip(&committed(&format!("git config core.splitIndex true; git config index.version 4; {FILES}")));
}

#[test]
fn in_a_sparse_checkout() {
    for kind in ["--sparse-index", "--no-sparse-index"] {
        let sandbox = committed(FILES);
        sandbox.git(&["sparse-checkout", "set", kind, "in"]);
        round_trip(&sandbox);
        assert_says(&sandbox.git(&["ls-files", "-v"]), "S out/far");
    }
}

#[test]
fn an_entry_outside_a_sparse_checkout_stays_outside() {
    let sandbox = committed(FILES);
    sandbox.git(&["sparse-checkout", "set", "in"]);
    let before = index(&sandbox);
    turn(&sandbox, "agent", "git rm -q --sparse --cached out/far");
    sandbox.ok(&["undo"]);
    assert_eq!(index(&sandbox), before);
}

#[test]
fn in_a_linked_worktree_whose_main_one_is_left_alone() {
    let mut sandbox = committed(FILES);
    sandbox.sh("git worktree add -q ../linked; echo main > in/partly; git add in/partly");
    let (main, main_id) = (index(&sandbox), sandbox.snapshot());
    let main_root = std::mem::replace(&mut sandbox.root, sandbox.dir.join("linked"));
    round_trip(&sandbox);
    sandbox.fails(&["restore", &main_id], 1, "missing_checkpoint");
    sandbox.root = main_root;
    assert_eq!(index(&sandbox), main);
}

#[test]
fn in_a_root_below_the_top_of_its_repository() {
    let sandbox = committed(FILES);
    let id = text(&sandbox.json(&["--root", "in", "snapshot"])["id"]);
    sandbox.sh("echo new > in/partly; echo new > out/far; git add -A");
    sandbox.ok(&["--root", "in", "restore", &id]);
    assert_eq!(sandbox.git(&["status", "--short"]), "M  out/far\n");
}

#[test]
fn before_the_first_commit() {
    let sandbox = Sandbox::with_git();
    turn(&sandbox, "agent", "echo a > a; git add a");
    sandbox.ok(&["undo"]);
    assert_eq!(index(&sandbox), "");
    sandbox.sh("git prune; rm .git/index");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.git(&["show", ":a"]), "a\n");
}

#[test]
fn conflict_stages_come_back_after_a_resolution() {
    let sandbox = committed("echo base > both; echo base > deleted");
    sandbox.sh("git switch -qc other; echo theirs | tee both deleted added; git add .; git commit -qm theirs
         git switch -q main; echo ours | tee both added; rm deleted; git add .; git commit -qm ours
         ! git merge other");
    let conflicted = (sandbox.copy(), index(&sandbox));
    assert_eq!(sandbox.git(&["ls-files", "--unmerged"]).lines().count(), 7);
    turn(&sandbox, "agent", "echo resolved | tee both added; rm deleted; git add -A");
    let resolved = (sandbox.copy(), index(&sandbox));

    sandbox.ok(&["undo"]);
    assert_eq!((sandbox.copy(), index(&sandbox)), conflicted);
    sandbox.git(&["gc", "-q", "--prune=now"]);
    sandbox.ok(&["redo"]);
    assert_eq!((sandbox.copy(), index(&sandbox)), resolved);
    sandbox.git(&["commit", "-qm", "merged"]);
}

#[test]
fn undo_takes_back_what_its_turn_staged_and_keeps_what_was_staged_later() {
    let sandbox = committed("seq 9 > a; echo old > b");
    turn(&sandbox, "agent", "sed -i s/2/agent/ a; git add a");
    sandbox.sh("sed -i s/8/user/ a; echo user > b; git add a b");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.git(&["show", ":a", ":b"]).replace('\n', " "), "1 2 3 4 5 6 7 user 9 user ");
    assert_eq!(sandbox.git(&["status", "--short"]), "M  a\nM  b\n");
}

#[test]
fn a_conflict_in_the_index_alone_is_refused_too() {
    let sandbox = committed("echo old > a; echo old > b");
    turn(&sandbox, "agent", "echo agent > a; git add a; git rm -q b");
    sandbox.sh("echo user > a; mkdir b; echo user > b/inner; git add a b; echo agent > a; rm -r b");
    let mine = index(&sandbox);
    assert_eq!(paths(&sandbox.fails(&["undo"], 3, "conflict")["paths"]), ["a", "b/inner"]);
    sandbox.ok(&["undo", "--overwrite"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
    sandbox.ok(&["redo"]);
    assert_eq!(index(&sandbox), mine);
}

#[test]
fn a_restore_of_some_paths_restages_only_those() {
    let sandbox = committed("echo old > a; echo old > b");
    let id = sandbox.snapshot();
    sandbox.sh("echo new | tee a b; git add a b");
    sandbox.ok(&["restore", &id, "a"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "M  b\n");
}

#[test]
fn a_staged_blob_over_the_size_limit_stays_staged() {
    let sandbox = committed("echo \"max_file_size = '1KiB'\" > .turnback.toml");
    let id = sandbox.snapshot();
    sandbox.sh("seq 1000 > large; echo small > small; git add .; rm large");
    assert_eq!(paths(&sandbox.json(&["restore", &id])["skipped"]), ["large"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "AD large\n");
}

#[test]
fn a_held_index_lock_is_a_refusal_and_is_left_alone() {
    let sandbox = committed("echo old > a");
    let id = sandbox.snapshot();
    sandbox.sh("echo new > a; git add a; echo theirs > .git/index.lock");
    let repository = Copy::of(&sandbox.root.join(".git"));
    assert_says(&text(&sandbox.fails(&["restore", &id], 3, "busy")["message"]), ".git/index.lock");
    sandbox.fails(&["restore", &id, "--dry-run"], 3, "busy");
    sandbox.snapshot();
    assert_eq!((sandbox.read("a"), Copy::of(&sandbox.root.join(".git"))), ("new\n".into(), repository));
}

#[test]
fn nothing_that_the_repository_names_is_run() {
    let sandbox = committed("echo old > a; echo '* filter=spy diff=spy' > .gitattributes");
    sandbox.sh("echo new > a; git add a; touch b; git add -N b");
    let id = sandbox.snapshot();
    sandbox.sh("git reset -q --hard; git prune; spy=.git/hooks/post-index-change; mkdir -p .git/hooks
         printf '#!/bin/sh\\ntouch ~/ran\\n' > $spy; chmod +x $spy
         for key in core.fsmonitor filter.spy.clean filter.spy.smudge diff.spy.textconv; do
             git config $key $PWD/$spy
         done");
    assert_eq!(paths(&sandbox.json(&["restore", &id])["staged"]), ["a", "b"]);
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn an_empty_file_is_kept_when_it_is_staged_after_an_intent_to_add() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("touch empty; git add -N empty");
    sandbox.snapshot();
    sandbox.git(&["add", "empty"]);
    let id = sandbox.snapshot();
    sandbox.sh("git read-tree --empty; git prune");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.git(&["status", "--short"]), "A  empty\n");
}
