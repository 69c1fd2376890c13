//! Random changes to a project, of every kind that a watcher has to follow.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rustix::fs::{CWD, FileType, Mode, RenameFlags, mknodat, renameat_with};

use super::{Watched, map};
use crate::support::Ran;

const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f.o", "out"];
const PATTERNS: [&str; 12] =
    ["out", "out/", "*.o", "/a", "b/c", "d/*", "e/", "!e", "!out", "!*.o", "**/c/d", "#"];
const SETTINGS: [&str; 7] = [
    "",
    "exclude = ['d']",
    "include = ['*.o', 'out/a']",
    "include = ['e', 'out/**/b']\nexclude = ['e/a']",
    "max_file_size = 30",
    "nested_repos = 'include'",
    "nested_repos = 'include'\ninclude = ['out']",
];

pub struct Churn<'a> {
    project: &'a Watched,
    pub rng: Rng,
    outside: PathBuf,
    /// Written to wherever it has been moved since it was opened.
    held: Option<File>,
}

impl<'a> Churn<'a> {
    pub fn new(project: &'a Watched, seed: u64) -> Self {
        let outside = project.dir.join("outside");
        fs::create_dir(&outside).unwrap();
        Self { project, rng: Rng::with_seed(seed), outside, held: None }
    }

    fn one_of<T>(&mut self, items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
        self.rng.choice(items).unwrap()
    }

    fn entry(&mut self, dir: &Path, is_wanted: fn(fs::FileType) -> bool) -> Option<PathBuf> {
        let entries = fs::read_dir(dir).ok()?.flatten().filter(|entry| entry.file_name() != ".git");
        let entries = entries.filter(|entry| entry.file_name() != ".turnback.toml");
        let mut paths: Vec<_> = entries
            .filter(|entry| entry.file_type().is_ok_and(is_wanted))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        self.rng.choice(paths)
    }

    /// Usually in the project, and sometimes beside it.
    fn dir(&mut self) -> PathBuf {
        let mut dir = if self.rng.u8(..8) == 0 { self.outside.clone() } else { self.project.root.clone() };
        for _ in 0..self.rng.u8(..5) {
            dir = self.entry(&dir, |kind| kind.is_dir()).unwrap_or(dir);
        }
        dir
    }

    fn existing(&mut self, is_wanted: fn(fs::FileType) -> bool) -> io::Result<PathBuf> {
        let dir = self.dir();
        Ok(self.entry(&dir, is_wanted).ok_or(io::ErrorKind::NotFound)?)
    }

    fn file(&mut self) -> io::Result<PathBuf> {
        self.existing(|kind| kind.is_file())
    }

    fn anything(&mut self) -> io::Result<PathBuf> {
        self.existing(|_| true)
    }

    fn fresh(&mut self) -> PathBuf {
        self.dir().join(self.one_of(NAMES))
    }

    /// Any file may become an ignore file, so every file holds patterns.
    fn text(&mut self) -> String {
        format!("{}\n{}\n#{}\n", self.one_of(PATTERNS), self.one_of(PATTERNS), self.rng.u16(..))
    }

