//! The stat cache: for each directory, what its names looked like when they were last captured.
//!
//! A directory's listing is a chain of small rows, so one name can be read or changed without
//! touching the others. Invariant: the rows describe exactly the trees in the root's `ScanRecord`.

use std::collections::BTreeMap;

use bstr::{BStr, BString};
use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use crate::db::{Bytes, Records, RootId, Shelf, Tag, Writer};
use crate::error::{Error, Result};
use crate::object::{Reason, codec};
use crate::path::RelPath;
use crate::rules::Cover;
use crate::sys::Stamp;

/// Rows are split into about this many names, to fit in a page of the database.
const ROW_NAMES: usize = 64;

/// What the last scan made of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    /// A file or symlink. It has no stamp if that was too new to vouch for the content.
    File {
        stamp: Option<Stamp>,
        has_other_links: bool,
    },
    Dir {
        mode: u16,
        cover: Cover,
        is_unwatched: bool,
    },
    Ignored {
        is_dir: bool,
    },
    Skipped(Reason),
}

impl Seen {
    pub fn is_dir(self) -> bool {
        matches!(self, Self::Dir { .. })
    }
}

/// Which of the names that change how a directory is treated it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Markers {
    pub git: bool,
    pub ignore_file: bool,
    pub cache_tag: bool,
}

/// What holds for a directory as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// While the directory has this stamp, it has the names in its rows.
    pub stamp: Option<Stamp>,
    pub markers: Markers,
    /// The digest of the rules, and the verdict on the directory, by which its names were judged.
    pub judged_by: Option<(u64, Cover)>,
}

/// Starts each row. Because each row names the next, a lost one cannot go unnoticed.
#[derive(Default, Serialize, Deserialize)]
struct Link {
    header: Option<Header>,
    next: Option<BString>,
}

pub type Names<'a> = Vec<(&'a BStr, Seen)>;

pub struct Row {
    /// Every name in the row sorts at or after this, and before `link.next`.
    start: BString,
    link: Link,
    bytes: Vec<u8>,
    names_at: usize,
}

impl Row {
    fn new(start: &[u8], bytes: Vec<u8>) -> Result<Self> {
        let (link, names): (Link, _) = codec::decode_start(&bytes)?;
        let names_at = bytes.len() - names.len();
        Ok(Self { start: start.into(), link, bytes, names_at })
    }

    pub fn header(&self) -> Header {
        self.link.header.unwrap_or_default()
    }

    pub fn names(&self) -> Result<Names<'_>> {
        codec::decode(&self.bytes[self.names_at..])
    }

    fn spans(&self, name: &[u8]) -> bool {
        self.start <= name && self.link.next.as_ref().is_none_or(|next| name < next.as_slice())
    }
}

/// One directory's rows.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub root: RootId,
    pub dir: &'a RelPath,
}

