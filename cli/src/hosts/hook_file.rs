//! Adds turnback's hooks to a host's JSON settings, and takes them out.
//!
//! The file is edited as text, so its order, layout, numbers and comments stay as they were.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use turnback_store::{Result, shell_word};

use super::{Host, files};

/// Enough for the first snapshot of a large tree.
const TIMEOUT_SECONDS: u32 = 120;

pub struct HookFile<'a> {
    host: Host,
    path: &'a Path,
    bom: &'static str,
    root: CstRootNode,
}

impl<'a> HookFile<'a> {
    pub fn open(host: Host, path: &'a Path) -> Result<Self> {
        let text = files::read(path)?.unwrap_or_default();
        let (bom, text) = text.strip_prefix('\u{feff}').map_or(("", &*text), |rest| ("\u{feff}", rest));
        let root = CstRootNode::parse(text, &syntax(host)).map_err(|error| unfit(path, error))?;
        Ok(Self { host, path, bom, root })
    }

    /// The command of each of our hooks.
    pub fn commands(&self) -> Vec<String> {
        let hooks = self.root.object_value().and_then(|top| top.object_value("hooks"));
        let lists = self.events().filter_map(|event| hooks.as_ref()?.array_value(event));
        lists.flat_map(|list| self.ours(&list)).filter_map(|hook| command_of(&hook)).collect()
    }

    /// Returns whether the file had to change.
    pub fn install(&self, program: &str) -> Result<bool> {
        let (before, command) = (self.root.to_string(), command_line(self.host, program));
        let top = self.root.object_value_or_create().ok_or_else(|| unfit(self.path, "expected an object"))?;
        if self.host == Host::Cursor && top.get("version").is_none() {
            top.insert(0, "version", json!(1));
        }
        self.check_single(&top, "hooks")?;
        let hooks = top.object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| unfit(self.path, "\"hooks\" is not an object"))?;
        for event in self.events() {
            self.check_single(&hooks, event)?;
            let list = hooks.array_value_or_create(event);
            let list = list.ok_or_else(|| unfit(self.path, format!("\"{event}\" is not a list")))?;
            // One that is there stays in its place, with whatever else the user has set on it.
            let present = self.ours(&list);
            for hook in present.iter().filter(|hook| command_of(hook).as_ref() != Some(&command)) {
                hook.get("command").inspect(|old| old.set_value(command.as_str().into()));
            }
            if present.is_empty() {
                list.append(self.entry(&command));
            }
        }
        self.save(&before)
    }

    /// Returns whether there was anything to take out.
    pub fn uninstall(&self) -> Result<bool> {
        let before = self.root.to_string();
        let Some(top) = self.root.object_value() else { return Ok(false) };
        let Some(hooks) = top.object_value("hooks").filter(|_| !self.commands().is_empty()) else {
            return Ok(false);
        };
        for (event, list) in self.events().filter_map(|event| Some((event, hooks.array_value(event)?))) {
            for entry in list.elements().iter().filter_map(CstNode::as_object) {
                let all = hooks_in(&entry);
                let ours: Vec<_> = all.iter().filter(|hook| self.is_ours(hook)).cloned().collect();
                if !ours.is_empty() && ours.len() == all.len() {
                    entry.remove();
                } else {
                    ours.into_iter().for_each(CstObject::remove);
                }
            }
            hooks.get(event).filter(|_| list.elements().is_empty()).into_iter().for_each(|it| it.remove());
        }
        top.get("hooks").filter(|_| hooks.properties().is_empty()).into_iter().for_each(|it| it.remove());
        self.save(&before)
    }

    fn events(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.host.events().into_iter().flatten()
    }

    fn entry(&self, command: &str) -> CstInputValue {
        let timeout = if self.host == Host::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
        match self.host {
            Host::Cursor => json!({ "command": command, "timeout": timeout }),
            _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
        }
    }

    fn ours(&self, list: &CstArray) -> Vec<CstObject> {
        let entries = list.elements().into_iter().filter_map(|entry| entry.as_object());
        entries.flat_map(|entry| hooks_in(&entry)).filter(|hook| self.is_ours(hook)).collect()
    }

    /// A command that merely contains ours, among other steps, is the user's.
    fn is_ours(&self, hook: &CstObject) -> bool {
        command_of(hook).is_some_and(|command| {
            command.ends_with(&arguments(self.host))
                || command == format!("turnback hook {}", self.host.name())
        })
    }

    /// The host would read the last of two, and this would edit the first.
    fn check_single(&self, object: &CstObject, key: &str) -> Result<()> {
        let is_named = |name: Option<String>| name.is_some_and(|name| name == key);
        match object.properties().iter().filter(|it| is_named(it.decoded_name())).count() {
            0 | 1 => Ok(()),
            _ => Err(unfit(self.path, format!("\"{key}\" is there twice"))),
        }
    }

    fn save(&self, before: &str) -> Result<bool> {
        let after = self.root.to_string();
        if after != before {
            files::write(self.path, format!("{}{after}", self.bom))?;
        }
        Ok(after != before)
    }
}

pub fn command_line(host: Host, program: &str) -> String {
    format!("{}{}", shell_word(program.as_bytes()), arguments(host))
}

/// If the program is gone or is killed, the shell's exit code would make some hosts drop the
/// prompt. All of them take 1 as a warning.
fn arguments(host: Host) -> String {
    format!(" hook {} --pid=\"$PPID\" || exit 1", host.name())
}

/// An entry is a group of hooks, except in Cursor, where it is one hook.
fn hooks_in(entry: &CstObject) -> Vec<CstObject> {
    let group = |hooks: CstArray| hooks.elements().iter().filter_map(CstNode::as_object).collect();
    entry.array_value("hooks").map_or_else(|| vec![entry.clone()], group)
}

fn command_of(hook: &CstObject) -> Option<String> {
    hook.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

fn unfit(path: &Path, why: impl std::fmt::Display) -> turnback_store::Error {
    files::refusal(path, format!("{why}\nThe file was left as it is. Mend it, and try again."))
}

/// Plain JSON, with comments where the host takes them.
fn syntax(host: Host) -> ParseOptions {
    ParseOptions {
        allow_comments: matches!(host, Host::Gemini | Host::Cursor),
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}
