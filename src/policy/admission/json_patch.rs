use serde::Serialize;

const USUAL_BYTES: usize = 1000;

/// A JSON patch, written straight to its text, since a tree of values would cost more than the decision.
#[derive(Clone, Debug, Default)]
pub struct JsonPatch(Vec<u8>);

impl JsonPatch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> Vec<u8> {
        [b"[", &*self.0, b"]"].concat()
    }

    /// A path is given in parts, none of which needs escaping as JSON.
    pub(super) fn add(&mut self, path: &[&str], value: &impl Serialize) {
        self.with_value("add", path, value);
    }

    /// The whole patch fails unless the path has this value.
    pub(super) fn test(&mut self, path: &[&str], value: &impl Serialize) {
        self.with_value("test", path, value);
    }

    fn with_value(&mut self, operation: &str, path: &[&str], value: &impl Serialize) {
        self.begin(operation, path);
        self.0.extend(b",\"value\":");
        serde_json::to_writer(&mut self.0, value)
            .expect("values have only text keys, and a Vec takes any write");
        self.0.push(b'}');
    }

    pub(super) fn remove(&mut self, path: &[&str]) {
        self.begin("remove", path);
        self.0.push(b'}');
    }

    pub(super) fn copy(&mut self, from: &[&str], to: &[&str]) {
        self.begin("copy", to);
        self.field("from", from);
        self.0.push(b'}');
    }

    fn begin(&mut self, operation: &str, path: &[&str]) {
        let separator = if self.is_empty() {
            self.0.reserve(USUAL_BYTES);
            ""
        } else {
            ","
        };
        self.text(&[separator, "{\"op\":\"", operation, "\""]);
        self.field("path", path);
    }

    fn field(&mut self, name: &str, parts: &[&str]) {
        self.text(&[",\"", name, "\":\""]);
        self.text(parts);
        self.0.push(b'"');
    }

    fn text(&mut self, parts: &[&str]) {
        for part in parts {
            self.0.extend(part.as_bytes());
        }
    }
}
