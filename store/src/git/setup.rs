//! Finds a directory's repository, and the configuration that decides what is ignored.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::cached::Cached;
use super::command::{Git, failure, fields, without_newline};
use crate::error::{Context, Error, Result};
use crate::home::{has_git, project_dirs};
use crate::path::RelPath;
use crate::rules::{Outer, OuterFile, Selection};
use crate::sys::{self, Horizon, path_bytes, path_of};

/// Where a repository's files are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    git_dir: BString,
    common_dir: BString,
    work_tree: BString,
    /// The way from the top of the work tree down to our directory.
    pub prefix: RelPath,
    pub(super) sha256: bool,
}

impl Location {
    pub fn git_dir(&self) -> &Path {
        path_of(&self.git_dir)
    }

    /// The git directory that linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        path_of(&self.common_dir)
    }

    pub(super) fn git(&self, words: &'static str) -> Git {
        Git::new(self.git_dir(), path_of(&self.work_tree), words)
    }

    /// Git knows the empty tree and the empty blob without storing them.
    pub(super) fn empty_tree(&self) -> &'static str {
        match self.sha256 {
            false => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            true => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
        }
    }

    pub(super) fn empty_blob(&self) -> &'static str {
        match self.sha256 {
            false => "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
            true => "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
        }
    }

    /// The repository that has a say over `dir`, with the files that this depends on.
    fn find(dir: &Path, inputs: &mut Vec<PathBuf>) -> Result<Option<Self>> {
        let mut candidates = std::iter::once(dir).chain(project_dirs(dir).skip(1));
        let Some(top) = candidates.find(|candidate| {
            inputs.extend([candidate.join(".git"), candidate.join(".git/HEAD")]);
            has_git(candidate)
        }) else {
            return Ok(None);
        };
        let dot_git = top.join(".git");
        let owner = |path: &Path| path.symlink_metadata().map(|metadata| metadata.uid()).ok();
        if top != dir && owner(&dot_git) != owner(dir) {
            return Ok(None);
        }
        // A path can hold a newline. Git repeats an option that it does not know, and this one
        // cannot be part of a normalised path.
        let dirs = match Git::new(&dot_git, top, "rev-parse --absolute-git-dir --// --git-common-dir").line()
        {
            Err(Error::Git { message, .. }) if message.contains("not a git repository") => return Ok(None),
            dirs => dirs?,
        };
        let (git_dir, common_dir) =
            dirs.split_once_str("\n--//\n").ok_or_else(|| failure("rev-parse", "it named no directory"))?;
        let common_dir = top.join(path_of(common_dir));
        let location = Self {
            common_dir: path_bytes(&common_dir.canonicalize().context("find", &common_dir)?),
            git_dir: git_dir.into(),
            work_tree: path_bytes(top),
            prefix: RelPath::new(path_bytes(dir.strip_prefix(top).unwrap_or(Path::new("")))),
            sha256: false,
        };
        inputs.extend(location.outer_files().into_iter().filter(|_| top != dir).map(|(file, _)| file));
        // A repository that ignores the whole directory would leave nothing to capture.
        let disowns = top != dir
            && location
                .git("check-ignore -q --")
                .arg(Path::new(".").join(&location.prefix))
                .answer()?
                .is_some();
        Ok((!disowns).then_some(location))
    }

    /// The repository's ignore files outside our directory, the weakest first, each with its way down.
    fn outer_files(&self) -> Vec<(PathBuf, RelPath)> {
        let above = std::iter::once(RelPath::root())
            .chain(self.prefix.ancestors())
            .filter(|_| !self.prefix.is_root());
        let ignore_files = above.map(|dir| {
            let way_down = RelPath::new(self.prefix.strip(&dir).unwrap_or_default());
            (path_of(&self.work_tree).join(dir).join(".gitignore"), way_down)
        });
        std::iter::once((self.common_dir().join("info/exclude"), self.prefix.clone()))
            .chain(ignore_files.filter(|(file, _)| !file.is_symlink()))
            .collect()
    }
}

