//! Random edits of every kind, among few enough names that they often meet.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fastrand::Rng;

use crate::support::{Copy, Item};

const NAMES: [&[u8]; 6] = [b"a", b"b", b"a.log", b"two words", "\"é\"".as_bytes(), b"\xff"];

/// `TURNBACK_SEEDS=FROM..TO` runs other seeds than the usual few.
pub fn for_each_seed(usual: u64, mut test: impl FnMut(u64)) {
    let chosen = std::env::var("TURNBACK_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").expect("TURNBACK_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    for seed in chosen.unwrap_or(0..usual) {
        println!("seed {seed}");
        test(seed);
    }
}

pub struct Editor<'a> {
    pub root: &'a Path,
    pub rng: Rng,
    /// Leaves out what a patch cannot express: binary content and hard links.
    pub is_textual: bool,
}

impl<'a> Editor<'a> {
    pub fn new(root: &'a Path, seed: u64) -> Self {
        Self { root, rng: Rng::with_seed(seed), is_textual: false }
    }

    pub fn edit(&mut self, at_most: usize) {
        for _ in 0..self.rng.usize(1..=at_most) {
            // Many make no sense where they land, such as a file below a file.
            let _ = self.one_edit();
        }
    }

    pub fn path(&mut self) -> PathBuf {
        let depth = [1, 1, 2, 2, 3][self.rng.usize(..5)];
        (0..depth).map(|_| OsStr::from_bytes(NAMES[self.rng.usize(..NAMES.len())])).collect()
    }

    fn line(&mut self) -> Vec<u8> {
        match self.rng.usize(..10) {
            0 => "\n".into(),
            1 => "}\n".into(),
            2 => format!("{}\r{}\r\n", self.rng.u8(..), self.rng.u8(..)).into(),
            _ => format!("{}\n", self.rng.u32(..)).into(),
        }
    }

    fn content(&mut self) -> Vec<u8> {
        match self.rng.usize(..12) {
            0 => Vec::new(),
            1 => b"no newline".into(),
            2 if !self.is_textual => {
                let mut bytes = vec![0; self.rng.usize(..300_000)];
                self.rng.fill(&mut bytes);
                bytes
            }
            _ => (0..self.rng.usize(..40)).flat_map(|_| self.line()).collect(),
        }
    }

    fn one_edit(&mut self) -> io::Result<()> {
        let (copy, fresh) = (Copy::of(self.root), self.root.join(self.path()));
        let Some((name, item)) = self.rng.choice(&copy.0).filter(|_| self.rng.usize(..4) > 0) else {
            return self.create(&fresh);
        };
        let path = self.root.join(name);
        match (self.rng.usize(..10), item) {
            (0, _) => remove(&path),
            (1, _) => remove(&path).and_then(|()| self.create(&path)),
            (2, _) => fs::rename(path, fresh),
            (3, Item::File { .. }) => self.chmod(&path, [0o644, 0o755, 0o600, 0o444]),
            (3, Item::Dir { .. }) => self.chmod(&path, [0o755, 0o700, 0o2775, 0o1777]),
            (4, Item::File { .. }) if !self.is_textual => fs::hard_link(path, fresh),
            // The same size and modification time, so that only the change time tells.
            (5, Item::File { bytes, .. }) => {
                let modified = path.metadata()?.modified()?;
                fs::write(&path, bytes.replace("1", "2"))?;
                File::open(path)?.set_modified(modified)
            }
            (_, Item::File { bytes, .. }) => {
                let mut lines: Vec<_> = bytes.lines_with_terminator().map(<[u8]>::to_vec).collect();
                for _ in 0..self.rng.usize(1..3) {
                    let start = self.rng.usize(..=lines.len());
                    let end = lines.len().min(start + self.rng.usize(..3));
                    lines.splice(start..end, (0..self.rng.usize(..3)).map(|_| self.line()));
                }
                fs::write(path, lines.concat())
            }
            _ => self.create(&fresh),
        }
    }

    fn chmod(&mut self, path: &Path, modes: [u32; 4]) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(modes[self.rng.usize(..4)]))
    }

    /// No link has `..` in it, so none leads out of the root.
    fn create(&mut self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap())?;
        match self.rng.usize(..6) {
            0 => fs::create_dir(path),
            1 => symlink(self.path(), path),
            _ => fs::write(path, self.content()),
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
