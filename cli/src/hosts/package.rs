//! The extension for Pi and omp: written out as a package, which the host's own program registers.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;
use turnback_store::{Home, Printable, Result};

use super::{Host, files};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../extension/", $name)))),*] };
}

const NAME: &str = "turnback";
/// Pi lists an extension by the name of its first file.
const ENTRY: &str = "turnback.ts";
const SOURCES: &[(&str, &str)] = &embedded![
    "pi.ts",
    "omp.ts",
    "commands.ts",
    "undo.ts",
    "rewind.ts",
    "follow.ts",
    "storage.ts",
    "move.ts",
    "recorder.ts",
    "conversation.ts",
    "text.ts",
    "cli.ts"
];

/// Lists who has registered the package: an empty string for the user, else a project's root.
const USERS: &str = "registered.json";

pub struct Package {
    host: Host,
    pub dir: PathBuf,
}

impl Package {
    pub fn new(host: Host, home: &Home) -> Self {
        Self { host, dir: files::own(home, host.name()) }
    }

    pub fn is_registered(&self, project: Option<&Path>) -> bool {
        self.users().contains(&user(project))
    }

    /// Whether the files are those that this program would write.
    pub fn is_current(&self, program: &str) -> bool {
        let is_there = |(name, text)| fs::read_to_string(self.dir.join(name)).is_ok_and(|old| old == text);
        self.contents(program).all(is_there)
    }

    pub fn install(&self, project: Option<&Path>, program: &str) -> Result<()> {
        let host = self.find_host()?;
        files::create_private(&self.dir)?;
        self.contents(program).try_for_each(|(name, text)| files::write(&self.dir.join(name), text))?;
        ask(&host, &["install".as_ref(), self.dir.as_ref()], project)?;
        let mut users = self.users();
        users.retain(|other| *other != user(project));
        users.push(user(project));
        files::write(&self.dir.join(USERS), json!(users).to_string())
    }

    /// Returns whether it was installed.
    pub fn uninstall(&self, project: Option<&Path>) -> Result<bool> {
        if !self.is_registered(project) {
            return Ok(false);
        }
        let args = match self.host {
            Host::Omp => &["plugin", "uninstall", NAME].map(OsStr::new)[..],
            _ => &["remove".as_ref(), self.dir.as_ref()],
        };
        match ask(&self.find_host()?, args, project) {
            // Pi fails like this when the user has removed the package there already.
            Err(error) if error.to_string().contains("No matching package") => {}
            outcome => outcome?,
        }
        let mut users = self.users();
        users.retain(|other| *other != user(project));
        if users.is_empty() {
            fs::remove_dir_all(&self.dir).map_err(files::failed("delete", &self.dir))?;
        } else {
            files::write(&self.dir.join(USERS), json!(users).to_string())?;
        }
        Ok(true)
    }

    fn users(&self) -> Vec<String> {
        let bytes = fs::read(self.dir.join(USERS)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn contents(&self, program: &str) -> impl Iterator<Item = (&'static str, String)> {
        let name = self.host.name();
        let manifest = json!({
            "name": NAME,
            "version": env!("CARGO_PKG_VERSION"),
            "type": "module",
            name: { "extensions": [format!("./{ENTRY}")] },
        });
        let sources = SOURCES.iter().map(|(name, source)| (*name, files::calling(source, program)));
        let entry = format!("export {{ default }} from \"./{name}.ts\";\n");
        sources.chain([(ENTRY, entry), ("package.json", format!("{manifest:#}\n"))])
    }

    fn find_host(&self) -> Result<PathBuf> {
        let name = self.host.name();
        let advice = format!("not found on PATH\nInstall {}, or add it to PATH.", self.host.title());
        which::which(name).map_err(|_| files::refusal(name.as_ref(), advice))
    }
}

fn user(project: Option<&Path>) -> String {
    project.map(|root| root.to_string_lossy().into_owned()).unwrap_or_default()
}

fn ask(host: &Path, args: &[&OsStr], project: Option<&Path>) -> Result<()> {
    let mut command = Command::new(host);
    command.args(args).stdin(Stdio::null());
    if let Some(root) = project {
        command.arg("--local").current_dir(root);
    }
    let output = command.output().map_err(files::failed("run", host))?;
    if output.status.success() {
        return Ok(());
    }
    let said = [output.stdout, output.stderr].concat();
    let lines = said.trim_ascii().split(|byte| *byte == b'\n');
    let said: String = lines.map(|line| format!("\n  {}", Printable(line))).collect();
    Err(files::refusal(host, format!("it ended with {}{said}", output.status)))
}