    /// Opens neither a pipe nor what a symlink leads to.
    fn write(&mut self, path: &Path) -> io::Result<()> {
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => Err(io::ErrorKind::AlreadyExists.into()),
            _ => fs::write(path, self.text()),
        }
    }

    fn git(&mut self, words: &str) -> io::Result<()> {
        let path = self.anything()?;
        let mut git = self.project.command("git");
        git.env("GIT_CEILING_DIRECTORIES", &self.project.dir).current_dir(path.parent().unwrap());
        git.args(words.split(' ')).arg(path.file_name().unwrap());
        if git.output()?.status.success() { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
    }

    /// Makes one change. A choice that the file system or git refuses does not count.
    pub fn step(&mut self) {
        loop {
            let result = match self.rng.u8(..100) {
                0..=44 => self.change_a_file(),
                45..=87 => self.change_the_shape(),
                _ => self.change_the_coverage(),
            };
            if result.is_ok() {
                return;
            }
        }
    }

    fn change_a_file(&mut self) -> io::Result<()> {
        let (text, fresh) = (self.text(), self.fresh());
        match self.rng.u8(..20) {
            0..=7 => self.write(&fresh),
            8..=9 => File::options().append(true).open(self.file()?)?.write_all(text.as_bytes()),
            10..=11 => {
                let file = File::options().write(true).open(self.file()?)?;
                let modified = file.metadata()?.modified()?;
                file.write_all_at(&[self.rng.u8(b'a'..=b'e')], 0)?;
                file.set_modified(modified)
            }
            12 => File::options().write(true).open(self.file()?)?.set_len(self.rng.u64(..8)),
            13 => {
                map(&self.file()?).ok_or(io::ErrorKind::InvalidInput)?[0] = self.rng.u8(b'a'..=b'e');
                Ok(())
            }
            14 => File::options().append(true).open(self.file()?).map(|file| self.held = Some(file)),
            15..=16 => self.held.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(text.as_bytes()),
            17 => symlink(self.one_of(NAMES), fresh),
            18 => Ok(mknodat(CWD, &fresh, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?),
            _ => {
                let temporary = fresh.with_file_name("temporary");
                self.write(&temporary)?;
                fs::rename(temporary, self.file()?)
            }
        }
    }

    fn change_the_shape(&mut self) -> io::Result<()> {
        let fresh = self.fresh();
        match self.rng.u8(..40) {
            0..=5 => fs::create_dir(fresh),
            6..=11 => {
                fs::create_dir(&fresh)?;
                let inner = fresh.join(self.one_of(NAMES));
                fs::create_dir(&inner)?;
                let file = inner.join(self.one_of(NAMES));
                self.write(&file)
            }
            12..=20 => fs::rename(self.anything()?, fresh),
            21..=25 => {
                let (one, other) = (self.anything()?, self.anything()?);
                Ok(renameat_with(CWD, &one, CWD, &other, RenameFlags::EXCHANGE)?)
            }
            26..=33 => fs::remove_file(self.anything()?),
            34..=35 => fs::remove_dir_all(self.existing(|kind| kind.is_dir())?),
            _ => {
                let path = self.existing(|kind| kind.is_dir() || kind.is_file())?;
                let mode = self.one_of([0o755, 0o755, 0o755, 0o700, 0o600, 0o300, 0]);
                fs::set_permissions(path, Permissions::from_mode(mode))
            }
        }
    }

    fn change_the_coverage(&mut self) -> io::Result<()> {
        let dir = self.dir();
        let is_top = dir == self.project.root || dir == self.outside;
        match self.rng.u8(..120) {
            0..=29 => self.write(&dir.join(".gitignore")),
            30..=39 => fs::remove_file(dir.join(".gitignore")),
            40..=44 => self.write(&dir.join("CACHEDIR.TAG")),
            45..=59 => fs::remove_file(dir.join("CACHEDIR.TAG")),
            60..=62 if !is_top => fs::create_dir(dir.join(".git")),
            63..=64 if !is_top => self.write(&dir.join(".git")),
            65..=67 => self.git("init -q --"),
            68..=89 if !is_top => {
                fs::remove_file(dir.join(".git")).or_else(|_| fs::remove_dir_all(dir.join(".git")))
            }
            90..=103 => self.git("add -f --"),
            104..=111 => self.git("rm -rfq --cached --"),
            112..=114 => self.git("commit -qm"),
            115 => fs::write(self.project.root.join(".turnback.toml"), self.one_of(SETTINGS)),
            116 => fs::write(self.project.root.join(".git/info/exclude"), self.text()),
            117..=119 => self.link(),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// A link that is made where nobody watches raises no event, so only a sweep can learn of it.
    fn link(&mut self) -> io::Result<()> {
        let file = self.file()?;
        if file.metadata()?.nlink() > 3 {
            return Err(io::ErrorKind::TooManyLinks.into());
        }
        fs::hard_link(file, self.fresh())?;
        self.open_ignore_files();
        Ran::of(self.project.run(&["snapshot"]).env("TURNBACK_WATCH", "off")).ok();
        Ok(())
    }

    /// An unreadable ignore file fails a snapshot, which would leave nothing to compare.
    pub fn open_ignore_files(&self) {
        let mut dirs = vec![self.project.root.clone()];
        while let Some(dir) = dirs.pop() {
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                let Ok(found) = entry.metadata() else { continue };
                if found.is_dir() && entry.file_name() != ".git" {
                    dirs.push(entry.path());
                } else if entry.file_name() == ".gitignore" && found.mode() & 0o400 == 0 {
                    fs::set_permissions(entry.path(), Permissions::from_mode(0o644)).unwrap();
                }
            }
        }
    }
}
