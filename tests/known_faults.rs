//! Kinds of fault that other checkpoint tools have shipped, each cut down to a small case.

use std::fs;

use crate::support::{Copy, Ran, Sandbox};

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