impl Listing<'_> {
    fn shelf(self) -> Shelf {
        Shelf(self.root, Tag::Listing)
    }

    fn key(self, start: &[u8]) -> Vec<u8> {
        [self.dir.as_bytes(), b"\0", start].concat()
    }

    fn row(self, records: &Records<impl ReadableTable<Bytes, Bytes>>, start: &[u8]) -> Result<Option<Row>> {
        records.get_raw(self.shelf(), &self.key(start))?.map(|bytes| Row::new(start, bytes)).transpose()
    }

    pub fn first_row(self, records: &Records<impl ReadableTable<Bytes, Bytes>>) -> Result<Option<Row>> {
        self.row(records, b"")
    }

    pub fn all_rows(
        self,
        records: &Records<impl ReadableTable<Bytes, Bytes>>,
        first: Row,
    ) -> Result<Vec<Row>> {
        let mut rows = vec![first];
        while let Some(next) = &rows[rows.len() - 1].link.next {
            rows.push(self.row(records, next)?.ok_or_else(lost_row)?);
        }
        Ok(rows)
    }

    fn row_for(
        self,
        records: &Records<impl ReadableTable<Bytes, Bytes>>,
        name: &[u8],
    ) -> Result<Option<Row>> {
        let Some(found) = records.range_raw(self.shelf(), self.key(b"")..=self.key(name))?.next_back() else {
            return Ok(None);
        };
        let (key, bytes) = found?;
        let row = Row::new(key.get(self.dir.as_bytes().len() + 1..).ok_or_else(lost_row)?, bytes)?;
        if row.spans(name) { Ok(Some(row)) } else { Err(lost_row()) }
    }

    /// What was seen of each of some sorted names.
    pub fn find<'n>(
        self,
        records: &Records<impl ReadableTable<Bytes, Bytes>>,
        mut row: Row,
        names: impl Iterator<Item = &'n BString>,
    ) -> Result<Vec<(&'n BStr, Option<Seen>)>> {
        let (mut names, mut found) = (names.peekable(), Vec::new());
        while let Some(next) = names.peek() {
            if !row.spans(next) {
                row = self.row_for(records, next)?.ok_or_else(lost_row)?;
            }
            let known = row.names()?;
            while let Some(name) = names.next_if(|name| row.spans(name)) {
                let index = known.binary_search_by(|(other, _)| (*other).cmp(name.as_ref()));
                found.push((name.as_ref(), index.ok().map(|index| known[index].1)));
            }
        }
        Ok(found)
    }

    /// Changes the header and some sorted names. `None` removes a name.
    pub fn update(
        self,
        writer: &mut Writer,
        mut header: Option<Header>,
        changes: &[(BString, Option<Seen>)],
    ) -> Result<()> {
        let mut changes = changes.iter().peekable();
        while header.is_some() || changes.peek().is_some() {
            let wanted = changes.peek().filter(|_| header.is_none()).map_or(&b""[..], |(name, _)| name);
            let mut rows: Vec<Row> = self.row_for(writer, wanted)?.into_iter().collect();
            // A row that has run dry takes in the next, so that churn leaves no empty rows behind.
            if let [row] = &rows[..]
                && let Some(next) = row.link.next.clone()
                && row.names()?.len() < ROW_NAMES / 8
            {
                rows.push(self.row(writer, &next)?.ok_or_else(lost_row)?);
                writer.remove(self.shelf(), self.key(&next))?;
            }
            let mut names = BTreeMap::new();
            for row in &rows {
                names.extend(row.names()?);
            }
            let end = rows.last().and_then(|row| row.link.next.as_ref());
            while let Some((name, seen)) = changes.next_if(|(name, _)| end.is_none_or(|end| name < end)) {
                match seen {
                    Some(seen) => names.insert(name.as_ref(), *seen),
                    None => names.remove(BStr::new(name)),
                };
            }
            let link = Link {
                header: header.take().or(rows.first().and_then(|row| row.link.header)),
                next: end.cloned(),
            };
            self.write(
                writer,
                rows.first().map_or(b"", |row| &row.start),
                link,
                names.into_iter().collect(),
            )?;
        }
        Ok(())
    }

    fn write(self, writer: &mut Writer, start: &[u8], mut link: Link, names: Names) -> Result<()> {
        let row_count = (names.len() + ROW_NAMES * 3 / 4) / ROW_NAMES;
        let per_row = names.len().div_ceil(row_count.max(1));
        let (mut start, mut rest) = (start, &names[..]);
        loop {
            let own;
            (own, rest) = rest.split_at(per_row.min(rest.len()));
            let next = rest.first().map(|(name, _)| *name);
            let own_link = Link {
                header: link.header.take(),
                next: next.map(BString::from).or_else(|| link.next.take()),
            };
            writer.put_raw(self.shelf(), &self.key(start), codec::encode(&(own_link, own)))?;
            let Some(next) = next else { return Ok(()) };
            start = next;
        }
    }

    /// Removes the rows of this directory and of all below it.
    pub fn remove(self, writer: &mut Writer) -> Result<()> {
        let key = |separator: u8| [self.dir.as_bytes(), &[separator]].concat();
        [0, b'/']
            .into_iter()
            .try_for_each(|separator| writer.remove_range(self.shelf(), key(separator)..key(separator + 1)))
    }
}

fn lost_row() -> Error {
    Error::damaged("a part of the stat cache is missing")
}
