//! A restore on another HEAD is refused, and the commands in the refusal work as they are printed.

use super::{assert_says, begin, committed, index, text, turn};
use crate::support::{Ran, Sandbox, TURNBACK};

#[track_caller]
fn refusal(sandbox: &Sandbox, args: &[&str]) -> String {
    let before = (sandbox.copy(), index(sandbox));
    let message = text(&sandbox.fails(args, 3, "head_mismatch")["message"]);
    assert_eq!((sandbox.copy(), index(sandbox)), before);
    message
}

/// Runs the commands under the line that starts with `title`.
#[track_caller]
pub fn follow(sandbox: &Sandbox, message: &str, title: &str) {
    let after_title = message.lines().skip_while(|line| !line.starts_with(title)).skip(1);
    let commands: Vec<_> = after_title.take_while(|line| line.starts_with("  ")).collect();
    assert!(!commands.is_empty(), "{message}");
    sandbox.sh(&format!("turnback() {{ '{TURNBACK}' \"$@\"; }}\n{}", commands.join("\n")));
}

#[test]
fn the_refusal_lists_the_commits_between_and_the_way_back_loses_nothing_staged() {
    let sandbox = committed("echo old > a");
    let id = sandbox.snapshot();
    sandbox.sh("for n in two three; do echo $n > a; git commit -qam \"make it $n\"; done");
    sandbox.sh("echo only staged > a; git add a; echo three > a");
    let message = refusal(&sandbox, &["restore", &id]);
    let commits = sandbox.git(&["log", "-2", "--format=  %h %s"]);
    assert_says(&message, &format!("Commits made since:\n{commits}"));

    follow(&sandbox, &message, "Or ");
    assert_eq!(sandbox.sh("git log --format=%s; git status --short; cat a"), "first\nold\n");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.git(&["show", ":a"]), "only staged\n");
}

#[test]
fn a_turn_that_committed_can_be_undone_with_or_without_its_commit() {
    for (title, outcome) in [("Nothing was changed", "second\nfirst\n M a\nold\n"), ("Or ", "first\nold\n")] {
        let sandbox = committed("echo old > a");
        turn(&sandbox, "agent", "echo new > a; git commit -qam second");
        follow(&sandbox, &refusal(&sandbox, &["undo"]), title);
        assert_eq!(sandbox.sh("git log --format=%s; git status --short; cat a"), outcome);
    }
}

#[test]
fn head_must_match_the_end_of_a_turn_too() {
    let sandbox = committed("echo old > a");
    turn(&sandbox, "agent", "echo new > a; git commit -qam second");
    sandbox.git(&["reset", "-q", "HEAD~"]);
    let message = refusal(&sandbox, &["undo"]);
    assert_says(&message, "the end of turn");
    assert_says(&message, "Commits that HEAD no longer has:");
    assert!(!message.contains("git reset"), "{message}");
}

#[test]
fn the_commands_work_from_a_subdirectory_and_keep_the_paths() {
    let mut sandbox = committed("mkdir d; echo old | tee \"d/it's\" d/other");
    begin(&sandbox, "agent", "");
    sandbox.sh("echo new | tee d/*; git commit -qam second");
    sandbox.root.push("d");
    follow(&sandbox, &refusal(&sandbox, &["undo", "--", "it's"]), "Nothing was changed");
    assert_eq!(sandbox.sh("cat *"), "old\nnew\n");
}

#[test]
fn another_branch_is_a_mismatch_only_at_another_commit_and_is_never_reset() {
    for start in ["git switch -q main", "git switch -q --detach"] {
        let sandbox = committed("echo old > a");
        sandbox.sh(start);
        let id = sandbox.snapshot();
        sandbox.sh("git switch -qc topic; echo new > a");
        sandbox.ok(&["restore", &id]);
        assert_eq!(sandbox.sh("git branch --show-current; cat a"), "topic\nold\n");

        sandbox.sh("echo new > a; git commit -qam second");
        follow(&sandbox, &refusal(&sandbox, &["restore", &id]), "Or ");
        assert_eq!(sandbox.sh("git log --format=%s topic; cat a"), "second\nfirst\nold\n");
    }
}

#[test]
fn an_operation_that_has_begun_or_ended_since_is_a_mismatch() {
    let sandbox = committed("echo base > a");
    sandbox.sh("git switch -qc other; echo theirs > a; git commit -qam theirs
         git switch -q main; echo ours > a; git commit -qam ours");
    for (operation, start) in [
        ("merge", "git merge other"),
        ("cherry-pick", "git cherry-pick other"),
        ("revert", "git revert other"),
        ("rebase", "git rebase other"),
        ("am", "git format-patch --stdout -1 other | git am"),
    ] {
        let before = sandbox.snapshot();
        sandbox.sh(&format!("! {start}"));
        let during = sandbox.snapshot();
        let message = refusal(&sandbox, &["restore", &before]);
        assert_says(&message, &format!("in the middle of `git {operation}`"));
        follow(&sandbox, &message, "Or ");
        assert_eq!(sandbox.read("a"), "ours\n");
        refusal(&sandbox, &["restore", &during]);
    }
}

#[test]
fn a_head_that_cannot_be_checked_is_a_mismatch() {
    let sandbox = committed("echo old > a");
    let id = sandbox.snapshot();
    sandbox.sh("echo new > a; git commit -qam second");
    let without_git = Ran::of(sandbox.turnback(&["--json", "restore", &id]).env("PATH", &sandbox.home));
    assert_says(&text(&without_git.error(3, "head_mismatch")["message"]), "git gives no answer");

    sandbox.sh("rm -rf .git");
    let message = text(&sandbox.fails(&["restore", &id], 3, "head_mismatch")["message"]);
    assert_says(&message, "now:  no repository");
    follow(&sandbox, &message, "Nothing was changed");
    assert_eq!(sandbox.sh("ls -A; cat a"), "a\nold\n");
}
