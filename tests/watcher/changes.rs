//! A change that was made before a snapshot began is in it, with no waiting.

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{Paused, Watched, map, wait_until};
use crate::support::Ran;

/// Runs each script, and checks the snapshot after it: with a watcher that keeps up, and one that lags.
fn follows(setup: &str, scripts: &[&str]) {
    for lags in [false, true] {
        let project = Watched::after(setup);
        let mut tree = project.take()["tree"].take();
        for script in scripts {
            let paused = lags.then(|| Paused::new(project.pid()));
            project.sh(script);
            drop(paused);
            let mut snapshot = project.take_from_watcher();
            project.assert_exact(&snapshot, script);
            assert_ne!(snapshot["tree"], tree, "{script} changed nothing");
            tree = snapshot["tree"].take();
        }
    }
}

#[test]
fn directories_are_followed_as_they_come_move_and_go() {
    follows(
        "mkdir -p ../far/deep; echo 1 > ../far/deep/f",
        &[
            "mkdir -p a/b/c; echo 1 > a/b/c/f",
            "mv a z; echo 2 > z/b/c/f; mkdir -p a/b; echo 3 > a/b/f",
            "mv z/b top; mv z top/c/z; echo 4 > top/c/z/f; mv ../far a/near",
            "echo 5 > top/c/z/f; echo 5 > a/near/deep/f",
            "mv a ../gone; echo 6 > ../gone/b/f; mv ../gone a; rm -r top; echo 7 > top",
            "echo 8 > a/b/f",
        ],
    );
}

#[test]
fn swapped_directories_are_followed() {
    let project = Watched::after("mkdir -p a/in b/in; echo a > a/in/f; echo b > b/in/f");
    let [a, b] = ["a", "b"].map(|name| project.root.join(name));
    renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).unwrap();
    project.assert_exact(&project.take_from_watcher(), "the swap");
    project.write("a/in/f", "later");
    project.assert_exact(&project.take_from_watcher(), "a write after it");
}

#[test]
fn ignore_rules_and_tracked_paths_are_followed() {
    follows(
        "git init -q; mkdir -p out/a dist/a; touch out/a/f out/a/g dist/a/f; printf 'out\ndist\n' > .gitignore",
        &[
            "echo out > .gitignore",
            "echo 1 > dist/a/f",
            "git add -f out/a/f",
            "echo 2 > out/a/f",
            "rm -r out/a",
            "mkdir out/a; echo 3 > out/a/f",
            "git rm -qf --cached out/a/f",
        ],
    );
}

#[test]
fn boundaries_are_followed_as_they_come_and_go() {
    follows(
        "mkdir -p a/in b/in; touch a/in/f b/in/f",
        &[
            "git init -q a",
            "touch b/CACHEDIR.TAG",
            "echo 1 > a/in/f; rm -rf a/.git",
            "rm b/CACHEDIR.TAG",
            "echo 2 > a/in/f; echo 2 > b/in/f",
        ],
    );
}

#[test]
fn included_repositories_are_followed() {
    follows(
        "echo 'nested_repos = \"include\"' > .turnback.toml; git init -q a; mkdir a/in; touch a/in/f a/in/g",
        &["echo 1 > a/in/f", "mkdir -p a/.git/info; echo in > a/.git/info/exclude", "git -C a add -f in/g"],
    );
}

#[test]
fn rules_from_outside_the_tree_and_settings_are_followed() {
    let project = Watched::after("git init -q; mkdir -p out/a .git/info; echo out > .git/info/exclude");
    for (round, script) in [
        ": > .git/info/exclude",
        "echo out > ../rules; git config core.excludesFile ../rules",
        ": > ../rules",
        "echo 'exclude = [\"out\"]' > .turnback.toml",
        "rm .turnback.toml",
    ]
    .iter()
    .enumerate()
    {
        project.sh(script);
        project.assert_exact(&project.take(), script);
        project.rely();
        project.write("out/a/f", round.to_string());
        project.assert_exact(&project.take_from_watcher(), script);
    }
}

#[test]
fn a_write_through_any_known_hard_link_is_seen() {
    let project = Watched::after("mkdir a b; touch a/f a/g a/h; ln a/f ../far");
    for script in
        ["echo 1 > ../far", "ln a/g b/g; echo 2 > b/g", "echo 3 > b/g", "ln -f a/h b/g; echo 4 > b/g"]
    {
        project.sh(script);
        project.assert_exact(&project.take(), script);
    }
}

#[test]
fn a_link_made_unseen_is_found_by_the_next_sweep_off_the_prompts_time() {
    let project = Watched::after("mkdir out; echo out > .gitignore; touch file");
    project.sh("ln file ../far; echo new > ../far; ln .gitignore ../rules; : > ../rules");
    Ran::of(project.run(&["snapshot"]).env("TURNBACK_FAULT_CLOCK", "3600")).ok();
    wait_until("the write is found", || {
        project.ok(&["cat", project.take()["id"].as_str().unwrap(), "file"]) == "new\n"
    });
    project.write("out/file", "no longer ignored");
    project.assert_exact(&project.take_from_watcher(), "a write in a directory that was ignored");
}

#[test]
fn a_write_through_a_mapping_is_seen_once_that_is_closed() {
    let project = Watched::after("echo old > file");
    let mut bytes = map(&project.root.join("file")).unwrap();
    // Only the first write to a page moves the file's times.
    bytes[0] = b'1';
    project.rely();
    Ran::of(project.run(&["snapshot"]).env("TURNBACK_WATCH", "off")).ok();
    bytes[0] = b'2';
    drop(bytes);
    // A child that another test has just forked can keep the mapping for a moment.
    wait_until("the write is seen", || {
        project.ok(&["cat", project.take()["id"].as_str().unwrap(), "file"]) == "2ld\n"
    });
}

#[test]
fn a_directory_made_while_the_root_was_closed_is_watched() {
    let project = Watched::after("");
    let (paused, root) = (Paused::new(project.pid()), project.root.to_str().unwrap());
    let chmod = |mode| Ran::of(project.command("chmod").current_dir("/").args([mode, root])).ok();
    project.sh("mkdir new");
    chmod("0");
    drop(paused);
    std::thread::sleep(std::time::Duration::from_millis(100));
    chmod("755");
    project.rely();
    project.write("new/file", "");
    project.assert_exact(&project.take_from_watcher(), "a write in it");
}
