//! Reading and writing the user's files, with errors that name them.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::Path,
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Error,
    report::{Location, text::shown},
    typo::with_suggestion,
};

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
    let text = read(path)?;
    let located = |cause: serde_json::Error| {
        let message = cause.to_string();
        let why = with_suggestion(message.split(" at line ").next().unwrap_or_default());
        let why = if cause.is_data() { why } else { format!("this is not plain JSON: {why}") };
        refusal_at(&path.display().to_string(), &text, cause.line(), &why)
    };
    let json: Value = serde_json::from_str(&text).map_err(located)?;
    let version =
        json.get(key).ok_or_else(|| format!("this is another kind of file: it lacks `\"{key}\": 1`"));
    version.and_then(|version| require_version(key, version)).map_err(|why| Error::file(path, &why))?;
    serde_json::from_str(&text).map_err(located)
}

/// Refuses a format version that this release does not know.
pub fn require_version(key: &str, version: &Value) -> Result<(), String> {
    match version.as_u64() {
        Some(1) => Ok(()),
        Some(2..) => {
            Err(format!("`{key}` is version {version}, and this release reads version 1; upgrade mcprove"))
        }
        _ => Err(format!(
            "`{key}` is the format's version, the plain number 1, and not {}",
            shown(&version.to_string(), &Default::default())
        )),
    }
}

/// A reader's error, with the line of `text` that it is about, counted from 1.
pub fn refusal_at(file: &str, text: &str, line: usize, why: &str) -> Error {
    let line = line.max(1);
    // Pasted from a web page, it looks like a space, and YAML stumbles over it a line later.
    let mut nearby = text.lines().zip(1..).take(line).skip(line.saturating_sub(2));
    let pasted = nearby.find(|(text, _)| text.contains('\u{a0}'));
    let hint = pasted.map(|(_, at)| format!("; line {at} has a no-break space")).unwrap_or_default();
    let own = text.lines().nth(line - 1).unwrap_or_default();
    Location::new(file, line as u64, own).refusal(&(shown(why, &Default::default()) + &hint))
}

fn folder_of(path: &Path) -> std::io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map(|()| folder)
}

pub fn create(path: &Path) -> Result<File, Error> {
    folder_of(path).and_then(|_| File::create(path)).map_err(|cause| Error::file(path, &cause))
}

/// Replaces a file whole, so that a failed write loses nothing. Devices and links are written in place.
pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    let replace = || -> std::io::Result<()> {
        let Some(old) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file) else {
            return folder_of(path).and_then(|_| fs::write(path, text));
        };
        let mut new = tempfile::NamedTempFile::new_in(folder_of(path)?)?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(old.permissions())?;
        Ok(new.persist(path).map(drop)?)
    };
    replace().map_err(|cause| Error::file(path, &cause))
}

pub fn pretty_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

pub fn schema_of<T: schemars::JsonSchema>() -> String {
    pretty_json(&schemars::schema_for!(T))
}

/// A name that is safe as part of a file name on every platform.
pub fn safe_name(text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '-' };
    text.chars().take(80).map(keep).collect::<String>().trim_start_matches(['.', '-']).to_owned()
}
