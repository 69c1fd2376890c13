//! A corpus on loan to the benchmarks: they change it through here, and it is put back as found.
//!
//! A marker file says that a corpus is pristine. It is absent during a loan, so a corpus that a
//! killed run left behind is built again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::Corpus;
use crate::files;
use crate::sandbox::Sandbox;

/// Prompts draw on a sample of the tree, to keep the harness small.
const SAMPLED_DIRECTORIES: usize = 2_000;
const SAMPLED_FILES: usize = 16;
const FILES_PER_PROMPT: usize = 10;

pub struct Project {
    pub corpus: Corpus,
    pub roots: Vec<PathBuf>,
    pub sandbox: Sandbox,
    marker: PathBuf,
    /// Source files that prompts may edit, by directory.
    editable: Vec<Vec<PathBuf>>,
    /// What each edited file held at first.
    originals: HashMap<PathBuf, Content>,
    /// Paths that the loan added to the tree.
    added: Vec<PathBuf>,
    lines_added: u64,
    rng: Rng,
}

impl Project {
    /// Builds the corpus under `work`, unless a pristine one is there.
    pub fn borrow(corpus: Corpus, work: &Path, linux_archive: &Path) -> Result<Self> {
        let home = work.join(format!("corpora/{corpus}"));
        let marker = work.join(format!("corpora/{corpus}.pristine"));
        let sandbox = Sandbox::new(&home, &work.join("scratch"))?;
        if !marker.exists() {
            eprintln!("building {corpus}");
            files::remove(&home)?;
            fs::create_dir_all(&home)?;
            corpus.build(&sandbox, linux_archive)?;
        }
        files::remove(&marker)?;

        let roots = corpus.roots(&home);
        let mut rng = Rng::with_seed(0);
        Ok(Self {
            corpus,
            sandbox: sandbox.at(&roots[0]),
            editable: sample_sources(&roots[0], &mut rng)?,
            roots,
            marker,
            originals: HashMap::new(),
            added: Vec::new(),
            lines_added: 0,
            rng,
        })
    }

    /// Appends a new line to ten files in ten directories, or one in each if there are fewer.
    pub fn prompt(&mut self) -> Result<Edit> {
        let mut before = Vec::new();
        for directory in self.rng.choose_multiple(&self.editable, FILES_PER_PROMPT) {
            let path = &directory[self.rng.usize(..directory.len())];
            let content = Content::of(path)?;
            self.originals.entry(path.clone()).or_insert(content);
            self.lines_added += 1;
            let line = format!("// edit {}\n", self.lines_added);
            File::options().append(true).open(path)?.write_all(line.as_bytes())?;
            before.push((path.clone(), content));
        }
        Ok(Edit { before })
    }

    /// Starts the sequence of files that prompts pick again. The lines they add are still new.
    pub fn replay_prompts(&mut self) {
        self.rng.seed(0);
    }

    /// A path in the root that the caller may create, and that is removed when the loan ends.
    pub fn reserve(&mut self, name: &str) -> PathBuf {
        let path = self.sandbox.root.join(name);
        self.added.push(path.clone());
        path
    }

    /// Moves `name` out of the tree, until the result is dropped.
    pub fn set_aside(&self, name: &str) -> Result<Aside> {
        let (origin, path) = (self.sandbox.root.join(name), self.sandbox.scratch.join("aside"));
        fs::rename(&origin, &path)?;
        Ok(Aside { origin, path })
    }

    /// Ends the loan: takes back every edit and deletes the tools' stores.
    pub fn give_back(self) -> Result<()> {
        ensure!(!self.sandbox.scratch.join("aside").exists(), "a part was not put back");
        for (path, original) in &self.originals {
            File::options().write(true).open(path)?.set_len(original.length)?;
            original.check(path)?;
        }
        self.added.iter().try_for_each(|path| files::remove(path))?;
        fs::write(&self.marker, "")?;
        files::remove(&self.sandbox.scratch)
    }
}

/// A part of the tree that was moved out. On drop, it replaces whatever took its place.
pub struct Aside {
    pub origin: PathBuf,
    pub path: PathBuf,
}

impl Drop for Aside {
    fn drop(&mut self) {
        // On failure the part stays aside, where `give_back` finds it and reports it.
        let _ = files::remove(&self.origin);
        let _ = fs::rename(&self.path, &self.origin);
    }
}

/// The files that one prompt changed.
pub struct Edit {
    before: Vec<(PathBuf, Content)>,
}

impl Edit {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.before.iter().map(|(path, _)| path)
    }

    pub fn check_taken_back(&self) -> Result<()> {
        self.before.iter().try_for_each(|(path, content)| content.check(path))
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Content {
    length: u64,
    hash: u64,
}

impl Content {
    fn of(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| path.display().to_string())?;
        let mut hasher = DefaultHasher::new();
        hasher.write(&bytes);
        Ok(Self { length: bytes.len() as u64, hash: hasher.finish() })
    }

    fn check(self, path: &Path) -> Result<()> {
        ensure!(Self::of(path)? == self, "{} has the wrong bytes", path.display());
        Ok(())
    }
}

/// A reservoir sample of the directories that hold source files.
fn sample_sources(root: &Path, rng: &mut Rng) -> Result<Vec<Vec<PathBuf>>> {
    let (mut sample, mut seen) = (Vec::new(), 0);
    files::walk(root, &mut |files| {
        let sources = files.into_iter().filter(|file| files::is_source(root, file));
        let sources = rng.choose_multiple(sources, SAMPLED_FILES);
        if !sources.is_empty() {
            seen += 1;
            if sample.len() < SAMPLED_DIRECTORIES {
                sample.push(sources);
            } else if let Some(slot) = sample.get_mut(rng.usize(..seen)) {
                *slot = sources;
            }
        }
        Ok(())
    })?;
    Ok(sample)
}