/// The git directory that `root` has in common with its linked worktrees, or would have.
pub fn shared_dir(root: &Path) -> PathBuf {
    let dot_git = root.join(".git");
    let ask = || Git::new(&dot_git, root, "rev-parse --git-common-dir").line().ok();
    // Only a `.git` that is a file leads elsewhere. If git cannot follow it, the scan will say so.
    let found = dot_git.is_file().then(ask).flatten().map(|dir| root.join(path_of(&dir)));
    found.as_ref().unwrap_or(&dot_git).canonicalize().unwrap_or(dot_git)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// `None` in a plain directory.
    pub location: Option<Location>,
    excludes_file: Option<BString>,
    fold_case: bool,
    /// The directory asked about, and the variables that say where configuration is.
    context: Vec<BString>,
}

fn context(dir: &Path) -> Vec<BString> {
    let names = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
    let values = names.into_iter().map(|name| path_bytes(env::var_os(name).unwrap_or_default().as_ref()));
    values.chain([path_bytes(dir)]).collect()
}

fn home_dir() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

fn user_git_dir() -> PathBuf {
    let configured = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
    configured.map_or_else(|| home_dir().join(".config"), PathBuf::from).join("git")
}

impl Setup {
    pub fn is_fresh(cached: &Cached<Self>, dir: &Path) -> bool {
        cached.value.context == context(dir) && cached.is_fresh()
    }

    pub fn read(dir: &Path) -> Result<Cached<Self>> {
        let asked = Horizon::now();
        let mut inputs =
            vec![home_dir().join(".gitconfig"), user_git_dir().join("config"), "/etc/gitconfig".into()];
        inputs.extend(
            ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(env::var_os).map(PathBuf::from),
        );
        let location = Location::find(dir, &mut inputs)?;
        if let Some(location) = &location {
            // An include can depend on the branch.
            inputs.extend(["HEAD", "config.worktree"].map(|name| location.git_dir().join(name)));
            inputs.push(location.common_dir().join("config"));
        }
        let git = |words| {
            location
                .as_ref()
                .map_or_else(|| Git::new("/dev/null".as_ref(), dir, words), |found| found.git(words))
        };
        let mut setup = Self { location: location.clone(), context: context(dir), ..Self::default() };
        let listing = git("config -z --list --show-origin").output()?;
        let mut listing = fields(&listing);
        while let (Some(origin), Some(entry)) = (listing.next(), listing.next()) {
            let Some(file) = origin.strip_prefix(b"file:").map(|file| dir.join(path_of(file))) else {
                continue;
            };
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b""));
            match (key, &mut setup.location) {
                (b"core.excludesfile", _) => {
                    let path = git("config --type=path --get core.excludesFile").answer()?;
                    setup.excludes_file = path.map(|path| without_newline(path).into());
                }
                (b"core.ignorecase", _) => {
                    setup.fold_case = git("config --type=bool --get core.ignoreCase").line()? == b"true"
                }
                (b"extensions.objectformat", Some(location)) => location.sha256 = value == b"sha256",
                // An included file that is empty or missing is the origin of nothing, yet.
                _ if key.starts_with(b"include") => inputs.push(match value.strip_prefix(b"~/") {
                    Some(in_home) => home_dir().join(path_of(in_home)),
                    None => file.with_file_name("").join(path_of(value)),
                }),
                _ => {}
            }
            inputs.push(file);
        }
        Ok(Cached::new(setup, asked, inputs))
    }

    /// Reads the ignore files that lie outside `dir` or in its `.git`.
    pub fn outer_rules(&self, dir: &Path, selection: &Selection) -> Result<Outer> {
        let location = self.location.as_ref();
        let top = location.map_or(dir, |location| path_of(&location.work_tree));
        let global = self
            .excludes_file
            .as_ref()
            .map_or_else(|| user_git_dir().join("ignore"), |file| top.join(path_of(file)));
        let mut paths = vec![(global, location.map(|location| location.prefix.clone()).unwrap_or_default())];
        // Even where git cannot be asked, it is clear where this file would be.
        paths.extend(
            location.map_or_else(
                || vec![(dir.join(".git/info/exclude"), RelPath::root())],
                Location::outer_files,
            ),
        );
        let mut files = Vec::new();
        for (path, way_down) in paths {
            // A home directory that is someone else's holds no rules of ours, and git passes over it too.
            if fs::metadata(&path).is_ok_and(|found| found.is_file())
                && let Some(text) = sys::if_present(fs::read(&path)).context("read the ignore file", &path)?
            {
                files.push(OuterFile { way_down, text: text.into() });
            }
        }
        Ok(Outer { files, fold_case: self.fold_case, selection: selection.clone() })
    }
}
