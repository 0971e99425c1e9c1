//! What the name of a tool or an argument suggests. These are guesses, which only decide what is tried first.

use serde_json::Value;

use crate::schema::words;
use crate::wire::List;

const READING: &str = "get list read search find query show describe fetch view lookup open count status info check \
    inspect browse dump stat peek";
const CREATING: &str = "create add new insert write save store post put append make init register remember record \
    upload import plan request submit send push enqueue book reserve log set copy fork clone duplicate";
const REMOVING: &str =
    "delete remove drop destroy erase forget purge clear move rename archive cancel close pop unset";
const CHANGING: &str =
    "update edit modify change patch replace mark complete toggle increment apply approve transfer";
const FILLERS: &str = "by to of for from in a an the all and or with multiple tool";

/// The words of a key or argument that holds an id.
pub const ID_WORDS: &str = "id uuid guid handle uid";
/// The words of an argument that picks a thing by its position.
pub const POSITION_WORDS: &str = "index number position line row";

/// What a tool does, in the order in which tools are first tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Create,
    Read,
    #[default]
    Change,
    Remove,
}

/// Whether `word` is one of the words of `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word) && !word.is_empty()
}

pub fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// The words of a name, each in the singular.
pub fn stems(name: &str) -> Vec<String> {
    let singular = |word: String| match word.strip_suffix("ies") {
        Some(stem) if stem.len() > 2 => format!("{stem}y"),
        _ if word.ends_with("ss") || word.ends_with("us") || word.len() < 3 => word,
        _ if word.ends_with("ches") => word[..word.len() - 2].to_owned(),
        _ => word.strip_suffix('s').unwrap_or(&word).to_owned(),
    };
    words(name).into_iter().map(singular).collect()
}

/// Only a tool that says so is trusted not to write.
pub fn is_marked_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

pub fn verb_of(tool: &Value) -> Verb {
    if is_marked_read_only(tool) {
        return Verb::Read;
    }
    let lists =
        [(REMOVING, Verb::Remove), (CHANGING, Verb::Change), (CREATING, Verb::Create), (READING, Verb::Read)];
    let verbs = words(List::Tools.name_of(tool));
    let named = verbs.iter().find_map(|word| lists.iter().find(|(list, _)| is_among(word, list)));
    match named {
        Some((_, Verb::Read)) if tool["annotations"]["readOnlyHint"] == false => Verb::Change,
        Some((_, verb)) => *verb,
        None => Verb::Change,
    }
}

/// Whether the tool may put a thing into a state in which it can no longer be changed.
pub fn may_finish(tool: &Value) -> bool {
    has_any(
        &words(List::Tools.name_of(tool)),
        "mark complete finish approve resolve done lock publish protect merge",
    )
}

/// The words of a tool's name that say what it works on.
pub fn nouns_of(tool: &str) -> Vec<String> {
    let mut nouns = stems(tool);
    let lists = [READING, CREATING, REMOVING, CHANGING];
    if let Some(verb) = nouns.iter().position(|word| lists.iter().any(|list| is_among(word, list))) {
        nouns.remove(verb);
    }
    nouns.retain(|word| !is_among(word, FILLERS));
    nouns
}

/// What an argument stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    File,
    Folder,
    /// The server gave it out.
    Id,
    /// Somebody chose it, and it names a thing.
    Name,
    /// Text that is stored or searched for, and names nothing.
    Content,
    Other,
}

impl Meaning {
    pub fn of(argument: &str, description: &str, tool: &str) -> Self {
        const FOLDERS: &str = "dir directory folder repo repository cwd workspace root vault";
        let own = stems(argument);
        let last = own.last().map_or("", String::as_str);
        let of_tool = stems(tool);
        let speaks_of_files =
            has_any(&of_tool, "file dir directory folder") || has_any(&stems(description), "path");
        let is_endpoint = is_among(last, "source src destination dest target output input from to");
        let is_path =
            is_among(last, "path filepath filename file pathname") || is_endpoint && speaks_of_files;
        let is_about_folder =
            has_any(&own, FOLDERS) || own.len() == 1 && has_any(&of_tool, "dir directory folder");
        if is_among(last, "id uuid guid handle identifier uid") {
            Self::Id
        } else if is_among(last, FOLDERS) || is_path && is_about_folder {
            Self::Folder
        } else if is_path || own == ["file", "name"] {
            Self::File
        } else if is_among(last, "name title key slug label tag") {
            Self::Name
        } else if is_among(
            last,
            "content text body message description comment observation summary value thought",
        ) {
            Self::Content
        } else {
            Self::Other
        }
    }

    pub fn is_path(self) -> bool {
        matches!(self, Self::File | Self::Folder)
    }

    /// Whether a guessed value could name something of the user's.
    pub fn identifies(self) -> bool {
        !matches!(self, Self::Content | Self::Other)
    }
}
