//! What can be assumed of the file system that a file is on.

use std::fs::File;
use std::io;

use super::Dir;

/// Whether it is known to change only through this kernel, and to move a directory's times with
/// each name that comes or goes. Many network and FUSE file systems do neither.
pub fn is_local(dir: &Dir) -> bool {
    rustix::fs::fstatfs(dir).is_ok_and(|found| is_known(&found))
}

#[cfg(target_os = "linux")]
fn is_known(found: &rustix::fs::StatFs) -> bool {
    const KNOWN: [u32; 10] = [
        0xca45_1a4e, // bcachefs
        0x9123_683e, // btrfs
        0x0000_f15f, // ecryptfs
        0x0000_ef53, // ext2, ext3 and ext4
        0xf2f5_2010, // f2fs
        0x794c_7630, // overlay
        0x8584_58f6, // ramfs
        0x0102_1994, // tmpfs
        0x5846_5342, // xfs
        0x2fc1_2fc1, // zfs
    ];
    KNOWN.contains(&(found.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_known(found: &rustix::fs::StatFs) -> bool {
    let name = found.f_fstypename.map(|letter| letter as u8);
    name.starts_with(b"apfs\0") || name.starts_with(b"hfs\0")
}

/// Waits for a `write` that is under way. That moves a file's times first and its bytes later, so
/// a reader could otherwise get half of it between two equal stamps.
#[cfg(target_os = "linux")]
pub fn wait_for_writer(mut file: &File) -> io::Result<()> {
    use std::io::Seek;
    // Unlike a read, this seek takes the lock that the writer holds.
    match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)) {
        Ok(1..) => file.rewind(),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn wait_for_writer(_: &File) -> io::Result<()> {
    Ok(())
}
