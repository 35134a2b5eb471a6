//! Looks into JSON that has no type of its own.

use serde_json::{Value, json};

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Tells the brackets and commas of a text from the same characters inside its strings.
#[derive(Default)]
pub struct Scanner {
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// Takes the text's next byte, and answers whether it stands outside any string.
    pub fn is_structure(&mut self, byte: u8) -> bool {
        if self.escaped {
            self.escaped = false;
        } else if byte == b'"' {
            self.in_string = !self.in_string;
        } else if self.in_string {
            self.escaped = byte == b'\\';
        } else {
            return true;
        }
        false
    }
}

/// About how many values a text has. Each takes some hundred bytes once it is decoded.
pub fn count_values(text: &[u8]) -> usize {
    let mut scanner = Scanner::default();
    let begins_value =
        |byte: &&u8| scanner.is_structure(**byte) && matches!(byte, b',' | b'[' | b'{');
    text.iter().filter(begins_value).count()
}

/// Takes out the fields that are null or empty, apart from those within lists.
pub fn prune(value: &mut Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.values_mut().for_each(prune);
        fields.retain(|_, field| !(field.is_null() || *field == json!([]) || *field == json!({})));
    }
}
