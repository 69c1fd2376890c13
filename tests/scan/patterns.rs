//! Random names, and ignore files that have a good chance of matching them.

use fastrand::Rng;

/// Names that mean something in a pattern, differ only in case, or are not text.
const NAMES: &[&[u8]] = &[
    b"a",
    b"A",
    b"b",
    b"ab",
    b"a.o",
    b"B.O",
    b"b.",
    b".a",
    b"a b",
    b"a ",
    b" ",
    b"a\t",
    b"a\r",
    b"a\nb",
    b"#a",
    b"!a",
    b"*",
    b"?",
    b"[a]",
    b"]",
    b"-",
    b"^",
    b"{a,b}",
    b"a\\",
    b"\\a",
    b"\xc3\xa0",
    b"\xc3\x80",
    b"a\xff",
];

const WILDCARDS: &[&str] = &[
    "*",
    "*",
    "?",
    "[ab]",
    "[!a]",
    "[^a-b]",
    "[A-Z]",
    "[]a]",
    "[a-]",
    "[b-a]",
    "[\\]]",
    "[a",
    "[[:upper:]]",
    "[[:punct:][:space:]]",
    "[[:nope:]]",
    "[à]",
    "[!à]",
    "[+-0]",
    "{a,b}",
    "\\",
    "?**",
];

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Half of all names are one of the first four, so that paths and patterns meet.
pub fn name(rng: &mut Rng) -> &'static [u8] {
    let count = if rng.bool() { 4 } else { NAMES.len() };
    pick(rng, &NAMES[..count])
}

pub fn path(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(1..=3)).map(|_| name(rng)).collect::<Vec<_>>().join(&b'/')
}

fn component(rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..5) == 0 {
        return pick(rng, &["*", "**", "**", "***"]).into();
    }
    let mut text = Vec::new();
    for byte in name(rng) {
        match rng.u8(..10) {
            0..=1 => text.extend(pick(rng, WILDCARDS).bytes()),
            2 => text.extend([b'\\', *byte]),
            _ => text.push(*byte),
        }
    }
    text
}

fn pattern(rng: &mut Rng) -> Vec<u8> {
    let depth = pick(rng, &[1, 1, 1, 2, 2, 3]);
    let body = (0..depth).map(|_| component(rng)).collect::<Vec<_>>().join(&b'/');
    let before = pick(rng, &["", "", "", "", "", "!", "!", "/", "/", "!/", "#", " ", "./"]);
    let after = pick(rng, &["", "", "", "", "", "", "/", "/", " ", "/ ", "\\ ", "//"]);
    [before.as_bytes(), &body, after.as_bytes()].concat()
}

/// Git before 2.52 takes the stars in `a**/b` for a whole name, against its own manual.
fn depends_on_git_version(pattern: &[u8]) -> bool {
    let plain = pattern.iter().take_while(|byte| !b"*?[\\".contains(byte)).count();
    pattern[plain..].starts_with(b"**") && !matches!(pattern[..plain], [] | [b'!'] | [.., b'/'])
}

pub fn ignore_file(rng: &mut Rng) -> Vec<u8> {
    let (start, newline) = (pick(rng, &["", "", "", "\u{feff}"]), pick(rng, &["\n", "\n", "\r\n"]));
    let lines = (0..rng.usize(1..6)).map(|_| pattern(rng));
    let lines: Vec<_> =
        lines.filter(|line| !line.split(|byte| *byte == b'\n').any(depends_on_git_version)).collect();
    [start.as_bytes(), &lines.join(newline.as_bytes()), pick(rng, &["", newline]).as_bytes()].concat()
}
