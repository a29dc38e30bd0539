//! Lines and columns in a stream that is never held whole.

use crate::InputError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    /// Where `bytes` end, if they start here.
    pub fn after(self, bytes: &[u8]) -> Self {
        match memchr::memrchr(b'\n', bytes) {
            Some(last) => {
                Self { line: self.line + memchr::memchr_iter(b'\n', bytes).count(), column: bytes.len() - last }
            }
            None => Self { column: self.column + bytes.len(), ..self },
        }
    }

    pub fn error(self, file: &str, cause: impl std::fmt::Display) -> InputError {
        let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        InputError::new(file, cause).at(narrow(self.line), narrow(self.column))
    }
}

/// Text with parts cut out, which knows where the rest stood.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    pub text: Vec<u8>,
    /// Each offset at which the text resumes, and where in the stream.
    resumes: Vec<(usize, Position)>,
}

impl Excerpt {
    pub fn resume_at(&mut self, position: Position) {
        self.resumes.push((self.text.len(), position));
    }

    pub fn position(&self, offset: usize) -> Position {
        let resume = self.resumes.iter().rfind(|(start, _)| *start <= offset);
        let (start, position) = resume.copied().unwrap_or((0, Position { line: 1, column: 1 }));
        position.after(&self.text[start..offset])
    }
}
