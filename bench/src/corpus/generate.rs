//! Generated corpora. Content follows from a file's number, so every build gives the same bytes.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags, mkdirat, openat};

use crate::files;
use crate::sandbox::{Sandbox, Timed};

const FILES_PER_DIRECTORY: usize = 12;

/// Some 100 to 1,000 bytes that compress roughly as code does, and differ for each seed.
fn source(seed: usize) -> String {
    const WORDS: [&str; 12] = [
        "buffer", "count", "device", "entry", "flags", "index", "length", "node", "offset", "queue", "state",
        "value",
    ];
    let mut rng = Rng::with_seed(seed as u64);
    let mut text = format!("// unit {seed}\n");
    for _ in 0..rng.u32(3..30) {
        let [a, b, c] = [(); 3].map(|()| WORDS[usize::from(rng.u8(..12))]);
        text += &format!("int {a}_{} = {b}({c});\n", rng.u16(..));
    }
    text
}

/// Spreads numbered directories over three levels.
fn leaf(root: &Path, n: usize) -> PathBuf {
    root.join(format!("area{}/module{}/part{}", n / 2_500, n / 50 % 50, n % 50))
}

pub fn tree(root: &Path, files: usize) -> Result<()> {
    (0..files.div_ceil(FILES_PER_DIRECTORY)).into_par_iter().try_for_each(|n| {
        let directory = leaf(root, n);
        fs::create_dir_all(&directory)?;
        for file in (n * FILES_PER_DIRECTORY..files).take(FILES_PER_DIRECTORY) {
            fs::write(directory.join(format!("unit{file}.c")), source(file))?;
        }
        Ok(())
    })
}

pub fn flat(root: &Path, files: usize) -> Result<()> {
    (0..files).try_for_each(|n| Ok(fs::write(root.join(format!("unit{n}.c")), source(n))?))
}

pub fn noise(path: &Path, mib: usize, seed: usize) -> Result<()> {
    let mut rng = Rng::with_seed(seed as u64);
    let mut file = File::create(path)?;
    let mut block = vec![0; 1 << 20];
    for _ in 0..mib {
        rng.fill(&mut block);
        file.write_all(&block)?;
    }
    Ok(())
}

/// Packages of 26 files and a link each. Every fourth nests in another, and many files repeat.
pub fn node_modules(root: &Path, packages: usize) -> Result<()> {
    tree(root, 120)?;
    let modules = root.join("node_modules");
    fs::create_dir_all(modules.join(".bin"))?;
    (0..packages).into_par_iter().try_for_each(|n| {
        let name = match n % 4 {
            3 => format!("package{}/node_modules/package{n}", n - 1),
            _ => format!("package{n}"),
        };
        let package = modules.join(&name);
        for (d, directory) in ["lib", "dist/cjs", "dist/esm"].into_iter().enumerate() {
            let directory = package.join(directory);
            fs::create_dir_all(&directory)?;
            for file in 0..8 {
                let text = source(n * 16 + d.min(1) * 8 + file).repeat(1 + file);
                fs::write(directory.join(format!("index{file}.js")), text)?;
            }
        }
        fs::write(package.join("package.json"), format!("{{\"name\": \"package{n}\"}}\n"))?;
        fs::write(package.join("LICENSE"), source(0))?;
        let link = modules.join(format!(".bin/package{n}"));
        Ok(std::os::unix::fs::symlink(format!("../{name}/lib/index0.js"), link)?)
    })
}

/// Directories that each have their own rules, three files to keep and one to ignore.
pub fn ignore_files(root: &Path, directories: usize) -> Result<()> {
    (0..directories).into_par_iter().try_for_each(|n| {
        let directory = leaf(root, n);
        fs::create_dir_all(&directory)?;
        let rules = format!("*.o\n!keep{n}.o\n/build{n}/\n**/cache{n}/*.tmp\nlog-{n}-[0-9]*\n");
        fs::write(directory.join(".gitignore"), rules)?;
        for (i, name) in ["a.c", "b.c", "a.o", &format!("keep{n}.o")].iter().enumerate() {
            fs::write(directory.join(name), source(n * 4 + i))?;
        }
        Ok(())
    })
}

/// A small project with incompressible files of 4 MiB.
pub fn media(root: &Path, clips: usize) -> Result<()> {
    tree(root, 120)?;
    fs::create_dir(root.join("media"))?;
    (0..clips).try_for_each(|n| noise(&root.join(format!("media/clip{n}.mp4")), 4, n))
}

/// A chain of directories with a file in each. Two hundred levels make a path of 8,000 bytes.
pub fn deep(root: &Path, levels: usize) -> Result<()> {
    let mut directory = File::open(root)?;
    for level in 0..levels {
        let flags = OFlags::CREATE | OFlags::WRONLY;
        let file = openat(&directory, "unit.c", flags, Mode::from(0o644))?;
        File::from(file).write_all(source(level).as_bytes())?;
        let name = format!("level-{level:033}");
        mkdirat(&directory, &name, Mode::from(0o755))?;
        directory = openat(&directory, &name, OFlags::DIRECTORY, Mode::empty())?.into();
    }
    Ok(())
}

/// A repository on `main`, whose branch `other` differs in every file.
pub fn branches(sandbox: &Sandbox, files: usize) -> Result<()> {
    repository(sandbox, files)?;
    sandbox.git(&["checkout", "-qb", "other"])?;
    files::walk(&sandbox.root, &mut |files| {
        for file in files {
            File::options().append(true).open(file)?.write_all(b"// other\n")?;
        }
        Ok(())
    })?;
    sandbox.git(&["commit", "-qam", "Change every file"])?;
    sandbox.git(&["repack", "-qad"])?;
    sandbox.git(&["checkout", "-q", "main"])?;
    Ok(())
}

/// A repository of 1,000 files at the first root, and a linked worktree at each of the others.
pub fn worktrees(sandbox: &Sandbox, roots: &[PathBuf]) -> Result<()> {
    let main = sandbox.at(&roots[0]);
    repository(&main, 1_000)?;
    for root in &roots[1..] {
        main.command("git").args(["worktree", "add", "-q"]).arg(root).run()?;
    }
    Ok(())
}

fn repository(sandbox: &Sandbox, files: usize) -> Result<()> {
    tree(&sandbox.root, files)?;
    sandbox.git(&["init", "-q"])?;
    sandbox.git(&["add", "-A"])?;
    sandbox.git(&["commit", "-qm", "Add the project"])?;
    Ok(())
}
