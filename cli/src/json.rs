//! The JSON forms of the library's values. `docs/commands.md` lists the fields.

use bstr::ByteSlice;
use serde_json::{Value, json};
use turnback_store::{Change, Checkpoint, Id, LineCount, RelPath, Skipped};

fn text(path: &RelPath) -> String {
    path.as_bytes().to_str_lossy().into_owned()
}

/// An object with `path`, and with `path_bytes` too where the name is not UTF-8.
pub fn path(path: &RelPath) -> Value {
    let mut object = json!({ "path": text(path) });
    if !path.as_bytes().is_utf8() {
        object["path_bytes"] = path.as_bytes().into();
    }
    object
}

/// Adds a list of paths, and `KEY_bytes` beside it if any name is not UTF-8.
pub fn add_paths(object: &mut Value, key: &str, paths: &[RelPath]) {
    object[key] = paths.iter().map(text).collect();
    if paths.iter().any(|path| !path.as_bytes().is_utf8()) {
        object[format!("{key}_bytes")] = paths.iter().map(RelPath::as_bytes).collect();
    }
}

/// The fields of two objects in one.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

pub fn id(id: Option<Id>) -> Value {
    id.map(|id| id.to_string()).into()
}

pub fn time(milliseconds: i64) -> Value {
    jiff::Timestamp::from_millisecond(milliseconds).map(|time| format!("{time:.3}")).ok().into()
}

pub fn change(change: &Change) -> Value {
    let mut object = merged(path(&change.path), json!({ "status": change.status.name() }));
    if change.is_dir {
        object["directory"] = true.into();
    }
    object
}

pub fn changes(changes: &[Change]) -> Value {
    changes.iter().map(change).collect()
}

pub fn skipped(skipped: &[Skipped]) -> Value {
    skipped.iter().map(|each| merged(path(&each.path), json!({ "reason": each.reason.name() }))).collect()
}

pub fn count(count: Option<LineCount>) -> Value {
    json!({
        "files": count.map(|it| it.files),
        "added": count.map(|it| it.added),
        "removed": count.map(|it| it.removed),
    })
}

pub fn checkpoint(checkpoint: &Checkpoint) -> Value {
    let head = checkpoint.head();
    json!({
        "id": checkpoint.id.to_string(),
        "kind": checkpoint.kind().name(),
        "tree": checkpoint.tree().to_string(),
        "time": time(checkpoint.time),
        "session": checkpoint.session,
        "message": checkpoint.message,
        "head": head.and_then(|head| head.commit.as_deref()),
        "branch": head.and_then(|head| head.branch.as_ref()).map(|name| name.to_str_lossy()),
        "undone": checkpoint.is_undone(),
        "pinned": checkpoint.is_pinned,
    })
}
