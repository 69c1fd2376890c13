//! Which turn an undo or a redo takes back, and what it keeps.

use super::{assert_says, begin, end, paths, text, turn};
use crate::support::{Ran, Sandbox};

/// Three turns, each of which adds a line to `a`.
fn three_turns() -> (Sandbox, [String; 3]) {
    let sandbox = Sandbox::new();
    sandbox.write("a", "");
    let turns = [1, 2, 3].map(|number| turn(&sandbox, "agent", &format!("printf {number} >> a")));
    (sandbox, turns)
}

/// Runs each command, and checks what `a` then holds.
#[track_caller]
fn walk(sandbox: &Sandbox, steps: &[(&[&str], &str)]) {
    for (command, content) in steps {
        sandbox.ok(command);
        assert_eq!(sandbox.read("a"), *content, "after {command:?}");
    }
}

#[test]
fn repeated_undo_walks_back_and_repeated_redo_forward() {
    let (sandbox, _) = three_turns();
    walk(
        &sandbox,
        &[(&["undo"], "12"), (&["undo"], "1"), (&["redo"], "12"), (&["undo"], "1"), (&["undo"], "")],
    );
    sandbox.fails(&["undo"], 1, "nothing_to_undo");
    walk(&sandbox, &[(&["redo"], "1"), (&["redo"], "12"), (&["redo"], "123")]);
    sandbox.fails(&["redo"], 1, "nothing_to_undo");
}

#[test]
fn undo_to_takes_back_several_turns_in_one_step() {
    let (sandbox, [_, second, _]) = three_turns();
    walk(&sandbox, &[(&["undo", "--to", &second], "1"), (&["redo"], "123"), (&["undo"], "12")]);
}

#[test]
fn a_whole_restore_marks_the_later_turns_as_undone() {
    let (sandbox, [_, second, third]) = three_turns();
    walk(&sandbox, &[(&["restore", &second], "1")]);
    sandbox.fails(&["undo", &third], 1, "nothing_to_undo");
    walk(&sandbox, &[(&["undo"], ""), (&["restore", &third], "12"), (&["undo"], "1")]);
}

#[test]
fn only_a_turn_that_changes_files_ends_redo_and_only_in_its_session() {
    let (sandbox, _) = three_turns();
    walk(&sandbox, &[(&["undo"], "12"), (&["undo"], "1")]);
    turn(&sandbox, "agent", ": just a question");
    turn(&sandbox, "other", "touch b");
    walk(&sandbox, &[(&["redo"], "12")]);
    turn(&sandbox, "agent", "touch c");
    sandbox.fails(&["redo"], 1, "nothing_to_undo");
}

#[test]
fn undo_names_the_turn_and_those_that_it_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "*.log");
    let busy = turn(&sandbox, "agent", "touch a");
    let idle = turn(&sandbox, "agent", "touch ignored.log");
    let output = sandbox.ok(&["undo"]);
    let line = |id: &str| output.lines().find(|line| line.contains(&id[..8])).unwrap();
    assert!(output.starts_with("Passed over"), "{output}");
    assert_says(line(&idle), "in session agent: touch ignored.log");
    assert_says(line(&busy), "in session agent: touch a");
    assert_eq!(sandbox.sh("ls"), "ignored.log\n");
}

#[test]
fn a_turn_without_an_end_lasts_until_the_next_checkpoint_or_now() {
    let sandbox = Sandbox::new();
    for content in ["1", "2", "3"] {
        sandbox.snapshot();
        sandbox.write("a", content);
    }
    walk(&sandbox, &[(&["undo"], "2"), (&["undo"], "1"), (&["redo"], "2"), (&["redo"], "3")]);
}

#[test]
fn a_turn_in_the_middle_is_merged_out_of_later_edits_by_either_id() {
    let sandbox = Sandbox::new();
    sandbox.sh("printf '%s\\r\\n' $(seq 9) > a; printf end >> a");
    begin(&sandbox, "agent", "first");
    sandbox.sh("sed -i s/2/first/ a; chmod 755 a");
    let first_end = end(&sandbox, "agent");
    turn(&sandbox, "agent", "sed -i s/5/second/ a");
    sandbox.sh("sed -i s/8/user/ a");
    let before = sandbox.copy();

    assert_eq!(paths(&sandbox.json(&["undo", &first_end, "--dry-run"])["changes"]), ["a"]);
    assert_eq!(sandbox.copy(), before);
    assert_eq!(paths(&sandbox.json(&["undo", &first_end])["merged"]), ["a"]);
    assert_eq!(sandbox.read("a").replace("\r\n", " "), "1 2 3 4 second 6 7 user 9 end");
    sandbox.sh("test ! -x a; sed -i s/end/later/ a");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.read("a").replace("\r\n", " "), "1 first 3 4 second 6 7 user 9 later");
}

#[test]
fn conflicts_are_listed_and_overwrite_takes_the_old_content() {
    let sandbox = Sandbox::new();
    sandbox.sh("for file in clean deleted line removed; do seq 9 > $file; done; printf '\\0\\n1\\n2\\n3\\n' > binary");
    let old = sandbox.copy();
    turn(&sandbox, "agent", "sed -i s/1/agent/ binary clean deleted line; rm removed; echo agent > added");
    sandbox.sh("sed -i s/agent/user/ line added; sed -i s/3/user/ binary; rm deleted; echo user > removed");
    let mine = sandbox.copy();

    for command in [&["undo", "--dry-run"][..], &["undo"]] {
        let error = sandbox.fails(command, 3, "conflict");
        assert_eq!(paths(&error["paths"]), ["added", "binary", "deleted", "line", "removed"]);
        assert_eq!(sandbox.copy(), mine);
    }
    sandbox.ok(&["undo", "--overwrite"]);
    assert_eq!(sandbox.copy(), old);
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.copy(), mine);
}

