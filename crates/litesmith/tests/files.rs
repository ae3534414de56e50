//! Runs each `tests/files/**/*.mlir` as a test. `docs/ir.md` says how to write one.

mod runner;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};

fn mlir_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let expand = |path: PathBuf| if path.is_dir() { mlir_files(&path) } else { vec![path] };
    paths.into_iter().flat_map(expand).filter(|path| path.extension().is_some_and(|end| end == "mlir")).collect()
}

fn main() {
    let root = Path::new("tests/files");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(root).unwrap().display().to_string();
        Trial::test(name, move || Ok(runner::run(&path.display().to_string(), &std::fs::read_to_string(&path)?)?))
    };
    let trials = mlir_files(root).into_iter().map(trial).chain(runner::own_tests()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
