//! Rewrites git's patterns so that the `ignore` crate matches exactly what git would.
//!
//! The crate takes text and has a wider syntax, while git matches bytes. So every pattern is
//! spelled out anew, and in patterns and paths alike a byte above 127 becomes a NUL and the
//! Latin-1 character of that byte. No name holds a NUL, so nothing else can match in its place.

use std::borrow::Cow;

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};
use crate::sys::path_of;

/// The crate refuses a set of patterns that compiles to more than 10 MiB, so long files take several.
const SET_BYTES: usize = 32 << 10;

/// The patterns of one ignore file.
#[derive(Debug)]
pub struct Matcher {
    sets: Vec<Gitignore>,
    fold_case: bool,
}

impl Matcher {
    pub fn new(text: &[u8], fold_case: bool) -> Result<Self> {
        let fail = |error: ignore::Error| Error::Settings {
            place: "ignore rules".into(),
            message: error.to_string(),
        };
        let lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).split_str("\n");
        let mut globs = lines
            .filter_map(|line| translate(line.strip_suffix(b"\r").unwrap_or(line), fold_case))
            .peekable();
        let mut sets = Vec::new();
        while globs.peek().is_some() {
            let (mut builder, mut bytes) = (GitignoreBuilder::new("."), 0);
            while let Some(glob) = globs.next_if(|_| bytes < SET_BYTES) {
                builder.add_line(None, &glob).map_err(fail)?;
                bytes += glob.len();
            }
            sets.push(builder.build().map_err(fail)?);
        }
        Ok(Self { sets, fold_case })
    }

    /// What the last matching pattern says: `true` to ignore, `false` if it is negated.
    pub fn verdict(&self, path: &[u8], is_dir: bool) -> Option<bool> {
        if self.sets.is_empty() {
            return None;
        }
        let mut path = Cow::Borrowed(path);
        if !path.is_ascii() {
            let mut wide = String::new();
            path.iter().for_each(|byte| widen(&mut wide, *byte));
            path = wide.into_bytes().into();
        }
        if self.fold_case {
            path.to_mut().make_ascii_lowercase();
        }
        let mut matches = self.sets.iter().rev().map(|set| set.matched(path_of(&path), is_dir));
        matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
    }
}

/// Whether a line is a pattern that some path could match.
pub fn can_match(line: &str) -> bool {
    translate(line.as_bytes(), false)
        .is_some_and(|glob| !glob.split('/').any(|name| matches!(name, "." | "..")))
}

fn widen(out: &mut String, byte: u8) {
    if !byte.is_ascii() {
        out.push('\0');
    }
    out.push(char::from(byte));
}

fn literal(out: &mut String, byte: u8) {
    if b"\\*?[]{},! #".contains(&byte) {
        out.push('\\');
    }
    widen(out, byte);
}

/// `None` for a line that matches nothing, as a comment or a malformed pattern does.
fn translate(line: &[u8], fold_case: bool) -> Option<String> {
    let line = trim_spaces(line.split_str("\0").next().filter(|line| !line.starts_with(b"#"))?);
    let (negation, line) = line.strip_prefix(b"!").map_or(("", line), |rest| ("!", rest));
    let (only_dirs, line) = line.strip_suffix(b"/").map_or(("", line), |rest| ("/", rest));
    let anchored = line.contains(&b'/');
    let mut rest = line.strip_prefix(b"/").unwrap_or(line);
    let mut glob = String::new();
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\\' => literal(&mut glob, *rest.split_off_first()?),
            b'?' => any_of(&mut glob, |_| true)?,
            b'[' => {
                let members = class(&mut rest, fold_case)?;
                any_of(&mut glob, |byte| members[usize::from(byte)])?;
            }
            b'*' => {
                let run = rest.iter().take_while(|byte| **byte == b'*').count();
                rest = &rest[run..];
                let whole_name =
                    (glob.is_empty() || glob.ends_with('/')) && (rest.is_empty() || rest[0] == b'/');
                glob += match (anchored && run > 0 && whole_name, rest.is_empty()) {
                    (true, true) => "**/*",
                    (true, false) => "**",
                    (false, _) => "*",
                };
            }
            _ => literal(&mut glob, if fold_case { byte.to_ascii_lowercase() } else { byte }),
        }
    }
    // No path has an empty name in it.
    if glob.split('/').any(str::is_empty) {
        return None;
    }
    // The crate takes a backslash before the closing slash for that slash's escape.
    if glob.ends_with('\\') {
        glob.replace_range(glob.len() - 2.., "[\\]");
    }
    Some(format!("{negation}/{}{glob}{only_dirs}", if anchored { "" } else { "**/" }))
}

