//! The programs that `scripts/tools.sh` provides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is tests/harness")
}

/// The product as Cargo built it with the running example.
pub fn binary_beside_example() -> PathBuf {
    let example = std::env::current_exe().expect("the example's path");
    example.with_file_name("../proxmox-node-webhook")
}

/// The path of a tool such as `helm`, installed on first use. Panics if it cannot be had.
pub fn tool(name: &str) -> PathBuf {
    static FOUND: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    FOUND.lock().entry(name.into()).or_insert_with(|| provide(name)).clone()
}

fn provide(name: &str) -> PathBuf {
    let script = repository().join("scripts/tools.sh");
    let output = Command::new("bash").arg(script).arg(name).output().expect("bash starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}
