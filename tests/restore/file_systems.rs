//! Restores on real file systems that are full, crash, fold case or nest past `PATH_MAX`.
//!
//! Each mount is in a namespace of the test's own, and goes with it.

use std::fs::File;
use std::io::Write;

use rustix::fs::{Mode, OFlags, mkdirat, openat};

use super::{assert_says, is_root, paths, turn};
use crate::support::{Ran, Sandbox, TURNBACK};

/// Runs a script that may mount things, and that knows `turnback` and `tree`.
fn with_mounts(sandbox: &Sandbox, script: &str) -> String {
    let script = format!(
        "turnback() {{ '{TURNBACK}' \"$@\"; }}
         snapshot() {{ turnback --json snapshot | grep -o '[0-9a-f]\\{{32,\\}}' | head -1; }}
         tree() {{ find . -mindepth 1 | sort; find . -type f | sort | xargs -r cksum; }}
         {script}"
    );
    let flags = if is_root() { "--mount" } else { "--mount --map-root-user" };
    Ran::of(sandbox.command("unshare").args(flags.split(' ')).args(["sh", "-exc", &script])).ok()
}

/// Tries the restore with more and more room, from none until it fits.
const RESTORE_UNTIL_IT_FITS: &str = r#"
    for name in 1 2 3; do head -c 100000 /dev/urandom > $name; done
    old=$(tree); id=$(snapshot)
    for name in 1 2 4; do head -c 60000 /dev/urandom > $name; done; rm 3
    new=$(tree)
    cat /dev/zero > "$disk/filler" || :
    until output=$(turnback restore $id 2>&1); do
        echo "$output"
        test "$(tree)" = "$new"
        turnback ls $id > /dev/null
        test -s "$disk/filler"; truncate -s -12K "$disk/filler"
    done
    rm "$disk/filler"; turnback status > /dev/null
    test "$(tree)" = "$old"
    turnback redo > /dev/null
    test "$(tree)" = "$new""#;

#[test]
fn a_full_disk_rolls_a_restore_back() {
    let (store, project) = ("export TURNBACK_HOME=$disk/store", "mkdir $disk/project; cd $disk/project");
    for places in [store, project, &format!("{store}; {project}")] {
        let script = format!(
            "disk=$HOME/../disk; mkdir $disk; mount -t tmpfs -o size=4m tmpfs $disk; {places}
             {RESTORE_UNTIL_IT_FITS}"
        );
        let errors = with_mounts(&Sandbox::new(), &script);
        assert_says(&errors, "No space left on device");
        assert_says(&errors, "Free some space");
        assert!(places == store || errors.contains("The restore was rolled back"), "{errors}");
        assert!(!errors.contains("Rolling back failed") && !errors.contains("damaged"), "{errors}");
    }
}

#[test]
#[ignore = "needs root, a loop device, exfatprogs and exfat-fuse"]
fn where_case_is_folded_a_rename_to_other_case_loses_nothing() {
    let script = r#"
        truncate -s 16M ../image; mkfs.exfat ../image >&2
        device=$(losetup --find --show ../image); disk=$PWD
        trap 'cd /; umount $disk; losetup --detach $device' EXIT
        mount.exfat-fuse $device $disk >&2; cd /; cd $disk
        rename() { mv $1 between; mv between $2; }

        echo '*.log' > .gitignore; mkdir Src; echo one | tee Readme Same Src/File >&2; test -e README
        old=$(tree); id=$(snapshot)
        rename Readme README; echo two >> README; rename Same SAME; rename Src/File Src/file; rename Src src
        new=$(tree)
        step=0
        until TURNBACK_FAULT=kill:$step turnback restore $id >&2; do
            turnback log >&2
            test "$(tree)" = "$new" || { test "$(tree)" = "$old"; turnback redo >&2; }
            step=$((step + 1))
        done
        test "$(tree)" = "$old"
        turnback redo >&2
        test "$(tree)" = "$new"

        echo mine > src/run.log; new=$(tree)
        turnback --json restore $id || test "$(tree)" = "$new""#;
    let refusal = with_mounts(&Sandbox::new(), script);
    assert_says(&refusal, "in_the_way");
    assert_says(&refusal, "Src cannot be made");
}

/// A copy of a mounted image has only what the kernel has written out, as a disk would.
#[test]
#[ignore = "needs root, a loop device and e2fsprogs"]
fn a_crash_of_the_file_system_at_any_step_leaves_all_or_nothing() {
    let script = r#"
        base=$(dirname $PWD); disk=$base/disk; mkdir $disk
        attach() { mount -o loop,commit=600 $base/$1 $disk; cd $disk/project 2> /dev/null || :; }
        detach() { cd /; umount $disk; }
        truncate -s 32M $base/start; mkfs.ext4 -q $base/start; attach start
        mkdir $disk/project; cd $disk/project; mkdir gone; echo old | tee a gone/f $(seq $files) >&2
        old=$(tree); id=$(snapshot)
        rm -r gone; echo new | tee a added $(seq $files) >&2
        new=$(tree); detach; cp -a $HOME $base/saved
        for step in $(seq 0 $stride 100000); do
            rm -r $HOME; cp -a $base/saved $HOME; cp $base/start $base/running; attach running
            status=0; TURNBACK_FAULT=kill:$step turnback restore $id >&2 || status=$?
            cp $base/running $base/crashed; detach; attach crashed
            case $(turnback --json log -n 1) in
                *'"restored"'*) test "$(tree)" = "$old"; turnback redo >&2; echo stood ;;
                *) test $status != 0; echo undone ;;
            esac
            test "$(tree)" = "$new"; detach
            test $status != 0 || break
        done"#;
    // Few files are synced one by one, and many all at once.
    for amount in ["files=2 stride=1", "files=70 stride=11"] {
        for store in ["", "export TURNBACK_HOME=$(dirname $PWD)/disk/store"] {
            let outcomes = with_mounts(&Sandbox::new(), &format!("{amount}; {store}{script}"));
            assert!(outcomes.starts_with("undone") && outcomes.ends_with("stood\n"), "{outcomes}");
        }
    }
}

#[test]
fn directories_nested_past_path_max_are_restored() {
    let (sandbox, name) = (Sandbox::with_git(), "d".repeat(100));
    let mut bottom = File::open(&sandbox.root).unwrap().into();
    for _ in 0..60 {
        mkdirat(&bottom, &name, Mode::RWXU).unwrap();
        bottom =
            openat::<_, &std::os::fd::OwnedFd>(&bottom, &name, OFlags::DIRECTORY, Mode::empty()).unwrap();
    }
    let file = openat(&bottom, "f", OFlags::CREATE | OFlags::WRONLY, Mode::RWXU).unwrap();
    File::from(file).write_all(b"old\n").unwrap();
    let deep = format!("{}f", format!("{name}/").repeat(60));
    let read = || sandbox.sh("find . -name f -execdir cat f ';'");

    turn(&sandbox, "agent", "find . -name f -execdir sh -c 'echo new > f' ';'");
    turn(&sandbox, "agent", "rm -r ddd*");
    for content in ["new\n", "old\n"] {
        assert_eq!(paths(&sandbox.json(&["undo"])["changes"]), [&*deep]);
        assert_eq!(read(), content);
    }
    sandbox.ok(&["redo"]);
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.sh("ls -A"), ".git\n");
}
