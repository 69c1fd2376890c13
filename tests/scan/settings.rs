//! `config.toml`, `.turnback.toml` and the environment.

use super::{covered, skipped};
use crate::support::{Ran, Sandbox};

const USER_FILE: &str = "../home/.config/turnback/config.toml";

#[test]
fn include_beats_exclude_which_beats_git() {
    let sandbox = Sandbox::with_git();
    sandbox.sh(
        "mkdir -p out/a/b src/gen; touch .env tracked out/x out/a/b/y.json out/a/.env src/gen/z src/gen/w
         printf '.*\nout\ngen\n' > .gitignore; git add tracked",
    );
    for (settings, expected) in [
        ("", "tracked"),
        ("exclude = ['tracked']", ""),
        ("exclude = ['./tracked']", ""),
        ("exclude = ['*', '!tracked']", "tracked"),
        ("include = ['.env']", ".env tracked"),
        ("include = ['.env']\nexclude = ['.env']", ".env tracked"),
        ("include = ['out/']\nexclude = ['*.json']", "out/a/.env out/x tracked"),
        ("include = ['out/a/.env']", "out/a/.env tracked"),
        ("include = ['./out/x']", "out/x tracked"),
        ("include = ['out/**/*.json']", "out/a/b/y.json tracked"),
        ("include = ['**/gen/z']", "src/gen/z tracked"),
        ("include = ['src/gen/*', '!w']", "src/gen/z tracked"),
    ] {
        sandbox.write(".turnback.toml", settings);
        assert_eq!(covered(&sandbox), expected, "with {settings}");
    }
}

#[test]
fn a_project_overrides_the_user_key_by_key_and_the_environment_overrides_both() {
    let sandbox = Sandbox::new();
    sandbox.sh("touch a b; head -c 1024 /dev/zero > fits; head -c 1025 /dev/zero > large");
    sandbox.write(USER_FILE, "exclude = ['a']\nmax_file_size = '1 KiB'");
    assert_eq!(covered(&sandbox), "b fits");
    sandbox.write(".turnback.toml", "exclude = ['b', '.*']\nwatch = 'on'");
    assert_eq!(covered(&sandbox), "a fits");
    let snapshot = sandbox.json(&["snapshot"]);
    assert_eq!(skipped(&snapshot), "large:too_large");
    assert_eq!(snapshot["sweep_reason"], "watching is off");
    sandbox.write(USER_FILE, "max_file_size = 1025");
    assert_eq!(covered(&sandbox), "a fits large");
}

#[test]
fn turnback_home_moves_the_settings_and_the_stores() {
    let sandbox = Sandbox::new();
    sandbox.sh("head -c 9 /dev/zero > file");
    sandbox.write(USER_FILE, "not settings");
    sandbox.write("../elsewhere/config.toml", "max_file_size = 8");
    let snapshot =
        Ran::of(sandbox.turnback(&["--json", "snapshot"]).env("TURNBACK_HOME", "../elsewhere")).json();
    assert_eq!(skipped(&snapshot), "file:too_large");
    assert!(!sandbox.home.join(".local").exists());
}

#[test]
fn a_bad_value_is_an_error_that_names_file_line_and_remedy() {
    let sandbox = Sandbox::new();
    for (line, remedy) in [
        (&b"max_file_size = 'big'"[..], "\"500MiB\""),
        (b"max_file_size = -1", "\"500MiB\""),
        (b"max_file_size = 10MB", "must be quoted"),
        (b"keep_days = '30 days'", "a whole number"),
        (b"exclude = 'dist'", "[\"dist/\""),
        (b"exclude = ['[a']", "matches nothing"),
        (b"exclude = ['../up']", "matches nothing"),
        (b"include = [\"a\\nb\"]", "one line"),
        (b"watch = false", "\"auto\", \"on\" or \"off\""),
        (b"nested_repos = 'yes'", "\"skip\" or \"include\""),
        (b"# caf\xe9", "UTF-8"),
    ] {
        for file in [USER_FILE, ".turnback.toml"] {
            sandbox.write(file, [b"# settings\n", line].concat());
            let error = sandbox.fails(&["snapshot"], 1, "settings");
            let (message, place) = (error["message"].as_str().unwrap(), file.trim_start_matches(".."));
            assert!(message.contains(&format!("{place}:2: ")) && message.contains(remedy), "{message}");
            sandbox.write(file, "");
        }
    }
    let error =
        Ran::of(sandbox.turnback(&["--json", "snapshot"]).env("TURNBACK_WATCH", "2")).error(1, "settings");
    assert!(error["message"].as_str().unwrap().starts_with("TURNBACK_WATCH: "), "{error}");
}

#[test]
fn unknown_keys_and_what_a_project_may_not_set_are_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write(USER_FILE, "keep_days = 5");
    sandbox.write(".turnback.toml", "keep_days = 6\nkeep_last = 1\nmax_store_size = 1\nstore = '/x'");
    let ran = Ran::of(&mut sandbox.turnback(&["snapshot"]));
    let warned = |line: &u32| ran.stderr.contains(&format!(".turnback.toml:{line}: "));
    assert_eq!(Vec::from_iter((1..=4).filter(warned)), [2, 3, 4], "{ran:?}");
    ran.ok();
}

#[test]
fn files_are_read_as_editors_save_them() {
    let sandbox = Sandbox::new();
    sandbox.sh("touch a b c");
    sandbox.write(".gitignore", "\u{feff}a  \r\n.*\r\n");
    sandbox.write(".turnback.toml", "\u{feff}  exclude = [\r\n\t'b',\r\n]  \r\n\r\n");
    assert_eq!(covered(&sandbox), "c");
}
