//! `ls`, `cat` and `export`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde_json::json;
use turnback_store::{Error, Printable};

use crate::context::Context;
use crate::failure::Result;
use crate::json;

pub enum Names {
    /// One a line, with anything unprintable escaped.
    Lines,
    /// As they are, each ended by a NUL.
    Raw,
}

pub fn ls(id: &str, names: Names, context: &mut Context) -> Result<()> {
    let paths = context.workspace()?.list(id)?;
    let out = &mut context.out;
    match names {
        _ if context.json => out.json(&paths.iter().map(json::path).collect())?,
        Names::Lines => paths.iter().try_for_each(|path| writeln!(out, "{path}"))?,
        Names::Raw => paths
            .iter()
            .try_for_each(|path| out.write_all(path.as_bytes()).and_then(|()| out.write_all(b"\0")))?,
    }
    Ok(())
}

pub fn cat(id: &str, path: PathBuf, context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let path = context.paths(&workspace, &[path])?.remove(0);
    if !context.json {
        return workspace.cat(id, &path, &mut context.out).map_err(|error| match error {
            // The only pipe that `cat` writes to is standard output.
            Error::Io { source, .. } if source.kind() == ErrorKind::BrokenPipe => source.into(),
            error => error.into(),
        });
    }
    let mut bytes = Vec::new();
    workspace.cat(id, &path, &mut bytes)?;
    let content =
        bytes.to_str().map_or_else(|_| json!({ "content_bytes": bytes }), |text| json!({ "content": text }));
    Ok(context.out.json(&json::merged(json::path(&path), content))?)
}

pub fn export(id: &str, dir: &Path, context: &mut Context) -> Result<()> {
    let (workspace, target) = (context.workspace()?, context.resolve(dir));
    context.with_progress(&workspace, || workspace.export(id, &target))?;
    let files = workspace.monitor().progress().files;
    if context.json {
        return Ok(context.out.json(&json!({ "dir": dir.to_string_lossy(), "files": files }))?);
    }
    Ok(writeln!(context.out, "Wrote {} to {}", crate::output::plural(files, "file"), Printable::path(dir))?)
}
