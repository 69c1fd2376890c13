//! Looking at turns and taking them back, beside git.

use anyhow::{Result, ensure};

use crate::arena::Arena;
use crate::files;

const TURNS_IN_LOG: usize = 15;

pub fn ten_files(arena: &mut Arena) -> Result<()> {
    let tools = arena.rewinders()?;
    for _ in 0..arena.options.rounds {
        for tool in &tools {
            let begin = tool.begin_turn()?;
            let edit = arena.project.prompt()?;
            tool.end_turn()?;
            arena.record_time("undo", tool.name(), &tool.undo(&begin.id)?);
            edit.check_taken_back()?;

            let edit = arena.project.prompt()?;
            arena.record_time("restore", tool.name(), &tool.restore(&begin.id)?);
            edit.check_taken_back()?;
        }
    }
    Ok(())
}

pub fn reading(arena: &mut Arena) -> Result<()> {
    let tools = arena.rewinders()?;
    for _ in 0..arena.options.long_rounds {
        // Every row of the log is new, so nothing that an earlier log cached can help.
        let mut begins = Vec::new();
        for _ in 0..TURNS_IN_LOG {
            begins = tools.iter().map(|tool| tool.begin_turn()).collect::<Result<_>>()?;
            arena.project.prompt()?;
        }
        let ends = tools.iter().map(|tool| tool.end_turn()).collect::<Result<Vec<_>>>()?;
        for tool in &tools {
            arena.record_time("log, first", tool.name(), &tool.log()?);
        }
        for _ in 0..arena.options.rounds {
            for (n, tool) in tools.iter().enumerate() {
                arena.record_time("log, repeated", tool.name(), &tool.log()?);
                let diff = tool.diff(&[&begins[n].id, &ends[n].id])?;
                ensure!(diff.output.contains("+// edit"), "{} missed a change", tool.name());
                arena.record_time("diff", tool.name(), &diff);
            }
        }
    }
    Ok(())
}

pub fn drivers(arena: &mut Arena) -> Result<()> {
    let tools = arena.rewinders()?;
    let begins = tools.iter().map(|tool| tool.begin_turn()).collect::<Result<Vec<_>>>()?;
    for _ in 0..arena.options.long_rounds {
        let aside = arena.project.set_aside("drivers")?;
        for (tool, begin) in tools.iter().zip(&begins) {
            files::remove(&aside.origin)?;
            arena.project.sandbox.flush()?;
            arena.record_time("restore drivers", tool.name(), &tool.restore_durably(&begin.id)?);
            files::check_copy(&aside.path, &aside.origin)?;
        }
    }
    Ok(())
}
