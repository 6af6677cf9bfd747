//! Writes a Secret volume as the kubelet does.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Each file is a link through `..data`, which one rename points at a new directory.
pub fn project(mount: &Path, files: &[(String, String)]) {
    let revision = format!("..{}", fastrand::u64(..));
    fs::create_dir_all(mount.join(&revision)).unwrap();
    for (name, content) in files {
        fs::write(mount.join(&revision).join(name), content).unwrap();
    }
    let previous = fs::read_link(mount.join("..data"));
    symlink(&revision, mount.join("..data_tmp")).unwrap();
    fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
    for (name, _) in files.iter().filter(|(name, _)| !mount.join(name).is_symlink()) {
        symlink(Path::new("..data").join(name), mount.join(name)).unwrap();
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(mount.join(previous)).unwrap();
    }
}
