//! Checks a whole store, and works out which checkpoints and paths its damage affects.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::mark::{Link, Marks};
use crate::db::{Access, Census, Custody, Db, Layout, RootId, Unsound, until};
use crate::error::{Error, Result};
use crate::history::{self, Checkpoint, History};
use crate::monitor::Monitor;
use crate::object::{Id, MAX_DEPTH};
use crate::path::RelPath;
use crate::state::State;

/// What a check of a store found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    /// How many checkpoints it followed, in all the roots that share the store.
    pub checkpoints: u64,
    /// How many objects it hashed.
    pub objects: u64,
    /// What is wrong and needs a repair, in words.
    pub faults: Vec<String>,
    /// The checkpoints that lack something. After a repair these are no longer faults.
    pub incomplete: Vec<Checkpoint>,
    /// The paths that one or more of those lack. A directory stands for some or all of what is in it.
    pub paths: Vec<RelPath>,
    /// The objects that something refers to and that cannot be read.
    pub(crate) wanting: BTreeSet<Id>,
}

impl Verified {
    /// Takes damage for a finding, so that the rest of the store is still checked.
    fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Error::Damaged(why)) => {
                self.faults.extend((!self.faults.contains(&why)).then_some(why));
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

pub fn verify(custody: &Custody, monitor: &Monitor) -> Result<Verified> {
    let (layout, mut report) = (&custody.layout, Verified::default());
    monitor.begin("checking", None);
    let Some(roots) = report.note(layout.step(Access::Read, |db, _| db.roots()))? else { return Ok(report) };
    report.note(layout.check_main())?;
    report.note(custody.check_records())?;
    let mut marks = Marks::default();
    report.note(marks.mark_all(layout))?;
    let mut unsound = Unsound::default();
    if let Some(census) = report.note(Census::take(custody))? {
        report.objects = census.objects().count() as u64;
        unsound = report.note(custody.check_objects(&census, monitor))?.unwrap_or_default();
    }
    report.wanting = &unsound.objects & &marks.reached;
    let mut missing = 0;
    let mut reached = marks.reached.iter();
    let looked_up = layout.steps(Access::Read, |db, deadline| {
        until(deadline, &mut reached, |id| {
            if db.locate(*id)?.is_none() {
                report.wanting.insert(*id);
                missing += usize::from(!db.was_lost(*id)?);
            }
            Ok(())
        })
    });
    report.note(looked_up)?;
    for (count, state) in [(unsound.objects.len(), "damaged"), (missing, "missing")] {
        let objects = if count == 1 { "object is" } else { "objects are" };
        report.faults.extend((count > 0).then(|| format!("{count} {objects} {state}")));
    }
    if report.faults.is_empty() {
        report.note(marks.check_sound())?;
    }
    let mut harm = Harm { wanting: report.wanting.clone(), ..Harm::default() };
    for root in roots {
        let traced = harm.trace(layout, root, &mut report);
        report.note(traced)?;
    }
    report.paths = harm.paths.into_iter().collect();
    if !report.faults.is_empty() {
        // A store that cannot take this cannot take a snapshot either.
        drop(custody.record_damage(&unsound));
    }
    Ok(report)
}

/// Follows checkpoints down to the objects that are wanting, looking at each part only once.
#[derive(Default)]
struct Harm {
    wanting: BTreeSet<Id>,
    paths: BTreeSet<RelPath>,
    sound: HashSet<Link>,
    harmed: HashMap<Link, HashSet<Option<RelPath>>>,
}

impl Harm {
    fn trace(&mut self, layout: &Layout, root: RootId, report: &mut Verified) -> Result<()> {
        let mut outline = history::outline(layout, root)?.into_iter();
        layout.steps(Access::Read, |db, deadline| {
            let history = History::new(db, root);
            until(deadline, &mut outline, |outlined| {
                // It may have been forgotten meanwhile.
                let Some(checkpoint) = history.get(outlined.seq)? else { return Ok(()) };
                report.checkpoints += 1;
                if history.find(&checkpoint.id.to_string()).is_err() {
                    report.note::<()>(Err(Error::damaged("a checkpoint cannot be found by its id")))?;
                }
                if !self.wanting.is_empty() && self.in_state(db, &checkpoint.state)? {
                    report.incomplete.push(checkpoint);
                }
                Ok(())
            })
        })
    }

    fn in_state(&mut self, db: &Db, state: &State) -> Result<bool> {
        let mut links = vec![(Link::Page(state.trees.files), Some(RelPath::root()))];
        for repo in &state.repos {
            links.extend(Link::of_staged(repo.staged).map(|link| (link, Some(repo.dir.join(".git/index")))));
        }
        // The rest is what stands beside the tree, which has no path of the user's.
        links.extend(Link::of_state(state).into_iter().map(|link| (link, None)));
        links.into_iter().try_fold(false, |found, (link, path)| Ok(self.below(db, link, path, 0)? | found))
    }

    fn below(&mut self, db: &Db, link: Link, path: Option<RelPath>, depth: usize) -> Result<bool> {
        if self.sound.contains(&link) {
            return Ok(false);
        }
        if self.harmed.get(&link).is_some_and(|paths| path.is_none() || paths.contains(&path)) {
            return Ok(true);
        }
        let below = match link {
            Link::Page(id) | Link::Content(id, _) if self.wanting.contains(&id) => None,
            Link::Content(_, 0) => return Ok(false),
            _ if depth > 8 * MAX_DEPTH => None,
            _ => match link.below(db) {
                Err(Error::Damaged(_) | Error::Lost(_)) => None,
                below => Some(below?),
            },
        };
        let mut is_harmed = below.is_none();
        self.paths.extend(path.clone().filter(|_| is_harmed));
        for (name, link) in below.into_iter().flatten() {
            let path = path.as_ref().map(|path| path.join(name.unwrap_or_default()));
            is_harmed |= self.below(db, link, path, depth + 1)?;
        }
        if is_harmed {
            self.harmed.entry(link).or_default().insert(path);
        } else {
            self.sound.insert(link);
        }
        Ok(is_harmed)
    }
}
