//! What a snapshot does not capture is either ignored or reported.

use std::os::unix::net::UnixListener;

use super::{covered, skipped, unprivileged};
use crate::support::{Ran, Sandbox};

#[test]
fn nested_repositories_and_submodules_are_boundaries() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("git init -q unborn; echo x > unborn/file
         git init -q deep/cloned; (cd deep/cloned; echo x > file; git add .; git commit -qm one)
         git -c protocol.file.allow=always submodule -q add ./deep/cloned module
         git -C deep/cloned worktree add -q ../../linked
         git init -q ignored; printf 'ignored\nmodule\n' > .gitignore");
    let snapshot = sandbox.json(&["snapshot"]);
    assert_eq!(
        skipped(&snapshot),
        "deep/cloned:nested_repo linked:nested_repo module:nested_repo unborn:nested_repo"
    );
    assert_eq!(covered(&sandbox), ".gitignore .gitmodules");
    assert!(sandbox.ok(&["snapshot"]).contains("nested_repos = \"include\""));

    sandbox.sh("rm -rf unborn/.git");
    assert_eq!(sandbox.json(&["status"])["changes"].as_array().unwrap().len(), 0, "unknown is not added");
    assert_eq!(covered(&sandbox), ".gitignore .gitmodules unborn/file");
}

#[test]
fn special_files_are_never_opened() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir d; mkfifo pipe d/.gitignore .turnback.toml; ln -s pipe link; echo x > d/file");
    let _socket = UnixListener::bind(sandbox.root.join("socket")).unwrap();
    let snapshot = sandbox.json(&["snapshot"]);
    assert_eq!(skipped(&snapshot), ".turnback.toml:special d/.gitignore:special pipe:special socket:special");
    assert_eq!(covered(&sandbox), "d/file link");
}

#[test]
fn unreadable_paths_are_reported_and_not_taken_for_deleted() {
    let sandbox = Sandbox::new();
    sandbox.sh("for d in closed unlisted unentered; do mkdir $d; echo x > $d/f; done; echo x > file");
    let run = |args: &[&str]| Ran::of(unprivileged(&sandbox, &["--json"]).args(args)).json();
    let before = run(&["snapshot"]);
    sandbox.sh("chmod 0 closed file; chmod 300 unlisted; chmod 600 unentered");
    let (status, snapshot) = (run(&["status"]), run(&["snapshot"]));
    sandbox.sh("chmod u+rwx closed unlisted unentered; chmod --reference=. closed unlisted unentered
         chmod --reference=closed/f file");
    assert_eq!(status["changes"].as_array().unwrap().len(), 0);
    assert_eq!(
        skipped(&snapshot),
        "closed:unreadable file:unreadable unentered:unreadable unlisted:unreadable"
    );
    assert_eq!(run(&["snapshot"])["tree"], before["tree"]);
}

#[test]
fn an_unreadable_ignore_file_is_an_error() {
    for file in [".gitignore", "d/.gitignore", ".git/info/exclude", "../home/.config/git/ignore"] {
        let sandbox = Sandbox::with_git();
        sandbox.write(file, "secret");
        sandbox.snapshot();
        sandbox.sh(&format!("chmod 0 {file}"));
        let error = Ran::of(&mut unprivileged(&sandbox, &["--json", "snapshot"])).error(1, "io");
        assert!(error["message"].as_str().unwrap().contains(file.trim_start_matches("..")), "{error}");
    }
}

#[test]
fn a_symlinked_ignore_file_has_no_say() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir d; echo x > d/x; echo x > rules; ln -s rules .gitignore; ln -s ../rules d/.gitignore");
    assert_eq!(covered(&sandbox), ".gitignore d/.gitignore d/x rules");
    let id = sandbox.json(&["--root", "d", "snapshot"])["id"].take();
    assert_eq!(sandbox.ok(&["--root", "d", "ls", id.as_str().unwrap()]), ".gitignore\nx\n");
}

#[test]
fn only_the_rules_of_git_count() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir build node_modules; touch build/a node_modules/b c.log; echo '*' > .ignore");
    assert_eq!(covered(&sandbox), ".ignore build/a c.log node_modules/b");
}

#[test]
fn an_ignore_file_may_be_very_long() {
    let sandbox = Sandbox::new();
    let rules = (0..12_000).map(|number| format!("generated/??-{number}/*.[oa]\n"));
    sandbox.write(".gitignore", format!("{}!generated/aa-0/kept.o", String::from_iter(rules)));
    for file in ["aa-0/kept.o", "aa-0/x.o", "aa-11999/x.a", "aa-12000/x.a"] {
        sandbox.write(format!("generated/{file}"), "");
    }
    assert_eq!(covered(&sandbox), ".gitignore generated/aa-0/kept.o generated/aa-12000/x.a");
}

#[test]
fn a_cache_directory_is_ignored_unless_git_tracks_something_in_it() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir cache; touch cache/CACHEDIR.TAG cache/a cache/b CACHEDIR.TAG");
    assert_eq!(skipped(&sandbox.json(&["snapshot"])), "");
    assert_eq!(covered(&sandbox), "CACHEDIR.TAG");
    sandbox.git(&["add", "cache/a"]);
    assert_eq!(covered(&sandbox), "CACHEDIR.TAG cache/CACHEDIR.TAG cache/a cache/b");
    sandbox.git(&["rm", "-q", "--cached", "cache/a"]);
    assert_eq!(covered(&sandbox), "CACHEDIR.TAG");
    sandbox.sh("rm cache/CACHEDIR.TAG");
    assert_eq!(covered(&sandbox), "CACHEDIR.TAG cache/a cache/b");
}

#[test]
fn a_name_that_some_file_systems_take_for_git_is_reported_even_if_tracked() {
    let sandbox = Sandbox::with_git();
    sandbox.write(".g\u{200c}it/file", "");
    sandbox.sh("touch .gitignore ignored; echo ignored > .gitignore; git -c core.protectHFS=false add .");
    for _ in 0..2 {
        assert_eq!(skipped(&sandbox.json(&["snapshot"])), ".g\u{200c}it:reserved_name");
    }
}

#[test]
fn a_store_inside_the_root_is_neither_captured_nor_restored() {
    for settings in ["", "include = ['*', 'var/*/stores/**']"] {
        let sandbox = Sandbox::new();
        sandbox.write(".turnback.toml", settings);
        sandbox.sh("ln -s project ../alias");
        let store = sandbox.dir.join("alias/var/store");
        let run = |args: &[&str]| {
            Ran::of(sandbox.turnback(&["--json"]).args(args).env("TURNBACK_HOME", &store)).json()
        };
        let first = run(&["snapshot"]);
        let id = first["id"].as_str().unwrap();
        assert_eq!(run(&["snapshot"])["tree"], first["tree"]);
        run(&["export", id, "../exported"]);
        assert_eq!(sandbox.sh("cd ../exported; find . | sort"), ".\n./.turnback.toml\n./var\n");
        sandbox.write("var/new", "");
        assert_eq!(run(&["restore", id])["changes"].as_array().unwrap().len(), 1);
        assert_eq!(run(&["snapshot"])["tree"], first["tree"]);
    }
}
