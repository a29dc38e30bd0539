//! Where an object and each of its fields came from. Answers name a path; the span is worked out when asked for.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::InputError;

/// A place in a file. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// A way down from an object's root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// A path of plain keys, such as `spec.template.spec`.
    pub fn dotted(keys: &str) -> Self {
        Self::default().then(keys)
    }

    /// Goes on by plain keys that dots separate.
    #[must_use]
    pub fn then(mut self, keys: &str) -> Self {
        self.0.extend(keys.split('.').filter(|key| !key.is_empty()).map(|key| Step::Key(key.to_owned())));
        self
    }

    /// Goes on by one key, which may hold dots.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Step::Key(key.to_owned()));
        self
    }

    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        })
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if key.contains(['.', '/']) => write!(f, "[{key}]")?,
                Step::Key(key) if depth == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A file's name and decoded text.
pub(crate) struct Text {
    pub file: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
    without_credentials: OnceLock<Box<Text>>,
}

impl Text {
    pub fn new(file: &str, text: String) -> Self {
        Self { file: file.to_owned(), text, line_starts: OnceLock::new(), without_credentials: OnceLock::new() }
    }

    /// A line, and its offset.
    fn line(&self, number: u32) -> Option<(usize, &str)> {
        let start = *self.line_starts().get(number.checked_sub(1)? as usize)?;
        Some((start, self.text[start..].split(['\n', '\r']).next()?))
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| line_starts(&self.text).collect())
    }

    pub fn location(&self, offset: usize) -> Location {
        let line = self.line_starts().partition_point(|start| *start <= offset);
        let before = self.text.get(self.line_starts()[line - 1]..offset).unwrap_or_default();
        Location { file: self.file.clone(), line: line as u32, column: before.chars().count() as u32 + 1 }
    }

    pub fn error(&self, offset: usize, cause: impl fmt::Display) -> InputError {
        let Location { line, column, .. } = self.location(offset);
        InputError::new(&self.file, cause).at(line, column)
    }
}

/// The offset of each line, whichever of LF, CRLF and CR ends them.
pub(crate) fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1))
}

/// Where a value is written, as byte ranges of [`Source::text`].
#[derive(Debug, Clone, Default)]
pub struct Span {
    /// The key that it stands under in a mapping: its name, and where that is written.
    pub key: Option<(Box<str>, Range<usize>)>,
    /// A block collection ends with its last value, before any comment.
    pub value: Range<usize>,
    /// A collection written in brackets or braces.
    pub flow: bool,
    /// An anchor, an alias or a merged key: an edit here would reach other fields too.
    pub shared: bool,
    /// In the order written, with a repeated key each time that it stands.
    pub children: Vec<Span>,
}

impl Span {
    /// Where its key starts, or else its value.
    pub fn start(&self) -> usize {
        self.key.as_ref().map_or(self.value.start, |(_, range)| range.start)
    }

    pub fn child(&self, step: &Step) -> Option<&Span> {
        match step {
            Step::Key(key) => self.children.iter().rfind(|child| child.name() == Some(key)),
            Step::Index(index) => self.children.get(*index).filter(|child| child.key.is_none()),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().map(|(name, _)| &**name)
    }
}

/// The text that an object was read from. Cheap to clone.
#[derive(Clone, Default)]
pub struct Source(Option<Arc<Written>>, Option<Tracer>);

/// Finds what gave a rendered field its value, in the files that it was rendered from.
type Tracer = Arc<dyn Fn(&FieldPath) -> Option<Location> + Send + Sync>;

struct Written {
    text: Arc<Text>,
    root: Span,
    template: Option<String>,
    secret: bool,
}

/// Leaves the text out, for it may hold a Secret.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.locate(&FieldPath::default())).finish()
    }
}

impl Source {
    pub(crate) fn new(text: &Arc<Text>, root: Span, template: Option<&str>, secret: bool) -> Self {
        Self(
            Some(Arc::new(Written { text: Arc::clone(text), root, template: template.map(str::to_owned), secret })),
            None,
        )
    }

