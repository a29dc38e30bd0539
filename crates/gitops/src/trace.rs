//! Finds the line of the repository that gave a rendered field its value. No renderer says, so it goes by keys and values.

use std::sync::{Arc, OnceLock};

use objects::apply::json::scalars;
use objects::release::counterpart;
use objects::source::Step;
use objects::{Document, FieldPath, Location, ObjectKey, Template, manifest};
use serde_json::Value;
use similar::{DiffOp, TextDiff};

use crate::repo::Place;
use crate::values::spelt;

/// A field with more leaves than this is found by its first ones.
const MOST_LEAVES: usize = 40;
const FEW_LEAVES: usize = 8;

/// The files that an app is rendered from, and then those of the apps above it.
pub struct Clues {
    own: Vec<Place>,
    above: Vec<Place>,
    base: Place,
    /// Where the app is defined.
    fallback: Option<Location>,
    hunks: OnceLock<Vec<Vec<Line>>>,
}

#[derive(Clone)]
struct Line {
    file: String,
    number: usize,
    text: String,
    /// Its file holds objects, and whether any of those may alter another: an app's definition, or its values.
    is_of_manifest: bool,
    may_patch: bool,
}

/// A scalar, with the keys that lead to it, the nearest first.
struct Leaf {
    keys: Vec<String>,
    value: String,
}

impl Line {
    /// With an empty one at the end.
    fn all_of(file: &Place) -> Vec<Self> {
        let text = file.text();
        let is_of_manifest = text.contains("\nkind: ") && text.contains("\nmetadata:");
        let may_patch = ["fluxcd.io/", "argoproj.io/v1", "kind: ConfigMap", "kustomize.config"]
            .iter()
            .any(|word| text.contains(word));
        let line = |(number, text): (usize, &str)| Self {
            file: file.original().to_owned(),
            number,
            text: text.to_owned(),
            is_of_manifest,
            may_patch,
        };
        text.lines().chain([""]).enumerate().map(line).collect()
    }

    fn place(&self) -> Location {
        let indent = self.text.len() - self.text.trim_start_matches([' ', '-']).len();
        Location { file: self.file.clone(), line: self.number as u32 + 1, column: indent as u32 + 1 }
    }

    /// 2 for the value or a near key, and 5 for the value under its own key.
    fn likeness(&self, leaf: &Leaf) -> u8 {
        let has_word = |word: &str| {
            let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() && c != '.' && c != '-');
            !word.is_empty()
                && self.text.match_indices(word).any(|(at, _)| {
                    is_edge(self.text[..at].chars().next_back()) && is_edge(self.text[at + word.len()..].chars().next())
                })
        };
        let has_key = |key: &String| self.text.to_lowercase().contains(&format!("{}:", key.to_lowercase()));
        let has_value =
            has_word(&leaf.value) || leaf.value.rsplit_once([':', '@']).is_some_and(|(_, tag)| has_word(tag));
        match (has_value, leaf.keys.iter().take(4).position(has_key)) {
            (true, Some(0)) => 5,
            (true, Some(_)) => 4,
            (true, None) => 3,
            (false, Some(_)) => 2,
            (false, None) => 0,
        }
    }
}

impl Clues {
    pub fn new(own: Vec<Place>, above: Vec<Place>, base: Place, fallback: Option<Location>) -> Arc<Self> {
        Arc::new(Self { own, above, base, fallback, hunks: OnceLock::new() })
    }

    /// One that was read as it stands keeps its own places. `before` is the same object at the base.
    pub fn attach(self: &Arc<Self>, document: &mut Document, before: Option<&Value>) {
        if document.source.file().is_some_and(|name| self.own.iter().any(|file| file.original() == name)) {
            return;
        }
        let (clues, object, before) = (Arc::clone(self), document.value.clone(), before.cloned());
        let template = document.source.template().map(str::to_owned);
        document.source =
            document.source.traced(move |path| clues.locate(&object, before.as_ref(), template.as_deref(), path));
    }

    pub fn first_edit(&self) -> Option<Location> {
        self.hunks().iter().flatten().next().map(Line::place).or(self.fallback.clone())
    }

    /// The runs of lines that the merge adds or alters. For lines that only go, the line after them.
    fn hunks(&self) -> &[Vec<Line>] {
        self.hunks.get_or_init(|| {
            let mut hunks = Vec::new();
            let mut seen = std::collections::BTreeSet::new();
            for file in self.own.iter().chain(&self.above).filter(|file| seen.insert(file.original())) {
                let before = self.base.file(file.original());
                if before.as_ref() == Some(file) || file.path.ends_with(".md") {
                    continue;
                }
                let (old, new) = (before.map(|before| before.text()).unwrap_or_default(), file.text());
                let lines = Line::all_of(file);
                for op in TextDiff::from_lines(&old, &new).ops().iter().filter(|op| !matches!(op, DiffOp::Equal { .. }))
                {
                    let range = op.new_range();
                    hunks.push(
                        (range.start..range.end.max(range.start + 1))
                            .filter_map(|number| lines.get(number).cloned())
                            .collect(),
                    );
                }
            }
            hunks
        })
    }

