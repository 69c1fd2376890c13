//! The one place that calls bincode: little-endian, with variable-length integers.

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Bounds what a false length can make the decoder allocate.
const LIMIT: usize = 1 << 30;

fn config() -> impl Config {
    config::standard().with_limit::<LIMIT>()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, config()).expect("plain data always encodes")
}

/// Decodes the value that `bytes` starts with, and returns the rest too.
pub fn decode_start<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    let (value, used) = bincode::serde::borrow_decode_from_slice(bytes, config())
        .map_err(|error| Error::damaged(format_args!("a record does not decode ({error})")))?;
    Ok((value, &bytes[used..]))
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    match decode_start(bytes)? {
        (value, []) => Ok(value),
        _ => Err(Error::damaged("a record is longer than it should be")),
    }
}
