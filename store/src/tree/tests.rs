//! Trees against a plain map, over random edits.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::db::{Access, Layout};

type Model = BTreeMap<RelPath, Node>;

/// Directories and files never share a name, and one directory is large enough for three levels of pages.
fn random_path(random: &mut fastrand::Rng) -> RelPath {
    RelPath::new(match random.u8(..4) {
        0 => format!("d{}/e{}/f{}", random.u8(..3), random.u8(..3), random.u8(..4)),
        1 => format!("f{}", random.u8(..200)),
        _ => format!("large/f{}", random.u16(..12_000)),
    })
}

fn apply<'a>(
    db: &Db,
    threads: Threads,
    tree: Id,
    changes: impl Iterator<Item = (&'a RelPath, Option<Node>)>,
) -> Id {
    let mut edits = Edits::default();
    changes.for_each(|(path, node)| edits.set(path, node.into()));
    let tree = edits.apply_on(threads, db, tree).unwrap();
    db.publish_objects().unwrap();
    tree
}

#[test]
fn a_tree_depends_only_on_its_entries_and_compares_like_a_map() {
    let dir = tempfile::tempdir().unwrap();
    let db = &Db::open(&Layout { dir: dir.path().into() }, Access::Write).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut model, mut tree, mut tallest) = (Model::new(), Id::EMPTY, 0);
    for round in 0..40 {
        let (old_model, old_tree) = (model.clone(), tree);
        let count = if round % 8 == 3 { 12_000 } else { random.usize(1..60) };
        let mut changes = BTreeMap::new();
        for _ in 0..count {
            // The tree grows for the first half, and shrinks for the second.
            let is_put = random.u8(..10) < if round < 20 { 8 } else { 1 };
            let node = is_put.then(|| Node::Symlink { target: vec![random.u8(b'a'..b'd')].into() });
            changes.insert(random_path(&mut random), node);
        }
        for (path, node) in &changes {
            match node {
                Some(node) => model.insert(path.clone(), node.clone()),
                None => model.remove(path),
            };
        }
        tree = apply(db, Threads::All, tree, changes.iter().map(|(path, node)| (path, node.clone())));

        let afresh = model.iter().map(|(path, node)| (path, Some(node.clone())));
        assert_eq!(tree, apply(db, Threads::One, Id::EMPTY, afresh), "round {round}");
        assert_eq!(leaves(db, tree).unwrap().into_iter().collect::<Model>(), model);
        for path in changes.keys().take(50) {
            assert_eq!(lookup(db, tree, path).unwrap().as_ref(), model.get(path));
        }
        let differences = compare(db, old_tree, tree, Reach::Everything).unwrap();
        let is_file = |node: &Option<Node>| !node.as_ref().is_some_and(Node::is_dir);
        let found = differences.iter().filter(|each| is_file(&each.old) && is_file(&each.new));
        assert_eq!(
            found.map(|each| &each.path).collect::<BTreeSet<_>>(),
            changes.keys().filter(|path| old_model.get(*path) != model.get(*path)).collect(),
        );
        if let Some(Node::Dir { tree, .. }) = lookup(db, tree, &RelPath::new("large")).unwrap()
            && let Page::Branch(children) = &*db.page(tree).unwrap()
        {
            tallest = children.iter().map(|child| child.level).fold(tallest, u8::max);
        }
    }
    assert!(tallest > 0, "no branch ever held branches");
}
