//! Content addresses.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// What an object's bytes mean. Each kind hashes under its own key, so ids of two kinds never meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A piece of a file.
    Chunk = 0,
    /// The ids of a file's chunks, or of further lists.
    List = 1,
    /// Part or all of a directory.
    Page = 2,
}

impl Kind {
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::Chunk, Self::List, Self::Page].get(usize::from(byte)).copied()
    }
}

/// A BLAKE3 hash that names a checkpoint, a tree or a piece of a file.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) [u8; 32]);

impl Id {
    /// The tree with nothing in it, which is never stored.
    pub(crate) const EMPTY: Self = Self([0; 32]);

    pub(crate) fn of(kind: Kind, bytes: &[u8]) -> Self {
        match kind {
            Kind::Chunk => Self::hash(bytes),
            _ => Self(blake3::keyed_hash(&[kind as u8; 32], bytes).into()),
        }
    }

    pub(crate) fn hash(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The first eight bytes as a number, for names and fingerprints that are not addresses.
    pub(crate) fn number(self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().expect("an id has 32 bytes"))
    }

    /// The first ten hex digits, which is how people see and type an id.
    pub fn short(&self) -> String {
        self.to_string()[..10].to_owned()
    }
}

// As a byte string, since serde would take an array through the decoder a byte at a time.
impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer)?.try_into().map(Self).map_err(de::Error::custom)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}
