//! gitoxide's view of random indexes, held against git's own.

use std::path::Path;
use std::process::Command;

use super::*;

const PATHS: [&str; 14] = [
    "a", "a.b", "a/b", "a/b/c", "a/b/d/e", "a/b0", "a/c", "a0", "in/a", "in/a/b", "in/b/c", "in.b", "n\nl/é",
    "z",
];

fn sh(dir: &Path, script: &str) -> (bool, String) {
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = shell.args(["-ec", script]).current_dir(dir).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

fn random_step(rng: &mut fastrand::Rng) -> String {
    let (path, text) = (rng.choice(PATHS).unwrap(), rng.u8(..4));
    let blob = format!("$(echo {text} | git hash-object -w --stdin)");
    let stage = |mode: &str, stage: u8| {
        format!("printf '%s\\0' \"{mode} {blob} {stage}\t{path}\" | git update-index -z --index-info")
    };
    match rng.u8(..16) {
        0..=5 => stage(rng.choice(["100644", "100644", "100755", "120000", "160000"]).unwrap(), 0),
        6 => [stage("0", 0), stage("100644", rng.u8(1..=2)), stage("100644", 3)].join("\n"),
        7 | 8 => format!("git rm -qrf --cached '{path}'"),
        9 => format!("rm -rf a; mkdir -p \"$(dirname '{path}')\"; echo > '{path}'; git add -N '{path}'"),
        10 | 11 => "git update-ref HEAD $(git commit-tree -m step $(git write-tree))".into(),
        12 => "git write-tree".into(),
        13 => format!("git reset -q -- '{path}'"),
        14 => format!(
            "git update-index --{}split-index --index-version {}",
            ["", "no-"][rng.usize(..2)],
            rng.u8(3..=4)
        ),
        _ => ["git repack -qad", "git read-tree HEAD", "rm -f .git/index"][rng.usize(..3)].into(),
    }
}

#[test]
fn the_staged_state_is_what_git_says_it_is() {
    for (seed, hash) in [(1, "sha1"), (2, "sha256")] {
        let (scratch, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let top = scratch.path().canonicalize().unwrap().join("new\nline");
        std::fs::create_dir_all(top.join("in")).unwrap();
        let init = format!(
            "git init -q --object-format={hash}; git config user.name A; git config user.email a@b.c"
        );
        assert!(sh(&top, &init).0);
        let locations = [top.clone(), top.join("in")].map(|dir| Location::of(&dir).unwrap().unwrap());
        let (mut earlier, mut last_commit, mut most) = ([None, None], None, 0);
        for step in 0..150 {
            // Git refuses some steps, such as a commit in a conflict.
            let script = random_step(&mut rng);
            sh(&top, &script);
            let (is_born, commit) = sh(&top, "git rev-parse --verify HEAD");
            let commit = is_born.then_some(commit);
            for (location, earlier) in locations.iter().zip(&mut earlier) {
                let (reader, place) =
                    (Reader::open(location).unwrap(), format!("seed {seed}, step {step}: {script}"));
                let expected = Staged::ask_git(location, commit.as_deref()).unwrap();
                let before: Option<(Staged, Digests)> = earlier.take().filter(|_| commit == last_commit);
                assert_eq!(compare(&reader, commit.as_deref(), None).unwrap().0, expected, "{place}");
                *earlier = compare(&reader, commit.as_deref(), before.as_ref().map(|it| (&it.0, &it.1)));
                assert_eq!(earlier.as_ref().unwrap().0, expected, "{place}");
                most = most.max(expected.0.len());
            }
            last_commit = commit;
        }
        assert!(most > 4 && last_commit.is_some(), "the steps did too little");
    }
}
