//! The bytes and ids of objects, as `docs/format.md` gives them. A change here is a new format.

use super::*;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Bytes that any BLAKE3 can make again.
fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

#[test]
fn ids() {
    let ids = [Kind::Chunk, Kind::List, Kind::Page].map(|kind| Id::of(kind, b"").to_string());
    assert_eq!(
        ids,
        [
            "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262",
            "5dc76cbd474e91b7e85a02bcba29892273ebf93f20bab06b2f352313a5050c05",
            "558db9414391f0aeb11d6470b1b8efca2eb56f4efbe9caf857bb0d044df98f9c"
        ]
    );
}

#[test]
fn pages_and_lists() {
    let (id, id_bytes) = (Id([7; 32]), format!("20{}", "07".repeat(32)));
    let entry = |name: &str, node| Entry { name: name.into(), node };
    let leaf = Page::Leaf(vec![
        entry("a", Node::File { mode: 0o644, content: Content { size: 70_000, depth: 1, id } }),
        entry("b", Node::Symlink { target: "a".into() }),
        entry("c", Node::Dir { mode: 0o755, tree: id }),
        entry("d", Node::LeftOut(Reason::TooLarge)),
        entry("e", Node::Mark),
    ]);
    let child = |first: &str, level| Child { first: first.into(), level, id };
    let branch = Page::Branch(vec![child("a", 0), child("m", 1)]);
    for (page, golden) in [
        (
            leaf,
            "00 05  0161 00 fba401 fc70110100 01 ID  0162 01 0161  0163 02 fbed01 ID  0164 03 03  0165 04",
        ),
        (branch, "01 02  0161 00 ID  016d 01 ID"),
    ] {
        let bytes = codec::encode(&page);
        assert_eq!(hex(&bytes), golden.replace(' ', "").replace("ID", &id_bytes));
        assert_eq!(Page::decode(&bytes).unwrap(), page);
    }
    assert_eq!(hex(&codec::encode(&&[id, id][..])), format!("02{id_bytes}{id_bytes}"));
}

#[test]
fn the_cuts_of_a_file() {
    let lengths: Vec<_> = chunk::cut(&noise(500_000), true).iter().map(|chunk| chunk.len()).collect();
    assert_eq!(lengths, [133710, 40249, 68411, 152004, 75528, 30098]);
}

#[test]
fn the_cuts_of_a_list() {
    let ids: Vec<_> = noise(32_000).as_chunks().0.iter().map(|bytes| Id(*bytes)).collect();
    assert_eq!(chunk::group(&ids).map(<[Id]>::len).collect::<Vec<_>>(), [38, 118, 282, 256, 25, 81, 200]);
}

#[test]
fn the_cuts_of_a_directory() {
    let cuts = (0..500).filter(|number| rank(format!("file{number}").as_bytes()) > 0);
    assert_eq!(cuts.collect::<Vec<_>>(), [17, 81, 109, 261, 332, 346, 435, 439, 484]);
}
