//! What differs between systems about files. On Windows a file takes the access rights of its folder.

use std::fs::{File, OpenOptions};

/// Options that create a file for its owner alone.
pub fn private_options() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(unix)]
pub fn set_mode(file: &File, mode: u32) -> std::io::Result<()> {
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(windows)]
pub fn set_mode(_: &File, _: u32) -> std::io::Result<()> {
    Ok(())
}
