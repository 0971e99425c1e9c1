//! A folder of Markdown notes, read once at the start.

use std::io;
use std::path::Path;

use crate::files;
use crate::outcome::{Code, Result};
use crate::text::cut;

const PAGE_LIMIT: usize = 1_000;
const SIZE_LIMIT: u64 = 1 << 20;

pub(crate) struct Page {
    /// The file's name without its extension, with a hyphen for whatever a URI could not hold.
    pub id: String,
    pub title: String,
    pub text: String,
}

#[derive(Default)]
pub(crate) struct Notes(Vec<Page>);

impl Notes {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut paths =
            std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| {
            path.is_file() && path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
        });
        paths.sort();
        if paths.len() > PAGE_LIMIT {
            return Err(io::Error::other("it holds more than 1,000 notes"));
        }
        let mut notes = Self::default();
        for path in paths {
            let named = |error| io::Error::other(format!("{}: {error}", path.display()));
            notes.add(read_page(&path).map_err(named)?);
        }
        Ok(notes)
    }

    fn add(&mut self, mut page: Page) {
        while self.page(&page.id).is_ok() {
            page.id.push('_');
        }
        self.0.push(page);
    }

    pub fn pages(&self) -> &[Page] {
        &self.0
    }

    pub fn page(&self, id: &str) -> Result<&Page> {
        let found = self.0.iter().find(|page| page.id == id);
        found.ok_or_else(|| Code::NotFound.because("There is no such page. See knowledge_search_pages."))
    }
}

fn read_page(path: &Path) -> io::Result<Page> {
    if path.metadata()?.len() > SIZE_LIMIT {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    let text = files::read_text(path)?.replace("\r\n", "\n");
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let heading = text.lines().find_map(|line| line.strip_prefix("# "));
    Ok(Page {
        id: stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"),
        title: cut(heading.unwrap_or(&stem).trim(), 200).to_owned(),
        text,
    })
}
