//! Where HEAD is, and which operation git is in the middle of.

use std::fmt;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::cached::Cached;
use super::command::without_newline;
use super::setup::Location;
use crate::error::Result;
use crate::path::Printable;
use crate::sys::{self, Horizon, path_of};

const OPERATION_REFS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];
const REBASE_DIRS: [&str; 2] = ["rebase-merge", "rebase-apply"];

/// A repository's HEAD.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The commit's id, or `None` before the first commit.
    #[serde(deserialize_with = "commit_id")]
    pub commit: Option<String>,
    /// The branch's short name, or `None` when HEAD is detached.
    pub branch: Option<BString>,
    /// `merge`, `rebase`, `am`, `cherry-pick` or `revert`, while one is under way.
    pub operation: Option<String>,
    /// The commit that the operation is bringing in.
    pub incoming: Option<String>,
}

/// A stored commit id is passed to git, which must not take it for an option.
pub(super) fn commit_id<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(stored)? {
        Some(id) if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Err(de::Error::custom("no commit id"))
        }
        id => Ok(id),
    }
}

impl Head {
    pub(crate) fn read(location: &Location) -> Result<Cached<Self>> {
        let asked = Horizon::now();
        // With reftable these are no files, so git has to be asked.
        let names: String = ["HEAD"]
            .into_iter()
            .chain(OPERATION_REFS.map(|(name, _)| name))
            .map(|name| format!("{name}\n"))
            .collect();
        let (reference, found) = std::thread::scope(|threads| {
            let reference = threads.spawn(|| location.git("symbolic-ref -q HEAD").answer());
            let found = location.git("cat-file --batch-check=%(objectname)").input(names).output();
            (sys::joined(reference.join()), found)
        });
        let (reference, found) = (reference?.map(without_newline), found?);
        let mut ids = found
            .lines()
            .map(|line| line.iter().all(u8::is_ascii_hexdigit).then(|| line.to_str_lossy().into_owned()));
        let commit = ids.next().flatten();
        let (mut operation, incoming) =
            OPERATION_REFS.iter().zip(ids).find_map(|((_, name), id)| Some((*name, id?))).unzip();
        if REBASE_DIRS.iter().any(|name| location.git_dir().join(name).exists()) {
            // `git am` shares a directory with `git rebase`, but neither gives up the other.
            operation =
                Some(if location.git_dir().join("rebase-apply/applying").exists() { "am" } else { "rebase" });
        }
        let own = ["HEAD", "reftable/tables.list"]
            .into_iter()
            .chain(REBASE_DIRS)
            .chain(OPERATION_REFS.map(|(name, _)| name));
        let shared = [&b"packed-refs"[..], b"reftable/tables.list"].into_iter().chain(reference.as_deref());
        let inputs = own
            .map(|name| location.git_dir().join(name))
            .chain(shared.map(|name| location.common_dir().join(path_of(name))));
        let inputs = inputs.collect();
        let branch = reference.map(|name| name.strip_prefix(b"refs/heads/").unwrap_or(&name).into());
        Ok(Cached::new(
            Self { commit, branch, operation: operation.map(str::to_owned), incoming },
            asked,
            inputs,
        ))
    }

    /// Whether files and staged state from one fit the other. The branch makes no difference.
    pub fn matches(&self, other: &Self) -> bool {
        (&self.commit, &self.operation, &self.incoming) == (&other.commit, &other.operation, &other.incoming)
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.commit.as_deref().unwrap_or("no commit"))?;
        if let Some(branch) = &self.branch {
            write!(f, " on {}", Printable(branch))?;
        }
        self.operation.iter().try_for_each(|operation| write!(f, ", in the middle of `git {operation}`"))
    }
}

impl Location {
    /// One line for each of the newest commits that only one side has: `<` for `old`, `>` for `new`.
    pub fn commits_between(&self, old: Option<&str>, new: Option<&str>) -> Result<Vec<String>> {
        let range: Vec<&str> = old.into_iter().chain(new).collect();
        let listing =
            self.git("rev-list --max-count=100 --left-right --oneline").arg(range.join("...")).output()?;
        let mark = |line: &[u8]| match (new, line.get(1..)) {
            (None, Some(rest)) => format!("<{}", Printable(rest)),
            _ => Printable(line).to_string(),
        };
        Ok(listing.lines().map(mark).collect())
    }
}
