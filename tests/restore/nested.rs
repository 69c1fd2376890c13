//! Restores above several repositories, under `nested_repos = "include"`.

use super::head::follow;
use super::{assert_says, paths, text, turn};
use crate::support::{Copy, Sandbox};

fn two_repositories() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".turnback.toml", "nested_repos = 'include'");
    sandbox.sh(
        "for name in api web; do (
             git init -q $name; cd $name; echo old > a; echo '*.log' > .gitignore; git add .; git commit -qm first
         ) done",
    );
    sandbox
}

const STATUS: &str = "for name in api web; do git -C $name status --short; done";

#[test]
fn each_has_its_own_files_rules_and_staged_state() {
    let sandbox = two_repositories();
    turn(&sandbox, "agent", "echo new | tee api/a api/run.log web/b; git -C api add a; git -C web add b");
    let undone = sandbox.json(&["undo"]);
    assert_eq!(paths(&undone["changes"]), ["api/a", "web/b"]);
    assert_eq!(paths(&undone["staged"]), ["api/a", "web/b"]);
    assert_eq!(sandbox.sh(&format!("{STATUS}; cat api/run.log; git -C web prune")), "new\n");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.sh(&format!("{STATUS}; git -C web show :b")), "M  a\nA  b\nnew\n");
}

#[test]
fn each_has_its_own_head_check() {
    let sandbox = two_repositories();
    let id = sandbox.snapshot();
    sandbox.sh("echo new | tee api/a web/a; git -C api add a; git -C web commit -qam second");
    let message = text(&sandbox.fails(&["restore", &id], 3, "head_mismatch")["message"]);
    assert_says(&message, "HEAD of web");
    assert_eq!(paths(&sandbox.json(&["restore", &id, "api", "--dry-run"])["staged"]), ["api/a"]);

    assert_eq!(paths(&sandbox.json(&["restore", &id, "--allow-head-mismatch"])["staged"]), ["api/a"]);
    assert_eq!(sandbox.sh(STATUS), " M a\n");
    follow(&sandbox, &message, "Or ");
    assert_eq!(sandbox.sh(STATUS), "");
}

#[test]
fn a_git_directory_is_never_deleted_and_never_restored() {
    let sandbox = two_repositories();
    turn(&sandbox, "agent", "git clone -q api clone; git -C api worktree add -q ../linked; rm -rf web");
    let (clone, after) = (Copy::of(&sandbox.root.join("clone/.git")), sandbox.copy());
    sandbox.ok(&["undo"]);
    assert_eq!(
        sandbox.sh("ls -A clone linked web"),
        "clone:\n.git\n\nlinked:\n.git\n\nweb:\n.gitignore\na\n"
    );
    assert_eq!(Copy::of(&sandbox.root.join("clone/.git")), clone);
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.copy(), after);
}

#[test]
fn a_repository_does_not_give_way_to_a_file() {
    let sandbox = two_repositories();
    sandbox.write("tool", "a file");
    let id = sandbox.snapshot();
    sandbox.sh("rm tool; git clone -q api tool");
    assert_eq!(paths(&sandbox.fails(&["restore", &id], 3, "in_the_way")["paths"]), ["tool"]);
}

#[test]
fn files_stay_that_a_checkpoint_from_before_the_setting_left_out() {
    let sandbox = two_repositories();
    sandbox.write(".turnback.toml", "");
    let id = sandbox.snapshot();
    sandbox.write(".turnback.toml", "nested_repos = 'include'");
    assert_eq!(paths(&sandbox.json(&["restore", &id])["changes"]), [".turnback.toml"]);
}
