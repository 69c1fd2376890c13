//! Patches in git's format, which `git apply` takes.

use super::lines::{LineDiff, read_text};
use super::{Change, Detail, LineCount};
use crate::db::Db;
use crate::error::Result;
use crate::object::Node;
use crate::path::RelPath;

/// What changed at one path.
#[derive(Clone, Debug)]
pub struct FilePatch {
    /// The path, and what happened to it.
    pub change: Change,
    /// Its lines added and removed, unless only paths were asked for.
    pub count: LineCount,
    /// Whether either side is binary, or too large to compare by line.
    pub is_binary: bool,
    /// Two where a file became a symlink, or the reverse. None for a change that git's format
    /// cannot express: to a directory, or to permissions other than the executable bit.
    pub parts: Vec<PatchPart>,
}

/// One `diff --git` section.
#[derive(Clone, Debug)]
pub struct PatchPart {
    /// The lines before the first hunk.
    pub header: String,
    /// The hunks, whose bytes are the files' own.
    pub hunks: Vec<u8>,
}

impl FilePatch {
    pub(super) fn new(
        db: &Db,
        change: Change,
        old: Option<&Node>,
        new: Option<&Node>,
        detail: Detail,
    ) -> Result<Self> {
        let mut patch = Self {
            change,
            count: LineCount { files: 1, ..LineCount::default() },
            is_binary: false,
            parts: Vec::new(),
        };
        match (old, new) {
            _ if detail == Detail::Paths => {}
            (Some(a), Some(b)) if a.mode().is_some() != b.mode().is_some() => {
                patch.add_part(db, old, None, detail)?;
                patch.add_part(db, None, new, detail)?;
            }
            (None, None) => {}
            _ => patch.add_part(db, old, new, detail)?,
        }
        Ok(patch)
    }

    fn add_part(&mut self, db: &Db, old: Option<&Node>, new: Option<&Node>, detail: Detail) -> Result<()> {
        let [a, b] = ["a/", "b/"].map(|side| quote(side, &self.change.path));
        let mut header = match (old.map(git_mode), new.map(git_mode)) {
            (None, Some(mode)) => format!("new file mode {mode}\n"),
            (Some(mode), None) => format!("deleted file mode {mode}\n"),
            (Some(from), Some(to)) if from != to => format!("old mode {from}\nnew mode {to}\n"),
            _ => String::new(),
        };
        let [from, to] = [(old, &a), (new, &b)]
            .map(|(node, name)| if node.is_some() { name.as_str() } else { "/dev/null" });
        let mut hunks = Vec::new();
        let [old_content, new_content] = [old, new].map(|node| node.and_then(Node::content));
        if old_content.is_none() || old_content != new_content {
            if let Some(old_text) = text(db, old)?
                && let Some(new_text) = text(db, new)?
            {
                let diff = LineDiff::new(&old_text, &new_text);
                let (added, removed) = diff.count();
                (self.count.added, self.count.removed) =
                    (self.count.added + added, self.count.removed + removed);
                if detail == Detail::Patch && added + removed > 0 {
                    // A tab tells `patch` where a name with spaces ends.
                    let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
                    header += &format!("--- {from}{}\n+++ {to}{}\n", end(from), end(to));
                    hunks = diff.hunks();
                }
            } else {
                self.is_binary = true;
                header += &format!("Binary files {from} and {to} differ\n");
            }
        }
        if detail == Detail::Patch && !header.is_empty() {
            self.parts.push(PatchPart { header: format!("diff --git {a} {b}\n{header}"), hunks });
        }
        Ok(())
    }
}

fn text(db: &Db, node: Option<&Node>) -> Result<Option<Vec<u8>>> {
    match node {
        Some(Node::File { content, .. }) => read_text(db, *content),
        Some(Node::Symlink { target }) => Ok(Some(target.to_vec())),
        _ => Ok(Some(Vec::new())),
    }
}

fn git_mode(node: &Node) -> &'static str {
    match node.mode() {
        None => "120000",
        Some(mode) if mode & 0o100 != 0 => "100755",
        Some(_) => "100644",
    }
}

/// Quotes a name as git does by default: in C's style, with octal for all that is not ASCII.
fn quote(side: &str, path: &RelPath) -> String {
    let escaped = path.as_bytes().iter().map(|&byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        7..=13 => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    let escaped: String = escaped.collect();
    if escaped.contains('\\') { format!("\"{side}{escaped}\"") } else { format!("{side}{escaped}") }
}
