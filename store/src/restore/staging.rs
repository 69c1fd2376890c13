//! Git's part in a restore: whether HEAD allows it, and what the index is to become.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::content;
use crate::db::Db;
use crate::diff;
use crate::error::{Error, Result, list};
use crate::git::index::IndexEdits;
use crate::git::{Head, IndexEntry, Location, Repo, Slot, Staged, StagedPath};
use crate::path::{RelPath, shell_word};
use crate::state::State;

/// Whose HEAD is compared with the present one, for the message.
pub struct Moment<'a> {
    pub name: String,
    pub state: &'a State,
}

/// The refusal for the first moment whose HEAD in `repo` is not the present one.
pub fn head_mismatch(repo: &Repo, moments: &[Moment], command: impl Fn(&str) -> String) -> Option<Error> {
    // Where git does not answer, there is nothing to compare with.
    let now = repo.state().map(|state| state.head).or_else(|| repo.is_plain().then(Head::default))?;
    let (moment, then) = moments.iter().find_map(|moment| {
        // A repository that is new since then matters only to the files that it has committed.
        let then = moment
            .state
            .repo(&repo.dir)
            .map(|state| state.head.clone())
            .or_else(|| repo.dir.is_root().then(Head::default))?;
        (!then.matches(&now)).then_some((moment, then))
    })?;
    let (place, git) = match repo.dir.is_root() {
        true => (String::new(), "git".to_owned()),
        false => (format!(" of {}", repo.dir), format!("git -C {}", shell_word(repo.dir.as_bytes()))),
    };
    let mut text =
        format!("HEAD{place} is not where it was at {}\n  then: {then}\n  now:  {now}\n", moment.name);
    let (old, new) = (then.commit.as_deref(), now.commit.as_deref());
    let commits = repo
        .location()
        .filter(|_| old != new)
        .and_then(|location| location.commits_between(old, new).ok())
        .unwrap_or_default();
    let side = |mark| commits.iter().filter_map(move |line| line.strip_prefix(mark));
    for (mark, title) in [('>', "Commits made since:"), ('<', "Commits that HEAD no longer has:")] {
        if side(mark).next().is_some() {
            let _ = writeln!(text, "{title}{}", list(side(mark)));
        }
    }
    text += "Nothing was changed. Either:";
    let way_back = match (&now.operation, &then.operation, old) {
        (Some(operation), ..) if now.operation != then.operation => {
            Some((format!("give up the {operation}"), format!("{git} {operation} --abort")))
        }
        (_, None, Some(commit)) => Some(match &then.branch {
            Some(branch) if then.branch != now.branch => {
                ("go back to that branch".into(), format!("{git} switch {}", shell_word(branch)))
            }
            _ => (
                "move HEAD back, leaving files as they are".into(),
                format!("{git} reset {}", &commit[..commit.len().min(12)]),
            ),
        }),
        _ => None,
    };
    let _ = write!(
        text,
        "\n  change files only, and keep the commits:\n    {}",
        command(" --allow-head-mismatch")
    );
    if let Some((title, step)) = way_back {
        // A turn that committed has two HEADs, so no one HEAD matches both of its ends.
        let is_enough = moments
            .iter()
            .all(|other| other.state.repo(&repo.dir).is_some_and(|state| state.head.matches(&then)));
        let flag = if is_enough { "" } else { " --allow-head-mismatch" };
        let _ = write!(text, "\n  or {title}, and then try again:\n    {step}\n    {}", command(flag));
    }
    Some(Error::HeadMismatch(text))
}

/// What one repository's index is to become.
pub struct Restage<'a> {
    pub db: &'a Db,
    pub location: &'a Location,
    pub dir: &'a RelPath,
    pub staged: Staged,
    pub conflicts: BTreeSet<RelPath>,
}

impl Restage<'_> {
    /// Makes the change from `old` to `new` in the chosen paths, on top of those made so far.
    pub fn make(&mut self, old: &Staged, new: &Staged, paths: &[RelPath], overwrite: bool) -> Result<()> {
        for (path, in_head) in old.differences(new) {
            let (from, current, to) =
                (old.slot(path, in_head), self.staged.slot(path, in_head), new.slot(path, in_head));
            if current == to || !self.dir.join(path).is_among(paths) {
                continue;
            }
            match if current == from {
                Some(to.clone())
            } else {
                self.merge(from, current, to)?.or(overwrite.then(|| to.clone()))
            } {
                Some(in_index) => self.staged.set(path, StagedPath { in_head: in_head.clone(), in_index }),
                None => drop(self.conflicts.insert(self.dir.join(path))),
            }
        }
        Ok(())
    }

    fn merge(&self, old: &Slot, current: &Slot, new: &Slot) -> Result<Option<Slot>> {
        let ([old], [current], [new]) = (&old[..], &current[..], &new[..]) else { return Ok(None) };
        if ![old, current, new]
            .iter()
            .all(|entry| entry.stage == 0 && !entry.intent_to_add && entry.mode & 0o170000 == 0o100000)
        {
            return Ok(None);
        }
        let [Some(base), Some(ours), Some(theirs)] =
            [old, current, new].map(|entry| self.text(entry).transpose())
        else {
            return Ok(None);
        };
        let Some(text) = diff::merge(&base?, &ours?, &theirs?) else { return Ok(None) };
        let (oid, content) = (self.location.hash_blob(&text)?, Some(content::write_bytes(self.db, &text)?));
        self.db.publish_objects()?;
        let mode = if current.mode == old.mode { new.mode } else { current.mode };
        Ok(Some(vec![IndexEntry { stage: 0, mode, oid, intent_to_add: false, content }]))
    }

    fn text(&self, entry: &IndexEntry) -> Result<Option<Vec<u8>>> {
        match entry.content {
            Some(content) => diff::read_text(self.db, content),
            None => self.location.read_blob(&entry.oid).map(Some),
        }
    }
}

/// The edits that take the index from `old` to `new`, at the paths where `current` is still `old`.
/// Also the paths where it is neither.
pub fn index_edits(old: &Staged, new: &Staged, current: &Staged) -> (IndexEdits, Vec<RelPath>) {
    let (mut edits, mut changed) = (IndexEdits::new(), Vec::new());
    for (path, in_head) in old.differences(new) {
        match current.slot(path, in_head) {
            slot if slot == old.slot(path, in_head) => {
                drop(edits.insert(path.clone(), new.slot(path, in_head).clone()))
            }
            slot if slot == new.slot(path, in_head) => {}
            _ => changed.push(path.clone()),
        }
    }
    (edits, changed)
}
