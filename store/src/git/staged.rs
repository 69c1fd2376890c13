//! What is staged: how the index differs from HEAD, with the content of each staged blob, since
//! `git gc` prunes a blob once the index has let go of it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Read};
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::command::{Git, failure, fields};
use super::reader::Reader;
use super::setup::Location;
use crate::content::{self, Sink};
use crate::db::Db;
use crate::error::Result;
use crate::object::Content;
use crate::path::RelPath;
use crate::sys::path_of;

const SUBMODULE: u32 = 0o160000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    /// 0, or 1 to 3 in a conflict.
    pub stage: u8,
    pub mode: u32,
    pub oid: String,
    pub intent_to_add: bool,
    /// `None` for a submodule, a blob over the size limit, and a blob that HEAD keeps alive.
    pub content: Option<Content>,
}

impl PartialEq for IndexEntry {
    fn eq(&self, other: &Self) -> bool {
        (self.stage, self.mode, &self.oid, self.intent_to_add)
            == (other.stage, other.mode, &other.oid, other.intent_to_add)
    }
}

impl IndexEntry {
    pub(super) fn new(stage: u8, mode: u32, oid: String) -> Self {
        Self { stage, mode, oid, intent_to_add: false, content: None }
    }

    /// Whether it stands for content that git's object store must have.
    pub fn has_blob(&self) -> bool {
        self.mode != SUBMODULE && !self.intent_to_add
    }

    /// `None` for the mode 0 by which git says that there is no entry.
    fn parse(stage: u8, mode: &[u8], oid: &[u8]) -> Option<Self> {
        let mode = u32::from_str_radix(mode.to_str().ok()?, 8).ok().filter(|mode| *mode != 0)?;
        Some(Self::new(stage, mode, oid.to_str_lossy().into_owned()))
    }
}

/// All that the index has for one path: nothing, one entry, or the stages of a conflict.
pub type Slot = Vec<IndexEntry>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StagedPath {
    pub in_head: Slot,
    pub in_index: Slot,
}

/// The paths at which the index differs from HEAD.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Staged(pub BTreeMap<RelPath, StagedPath>);

impl Staged {
    pub fn load(db: &Db, stored: Option<Content>) -> Result<Self> {
        stored.map_or_else(|| Ok(Self::default()), |content| content::read_value(db, content))
    }

    pub fn store(&self, db: &Db) -> Result<Option<Content>> {
        (!self.0.is_empty()).then(|| content::write_value(db, self)).transpose()
    }

    /// The index's slot at `path`, where HEAD has `in_head`.
    pub fn slot<'a>(&'a self, path: &RelPath, in_head: &'a Slot) -> &'a Slot {
        self.0.get(path).map_or(in_head, |staged| &staged.in_index)
    }

    pub fn set(&mut self, path: &RelPath, staged: StagedPath) {
        if staged.in_head == staged.in_index {
            self.0.remove(path);
        } else {
            self.0.insert(path.clone(), staged);
        }
    }

    /// The paths whose slots differ from `other`'s on the same HEAD, each with HEAD's slot.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeMap<&'a RelPath, &'a Slot> {
        let all = self.0.iter().chain(&other.0).map(|(path, staged)| (path, &staged.in_head));
        all.filter(|(path, in_head)| self.slot(path, in_head) != other.slot(path, in_head)).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = &IndexEntry> {
        self.0.values().flat_map(|staged| &staged.in_index)
    }

    /// Asks git how the index differs from `commit`. The entries come without content.
    pub(super) fn ask_git(location: &Location, commit: Option<&str>) -> Result<Self> {
        let base = commit.unwrap_or(location.empty_tree());
        // With `--relative` alone, git crashes over a conflict outside our directory.
        let ours = Path::new(".").join(&location.prefix).join("");
        let diff = |words| {
            let git = location.diff(words).env("GIT_LITERAL_PATHSPECS", "1").arg(base).arg("--");
            Ok(parse_diff(&git.arg(&ours).output()?))
        };
        let listed: Result<_> = diff("diff-index --cached");
        let (mut staged, has_conflicts) = listed?;
        // An intent to add looks just like an empty file, until git is told to hide it.
        if staged.entries().any(|entry| entry.oid == location.empty_blob()) {
            let (without, _) = diff("diff-index --cached --ita-invisible-in-index")?;
            for (path, staged) in &mut staged.0 {
                let is_real = without.0.get(path).is_some_and(|other| other.in_index == staged.in_index);
                staged.in_index.iter_mut().for_each(|entry| entry.intent_to_add = !is_real);
            }
        }
        if has_conflicts {
            for line in fields(&location.git("ls-files --unmerged -z").output()?) {
                if let Some((entry, path)) = line.split_once_str("\t")
                    && let [mode, oid, &[stage]] = entry.split_str(" ").collect::<Vec<_>>()[..]
                    && let Some(path) = RelPath::new(path).strip(&location.prefix)
                {
                    let slot = &mut staged.0.entry(RelPath::new(path)).or_default().in_index;
                    slot.extend(IndexEntry::parse(stage - b'0', mode, oid));
                }
            }
        }
        Ok(staged)
    }

