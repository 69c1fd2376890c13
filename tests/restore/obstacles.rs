//! What a restore does about things that it does not hold, and about owners and permissions.

use std::fs::File;
use std::time::Duration;

use super::{NOBODY, User, assert_says, is_root, paths, text};
use crate::support::{Ran, Sandbox};

#[test]
fn what_no_checkpoint_holds_is_named_and_not_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write(".turnback.toml", "max_file_size = '1KiB'");
    sandbox.sh("echo '*.log' > .gitignore; mkdir repo; echo old | tee crowded free large pipe repo/f");
    let id = sandbox.snapshot();
    sandbox.sh("rm crowded pipe; mkdir -p crowded/deep; echo mine > crowded/deep/run.log; mkfifo pipe
         seq 1000 > large; git init -q repo; echo new | tee free repo/f");
    let before = sandbox.copy();
    for command in [&["restore", &id, "--dry-run"][..], &["restore", &id]] {
        let error = sandbox.fails(command, 3, "in_the_way");
        assert_eq!(paths(&error["paths"]), ["crowded", "large", "pipe", "repo"]);
        assert_eq!(sandbox.copy(), before);
    }
    assert_eq!(paths(&sandbox.json(&["restore", &id, "free"])["changes"]), ["free"]);
}

#[test]
fn a_new_directory_stays_for_what_is_not_covered_in_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "*.log");
    let id = sandbox.snapshot();
    sandbox.sh("mkdir -p new/logs new/plain; touch new/f new/logs/run.log new/plain/f; git init -q new/repo");
    sandbox.ok(&["restore", &id]);
    assert_eq!(
        sandbox.sh("find new -name .git -prune -o -print | sort"),
        "new\nnew/logs\nnew/logs/run.log\nnew/repo\n"
    );
}

#[test]
fn a_file_that_is_ignored_now_is_saved_before_it_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("config/local", "old\n");
    let id = sandbox.snapshot();
    sandbox.sh("echo config > .gitignore; echo mine | tee config/local config/other");
    let before = sandbox.copy();
    let safety = text(&sandbox.json(&["restore", &id])["safety"]);
    assert_eq!(sandbox.sh("cat config/*"), "old\nmine\n");
    assert_eq!(sandbox.ok(&["cat", &safety, "config/local"]), "mine\n");
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.copy(), before);
}

#[test]
#[allow(unsafe_code)]
fn a_write_that_changed_no_timestamp_is_saved_too() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "old");
    let id = sandbox.snapshot();
    let file = File::options().read(true).write(true).open(sandbox.root.join("a")).unwrap();
    // SAFETY: nothing truncates the file.
    let mut mapped = unsafe { memmap2::MmapMut::map_mut(&file) }.unwrap();
    // Only the first write to a mapped page sets the times.
    mapped.copy_from_slice(b"one");
    std::thread::sleep(Duration::from_millis(50));
    sandbox.snapshot();
    mapped.copy_from_slice(b"two");
    let safety = text(&sandbox.json(&["restore", &id])["safety"]);
    assert_eq!([sandbox.read("a"), sandbox.ok(&["cat", &safety, "a"])], ["old", "two"]);
}

#[test]
fn read_only_files_and_directories_restore() {
    let sandbox = Sandbox::new();
    let user = User::of(&sandbox);
    user.sh("mkdir -p kept gone/deep opened; echo old | tee top kept/f gone/deep/f opened/f; chmod -R a-w .");
    let (id, old) = (user.snapshot(), sandbox.copy());
    user.sh(
        "chmod -R u+w .; rm -r gone; mkdir -p new/deep; echo new | tee top kept/f kept/g new/deep/f opened/f
         chmod -R a-w .; chmod u+w opened",
    );
    let new = sandbox.copy();
    for (command, outcome) in [(&["restore", &id][..], old), (&["redo"], new)] {
        assert_eq!(user.turnback(command).stderr, "");
        assert_eq!(sandbox.copy(), outcome);
        assert_eq!(sandbox.sh("stat -c %a ."), "555\n");
    }
}

#[test]
fn files_keep_their_owner_whoever_restores_them() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir gone; echo old | tee a gone/f");
    let _user = User::of(&sandbox);
    let id = sandbox.snapshot();
    sandbox.sh("echo new > a; rm -r gone");
    if is_root() {
        sandbox.sh("chown 1234:5678 a");
    }
    let owners = sandbox.sh("stat -c %u:%g a . .");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.sh("stat -c %u:%g a gone gone/f"), owners);
}

/// Only root can set these up, so for anyone else the directories are their own.
#[test]
fn a_directory_that_cannot_be_emptied_never_blocks_later_commands() {
    let sandbox = Sandbox::new();
    let user = User::of(&sandbox);
    let id = user.snapshot();
    sandbox.sh("mkdir built; touch built/f");
    if is_root() {
        assert_eq!(paths(&user.turnback(&["restore", &id]).error(1, "io")["paths"]), ["built/f"]);
        assert_eq!(sandbox.sh("ls -A; chmod 1777 built"), "built\n");
    }
    let restored = user.turnback(&["restore", &id]);
    assert_eq!(restored.stderr.contains("built could not be deleted"), is_root(), "{restored:?}");
    restored.ok();
    user.snapshot();
    assert_eq!(sandbox.sh("find . -name '.turnback-*'"), "");
}

#[test]
fn a_mode_that_cannot_be_set_rolls_everything_back() {
    let sandbox = Sandbox::new();
    let user = User::of(&sandbox);
    user.sh("echo old | tee a theirs");
    let (id, old) = (user.snapshot(), sandbox.copy());
    user.sh("echo new > a; chmod 755 theirs");
    if is_root() {
        sandbox.sh("chown 0 theirs");
        let before = sandbox.copy();
        let error = user.turnback(&["restore", &id]).error(1, "io");
        assert_says(&text(&error["message"]), "rolled back");
        assert_eq!((paths(&error["paths"]), sandbox.copy()), (vec!["theirs".into()], before));
        sandbox.sh(&format!("chown {NOBODY} theirs"));
    }
    user.turnback(&["restore", &id]).ok();
    assert_eq!(sandbox.copy(), old);
}

#[test]
fn nothing_reaches_another_name_of_a_hard_linked_file() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo same > mode; echo old > content");
    let (id, old) = (sandbox.snapshot(), sandbox.copy());
    sandbox.sh("echo new > content; chmod 755 mode; ln mode content ..; ln mode copy");
    sandbox.ok(&["restore", &id]);
    assert_eq!(sandbox.copy(), old);
    assert_eq!(sandbox.sh("stat -c %a ../mode; cat ../content"), "755\nnew\n");
}

#[test]
fn a_store_inside_the_root_is_never_deleted() {
    let sandbox = Sandbox::new();
    let run = |args: &[&str]| {
        Ran::of(sandbox.turnback(args).arg("--json").env("TURNBACK_HOME", sandbox.root.join("var/store")))
            .json()
    };
    let id = text(&run(&["snapshot"])["id"]);
    sandbox.write("var/new", "new");
    assert_eq!(paths(&run(&["restore", &id])["changes"]), ["var/new"]);
    run(&["redo"]);
    assert_eq!(sandbox.read("var/new"), "new");
}
