//! Whether HEAD allows a restore, and if not, the commands that lead on.

use std::fmt::Write;
use std::path::Path;

use super::{Goal, Restorer};
use crate::error::{Error, Result, list};
use crate::git::{Head, Repo, index};
use crate::path::shell_word;
use crate::state::State;
use crate::sys::path_bytes;

const ALLOW: &str = " --allow-head-mismatch";

/// A state whose HEAD is compared with the present one, and what the message calls it.
pub struct Moment<'a> {
    pub name: String,
    pub state: &'a State,
}

impl Moment<'_> {
    /// `None` for a nested repository that is new since, whose `.git` a restore leaves as it is.
    fn head(&self, repo: &Repo) -> Option<Head> {
        let recorded = self.state.repo(&repo.dir).map(|state| state.head.clone());
        recorded.or_else(|| repo.dir.is_root().then(Head::default))
    }
}

impl Restorer<'_> {
    /// Returns the repositories whose index may be changed.
    pub(super) fn check_repos(&self, goal: &Goal) -> Result<Vec<&Repo>> {
        let mut restageable = Vec::new();
        for repo in self.repos.iter().filter(|repo| repo.dir.bears_on(&self.options.paths)) {
            // Where git does not answer, only a moment without a commit can be vouched for.
            let now = repo.state().map(|state| state.head).unwrap_or_default();
            let heads = goal.moments.iter().filter_map(|moment| Some((&*moment.name, moment.head(repo)?)));
            let mismatch = Mismatch { repo, now, moments: heads.collect() };
            match (mismatch.first(), repo.location()) {
                (Some(_), _) if self.options.allow_head_mismatch => {}
                (Some(moment), _) => {
                    let text = mismatch.explain(moment, self.path, |flags| self.command_to_copy(goal, flags));
                    return Err(Error::HeadMismatch(text));
                }
                (None, Some(location)) => index::check_unlocked(location).map(|()| restageable.push(repo))?,
                (None, None) => {}
            }
        }
        Ok(restageable)
    }

    /// The command again, as it works from any directory in the root.
    fn command_to_copy(&self, goal: &Goal, flags: &str) -> String {
        let overwrite = if self.options.overwrite { " --overwrite" } else { "" };
        let is_relative = !self.options.paths.is_empty();
        let place =
            if is_relative { format!(" -C {}", shell_word(&path_bytes(self.path))) } else { String::new() };
        format!("turnback{place} {}", self.command_line(goal, &format!("{overwrite}{flags}")))
    }
}

struct Mismatch<'a> {
    repo: &'a Repo,
    now: Head,
    /// Oldest first.
    moments: Vec<(&'a str, Head)>,
}

impl Mismatch<'_> {
    fn first(&self) -> Option<&(&str, Head)> {
        self.moments.iter().find(|(_, then)| !then.matches(&self.now))
    }

    fn explain(
        &self,
        (moment, then): &(&str, Head),
        root: &Path,
        command: impl Fn(&str) -> String,
    ) -> String {
        let Self { repo, now, moments } = self;
        let place = if repo.dir.is_root() { String::new() } else { format!(" of {}", repo.dir) };
        let present = match repo.state() {
            Some(_) => now.to_string(),
            None if repo.is_plain() => "no repository".into(),
            None => "unknown, since git gives no answer".into(),
        };
        let mut text =
            format!("HEAD{place} is not where it was at {moment}\n  then: {then}\n  now:  {present}\n");
        text += &self.commits_between(then);
        let _ = write!(
            text,
            "Nothing was changed. To change files only, and keep the commits:\n  {}",
            command(ALLOW)
        );
        let oldest = &moments[0].1;
        // A turn that committed has two HEADs, so no one HEAD matches both of its ends.
        let is_enough = moments.iter().all(|(_, head)| head.matches(oldest));
        if let Some((title, step)) = self.way_back(oldest, is_enough) {
            let git = match repo.dir.is_root() {
                true => "git".to_owned(),
                false => format!("git -C {}", shell_word(&path_bytes(&root.join(&repo.dir)))),
            };
            let _ = write!(
                text,
                "\nOr {title}:\n  {git} {step}\n  {}",
                command(if is_enough { "" } else { ALLOW })
            );
        }
        text
    }

    fn commits_between(&self, then: &Head) -> String {
        let (old, new) = (then.commit.as_deref(), self.now.commit.as_deref());
        let location = self.repo.location().filter(|_| old != new && self.repo.state().is_some());
        // The old commit may have been pruned.
        let commits =
            location.and_then(|location| location.commits_between(old, new).ok()).unwrap_or_default();
        let section = |(mark, title)| {
            let lines = list(commits.iter().filter_map(|line| line.strip_prefix(mark)));
            (!lines.is_empty()).then(|| format!("{title}{lines}\n"))
        };
        [('>', "Commits made since:"), ('<', "Commits that HEAD no longer has:")]
            .into_iter()
            .filter_map(section)
            .collect()
    }

    /// What it does, and the git command that takes HEAD towards `then`.
    fn way_back(&self, then: &Head, will_restage: bool) -> Option<(String, String)> {
        let (now, state) = (&self.now, self.repo.state()?);
        if then.operation.is_some() || then.matches(now) {
            return None;
        }
        if let Some(operation) = &now.operation {
            return Some((format!("give up that `git {operation}` first"), format!("{operation} --abort")));
        }
        let commit = then.commit.as_deref()?;
        let commit = &commit[..commit.len().min(12)];
        // A reset would move whatever branch is checked out now.
        if then.branch != now.branch {
            let target = then.branch.as_ref().map_or(format!("--detach {commit}"), |name| shell_word(name));
            return Some(("switch back first".into(), format!("switch {target}")));
        }
        // A mixed reset would drop what is staged, which no checkpoint may hold yet.
        let how = if will_restage || state.staged.is_some() { "--soft" } else { "--mixed" };
        Some((
            "first put HEAD back, which leaves the files as they are".into(),
            format!("reset {how} {commit}"),
        ))
    }
}
