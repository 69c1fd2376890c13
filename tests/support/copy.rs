//! An independent copy of a directory, made without any of turnback's code.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::BString;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    File { mode: u32, bytes: BString },
    Symlink(PathBuf),
    Dir { mode: u32 },
    Special,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Copy(pub BTreeMap<PathBuf, Item>);

impl Copy {
    /// Passes over every `.git`.
    pub fn of(root: &Path) -> Self {
        let (mut items, mut pending) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(root.join(&dir))
                .unwrap()
                .map(Result::unwrap)
                .filter(|entry| entry.file_name() != ".git")
            {
                let (path, metadata) = (dir.join(entry.file_name()), entry.metadata().unwrap());
                let mode = metadata.permissions().mode() & 0o7777;
                let item = match metadata.file_type() {
                    kind if kind.is_file() => {
                        Item::File { mode, bytes: fs::read(entry.path()).unwrap().into() }
                    }
                    kind if kind.is_symlink() => Item::Symlink(fs::read_link(entry.path()).unwrap()),
                    kind if kind.is_dir() => {
                        pending.push(path.clone());
                        Item::Dir { mode }
                    }
                    _ => Item::Special,
                };
                items.insert(path, item);
            }
        }
        Self(items)
    }
}
