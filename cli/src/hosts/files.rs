//! The small files that set a host up, or remember something between its calls.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use turnback_store::{Error, Home, Printable, Result};

pub fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { action, path: path.into(), source }
}

/// An error about a file that is not as it should be.
pub fn refusal(path: &Path, message: impl ToString) -> Error {
    Error::Settings { place: Printable::path(path).to_string(), message: message.to_string() }
}

/// A path among turnback's own files for hosts.
pub fn own(home: &Home, name: &str) -> PathBuf {
    home.data_dir().join("hosts").join(name)
}

/// Makes a directory for turnback's own files, which are as private as the stores beside them.
pub fn create_private(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(failed("create", dir))
}

/// A file's text, if there is such a file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(failed("read", path)),
    }
}

/// Replaces a file in one step. It keeps its permissions, and a symlink to it stays a symlink.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let replace = || {
        let target = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
        let dir = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
        if let Ok(old) = target.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(bytes.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(io::Error::from)
    };
    replace().map_err(failed("write", path))
}

/// One of the embedded TypeScript files, made to call `program`.
pub fn calling(source: &str, program: &str) -> String {
    let line = |name: &str| format!("const PROGRAM = {};", serde_json::Value::from(name));
    source.replacen(&line("turnback"), &line(program), 1)
}
