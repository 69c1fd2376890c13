//! Feeds the decoders mutated and hand-made objects, which they must refuse or read within limits.

use std::io::Write;

use bstr::BString;
use fastrand::Rng;

use crate::db::{Access, Db, Layout, block};
use crate::error::{Error, Result};
use crate::git::Staged;
use crate::history::Checkpoint;
use crate::object::{Child, Content, Entry, Id, Kind, MAX_DEPTH, Node, Page, Reason, codec};
use crate::restore::Journal;
use crate::{content, sys, tree};

/// `TURNBACK_TEST_SCALE` multiplies it.
fn rounds(rounds: u64) -> u64 {
    rounds * std::env::var("TURNBACK_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let end = rng.usize(at..=bytes.len().min(at + 8));
        let new = match rng.u8(..5) {
            0 => vec![rng.u8(..)],
            1 => bytes[at..end].iter().map(|byte| byte ^ 1 << rng.u8(..8)).collect(),
            // The marks of bincode's long integers, which make false lengths.
            2 => [&[rng.u8(251..=254)][..], &(rng.u64(..) >> rng.u32(..64)).to_le_bytes()].concat(),
            3 => rng.choice([&b"/"[..], b"..", b".git", b"\0", b""]).unwrap().to_vec(),
            _ => {
                bytes.truncate(end);
                Vec::new()
            }
        };
        bytes.splice(at..end, new);
    }
    bytes
}

fn is_refused<T>(result: Result<T>) -> bool {
    match result {
        Err(Error::Damaged(_)) => true,
        Err(other) => panic!("damage shows as {other}"),
        Ok(_) => false,
    }
}

fn with_db(test: impl FnOnce(&Db) + Send) {
    let dir = tempfile::tempdir().unwrap();
    sys::in_pool(|| test(&Db::open(&Layout { dir: dir.path().into() }, Access::Write).unwrap()));
}

fn entry(name: &str, node: Node) -> Entry {
    Entry { name: name.into(), node }
}

fn put_page(db: &Db, page: &Page) -> Id {
    db.put(Kind::Page, &codec::encode(page)).unwrap()
}

fn sample_pages() -> [Vec<u8>; 2] {
    let id = Id::hash(b"");
    let leaf = Page::Leaf(vec![
        entry(".gi", Node::Dir { mode: 0o755, tree: id }),
        entry("a", Node::File { mode: 0o644, content: Content { size: 1 << 20, depth: 1, id } }),
        entry("b.", Node::Symlink { target: "a".into() }),
        entry("c", Node::LeftOut(Reason::Special)),
    ]);
    let branch = Page::Branch(["a", "m"].map(|first| Child { first: first.into(), level: 0, id }).into());
    [codec::encode(&leaf), codec::encode(&branch)]
}

#[test]
fn a_mutated_page_is_refused_or_has_only_names_that_stay_in_the_root() {
    let (samples, mut rng, mut accepted) = (sample_pages(), Rng::with_seed(1), 0);
    for round in 0..rounds(50_000) {
        let bytes = mutate(&mut rng, &samples[round as usize % 2]);
        let Ok(Page::Leaf(entries)) = Page::decode(&bytes) else { continue };
        accepted += 1;
        for Entry { name, node } in entries {
            assert!(!matches!(&name[..], b"" | b"." | b"..") && !name.contains(&b'/') && !name.contains(&0));
            assert!(name != ".git" || matches!(node, Node::LeftOut(_) | Node::Mark));
        }
    }
    assert!(accepted > 1000, "only {accepted} mutations got past the decoder");
}

