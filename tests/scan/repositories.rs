//! Finding the root, recording HEAD, and capturing nested repositories.

use serde_json::{Value, json};

use super::{covered, skipped};
use crate::support::{Ran, Sandbox};

/// The commit and branch that a snapshot in `dir` records.
fn head(sandbox: &Sandbox, dir: &str) -> Value {
    let snapshot = sandbox.json(&["-C", dir, "snapshot"]);
    json!([snapshot["head"], snapshot["branch"]])
}

fn follows_head(init: &str) {
    let sandbox = Sandbox::new();
    sandbox.sh(init);
    assert_eq!(head(&sandbox, "."), json!([null, "main"]));
    for (script, dir, branch) in [
        ("git commit -q --allow-empty -m one", ".", Some("main")),
        ("git pack-refs --all", ".", Some("main")),
        ("git commit -q --allow-empty -m two; git pack-refs --all", ".", Some("main")),
        ("git update-ref refs/heads/main HEAD~", ".", Some("main")),
        ("git checkout -qb topic/x", ".", Some("topic/x")),
        ("git checkout -q --detach", ".", None),
        ("git commit -q --allow-empty -m three", ".", None),
        ("git worktree add -q ../linked main", "../linked", Some("main")),
        ("git update-ref refs/heads/main HEAD", "../linked", Some("main")),
        ("cd ../linked; git checkout -q --detach HEAD~", "../linked", None),
    ] {
        sandbox.sh(script);
        let commit = sandbox.git(&["-C", dir, "rev-parse", "HEAD"]);
        // By the second time, git's files are old enough for its answer to be kept.
        for _ in 0..2 {
            assert_eq!(head(&sandbox, dir), json!([commit.trim(), branch]), "after {script}");
        }
    }
    sandbox.sh("git checkout -q --orphan unborn");
    assert_eq!(head(&sandbox, "."), json!([null, "unborn"]));
    sandbox.sh("rm -rf .git");
    assert_eq!(head(&sandbox, "."), json!([null, null]));
}

#[test]
fn head_is_recorded_with_refs_in_files() {
    follows_head("git init -q");
}

#[test]
fn head_is_recorded_with_refs_in_a_reftable_and_sha256() {
    // Git knows reftable since 2.45, and passes over this variable before that.
    follows_head("GIT_DEFAULT_REF_FORMAT=reftable git init -q --object-format=sha256");
}

#[test]
fn files_are_captured_without_git_and_with_a_broken_repository() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("touch a b c; echo a > .gitignore; mkdir -p .git/info; echo b > .git/info/exclude");
    let mut without_git = sandbox.turnback(&["--json", "snapshot"]);
    let ran = Ran::of(without_git.env("PATH", &sandbox.home));
    assert!(ran.stderr.contains("git is not installed"), "{ran:?}");
    assert_eq!(sandbox.ok(&["ls", ran.json()["id"].as_str().unwrap()]), ".gitignore\nc\n");

    sandbox.sh("git add -f a");
    assert_eq!(covered(&sandbox), ".gitignore a c");
    sandbox.sh("echo nonsense > .git/index");
    assert!(Ran::of(&mut sandbox.turnback(&["snapshot"])).stderr.contains("not captured"));
    assert_eq!(covered(&sandbox), ".gitignore a c", "what was tracked stays covered");

    sandbox.sh("rm -rf .git");
    assert_eq!(Ran::of(&mut without_git).stderr, "", "a plain directory does not miss git");
}

#[test]
fn a_snapshot_writes_nothing_and_runs_nothing_that_a_repository_names() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("echo a > a; echo '* filter=x diff=x' > .gitattributes; git add .; git commit -qm one
         echo b > a; git add a; echo c > a; git init -q ../other
         for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external core.pager; do
             git config $key 'touch ran'
         done; git rev-parse HEAD > ../commit");
    let list = || sandbox.sh("find . -printf '%p %i %C@\\n' | sort");
    let before = list();
    let mut snapshot = sandbox.turnback(&["--json", "snapshot"]);
    let snapshot = Ran::of(snapshot.env("GIT_DIR", "../other/.git").env("GIT_INDEX_FILE", "index")).json();
    assert_eq!(list(), before);
    assert_eq!(snapshot["head"], sandbox.read("../commit").trim());
}

#[test]
fn ignore_settings_are_followed_into_included_files() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("touch a b; echo a > ../rules; git config --global include.path more");
    for _ in 0..2 {
        assert_eq!(covered(&sandbox), "a b");
    }
    sandbox.write("../home/more", "[core]\nexcludesFile = ../rules");
    assert_eq!(covered(&sandbox), "b");
}

#[test]
fn the_root_is_the_nearest_repository_or_root() {
    let sandbox = Sandbox::new();
    sandbox.sh(
        "mkdir -p a/b repo/src; touch top a/b/file repo/src/code; git init -q repo; ln -s project/a ../alias",
    );
    let list = |dir: &str| {
        let id = sandbox.json(&["-C", dir, "snapshot"])["id"].take();
        sandbox.ok(&["-C", dir, "ls", id.as_str().unwrap()])
    };
    sandbox.fails(&["-C", "a", "status"], 1, "missing_checkpoint");
    for dir in [".", "a/b", "../alias"] {
        assert_eq!(list(dir), "a/b/file\ntop\n", "from {dir}");
    }
    for dir in ["repo", "repo/src", "repo/.git/refs"] {
        assert_eq!(list(dir), "src/code\n", "from {dir}");
    }
    sandbox.ok(&["--root", "a", "snapshot"]);
    assert_eq!(list("a/b"), "b/file\n");
}

