//! Reading and writing the user's files, with errors that name them.

use std::fs;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;
use crate::location::Location;
use crate::platform::{private_options, set_mode};
use crate::secrets::Secrets;
use crate::text::sanitize;
use crate::typo::with_suggestion;

/// The largest scenario, contract, config, baseline, snapshot or report that is read.
const MAX_FILE: u64 = 64 << 20;

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

pub fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::file(path, &cause))? as u64 > MAX_FILE {
        return Err(Error::file(path, &format!("the file is larger than {} MiB", MAX_FILE >> 20)));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::file(path, &"the file is not UTF-8; save it as UTF-8"))?;
    Ok(without_bom(&text).to_owned())
}

/// Reads a JSON file whose member `key` gives its format version, which must be 1.
pub fn read_json<T: DeserializeOwned>(path: &Path, key: &str) -> Result<T, Error> {
    read_json_up_to(path, key, 1)
}

/// The same for a format that has had several versions, all of which `T` reads.
pub fn read_json_up_to<T: DeserializeOwned>(path: &Path, key: &str, newest: u64) -> Result<T, Error> {
    let text = read(path)?;
    let located = |cause: serde_json::Error| {
        let message = cause.to_string();
        let why = with_suggestion(message.split(" at line ").next().unwrap_or_default());
        let why = if cause.is_data() { why } else { format!("this is not plain JSON: {why}") };
        error_at(&path.display().to_string(), &text, cause.line(), &why)
    };
    let json: Value = serde_json::from_str(&text).map_err(located)?;
    let other_kind = || Error::file(path, &format!("this is another kind of file: it lacks `\"{key}\": 1`"));
    require_version_up_to(key, json.get(key).ok_or_else(other_kind)?, newest)
        .map_err(|why| Error::file(path, &why))?;
    serde_json::from_str(&text).map_err(located)
}

/// Refuses a format version that this release does not know.
pub fn require_version(key: &str, version: &Value) -> Result<(), Error> {
    require_version_up_to(key, version, 1)
}

fn require_version_up_to(key: &str, version: &Value, newest: u64) -> Result<(), Error> {
    let why = match version.as_u64() {
        Some(known @ 1..) if known <= newest => return Ok(()),
        Some(2..) => {
            format!("`{key}` is version {version}, and this release reads version {newest}; upgrade mcprove")
        }
        _ => {
            let given = sanitize(&version.to_string(), &Secrets::default());
            format!("`{key}` is the format's version, the plain number 1, and not {given}")
        }
    };
    Err(Error::Usage(why))
}

/// A reader's error, with the line of `text` that it is about, counted from 1.
pub fn error_at(file: &str, text: &str, line: usize, why: &str) -> Error {
    let line = line.max(1);
    // Pasted from a web page, it looks like a space, and YAML stumbles over it a line later.
    let mut nearby = text.lines().zip(1..).take(line).skip(line.saturating_sub(2));
    let pasted = nearby.find(|(text, _)| text.contains('\u{a0}'));
    let hint = pasted.map(|(_, at)| format!("; line {at} has a no-break space")).unwrap_or_default();
    let own = text.lines().nth(line - 1).unwrap_or_default();
    Error::Invalid {
        why: sanitize(why, &Secrets::default()) + &hint,
        location: Location::new(file, line as u64, own),
    }
}

fn folder_of(path: &Path) -> std::io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map(|()| folder)
}

/// `a.jsonl`, `a.2.jsonl`, `a.3.jsonl` and so on.
pub fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> {
    let extension = path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    let later = (2..).map(move |number: u64| path.with_extension(format!("{number}{extension}")));
    [path.to_owned()].into_iter().chain(later)
}

/// Whether a path names something like `/dev/stdout` or a pipe, which can only be written in place.
pub fn is_device(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || fs::metadata(path).is_ok_and(|found| !found.is_file())
}

/// A file that only its owner can read, and that will replace `path` in one step when it is persisted.
pub struct Replacement {
    temporary: tempfile::TempPath,
    destination: PathBuf,
}

impl Replacement {
    pub fn begin(path: &Path) -> std::io::Result<(Self, File)> {
        // A link stays a link.
        let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let (file, temporary) = tempfile::NamedTempFile::new_in(folder_of(&destination)?)?.into_parts();
        Ok((Self { temporary, destination }, file))
    }

    pub fn persist(self) -> std::io::Result<()> {
        Ok(self.temporary.persist(self.destination)?)
    }
}

/// Opens the first of the [`numbered`] files that is empty and in no other process's hands, for its owner alone.
pub fn claim_unused(path: &Path) -> Result<(PathBuf, File), Error> {
    let claim = || -> std::io::Result<(PathBuf, File)> {
        if is_device(path) {
            return Ok((path.to_owned(), File::options().append(true).open(path)?));
        }
        folder_of(path)?;
        for path in numbered(path).filter(|path| !fs::metadata(path).is_ok_and(|found| found.len() > 0)) {
            // Windows locks only a file that is open for reading too.
            let file = private_options().create(true).read(true).append(true).open(&path)?;
            if !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) && file.metadata()?.len() == 0 {
                set_mode(&file, 0o600)?;
                return Ok((path, file));
            }
        }
        Err(std::io::ErrorKind::AlreadyExists.into())
    };
    claim().map_err(|cause| Error::file(path, &cause))
}

/// Replaces a file whole, so that a failed write loses nothing.
pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    let permissions = |file: &File| match fs::metadata(path) {
        Ok(old) => file.set_permissions(old.permissions()),
        Err(_) => set_mode(file, 0o644),
    };
    replace(path, text, &permissions)
}

/// The same for a file that holds traffic, which only its owner may read.
pub fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    replace(path, text, &|_| Ok(()))
}

fn replace(path: &Path, text: &str, permit: &dyn Fn(&File) -> std::io::Result<()>) -> Result<(), Error> {
    let replace = || {
        if is_device(path) {
            return File::options().append(true).open(path)?.write_all(text.as_bytes());
        }
        let (replacement, mut file) = Replacement::begin(path)?;
        file.write_all(text.as_bytes())?;
        permit(&file)?;
        file.sync_data()?;
        replacement.persist()
    };
    replace().map_err(|cause| Error::file(path, &cause))
}

pub fn pretty_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

pub fn schema_of<T: schemars::JsonSchema>() -> String {
    pretty_json(&schemars::schema_for!(T))
}

/// A path with `/` between its parts, which every platform, shell and CI system takes.
pub fn portable_path(path: &Path) -> String {
    path.display().to_string().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A name that is safe as part of a file name on every platform.
pub fn safe_name(text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '-' };
    text.chars().take(80).map(keep).collect::<String>().trim_start_matches(['.', '-']).to_owned()
}
