//! Refusing an output path that would cost the user a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::bail;
use mcprove_core::files;

/// A file that a command will replace.
pub struct OutputFile<'a> {
    pub flag: &'static str,
    pub path: &'a Path,
    /// The version key of the stored format that it has, if it has one.
    pub format: Option<&'static str>,
}

/// The version key of each stored format, with its name.
const FORMATS: [(&str, &str); 7] = [
    ("transcript", "a recording"),
    ("baseline", "a baseline"),
    ("snapshot", "a snapshot"),
    ("snapshots", "a scenario's snapshots"),
    ("scenario", "a scenario"),
    ("contract", "a contract"),
    ("config", "a gate's configuration"),
];

/// Refuses an output that is also an input or another output, or a stored file of another kind.
pub fn check(outputs: &[OutputFile<'_>], inputs: &[PathBuf]) -> anyhow::Result<()> {
    for (at, output) in outputs.iter().enumerate() {
        let OutputFile { flag, path, format } = output;
        let file = path.display();
        if files::is_device(path) {
            continue;
        } else if inputs.iter().any(|input| is_same_file(input, path)) {
            bail!("{flag} would overwrite {file}, which this command reads");
        } else if let Some(other) = outputs[..at].iter().find(|other| is_same_file(other.path, path)) {
            bail!("{} and {flag} both name {file}", other.flag);
        } else if let Some((_, name)) = format_of(path).filter(|(key, _)| Some(*key) != *format) {
            bail!("{flag} would overwrite {file}, which is {name}");
        }
    }
    Ok(())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.parent()
            .and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)))
            .or(Some(path))
    };
    same_file::is_same_file(a, b).unwrap_or_else(|_| resolved(a).is_some_and(|a| Some(a) == resolved(b)))
}

/// Goes by the version key alone, so that a file with a mistake further down is kept too.
fn format_of(path: &Path) -> Option<(&'static str, &'static str)> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(16 << 10).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    files::without_bom(&start).lines().find_map(|line| {
        // Only a key at the top counts: at the margin in YAML and TOML, and one level in for JSON.
        let line = line.strip_prefix("  \"").or(line.strip_prefix('{').map(str::trim_start)).unwrap_or(line);
        let (key, value) = line.split_once([':', '='])?;
        let is_version = value.trim_start().starts_with(|c: char| c.is_ascii_digit());
        FORMATS.into_iter().find(|(known, _)| is_version && key.trim_end().trim_matches('"') == *known)
    })
}