    /// The same, with its fields located by `trace`.
    #[must_use]
    pub fn traced(&self, trace: impl Fn(&FieldPath) -> Option<Location> + Send + Sync + 'static) -> Self {
        Self(self.0.clone(), Some(Arc::new(trace)))
    }

    /// Whether a second object was written over the first, for want of a `---` between them.
    pub(crate) fn runs_on(&self) -> bool {
        let is_kind = |field: &&Span| field.name() == Some("kind") && !field.shared;
        self.0.as_ref().is_some_and(|written| written.root.children.iter().filter(is_kind).count() > 1)
    }

    /// Where `path` is written, or else its nearest ancestor. `None` for an object that came from no file.
    pub fn locate(&self, path: &FieldPath) -> Option<Location> {
        if let Some(trace) = &self.1 {
            return trace(path);
        }
        Some(self.0.as_ref()?.text.location(self.nearest(path)?.0.start()))
    }

    /// The span of `path` or of its nearest ancestor, and how many of the path's steps lead there.
    pub fn nearest(&self, path: &FieldPath) -> Option<(&Span, usize)> {
        let mut found = (&self.0.as_ref()?.root, 0);
        while let Some(child) = path.0.get(found.1).and_then(|step| found.0.child(step)) {
            found = (child, found.1 + 1);
        }
        Some(found)
    }

    /// The span of exactly `path`.
    pub fn span(&self, path: &FieldPath) -> Option<&Span> {
        self.nearest(path).filter(|(_, depth)| *depth == path.0.len()).map(|(span, _)| span)
    }

    pub fn file(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.text.file)
    }

    /// The whole decoded file, Secrets included. To show some of it, use [`Source::line`].
    pub fn text(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.text.text)
    }

    /// One of this object's own lines, for a snippet. A Secret's lines are withheld. `hide` takes the credentials out of
    /// the whole file, once.
    pub fn line(&self, number: u32, hide: fn(&str) -> String) -> Option<&str> {
        let Written { text, root, .. } = self.0.as_deref().filter(|written| !written.secret)?;
        let (start, line) = text.line(number)?;
        let (end, own) = (start + line.len(), &root.value);
        // In compact JSON one line holds many objects, and another of them may be a Secret.
        let others = [text.text.get(start..own.start), text.text.get(own.end..end)];
        let shares = others.into_iter().flatten().any(|other| other.contains(['{', '}']));
        let hidden = || Box::new(Text::new(&text.file, hide(&text.text)));
        let (_, line) = text.without_credentials.get_or_init(hidden).line(number)?;
        (start < own.end && own.start <= end && !shares).then_some(line)
    }

    /// The chart template that helm rendered this from, by its `# Source:` comment.
    pub fn template(&self) -> Option<&str> {
        self.0.as_ref()?.template.as_deref()
    }

    /// An error at `path`.
    pub fn error(&self, path: &FieldPath, cause: impl fmt::Display) -> InputError {
        match self.locate(path) {
            Some(Location { file, line, column }) => InputError::new(file, cause).at(line, column),
            None => InputError::new("the change", cause),
        }
    }
}

/// One object as the user wrote it.
#[derive(Debug, Clone)]
pub struct Document {
    pub value: Value,
    pub source: Source,
}

impl Document {
    /// With a stand-in for the suffix that the API server makes up for `generateName`.
    #[must_use]
    pub fn named(mut self) -> Self {
        let metadata = self.value.get_mut("metadata").and_then(Value::as_object_mut);
        if let Some(metadata) = metadata
            && let Some(prefix) = metadata.get("generateName").and_then(Value::as_str)
        {
            let name = format!("{}xxxxx", prefix.chars().take(58).collect::<String>());
            metadata.entry("name").or_insert(name.into());
        }
        self
    }
}
