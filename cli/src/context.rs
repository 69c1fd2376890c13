//! What every command works with: the global options resolved, and standard output.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnback_store::{Error, Home, Monitor, RelPath, Workspace};

use crate::args::Global;
use crate::failure::Result;
use crate::output::{self, Output};
use crate::progress;

pub struct Context {
    pub out: Output,
    pub json: bool,
    pub session: Option<String>,
    directory: PathBuf,
    root: Option<PathBuf>,
    monitor: Option<Arc<Monitor>>,
}

impl Context {
    pub fn new(Global { directory, root, session, json }: Global) -> Self {
        let (directory, session) =
            (directory.unwrap_or_else(|| ".".into()), session.filter(|name| !name.is_empty()));
        Self { out: Output::new(), json, session, directory, root, monitor: None }
    }

    /// A path from the command line, as seen from `-C`.
    pub fn resolve(&self, typed: &Path) -> PathBuf {
        self.directory.join(typed)
    }

    pub fn workspace(&mut self) -> Result<Workspace> {
        // The dot makes this fail for a file too.
        std::fs::metadata(self.resolve(".".as_ref())).map_err(|source| Error::Io {
            action: "enter",
            path: self.directory.clone(),
            source,
        })?;
        let home = Home::from_env()?;
        let root = self
            .root
            .as_ref()
            .map_or_else(|| home.find_root(&self.directory), |root| Ok(self.resolve(root)))?;
        Ok(self.workspace_at(home, &root)?)
    }

    pub fn workspace_at(&mut self, home: Home, root: &Path) -> turnback_store::Result<Workspace> {
        let workspace = Workspace::open(home, root)?;
        self.monitor = Some(workspace.monitor().clone());
        Ok(match std::env::current_exe() {
            Ok(program) => workspace.with_program(program),
            Err(_) => workspace,
        })
    }

    /// Runs work that may take long, with a progress bar if standard error is a terminal.
    pub fn with_progress<T>(
        &self,
        workspace: &Workspace,
        work: impl FnOnce() -> turnback_store::Result<T>,
    ) -> Result<T> {
        let result = progress::show(workspace.monitor(), work);
        self.print_notices();
        Ok(result?)
    }

    /// With `--root` from outside the root, paths are taken as relative to it.
    pub fn paths(&self, workspace: &Workspace, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
        let is_inside = self.directory.canonicalize().is_ok_and(|dir| dir.starts_with(workspace.root()));
        let relative = |path: &PathBuf| match workspace.relative(&self.directory, path) {
            Err(_) if !is_inside => workspace.relative(workspace.root(), path),
            result => result,
        };
        Ok(typed.iter().map(relative).collect::<turnback_store::Result<_>>()?)
    }

    pub fn print_notices(&self) {
        self.monitor
            .iter()
            .flat_map(|monitor| monitor.take_notices())
            .for_each(|notice| output::warn(&notice));
    }
}
