//! The main job, from end to end.

use crate::support::Sandbox;

#[test]
fn a_restore_brings_back_the_snapshot_and_redo_takes_that_back() {
    for sandbox in [Sandbox::new(), Sandbox::with_git()] {
        sandbox.write("src/main.rs", "one\n");
        sandbox.sh("mkdir empty; ln -s src link; echo secret > key; chmod 600 key");
        let (id, before) = (sandbox.snapshot(), sandbox.copy());
        sandbox.sh("echo two >> src/main.rs; rm key link; rmdir empty; mkdir new; echo x > new/x");
        let after = sandbox.copy();

        sandbox.ok(&["restore", &id]);
        assert_eq!(sandbox.copy(), before);
        assert_eq!(sandbox.read("src/main.rs"), "one\n");

        sandbox.ok(&["redo"]);
        assert_eq!(sandbox.copy(), after);
        sandbox.fails(&["redo"], 1, "nothing_to_undo");
    }
}
