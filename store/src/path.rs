//! Paths below a root, as raw bytes.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

/// A path relative to a root: names joined by `/`. The empty path is the root itself.
///
/// Paths sort name by name, so a directory comes right before everything in it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RelPath(BString);

impl RelPath {
    /// The root itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// Takes names that are already joined by `/`.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(BString::new(bytes.into()))
    }

    /// The bytes of the path, exactly as the file system has them.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The same bytes as a standard path.
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// Whether this is the root itself.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// This path followed by `rest`, which is a name or a path.
    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        let rest = rest.as_ref();
        let separator: &[u8] = if self.is_root() || rest.is_empty() { b"" } else { b"/" };
        Self::new([&self.0, separator, rest].concat())
    }

    /// The directory that holds this path, and its last name.
    pub fn split(&self) -> (Self, &BStr) {
        let (parent, name) = self.0.rsplit_once_str("/").unwrap_or((b"", &self.0));
        (Self::new(parent), name.as_bstr())
    }

    /// The names from the root down.
    pub fn names(&self) -> impl Iterator<Item = &BStr> {
        self.0.split_str("/").filter(|name| !name.is_empty()).map(BStr::new)
    }

    /// The directories that hold this path, outermost first, without the root.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = Self> {
        let ends = self.0.iter().enumerate().filter(|(_, byte)| **byte == b'/');
        ends.map(|(end, _)| Self::new(&self.0[..end]))
    }

    /// What follows `base`, if this path is `base` or lies below it.
    pub fn strip(&self, base: &Self) -> Option<&[u8]> {
        let rest = self.0.strip_prefix(base.as_bytes())?;
        if base.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix(b"/") }
    }

    /// Whether this path is `base` or lies below it.
    pub fn is_within(&self, base: &Self) -> bool {
        self.strip(base).is_some()
    }

    /// Whether a list of paths from the user takes in this one. An empty list takes in all.
    pub(crate) fn is_among(&self, chosen: &[Self]) -> bool {
        chosen.is_empty() || chosen.iter().any(|base| self.is_within(base))
    }

    /// Whether a list of paths from the user takes in this one, or something below it.
    pub(crate) fn bears_on(&self, chosen: &[Self]) -> bool {
        self.is_among(chosen) || chosen.iter().any(|path| path.is_within(self))
    }
}

impl Ord for RelPath {
    fn cmp(&self, other: &Self) -> Ordering {
        let weight = |byte: &u8| if *byte == b'/' { 0 } else { *byte };
        // Neighbours share a long start, which is passed over a block at a time.
        let [own, others] = [self, other].map(|path| path.0.as_chunks::<16>().0);
        let same = 16 * own.iter().zip(others).take_while(|(a, b)| a == b).count();
        match self.0[same..].iter().zip(&other.0[same..]).find(|(a, b)| a != b) {
            Some((a, b)) => weight(a).cmp(&weight(b)),
            None => self.0.len().cmp(&other.0.len()),
        }
    }
}

impl PartialOrd for RelPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl AsRef<[u8]> for RelPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(if self.is_root() { b"." } else { &self.0 }).fmt(f)
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Shows bytes so that a terminal cannot take them for commands.
///
/// Control characters, changes of writing direction and invalid UTF-8 are escaped.
pub struct Printable<'a>(pub &'a [u8]);

impl<'a> Printable<'a> {
    /// Shows a standard path.
    pub fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_bytes())
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Without a branch for each byte, this takes many at a time.
        if self.0.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
            return f.write_str(&self.0.to_str_lossy());
        }
        let is_unfit =
            |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        for chunk in <[u8]>::utf8_chunks(self.0) {
            let mut rest = chunk.valid();
            while let Some((at, unfit)) = rest.char_indices().find(|(_, c)| is_unfit(*c)) {
                write!(f, "{}{}", &rest[..at], unfit.escape_default())?;
                rest = &rest[at + unfit.len_utf8()..];
            }
            f.write_str(rest)?;
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// Quotes bytes for a command that the user may copy into a shell.
pub fn shell_word(bytes: &[u8]) -> String {
    let text = if bytes.is_empty() { ".".to_owned() } else { Printable(bytes).to_string() };
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