#[test]
fn a_repository_at_the_home_directory_has_no_say() {
    let sandbox = Sandbox::new();
    sandbox.sh(
        "cd; git init -q; git commit -q --allow-empty -m one; echo '*.c' > .gitignore; mkdir p; touch p/a.c",
    );
    let snapshot = sandbox.json(&["-C", "../home/p", "snapshot"]);
    assert_eq!(snapshot["head"], Value::Null);
    assert_eq!(sandbox.ok(&["-C", "../home/p", "ls", snapshot["id"].as_str().unwrap()]), "a.c\n");
}

#[test]
fn included_repositories_follow_their_own_rules() {
    let sandbox = Sandbox::with_git();
    sandbox.write(".turnback.toml", "nested_repos = 'include'");
    sandbox.sh(r#"printf '*.txt\n.*\n' > .gitignore; touch outer.txt
         git init -q ../library; (cd ../library; touch a.txt kept.o; echo '*.o' > .gitignore; git add -f .; git commit -qm one)
         git clone -q ../library clone; touch clone/built.o; git init -q clone/inner; touch clone/inner/own.o
         git -c protocol.file.allow=always submodule -q add -f ../library module; touch module/private
         mkdir -p .git/modules/module/info; echo private > .git/modules/module/info/exclude"#);
    assert_eq!(skipped(&sandbox.json(&["snapshot"])), "");
    assert_eq!(
        covered(&sandbox),
        ".gitmodules clone/.gitignore clone/a.txt clone/inner/own.o clone/kept.o \
         module/.gitignore module/a.txt module/kept.o"
    );
}

#[test]
fn the_same_rules_are_anchored_anew_where_a_repository_comes_or_goes() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.config/git/ignore", "/build\n.turnback.toml");
    sandbox.write(".turnback.toml", "nested_repos = 'include'");
    sandbox.write("app/build", "");
    assert_eq!(covered(&sandbox), "app/build");
    sandbox.sh("git init -q --template= app");
    assert_eq!(covered(&sandbox), "");
    sandbox.sh("rm -rf app/.git");
    assert_eq!(covered(&sandbox), "app/build");
}

#[test]
fn following_the_index_starts_no_git() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir d; echo 1 > d/a; echo 1 > b; echo '*.o' > .gitignore; git add .; git commit -qm one");
    // By the second time, git's files are old enough for its answers to be kept.
    sandbox.snapshot();
    sandbox.snapshot();
    for script in
        ["echo 2 > d/a; git add d", "touch b; git status", "echo 3 > c.o; git add -f c.o; git rm -q b"]
    {
        sandbox.sh(script);
        let ran = Ran::of(sandbox.turnback(&["snapshot"]).env("PATH", &sandbox.home));
        assert_eq!((ran.code, &*ran.stderr), (Some(0), ""), "after {script}");
    }
    let (id, index) = (sandbox.json(&["log"])[0]["id"].take(), sandbox.git(&["ls-files", "--stage"]));
    sandbox.sh("git reset -q --hard; git gc -q --prune=now");
    sandbox.ok(&["restore", id.as_str().unwrap()]);
    assert_eq!(sandbox.git(&["ls-files", "--stage"]), index);
    assert_eq!(sandbox.git(&["show", ":d/a", ":c.o"]), "2\n3\n");
}

#[test]
fn a_sparse_index_and_a_large_staged_blob_are_left_to_git() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir in out; echo 1 > in/a; echo 1 > out/b; git add .; git commit -qm one");
    for script in [
        "head -c 17000000 /dev/zero > in/a; git add in",
        "git sparse-checkout set --sparse-index in; echo 2 > in/a; git add in",
    ] {
        sandbox.sh(script);
        let (id, staged) = (sandbox.snapshot(), sandbox.git(&["diff", "--cached", "--stat"]));
        sandbox.sh("git reset -q --hard; git gc -q --prune=now");
        sandbox.ok(&["restore", &id]);
        assert_eq!(sandbox.git(&["diff", "--cached", "--stat"]), staged, "after {script}");
    }
}

#[test]
fn a_garbled_index_does_not_damage_the_store() {
    for garble in [r"\0", "../", "/"] {
        let sandbox = Sandbox::with_git();
        sandbox.sh("mkdir dir; touch dir/file z; git add .; git commit -qm one");
        // The first entry's path starts at byte 74.
        sandbox.sh(&format!("printf '{garble}' | dd of=.git/index bs=1 seek=74 conv=notrunc"));
        assert_eq!(covered(&sandbox), "dir/file z");
        sandbox.ok(&["verify"]);
    }
}

#[test]
fn an_object_that_claims_a_terabyte_is_not_believed() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("echo 1 > a; git add a; git commit -qm one; echo 2 > a; git add a");
    let tree = sandbox.git(&["rev-parse", "HEAD^{tree}"]);
    let path = format!(".git/objects/{}/{}", &tree[..2], tree[2..].trim());
    // A zlib stream of one stored block, cut short.
    let object = [&b"\x78\x01\x01\xff\xff\x00\x00tree 999999999999\0"[..], &[b'x'; 500]].concat();
    std::fs::remove_file(sandbox.root.join(&path)).unwrap();
    sandbox.write(path, object);
    let ran = Ran::of(&mut sandbox.turnback(&["snapshot"]));
    assert!(ran.code == Some(0) && ran.stderr.contains("not captured"), "{ran:?}");
}