#[test]
fn a_directory_that_the_turn_made_stays_for_what_the_user_put_in_it() {
    let sandbox = Sandbox::new();
    let first = turn(&sandbox, "agent", "mkdir -p d/e; touch d/e/theirs");
    sandbox.write("d/e/mine", "mine");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("find d"), "d\nd/e\nd/e/mine\n");

    sandbox.ok(&["redo"]);
    turn(&sandbox, "agent", "rm -r d");
    sandbox.ok(&["undo", "--to", &first]);
    assert_eq!(sandbox.sh("find d"), "d\nd/e\nd/e/mine\n");
}

#[test]
fn paths_are_relative_and_a_turn_is_undone_once_they_cover_it() {
    let sandbox = Sandbox::new();
    turn(&sandbox, "agent", "mkdir d; printf 1 > a; touch d/b d/c");
    turn(&sandbox, "agent", "printf 2 > a");
    walk(&sandbox, &[(&["undo", "--", "a"], "1"), (&["redo", "--", "a"], "2"), (&["undo", "--", "a"], "1")]);
    sandbox.ok(&["-C", "d", "undo", "--", "b"]);
    assert_eq!(sandbox.sh("ls d"), "c\n");
    assert_eq!(paths(&sandbox.json(&["undo"])["changes"]), ["a", "d/c"]);
}

#[test]
fn repeated_undo_of_one_path_walks_back_through_turns_that_changed_more() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "0");
    turn(&sandbox, "agent", "printf 1 > a; touch b");
    turn(&sandbox, "agent", "printf 2 > a; touch c");
    turn(&sandbox, "agent", "touch d");
    assert_eq!(paths(&sandbox.json(&["undo", "--dry-run", "--", "a"])["passed_over"]), [""; 0]);
    let undo: &[&str] = &["undo", "--", "a"];
    walk(&sandbox, &[(undo, "1"), (undo, "0")]);
    sandbox.fails(undo, 1, "nothing_to_undo");
    walk(&sandbox, &[(&["redo"], "1"), (&["redo"], "2")]);
    assert_eq!(sandbox.sh("ls"), "a\nb\nc\nd\n");
}

#[test]
fn a_mistyped_path_is_named_and_leaves_redo_as_it_was() {
    let sandbox = Sandbox::new();
    let first = turn(&sandbox, "agent", "printf 1 > a");
    turn(&sandbox, "agent", "printf 2 > a");
    sandbox.ok(&["undo"]);
    for command in [&["undo"][..], &["undo", &first], &["undo", "--to", &first], &["redo"]] {
        let error = sandbox.fails(&[command, &["--", "typo"]].concat(), 1, "nothing_to_undo");
        assert_says(&text(&error["message"]), "typo");
    }
    walk(&sandbox, &[(&["redo"], "2")]);
}

#[test]
fn a_turn_that_was_never_ended_is_not_trusted_after_an_hour() {
    let sandbox = Sandbox::new();
    let later = |minutes: u32, args: &[&str]| {
        Ran::of(
            sandbox.turnback(&["--json"]).args(args).env("TURNBACK_FAULT_CLOCK", (minutes * 60).to_string()),
        )
    };
    sandbox.snapshot();
    sandbox.sh("touch a b");
    later(55, &["undo", "--dry-run"]).ok();
    assert_eq!(paths(&later(65, &["undo"]).error(3, "overlap")["paths"]), ["a", "b"]);
    later(65, &["undo", "--overwrite", "--dry-run"]).ok();
    // The next morning's prompt does not make the night's edits the agent's.
    later(600, &["snapshot"]).ok();
    later(601, &["undo"]).error(3, "overlap");
    later(602, &["undo", "--", "a"]).ok();
    assert_eq!(sandbox.sh("ls"), "b\n");

    turn(&sandbox, "agent", "touch c");
    later(600, &["undo"]).ok();
}

#[test]
fn changes_made_while_another_session_was_at_work_are_not_taken_back_unasked() {
    let sandbox = Sandbox::new();
    begin(&sandbox, "early", "");
    let id = begin(&sandbox, "A", "");
    sandbox.write("with-early", "");
    end(&sandbox, "early");
    sandbox.write("alone", "");
    turn(&sandbox, "inner", "touch with-inner");
    end(&sandbox, "A");

    let error = sandbox.fails(&["undo", "--session", "A"], 3, "overlap");
    assert_eq!(paths(&error["paths"]), ["with-early", "with-inner"]);
    assert_says(&text(&error["message"]), "early, inner");
    // Without the id, the advice would lead to the newest turn, which is another session's.
    assert_says(&text(&error["message"]), &format!("turnback undo {} -- PATH", &id[..10]));
    sandbox.fails(&["undo", "--session", "inner"], 3, "overlap");
    sandbox.ok(&["undo", "--session", "A", "--overwrite"]);
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn an_open_turn_from_before_counts_only_while_its_agent_runs() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.command("sleep").arg("600").spawn().unwrap();
    sandbox.ok(&["snapshot", "--session", "other", "--pid", &agent.id().to_string()]);
    turn(&sandbox, "A", "touch a");
    let while_running = Ran::of(&mut sandbox.turnback(&["--json", "undo"]));
    agent.kill().and_then(|()| agent.wait()).unwrap();
    while_running.error(3, "overlap");
    assert_eq!(paths(&sandbox.json(&["undo"])["changes"]), ["a"]);
}
