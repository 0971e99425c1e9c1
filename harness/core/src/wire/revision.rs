//! The five revisions of the protocol.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A revision of the Model Context Protocol, ordered by date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
#[non_exhaustive]
pub enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Revision {
    #[doc(hidden)]
    pub const ALL: [Self; 5] =
        [Self::V2024_11_05, Self::V2025_03_26, Self::V2025_06_18, Self::V2025_11_25, Self::V2026_07_28];
    #[doc(hidden)]
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;
    #[doc(hidden)]
    pub const MODERN: Self = Self::V2026_07_28;

    /// The date that names the revision on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether each request stands alone, with no handshake.
    #[doc(hidden)]
    pub fn is_modern(self) -> bool {
        self >= Self::MODERN
    }

    #[doc(hidden)]
    pub fn of(value: &serde_json::Value) -> Option<Self> {
        let date = value.as_str()?;
        Self::ALL.into_iter().find(|revision| revision.as_str() == date)
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(date: &str) -> Result<Self, String> {
        Self::of(&date.into()).ok_or_else(|| {
            format!("`{date}` is no revision; the revisions are {}", Self::ALL.map(Self::as_str).join(", "))
        })
    }
}

impl TryFrom<String> for Revision {
    type Error = String;

    fn try_from(date: String) -> Result<Self, String> {
        date.parse()
    }
}

impl From<Revision> for &str {
    fn from(revision: Revision) -> Self {
        revision.as_str()
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl schemars::JsonSchema for Revision {
    fn schema_name() -> Cow<'static, str> {
        "Revision".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "enum": Self::ALL })
    }
}
