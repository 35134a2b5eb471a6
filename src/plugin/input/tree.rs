//! YAML or JSON text to values, with the line of every field.

use std::{borrow::Cow, collections::HashMap, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::text::{CURLY_ADVICE, CURLY_QUOTES, Problem};

/// A field's path, and what is wrong with it.
pub type Finding = (String, String);

/// Line numbers by field path.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    by_field: HashMap<String, u64>,
    /// The fields that are written more than once.
    pub repeated: Vec<String>,
}

impl Lines {
    pub fn find(&self, mut field: &str) -> u64 {
        loop {
            match self.by_field.get(field) {
                Some(line) => return *line,
                None if field.is_empty() => return 1,
                None => field = &field[..field.rfind(['.', '[']).unwrap_or(0)],
            }
        }
    }
}

pub fn child(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

enum Tree {
    Scalar(Value),
    List(Vec<Spanned<Tree>>),
    Map(Vec<(Spanned<Tree>, Spanned<Tree>)>),
}

/// Each object in the text. Empty documents are dropped, and lists are unpacked.
pub fn parse(text: &str) -> Result<Vec<(Value, Lines)>, Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // kubectl reads YAML 1.1, in which 0400 is octal, and lets a later key replace an earlier one.
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: 64,
            max_nodes: 1_000_000,
            max_events: 4_000_000,
            max_documents: 100_000,
            // A file may well refer to one anchor a hundred times; the node limit stops a bomb.
            enforce_alias_anchor_ratio: false,
        },
    };
    let text = &*separate_json(text);
    let documents: Vec<Spanned<Tree>> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| explain(text, &error))?;
    let mut objects = Vec::new();
    for mut document in documents {
        respell(&mut document, text);
        unpack(document, &mut objects);
    }
    Ok(objects)
}

/// Mends the two ways in which the parser reads a plain word otherwise than kubectl's does. To
/// kubectl, `tRue` is text, and a number may have underscores anywhere after its first digit.
fn respell(tree: &mut Spanned<Tree>, text: &str) {
    let span = tree.defined.span();
    let range = (span.byte_offset().zip(span.byte_len())).and_then(|(start, length)| {
        Some(start.try_into().ok()?..(start + length).try_into().ok()?)
    });
    let word = range
        .and_then(|range: Range<usize>| text.get(range))
        .unwrap_or_default();
    let has_odd_case =
        || word != word.to_uppercase() && word.chars().skip(1).any(char::is_uppercase);
    match &mut tree.value {
        Tree::Scalar(value @ Value::Bool(_)) if has_odd_case() => *value = word.into(),
        Tree::Scalar(value) if value == word && word.contains('_') && !word.starts_with('_') => {
            if let Ok(number) = word.replace('_', "").parse::<i64>() {
                *value = number.into();
            }
        }
        Tree::Scalar(_) => {}
        Tree::List(items) => items.iter_mut().for_each(|item| respell(item, text)),
        Tree::Map(entries) => (entries.iter_mut().flat_map(|(key, field)| [key, field]))
            .for_each(|part| respell(part, text)),
    }
}

/// `jq` writes JSON values one after another, which YAML takes only with a `---` before each.
fn separate_json(text: &str) -> Cow<'_, str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut separated, mut start, mut count) = (String::new(), 0, 0);
    while let Some(Ok(_)) = values.next() {
        let part = &text[start..values.byte_offset()];
        let (space, value) = part.split_at(part.len() - part.trim_start().len());
        // Line numbers stay as they are, unless two values share a line.
        separated.extend([
            if count == 0 || space.ends_with('\n') {
                space
            } else {
                "\n"
            },
            "--- ",
            value,
        ]);
        (start, count) = (values.byte_offset(), count + 1);
    }
    if count > 1 && text[start..].trim().is_empty() {
        separated.into()
    } else {
        text.into()
    }
}