#[test]
fn lists_and_records_decode_any_bytes_without_a_panic() {
    let ids = codec::encode(&vec![Id::hash(b""); 4]);
    let (mut rng, mut refused) = (Rng::with_seed(2), 0);
    for _ in 0..rounds(10_000) {
        let sparse: Vec<u8> = (0..300).map(|_| rng.choice([0, 0, 0, 1, 1, 2, 32]).unwrap()).collect();
        let bytes = mutate(&mut rng, &sparse);
        refused += [
            is_refused(codec::decode::<Vec<Id>>(&mutate(&mut rng, &ids))),
            is_refused(codec::decode_start::<Staged>(&bytes)),
            is_refused(codec::decode_start::<Checkpoint>(&bytes)),
            is_refused(codec::decode_start::<Journal>(&bytes)),
        ]
        .map(u64::from)
        .iter()
        .sum::<u64>();
    }
    assert!((1..rounds(40_000)).contains(&refused));
}

#[test]
fn a_mutated_block_yields_no_more_than_its_stated_length() {
    let (mut plain, mut rng) = (Vec::new(), Rng::with_seed(3));
    sample_pages().iter().cycle().take(8).for_each(|page| block::push(&mut plain, Kind::Page, page));
    let packed = block::compress(&plain).unwrap();
    for _ in 0..rounds(20_000) {
        let unpacked = block::decompress(&mutate(&mut rng, &packed), plain.len());
        for bytes in unpacked.into_iter().chain([mutate(&mut rng, &plain)]) {
            assert!(bytes.len() <= plain.len() + 27);
            let offsets: Vec<_> = block::objects(&bytes).map(|it| it.0).filter(|_| rng.bool()).collect();
            let kept = block::keep_only(&bytes, offsets.clone()).unwrap();
            assert!(offsets.iter().all(|at| block::object_at(&kept, *at) == block::object_at(&bytes, *at)));
        }
    }
}

#[test]
fn a_decompression_bomb_is_refused() {
    // A stream does not say how long it is.
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(&vec![0; block::MAX_BLOCK + 1]).unwrap();
    for bomb in [encoder.finish().unwrap(), block::compress(&vec![0; block::MAX_BLOCK + 1]).unwrap()] {
        assert!(is_refused(block::decompress(&bomb, usize::MAX)));
    }
}

#[test]
fn a_false_length_is_refused() {
    for length in [1u64 << 29, 1 << 40, u64::MAX] {
        let bytes = [&[253][..], &length.to_le_bytes(), b"short"].concat();
        assert!(is_refused(codec::decode::<Vec<Id>>(&bytes)));
        assert!(is_refused(codec::decode::<BString>(&bytes)));
        assert!(is_refused(Page::decode(&[&[0], &bytes[..]].concat())));
    }
}

#[test]
fn a_tree_that_nests_too_deeply_is_refused() {
    with_db(|db| {
        let nest = |tree, _| put_page(db, &Page::Leaf(vec![entry("d", Node::Dir { mode: 0o755, tree })]));
        let deep = (0..MAX_DEPTH + 2).fold(Id::EMPTY, nest);
        let leaf = put_page(db, &Page::Leaf(vec![entry("a", Node::Mark)]));
        let branch = |id, _| {
            put_page(
                db,
                &Page::Branch(["a", "b"].map(|first| Child { first: first.into(), level: 9, id }).into()),
            )
        };
        let wide = (0..64).fold(leaf, branch);
        db.publish_objects().unwrap();
        assert!(is_refused(tree::leaves(db, deep)));
        assert!(is_refused(tree::leaves(db, wide)));
    });
}

#[test]
fn content_that_unfolds_beyond_its_size_is_refused() {
    with_db(|db| {
        let chunk = db.put(Kind::Chunk, b"x").unwrap();
        let id = (0..8).fold(chunk, |id, _| db.put(Kind::List, &codec::encode(&vec![id; 1000])).unwrap());
        db.publish_objects().unwrap();
        assert!(is_refused(content::read(db, Content { size: 1 << 30, depth: 8, id })));
        assert!(is_refused(content::read(db, Content { size: 0, depth: 0, id: chunk })));
        assert!(is_refused(content::read(db, Content { size: 1, depth: u8::MAX, id: chunk })));
    });
}
