//! Why an app has no rendering.

use objects::credentials::hide_in_text;
use objects::{InputError, Location, ObjectKey};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// Its own tool would fail too.
    Broken(String, Option<Location>),
    /// It needs what cannot be had here.
    Unknown(String),
    /// It needs an object that another app may yet render.
    Waits(ObjectKey),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn broken(why: impl AsRef<str>) -> Failure {
    Failure::Broken(hide_in_text(why.as_ref()), None)
}

pub fn unknown(why: impl AsRef<str>) -> Failure {
    Failure::Unknown(hide_in_text(why.as_ref()))
}

impl Failure {
    pub fn reason(&self) -> String {
        match self {
            Self::Broken(why, _) | Self::Unknown(why) => why.clone(),
            Self::Waits(key) => format!("it needs {key}, which was not found"),
        }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        let place = error.position.map(|(line, column)| Location { file: error.file.clone(), line, column });
        Self::Broken(error.to_string(), place)
    }
}

/// The machine's fault, not the repository's.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        unknown(format!("its files could not be copied for rendering: {error}"))
    }
}