    /// Gives each entry its content: from `known` if that has the blob, else from git.
    pub(super) fn keep_blobs(
        &mut self,
        db: &Db,
        location: &Location,
        reader: Option<&Reader>,
        known: &Self,
        max_size: u64,
    ) -> Result<()> {
        // An intent to add has the id of the empty blob, without being too large to keep.
        let known =
            known.entries().filter(|entry| entry.content.is_some() || entry.oid != location.empty_blob());
        let mut contents: HashMap<String, Option<Content>> =
            known.map(|entry| (entry.oid.clone(), entry.content)).collect();
        let mut wanted = Vec::new();
        for IndexEntry { oid, .. } in self.entries().filter(|entry| entry.has_blob()) {
            if !contents.contains_key(oid) {
                let blob = reader.and_then(|reader| reader.small_blob(oid));
                wanted.extend(blob.is_none().then_some(oid.as_str()));
                let blob = blob.filter(|blob| blob.len() as u64 <= max_size);
                contents.insert(oid.clone(), blob.map(|blob| content::write_bytes(db, &blob)).transpose()?);
            }
        }
        if !wanted.is_empty() {
            location.git("cat-file --batch=%(objectsize)").input(wanted.join("\n")).stream(|output| {
                for oid in &wanted {
                    let blob =
                        next_blob(db, output, max_size)?.map_err(|error| failure("cat-file", error))?;
                    contents.insert((*oid).to_owned(), blob);
                }
                Ok(())
            })?;
        }
        for entry in self.0.values_mut().flat_map(|staged| &mut staged.in_index) {
            entry.content = contents.get(&entry.oid).copied().flatten();
        }
        Ok(())
    }
}

fn next_blob(
    db: &Db,
    output: &mut (impl BufRead + Send),
    max_size: u64,
) -> Result<io::Result<Option<Content>>> {
    let mut header = String::new();
    let size = match output.read_line(&mut header).map(|_| header.trim().parse::<u64>()) {
        Ok(Ok(size)) => size,
        Ok(Err(_)) if header.ends_with("missing\n") => return Ok(Ok(None)),
        Ok(Err(error)) => return Ok(Err(io::Error::other(error))),
        Err(error) => return Ok(Err(error)),
    };
    let mut blob = output.take(size + 1);
    let content = (size <= max_size).then(|| content::write(Sink::Store(db), &mut blob, size)).transpose()?;
    Ok(io::copy(&mut blob, &mut io::sink()).and(content.transpose()))
}

impl Location {
    /// A raw diff of our directory, whose paths are relative to it.
    pub(super) fn diff(&self, words: &'static str) -> Git {
        let options = ["-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"];
        let git = options.iter().fold(self.git(words), Git::arg);
        if self.prefix.is_root() {
            git
        } else {
            git.arg(path_of(&[b"--relative=", self.prefix.as_bytes(), b"/"].concat()))
        }
    }

    pub fn read_blob(&self, oid: &str) -> Result<Vec<u8>> {
        self.git("cat-file blob --end-of-options").arg(oid).output()
    }

    /// The id that git would give these bytes.
    pub fn hash_blob(&self, bytes: &[u8]) -> Result<String> {
        Ok(self.git("hash-object --no-filters --stdin").input(bytes).line()?.to_str_lossy().into_owned())
    }
}

/// Each path of a raw diff with its old and new slot, and whether it is unmerged.
pub(super) fn diff_lines(output: &[u8]) -> impl Iterator<Item = (RelPath, StagedPath, bool)> {
    let mut fields = fields(output);
    std::iter::from_fn(move || {
        let (summary, path) = (fields.next()?.strip_prefix(b":")?, fields.next()?);
        let [old_mode, new_mode, old_oid, new_oid, status] = summary.split_str(" ").collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let slot = |mode, oid| IndexEntry::parse(0, mode, oid).into_iter().collect();
        Some((
            RelPath::new(path),
            StagedPath { in_head: slot(old_mode, old_oid), in_index: slot(new_mode, new_oid) },
            status == b"U",
        ))
    })
}

fn parse_diff(output: &[u8]) -> (Staged, bool) {
    let mut has_conflicts = false;
    let paths = diff_lines(output).map(|(path, staged, unmerged)| {
        has_conflicts |= unmerged;
        (path, staged)
    });
    (Staged(paths.collect()), has_conflicts)
}