    fn locate(
        &self,
        object: &Value,
        before: Option<&Value>,
        template: Option<&str>,
        path: &FieldPath,
    ) -> Option<Location> {
        let depth = (0..=path.0.len()).rfind(|depth| FieldPath(path.0[..*depth].to_vec()).get(object).is_some())?;
        let held = FieldPath(path.0[..depth].to_vec());
        let fields: Vec<_> = scalars(held.get(object)?)
            .into_iter()
            .map(|below| FieldPath([&held.0[..], &below.0[..]].concat()))
            .collect();
        let leaf = |field: &FieldPath| {
            let keys = field
                .0
                .iter()
                .rev()
                .filter_map(|step| if let Step::Key(key) = step { Some(key.clone()) } else { None });
            Leaf { keys: keys.collect(), value: field.get(object).map(spelt).unwrap_or_default() }
        };
        let is_new = |field: &&FieldPath| {
            before.is_none_or(|before| {
                counterpart(field, object, before).and_then(|there| there.get(before)) != field.get(object)
            })
        };
        // A checksum or a version label follows from the edit, and is not it.
        let is_own =
            |field: &&FieldPath| path.to_string().contains("metadata") || !field.to_string().contains("metadata");
        let written = self.definition(object, template, path);
        // A manifest that has this very value is where it is from, and a file of other objects is not.
        if let Some((place, true)) = &written {
            return Some(place.clone());
        }
        let new: Vec<_> = fields.iter().filter(is_new).filter(is_own).take(MOST_LEAVES).map(leaf).collect();
        let best = |lines: &mut dyn Iterator<Item = &Line>, leaves: &[Leaf], least: u8| {
            let scored = lines.map(|line| (leaves.iter().map(|leaf| line.likeness(leaf)).max().unwrap_or(0), line));
            scored
                .filter(|(score, _)| *score >= least)
                .min_by_key(|(score, _)| std::cmp::Reverse(*score))
                .map(|(_, line)| line.place())
        };
        let is_altered = before.is_none_or(|before| path.get(before) != path.get(object));
        let is_of_others = |line: &&Line| {
            line.is_of_manifest && written.as_ref().is_some_and(|(own, _)| own.file != line.file) && !line.may_patch
        };
        let mut edited = self.hunks().iter().flatten().filter(|line| !is_of_others(line));
        // In a new object everything is new, so only a small field that is spelt out counts.
        let by_edit = match (before, self.hunks()) {
            (None, _) => best(&mut edited, &new, 5).filter(|_| fields.len() <= FEW_LEAVES),
            (Some(_), [only]) if is_altered => best(&mut edited, &new, 2).or(only.first().map(Line::place)),
            (Some(_), _) => best(&mut edited, &new, 2),
        };
        let in_values = || {
            let is_specific = template.is_some() && depth == path.0.len() && fields.len() <= FEW_LEAVES;
            let leaves: Vec<_> = fields.iter().take(FEW_LEAVES).map(leaf).collect();
            let holds_values =
                |file: &&Place| file.is_yaml() && !file.path.contains("templates/") && file.name() != "Chart.yaml";
            let mut files = self.own.iter().filter(|_| is_specific).filter(holds_values);
            files.find_map(|file| best(&mut Line::all_of(file).iter(), &leaves, 5))
        };
        by_edit.or_else(in_values).or(written.as_ref().map(|(place, _)| place.clone())).or(self.fallback.clone())
    }

    /// In the template or the manifest that has the object, with whether that has the field just as it is rendered.
    fn definition(&self, object: &Value, template: Option<&str>, path: &FieldPath) -> Option<(Location, bool)> {
        let key = ObjectKey::of(object);
        if let Some((_, inside)) = template.and_then(|name| name.split_once('/')) {
            let file = self.own.iter().find(|file| file.path.ends_with(inside))?;
            return Some((
                Template { file: file.original().to_owned(), text: file.text() }.locate(&key.kind, path),
                false,
            ));
        }
        let documents = self
            .own
            .iter()
            .filter(|file| file.is_yaml())
            .flat_map(|file| manifest::parse(file.original(), &file.read().ok()?).ok())
            .flatten();
        let alike = documents.filter(|document| {
            let own = ObjectKey::of(&document.value);
            own.kind == key.kind && key.name.contains(own.name.as_str())
        });
        let nearness = |document: &Document| {
            (
                ObjectKey::of(&document.value).name.len(),
                path.get(&document.value) == path.get(object),
                document.source.nearest(path).map(|(_, depth)| depth),
            )
        };
        let nearest = alike.max_by_key(nearness)?;
        Some((nearest.source.locate(path)?, path.get(object).is_some() && path.get(&nearest.value) == path.get(object)))
    }
}
