//! Plays one turn of an agent in a scratch project, shows what it did, and takes it back.
//!
//! Run it with `cargo run --example undo_a_turn`.

use std::error::Error;
use std::fs;

use turnback_store::{Comparison, Detail, Home, RestoreOptions, SnapshotOptions, UndoTarget, Workspace};

fn main() -> Result<(), Box<dyn Error>> {
    let (stores, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let file = |name| project.path().join(name);
    fs::write(file("greeting.txt"), "hello\n")?;

    // `Home::from_env()` would share stores with the `turnback` program.
    let workspace = Workspace::open(Home::at(stores.path())?, project.path())?;

    let begin = workspace.snapshot(&SnapshotOptions { message: "Be formal".into(), ..Default::default() })?;
    fs::write(file("greeting.txt"), "Good morning\n")?;
    fs::write(file("farewell.txt"), "Yours sincerely\n")?;
    workspace.snapshot(&SnapshotOptions { ends_turn: true, ..Default::default() })?;

    // This comes after the turn, so undoing the turn must leave it.
    fs::write(file("mine.txt"), "my own notes\n")?;

    println!("Turn {}: {}", begin.checkpoint.id.short(), begin.checkpoint.message);
    for patch in workspace.diff(Comparison::Turn(None), None, &[], Detail::Patch)? {
        for part in patch.parts {
            print!("{}{}", part.header, String::from_utf8_lossy(&part.hunks));
        }
    }

    println!("\nUndoing it:");
    for change in workspace.undo(UndoTarget::Latest, &RestoreOptions::default())?.changes {
        println!("  {} {}", change.status.name(), change.path);
    }
    assert_eq!(fs::read_to_string(file("greeting.txt"))?, "hello\n");
    assert!(file("mine.txt").exists() && !file("farewell.txt").exists());
    Ok(())
}
