//! `diff` prints what git would, and `git apply` takes it.

use std::fs;

use super::edits::{Editor, for_each_seed};
use super::{assert_says, committed, paths, turn};
use crate::support::{Copy, Item, Ran, Sandbox, TURNBACK};

/// What a patch can express: no directories, and of a mode only the executable bit.
fn as_git_sees(mut copy: Copy) -> Copy {
    copy.0.retain(|_, item| !matches!(item, Item::Dir { .. }));
    for item in copy.0.values_mut() {
        if let Item::File { mode, .. } = item {
            *mode &= 0o100;
        }
    }
    copy
}

#[test]
fn git_apply_turns_one_random_tree_into_the_next() {
    for_each_seed(3, |seed| {
        let (sandbox, mirror) = (Sandbox::new(), Sandbox::new());
        let mut editor = Editor { is_textual: true, ..Editor::new(&sandbox.root, seed) };
        let patch = mirror.dir.join("patch");
        for _ in 0..15 {
            sandbox.snapshot();
            editor.edit(20);
            fs::write(&patch, sandbox.turnback(&["diff"]).output().unwrap().stdout).unwrap();
            let applied = Ran::of(mirror.command("git").args(["apply", "-v", "--allow-empty"]).arg(&patch));
            assert!(applied.code == Some(0) && !applied.stderr.contains("offset"), "{applied:#?}");
            assert_eq!(as_git_sees(mirror.copy()), as_git_sees(sandbox.copy()));
        }
    });
}

const BEFORE: &str = r"
    seq 30 | tee text mode both 'two words' 名前 'tab	here' to-link; printf '\0old' | tee binary binary-gone
    ln -s text link; ln -s text link-gone; printf end > unended; : > empty-gone";

const AFTER: &str = r"
    sed -i -e 3d -e 's/^20$/twenty/' text both 'two words' 名前 'tab	here'; chmod +x mode both
    printf '\0new' | tee binary binary-new; rm binary-gone link-gone empty-gone; : > empty-new
    ln -sf mode link; ln -sf text to-link; ln -s text link-new; echo >> unended";

#[test]
fn binary_files_modes_symlinks_and_odd_names_are_as_git_prints_them() {
    let sandbox = committed(BEFORE);
    turn(&sandbox, "agent", AFTER);
    let git = sandbox.sh("git add -A; git diff --cached --no-renames | grep -v '^index '");
    assert_eq!(sandbox.ok(&["diff", "--turn"]), git);

    let counts = sandbox.json(&["diff", "--turn", "--stat"]);
    let row = |change: &serde_json::Value| match change["binary"] == true {
        true => "-\t-\n".to_owned(),
        false => format!("{}\t{}\n", change["added"], change["removed"]),
    };
    let rows: String = counts["changes"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, sandbox.sh("git diff --cached --no-renames --numstat | cut -f1,2"));
}

#[test]
fn the_two_sides_and_the_paths_can_be_chosen() {
    let sandbox = Sandbox::new();
    let first = turn(&sandbox, "agent", "mkdir d; seq 3 > d/one; seq 2 > two");
    let second = turn(&sandbox, "agent", "rm two");
    sandbox.write("mine", "");
    let changed = |args: &[&str]| paths(&sandbox.json(&[&["diff"], args].concat())["changes"]);
    assert_eq!(changed(&[]), ["mine"]);
    assert_eq!(changed(&[&first]), ["d/one", "mine"]);
    assert_eq!(changed(&[&first, &second]), ["d/one", "two"]);
    assert_eq!(changed(&["--turn"]), ["two"]);
    assert_eq!(changed(&["--turn", &first, "--", "d"]), ["d/one"]);
    assert_says(&sandbox.ok(&["diff", "--turn", &first, "--stat"]), "2 files changed, +5 -0");

    let log = sandbox.ok(&["log"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_says(&log, "1 file +0 -2 rm two");
    assert_says(&log, "2 files +5 -0 mkdir d");
}

#[test]
fn a_path_left_out_on_either_side_is_neither_added_nor_deleted() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo a > .gitignore; touch a b");
    turn(&sandbox, "agent", "echo b > .gitignore");
    assert_eq!(paths(&sandbox.json(&["diff", "--turn"])["changes"]), [".gitignore"]);
}

#[test]
fn a_terminal_gets_colour_but_none_of_a_files_own_escapes() {
    let sandbox = Sandbox::new();
    sandbox.snapshot();
    sandbox.write("a", "\x1b]0;title\x07\n");
    let mut script = sandbox.command("script");
    let shown =
        Ran::of(script.args(["-qec", &format!("'{TURNBACK}' diff"), "/dev/null"]).env("TERM", "xterm")).ok();
    assert_says(&shown, "\x1b[32m+\\u{1b}]0;title\\u{7}");
}