fn explain(text: &str, error: &serde_saphyr::Error) -> Problem {
    let line = error
        .location()
        .map_or(1, |location| location.line().max(1));
    let mut recent = (1..=line)
        .zip(text.lines())
        .filter(|(number, _)| number + 3 > line);
    if let Some((line, _)) = recent.find(|(_, content)| {
        content.contains(CURLY_QUOTES) && !content.trim_start().starts_with('#')
    }) {
        return (line, CURLY_ADVICE.to_owned());
    }
    let at_fault = (1..)
        .zip(text.lines())
        .find(|(number, _)| *number == line)
        .map_or("", |(_, content)| content);
    if at_fault.starts_with("```") {
        return (
            line,
            "this is a Markdown fence, as copied from a page; remove the line".to_owned(),
        );
    }
    let cause = error
        .without_snippet()
        .render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let is_limit = ["budget", "limit", "too large"]
        .iter()
        .any(|word| cause.contains(word));
    let limits = if is_limit {
        "; a file may nest 64 deep and hold 1,000,000 values, counting what anchors repeat"
    } else {
        ""
    };
    (line, format!("{cause}{limits}"))
}

fn unpack(document: Spanned<Tree>, objects: &mut Vec<(Value, Lines)>) {
    let [kind, version] = ["kind", "apiVersion"].map(|field| document.value.text_at(field));
    let item_kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
    match document.value {
        Tree::Scalar(Value::Null) => {}
        Tree::List(items) => items.into_iter().for_each(|item| unpack(item, objects)),
        Tree::Map(entries) if item_kind.is_some() => {
            let first = objects.len();
            let items = entries
                .into_iter()
                .filter(|(key, _)| key.value.as_key() == "items");
            items.for_each(|(_, items)| unpack(items, objects));
            // The API server leaves the kind out of the items of a `NodeList` and the like.
            for (item, _) in &mut objects[first..] {
                if item_kind != Some("") && item.is_object() && item.get("kind").is_none() {
                    item["kind"] = item_kind.into();
                    item["apiVersion"] = version.as_deref().into();
                }
            }
        }
        Tree::Map(entries) if entries.is_empty() => {}
        tree => {
            let mut lines = Lines {
                by_field: [(String::new(), document.defined.line().max(1))].into(),
                repeated: Vec::new(),
            };
            objects.push((tree.into_value("", &mut lines), lines));
        }
    }
}

impl Tree {
    fn text_at(&self, field: &str) -> Option<String> {
        let Self::Map(entries) = self else {
            return None;
        };
        let (_, value) = entries
            .iter()
            .rfind(|(key, _)| key.value.as_key() == field)?;
        Some(value.value.as_key())
    }

    /// A key is read like any value, and then turned into text, so `on:` is the key `true`.
    fn as_key(&self) -> String {
        match self {
            Self::Scalar(Value::String(text)) => text.clone(),
            Self::Scalar(other) => other.to_string(),
            Self::List(_) | Self::Map(_) => "(a list or map as a key)".to_owned(),
        }
    }

    /// Null fields are dropped, as the API server drops them.
    fn into_value(self, path: &str, lines: &mut Lines) -> Value {
        let mut convert = |path: String, line, tree: Self| {
            let value = tree.into_value(&path, lines);
            lines.by_field.insert(path, line);
            value
        };
        match self {
            Self::Scalar(value) => value,
            Self::List(items) => (items.into_iter().enumerate())
                .map(|(index, item)| {
                    convert(format!("{path}[{index}]"), item.defined.line(), item.value)
                })
                .collect(),
            Self::Map(entries) => {
                let (mut fields, mut repeated) = (Map::new(), Vec::new());
                for (key, field) in entries {
                    let name = key.value.as_key();
                    let value = convert(child(path, &name), key.defined.line(), field.value);
                    if fields.insert(name.clone(), value).is_some() {
                        repeated.push(child(path, &name));
                    }
                }
                lines.repeated.extend(repeated);
                fields.retain(|_, value| !value.is_null());
                fields.into()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    /// kubectl writes 1.0 and 1e3 as whole numbers.
    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        let whole = value.to_string().parse::<i64>();
        Ok(Tree::Scalar(whole.map_or(value.into(), Value::from)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::Map)
    }
}
