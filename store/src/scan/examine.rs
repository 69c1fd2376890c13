//! Decides for each name whether it is covered and whether it has changed, and reads it if so.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bstr::{BStr, BString};

use super::ledger::Change;
use super::listing::Seen;
use super::walk::{Place, Trust, Visit, Walk};
use crate::capture::{self, Captured};
use crate::error::Result;
use crate::object::{Reason, is_git_name};
use crate::rules::{Cover, GIT};
use crate::scope::Scope;
use crate::sys::Stat;

/// Files are read in jobs of about this many bytes. Neighbours in one job compress together.
const JOB_BYTES: u64 = 2 << 20;
/// What opening a file costs, in bytes read.
const FILE_COST: u64 = 8 << 10;

enum Verdict {
    Is(Option<Seen>),
    Enter(Cover),
    Read(Stat),
}

type Unread = Vec<(BString, Option<Seen>, Stat)>;

impl Walk<'_> {
    pub fn examine<'j>(
        &'j self,
        jobs: &rayon::Scope<'j>,
        place: &Arc<Place>,
        names: &[(&BStr, Option<Seen>)],
        scope: &'j Scope,
    ) -> Result<()> {
        let (mut changes, mut unread, mut bytes) = (Vec::new(), Unread::new(), 0);
        for &(name, old) in names {
            let scope = scope.get(name).unwrap_or(Scope::NOTHING);
            match self.decide(place, name, old, scope)? {
                Verdict::Is(new) if new == old => {}
                Verdict::Is(new) => changes.push(Change { name: name.into(), old, new, node: None }),
                Verdict::Enter(cover) => {
                    let (place, visit) = (place.clone(), Visit { name: name.into(), old, cover, scope });
                    self.spawn(jobs, move |jobs| self.visit(jobs, place, visit));
                }
                Verdict::Read(stat) => {
                    unread.push((name.into(), old, stat));
                    bytes += stat.stamp.size + FILE_COST;
                    if bytes >= JOB_BYTES {
                        let (place, files) = (place.clone(), mem::take(&mut unread));
                        self.spawn(jobs, move |_| self.read(&place, files));
                        bytes = 0;
                    }
                }
            }
        }
        self.ledger.add(&place.path, changes)?;
        self.read(place, unread)
    }

    fn decide(&self, place: &Place, name: &BStr, old: Option<Seen>, scope: &Scope) -> Result<Verdict> {
        match old {
            _ if name == GIT => return Ok(Verdict::Is(None)),
            // Git's name for a file may differ in case from the one that the first pass saw.
            None if self.trust == Trust::Listings && !place.is_sweep => return Ok(Verdict::Is(None)),
            // A name cannot change its type without changing its directory.
            _ if place.must_judge || place.names_may_differ => {}
            Some(Seen::Ignored { .. }) => return Ok(Verdict::Is(old)),
            Some(Seen::Dir { cover, .. }) => return Ok(Verdict::Enter(cover)),
            _ => {}
        }
        let stat = match place.dir.stat(name) {
            Ok(stat) => stat,
            Err(error) => {
                return Ok(Verdict::Is(self.seen(&capture::failed(error, &place.path.join(name))?)));
            }
        };
        let is_dir = stat.is_dir();
        let cover = match old.filter(|_| !place.must_judge) {
            Some(Seen::File { .. }) if !is_dir => Some(Cover::Open),
            Some(Seen::Dir { cover, .. }) if is_dir => Some(cover),
            Some(Seen::Ignored { is_dir: was_dir }) if was_dir == is_dir => None,
            _ => match self.judge(place, name, is_dir)? {
                Some(_) if is_git_name(name) => {
                    return Ok(Verdict::Is(Some(Seen::Skipped(Reason::ReservedName))));
                }
                cover => cover,
            },
        };
        let is_unchanged = matches!(old, Some(Seen::File { stamp: Some(stamp), .. }) if stamp == stat.stamp);
        Ok(match cover {
            None => Verdict::Is(Some(Seen::Ignored { is_dir })),
            Some(cover) if is_dir => Verdict::Enter(cover),
            _ if is_unchanged && !scope.look.reread && stat.stamp.size <= self.reader.max_size => {
                Verdict::Is(old)
            }
            _ => Verdict::Read(stat),
        })
    }

    /// The verdict of the rules, or `None` if nothing at or below the name is covered.
    fn judge(&self, place: &Place, name: &BStr, is_dir: bool) -> Result<Option<Cover>> {
        let path = place.path.join(name);
        let cover = place.rules.judge(&path, is_dir, place.cover)?;
        let is_wanted = cover.is_covered()
            || (cover == Cover::Ignored && place.territory.tracks(self.db, &path, is_dir)?)
            || (is_dir && place.rules.leads_to_include(&path)?);
        Ok(is_wanted.then_some(cover))
    }

    fn read(&self, place: &Place, files: Unread) -> Result<()> {
        let mut changes = Vec::new();
        for (name, old, stat) in files {
            let captured = self.reader.capture(&place.dir, &name, stat)?;
            let new = self.seen(&captured);
            let was_linked = matches!(
                old,
                Some(Seen::File { has_other_links: true, stamp: Some(known) }) if known.inode == stat.stamp.inode
            );
            // A file that is left out is looked at each time, and so is every name of it.
            let is_still_left_out = matches!(new, Some(Seen::Skipped(_))) && new == old;
            if stat.links > 1 && !was_linked && !is_still_left_out {
                self.outcome.found_new_link.store(true, Relaxed);
            }
            match captured {
                Captured::Held(node, _) => changes.push(Change { name, old, new, node: Some(node) }),
                _ if new != old => changes.push(Change { name, old, new, node: None }),
                _ => {}
            }
        }
        self.ledger.add(&place.path, changes)
    }

    fn seen(&self, captured: &Captured) -> Option<Seen> {
        match captured {
            Captured::Held(_, stat) => {
                Some(Seen::File { stamp: self.horizon.trust(stat.stamp), has_other_links: stat.links > 1 })
            }
            Captured::LeftOut(reason) => Some(Seen::Skipped(*reason)),
            Captured::Absent => None,
        }
    }
}
