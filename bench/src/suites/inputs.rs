//! Every command, through the program and the library and beside git, on inputs that turnback is not tuned to.

use anyhow::{Result, ensure};

use crate::arena::Arena;
use crate::corpus::{Corpus, Edit, Input, Project};
use crate::files;
use crate::sandbox::{Run, Sandbox};
use crate::tools::Rewind;

pub fn commands(arena: &mut Arena) -> Result<()> {
    let (rounds, long_rounds) = (arena.options.rounds, arena.options.long_rounds);
    let (first_rounds, rounds) = match arena.project.corpus {
        Corpus::Input(Input::Tiny | Input::Deep, _) => (rounds, rounds),
        Corpus::Input(Input::Media | Input::Worktrees, _) => (long_rounds, rounds),
        _ => (long_rounds, long_rounds),
    };
    // Each tool takes a first snapshot whenever it has no store.
    for _ in 1..first_rounds {
        enlist(arena)?.iter().try_for_each(|tool| files::remove(&tool.store()))?;
    }
    let tools = enlist(arena)?;
    for _ in 0..rounds {
        tools.iter().try_for_each(|tool| round(arena, &**tool))?;
    }
    Ok(())
}

fn enlist(arena: &mut Arena) -> Result<Vec<Box<dyn Rewind>>> {
    let mut tools = arena.rewinders()?;
    tools.push(Box::new(arena.library()?));
    Ok(tools)
}

fn round(arena: &mut Arena, tool: &dyn Rewind) -> Result<()> {
    let sandbox = arena.project.sandbox.clone();
    let mut peak = 0;
    let mut record = |arena: &mut Arena, what: &str, run: Run| {
        arena.record_time(what, tool.name(), &run);
        peak = run.peak_bytes.max(peak);
    };
    let printed = |run: Run| {
        ensure!(run.output.contains(".c") || run.output.contains(".js"), "no file was listed");
        Ok(run)
    };

    let begin = tool.begin_turn()?;
    let turn = Turn::take(&mut arena.project)?;
    record(arena, "status", printed(tool.status()?)?);
    record(arena, "diff", printed(tool.diff_worktree(&begin.id)?)?);
    if tool.name() == "git" {
        arena.record_time("diff", "git, without new files", &printed(tool.diff(&[&begin.id])?)?);
    }
    let end = tool.end_turn()?;
    ensure!(end.state != begin.state, "{} missed a change", tool.name());
    record(arena, "snapshot", end.run);
    record(arena, "undo", tool.undo(&begin.id)?);
    turn.check_taken_back()?;

    let turn = Turn::take(&mut arena.project)?;
    record(arena, "restore", tool.restore(&begin.id)?);
    turn.check_taken_back()?;

    record(arena, "ls", printed(tool.ls(&begin.id)?)?);
    let copy = sandbox.scratch.join("export");
    sandbox.flush()?;
    record(arena, "export", tool.export(&begin.id, &copy)?);
    files::check_copy(&sandbox.root, &copy)?;
    files::remove(&copy)?;

    arena.record_bytes("commands, peak memory", tool.name(), peak);
    Ok(())
}

/// What the agent does in a turn.
enum Turn {
    Prompt(Edit),
    /// Back on `main` once dropped.
    BranchSwitch(Sandbox),
}

impl Turn {
    fn take(project: &mut Project) -> Result<Self> {
        let turn = if matches!(project.corpus, Corpus::Input(Input::BranchSwitch, _)) {
            project.sandbox.git(&["checkout", "-qf", "other"])?;
            Self::BranchSwitch(project.sandbox.clone())
        } else {
            Self::Prompt(project.prompt()?)
        };
        project.sandbox.flush()?;
        Ok(turn)
    }

    fn check_taken_back(self) -> Result<()> {
        match &self {
            Self::Prompt(edit) => edit.check_taken_back(),
            Self::BranchSwitch(sandbox) => {
                sandbox.git(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
                sandbox.git(&["reset", "-q"])?;
                sandbox.git(&["diff", "--quiet"]).map(drop)
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Self::BranchSwitch(sandbox) = self
            && let Err(error) = sandbox.git(&["checkout", "-qf", "main"])
        {
            eprintln!("cannot switch back: {error:#}");
        }
    }
}
