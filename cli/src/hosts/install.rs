//! `install` and `uninstall`: where each host keeps what turnback adds to it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;
use turnback_store::{Error, Home, Printable, Result};

use super::hook_file::{self, HookFile};
use super::package::Package;
use super::{Host, files, version};
use crate::context::Context;
use crate::{failure, output};

const PLUGIN: &str = include_str!("../../extension/opencode.ts");

#[derive(Debug, clap::Args)]
pub struct Install {
    host: Host,
    /// For this project only, instead of for you everywhere
    #[arg(long)]
    project: bool,
}

/// What turnback adds to one host, for the user or for one project.
pub struct Setup {
    pub host: Host,
    project: Option<PathBuf>,
    form: Form,
}

enum Form {
    Package(Package),
    Hooks(PathBuf),
    Plugin(PathBuf),
}

impl Setup {
    pub fn new(host: Host, project: Option<PathBuf>) -> Result<Self> {
        let dir = |in_project: &str, variable: &str, in_variable: &str, in_home: &str| {
            let moved = env::var_os(variable).filter(|dir| !dir.is_empty());
            let dir = project.as_ref().map(|root| root.join(in_project));
            dir.or_else(|| Some(Path::new(&moved?).join(in_variable)))
                .or_else(|| Some(env::home_dir()?.join(in_home)))
                .ok_or_else(|| Error::Usage("there is no home directory; set HOME".into()))
        };
        let form = match host {
            Host::Omp if project.is_some() => {
                return Err(Error::Usage("omp links extensions for the user only; drop `--project`".into()));
            }
            Host::Pi | Host::Omp => Form::Package(Package::new(host, &Home::from_env()?)),
            Host::Claude => {
                Form::Hooks(dir(".claude", "CLAUDE_CONFIG_DIR", "", ".claude")?.join("settings.json"))
            }
            Host::Codex => Form::Hooks(dir(".codex", "CODEX_HOME", "", ".codex")?.join("hooks.json")),
            Host::Gemini => {
                Form::Hooks(dir(".gemini", "GEMINI_CLI_HOME", ".gemini", ".gemini")?.join("settings.json"))
            }
            Host::Cursor => Form::Hooks(dir(".cursor", "HOME", ".cursor", ".cursor")?.join("hooks.json")),
            Host::Opencode => Form::Plugin(
                dir(".opencode", "XDG_CONFIG_HOME", "opencode", ".config/opencode")?
                    .join("plugins/turnback.ts"),
            ),
        };
        Ok(Self { host, project, form })
    }

    pub fn path(&self) -> &Path {
        match &self.form {
            Form::Package(package) => &package.dir,
            Form::Hooks(path) | Form::Plugin(path) => path,
        }
    }

    /// `None` if it is not installed, else whether it is just as `install` would leave it.
    pub fn is_current(&self) -> Result<Option<bool>> {
        let program = self.program()?;
        Ok(match &self.form {
            Form::Package(package) => {
                package.is_registered(self.project.as_deref()).then(|| package.is_current(&program))
            }
            Form::Hooks(path) => {
                let (found, wanted) = (
                    HookFile::open(self.host, path)?.commands(),
                    hook_file::command_line(self.host, &program),
                );
                (!found.is_empty()).then(|| found.len() >= 2 && found.iter().all(|it| *it == wanted))
            }
            Form::Plugin(path) => read_plugin(path)?.map(|text| text == files::calling(PLUGIN, &program)),
        })
    }

    fn install(&self) -> Result<()> {
        let program = self.program()?;
        match &self.form {
            Form::Package(package) => package.install(self.project.as_deref(), &program),
            Form::Hooks(path) => HookFile::open(self.host, path)?.install(&program).map(drop),
            Form::Plugin(path) => {
                read_plugin(path).and_then(|_| files::write(path, files::calling(PLUGIN, &program)))
            }
        }
    }

    fn uninstall(&self) -> Result<bool> {
        match &self.form {
            Form::Package(package) => package.uninstall(self.project.as_deref()),
            Form::Hooks(path) => HookFile::open(self.host, path)?.uninstall(),
            Form::Plugin(path) if read_plugin(path)?.is_none() => Ok(false),
            Form::Plugin(path) => fs::remove_file(path).map(|()| true).map_err(files::failed("delete", path)),
        }
    }

    /// How the host is to call this program.
    ///
    /// A host started from a desktop may have another `PATH`, so this is a whole path: the link on
    /// `PATH` if there is one, which outlives an upgrade. A project's files may be committed, and
    /// get the bare name.
    fn program(&self) -> Result<String> {
        let own = env::current_exe().and_then(fs::canonicalize);
        let own = own.map_err(files::failed("find", "turnback".as_ref()))?;
        let is_own = |found: &PathBuf| found.is_absolute() && found.canonicalize().is_ok_and(|it| it == own);
        let is_shared = self.project.is_some() && !matches!(self.form, Form::Package(_));
        let path = match which::which("turnback").ok().filter(is_own) {
            Some(_) if is_shared => "turnback".into(),
            found => found.unwrap_or(own),
        };
        let text = Printable::path(&path).to_string();
        if *text != *path.as_os_str() {
            return Err(files::refusal(&path, "a host cannot be given this path\nMove turnback elsewhere."));
        }
        Ok(text)
    }
}

/// A file of that name which turnback did not write is neither replaced nor deleted.
fn read_plugin(path: &Path) -> Result<Option<String>> {
    match files::read(path)? {
        Some(text) if text.lines().next() != PLUGIN.lines().next() => {
            Err(files::refusal(path, "turnback did not write this file\nMove it aside, and try again."))
        }
        text => Ok(text),
    }
}

fn setup(Install { host, project }: Install, context: &mut Context) -> failure::Result<Setup> {
    let root = project.then(|| context.workspace()).transpose()?.map(|it| it.root().to_owned());
    Ok(Setup::new(host, root)?)
}

pub fn install(args: Install, context: &mut Context) -> failure::Result<()> {
    let setup = setup(args, context)?;
    setup.install()?;
    let title = setup.host.title();
    if setup.host == Host::Pi {
        version::of(Host::Pi).and_then(|it| version::objection(Host::Pi, &it)).inspect(|it| output::warn(it));
    }
    let next = match setup.host {
        Host::Pi => "Start Pi, or /reload it. Every prompt then has a checkpoint: try /undo and /rewind.",
        Host::Omp => "Start omp anew. Every prompt then has a checkpoint: try /undo and /turnback.",
        Host::Codex => {
            "Start Codex, and trust both hooks when it asks: it skips them until then. `turnback undo` takes a turn back."
        }
        _ => "Start it anew. Every prompt then has a checkpoint, and `turnback undo` takes a turn back.",
    };
    let text = format!("Installed for {title}, in {}\n{next}", Printable::path(setup.path()));
    report(&setup, true, &text, context)
}

pub fn uninstall(args: Install, context: &mut Context) -> failure::Result<()> {
    let setup = setup(args, context)?;
    let (title, was_there) = (setup.host.title(), setup.uninstall()?);
    let text = match was_there {
        true => format!("Removed from {title}. Your checkpoints are still there."),
        false => format!("Nothing is installed for {title} in {}", Printable::path(setup.path())),
    };
    report(&setup, false, &text, context)
}

fn report(setup: &Setup, is_installed: bool, text: &str, context: &mut Context) -> failure::Result<()> {
    if context.json {
        let (host, path) = (setup.host.name(), setup.path().to_string_lossy());
        return Ok(context.out.json(&json!({ "host": host, "path": path, "installed": is_installed }))?);
    }
    Ok(writeln!(context.out, "{text}")?)
}