/// Drops the spaces at the end, unless a backslash keeps one.
fn trim_spaces(line: &[u8]) -> &[u8] {
    let trimmed = line.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1);
    let backslashes = line[..trimmed].iter().rev().take_while(|byte| **byte == b'\\').count();
    &line[..line.len().min(trimmed + backslashes % 2)]
}

/// Reads a bracket expression after its `[`, and returns which bytes it matches.
fn class(rest: &mut &[u8], fold_case: bool) -> Option<[bool; 256]> {
    let negated = matches!(rest.first(), Some(b'!' | b'^'));
    *rest = &rest[usize::from(negated)..];
    let mut members = [false; 256];
    let mut add = |test: &dyn Fn(u8) -> bool| {
        for byte in 0..=255 {
            members[usize::from(byte)] |= test(byte) || (fold_case && test(byte.to_ascii_uppercase()));
        }
    };
    let (mut previous, mut singles) = (None, Vec::new());
    loop {
        let byte = *rest.split_off_first()?;
        let unescape =
            |byte, rest: &mut &[u8]| if byte == b'\\' { rest.split_off_first().copied() } else { Some(byte) };
        if let Some(low) =
            previous.take().filter(|_| byte == b'-' && rest.first().is_some_and(|next| *next != b']'))
        {
            let high = unescape(*rest.split_off_first()?, rest)?;
            add(&|byte| (low..=high).contains(&byte));
        } else if byte == b'['
            && let Some(tail) = rest.strip_prefix(b":")
            && let (name, after) = tail.split_once_str("]")?
            && let Some(name) = name.strip_suffix(b":")
        {
            let test = named_class(name)?;
            add(&|byte| test(&byte));
            *rest = after;
        } else {
            previous = Some(unescape(byte, rest)?);
            singles.extend(previous);
        }
        if let Some(after) = rest.strip_prefix(b"]") {
            *rest = after;
            // Git folds the case of ranges and named classes, but not of single members.
            singles.into_iter().for_each(|byte| members[usize::from(byte)] = true);
            return Some(members.map(|member| member != negated));
        }
    }
}

fn named_class(name: &[u8]) -> Option<fn(&u8) -> bool> {
    Some(match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| b" \t\r\n".contains(byte),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    })
}

/// Writes a glob for one byte of a name that passes `test`. `None` if no byte does.
fn any_of(out: &mut String, test: impl Fn(u8) -> bool) -> Option<()> {
    // These have a meaning between brackets, where the crate knows no escapes.
    let (awkward, plain): (Vec<u8>, Vec<u8>) =
        (1..128).filter(|byte| *byte != b'/' && test(*byte)).partition(|byte| b"]-!^".contains(byte));
    let high: Vec<u8> = (128..=255).filter(|byte| test(*byte)).collect();
    let mut choices = Vec::new();
    if !plain.is_empty() {
        let runs = plain.chunk_by(|a, b| a + 1 == *b);
        let ranges: String =
            runs.flat_map(|run| [run[0], b'-', run[run.len() - 1]].map(char::from)).collect();
        choices.push(format!("[{ranges}]"));
    }
    if high.len() == 128 {
        choices.push("\0??".to_owned());
    }
    for byte in awkward.iter().chain(high.iter().filter(|_| high.len() < 128)) {
        literal(choices.push_mut(String::new()), *byte);
    }
    match &choices[..] {
        [] => return None,
        [only] => out.push_str(only),
        _ => out.push_str(&format!("{{{}}}", choices.join(","))),
    }
    Some(())
}
