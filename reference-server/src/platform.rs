//! All that differs between Unix and Windows.

#[cfg(unix)]
mod system {
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

    use tokio::signal::unix::{SignalKind, signal};

    /// Whether `SO_REUSEADDR` only lets a restarted server have its port again.
    pub(crate) const REUSES_ADDRESS: bool = true;

    pub(crate) fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600)
    }

    pub(crate) fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder.mode(0o700)
    }

    pub(crate) fn is_open_to_others(file: &Metadata) -> bool {
        file.mode() & 0o077 != 0
    }

    pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
}

/// A file takes the access rights of its folder, and a user's own folders are private.
#[cfg(windows)]
mod system {
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::io;

    use tokio::signal::windows::{ctrl_c, ctrl_close};

    /// Here `SO_REUSEADDR` would let two servers share a port.
    pub(crate) const REUSES_ADDRESS: bool = false;

    pub(crate) fn private_file(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    pub(crate) fn private_folder(builder: &mut DirBuilder) -> &mut DirBuilder {
        builder
    }

    pub(crate) fn is_open_to_others(_: &Metadata) -> bool {
        false
    }

    pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
        let mut on_c = ctrl_c()?;
        let mut on_close = ctrl_close()?;
        Ok(async move {
            tokio::select! {
                _ = on_c.recv() => {}
                _ = on_close.recv() => {}
            }
        })
    }
}

pub(crate) use system::{REUSES_ADDRESS, is_open_to_others, private_file, private_folder, stop_signal};
