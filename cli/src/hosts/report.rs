//! What a host tells a hook, in one form for all of them.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Deserializer};
use turnback_store::{Error, Result};

use super::Host;

/// A prompt is about to be sent, or its turn has ended.
pub struct Report {
    pub session: String,
    pub prompt: String,
    pub ends_turn: bool,
    /// Where the agent is. Cursor can have several folders open.
    pub dirs: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: Option<String>,
    conversation_id: Option<String>,
    agent_id: Option<String>,
    #[serde(default, deserialize_with = "lossy")]
    prompt: String,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    background_tasks: Option<Vec<Task>>,
}

/// Work that Claude Code has going beside the conversation.
#[derive(Deserialize)]
struct Task {
    r#type: Option<String>,
    status: Option<String>,
}

impl Task {
    /// A background command does not count: it may be a server, which never ends.
    fn is_working_subagent(&self) -> bool {
        self.r#type.as_deref() == Some("subagent") && self.status.as_deref() == Some("running")
    }
}

impl Report {
    /// A subagent's work is part of its parent's turn. So this is `None` for a report from one, and
    /// for an end that comes while one is still working.
    pub fn read(host: Host) -> Result<Option<Self>> {
        let unusable = |why: &dyn ToString| {
            let (name, why) = (host.name(), why.to_string());
            Error::Usage(format!(
                "cannot use the hook's input: {why}\nThe agent runs this command; `turnback install {name}` sets that up."
            ))
        };
        if io::stdin().is_terminal() {
            return Err(unusable(&"it is a terminal"));
        }
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(|error| unusable(&error))?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let payload: Payload = serde_json::from_slice(json).map_err(|error| unusable(&error))?;

        // Cursor runs Claude Code's hooks beside its own. Both must name the same session.
        let is_cursor = payload.workspace_roots.is_some() && payload.conversation_id.is_some();
        let sender = if is_cursor { Host::Cursor } else { host };
        let event = &*payload.hook_event_name;
        let mut known = [host, sender].into_iter().filter_map(Host::events);
        let Some([_, end]) = known.find(|events| events.contains(&event)) else {
            return Err(unusable(&format!("{event:?} neither begins nor ends a turn")));
        };
        let id = payload.conversation_id.or(payload.session_id).filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| unusable(&"it names no session"))?;
        let dirs = payload.workspace_roots.or(payload.cwd.map(|cwd| vec![cwd]));
        let is_early =
            event == end && payload.background_tasks.iter().flatten().any(Task::is_working_subagent);
        Ok((payload.agent_id.is_none() && !is_early).then(|| Self {
            session: format!("{}-{id}", sender.name()),
            prompt: if event == end {
                String::new()
            } else {
                notice_in(&payload.prompt).unwrap_or(&payload.prompt).into()
            },
            ends_turn: event == end,
            dirs: dirs.unwrap_or_else(|| vec![".".into()]),
        }))
    }
}

/// Claude Code tells itself that a background task is over with a prompt that is mostly markup.
fn notice_in(prompt: &str) -> Option<&str> {
    let (_, rest) = prompt.strip_prefix("<task-notification>")?.split_once("<summary>")?;
    Some(rest.split_once("</summary>")?.0)
}

/// Serde refuses a string with half of a surrogate pair, which JavaScript writes, but not bytes.
fn lossy<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(Option::<BString>::deserialize(input)?.unwrap_or_default().to_str_lossy().into_owned())
}
