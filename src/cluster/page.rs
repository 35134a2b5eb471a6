//! Reads one page of a list item by item. A page of 500 pods can be most of a gigabyte.

use std::{collections::VecDeque, mem, time::Duration};

use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;

use super::error::{Cause, within};
use crate::model::json::Scanner;

pub struct Page {
    body: Body,
    /// How long the API server may send nothing.
    silence: Duration,
    splitter: Splitter,
}

impl Page {
    pub fn new(body: Body, silence: Duration) -> Self {
        Self {
            body,
            silence,
            splitter: Splitter::default(),
        }
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Cause> {
        loop {
            if let Some(item) = self.splitter.items.pop_front() {
                return serde_json::from_slice(&item)
                    .map(Some)
                    .map_err(Cause::Undecodable);
            }
            let frame = async { Ok(self.body.frame().await.transpose()?) };
            let Some(frame) = within(self.silence, frame).await? else {
                return Ok(None);
            };
            if let Some(bytes) = frame.data_ref() {
                self.splitter.feed(bytes);
            }
        }
    }

    /// The list without its items. If the answer was cut short, this is not valid JSON.
    pub fn into_envelope(self) -> Vec<u8> {
        self.splitter.envelope
    }
}

/// Takes the objects out of `items`, which is the only array at the top of a list.
#[derive(Default)]
struct Splitter {
    scanner: Scanner,
    depth: usize,
    in_items: bool,
    item: Vec<u8>,
    items: VecDeque<Vec<u8>>,
    envelope: Vec<u8>,
}

impl Splitter {
    fn feed(&mut self, bytes: &[u8]) {
        const ITEMS: usize = 2;
        for &byte in bytes {
            let was_in_item = self.in_items && self.depth > ITEMS;
            if self.scanner.is_structure(byte) {
                match byte {
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
                self.in_items =
                    self.depth >= ITEMS && (self.in_items || (self.depth == ITEMS && byte == b'['));
            }
            if self.in_items && self.depth > ITEMS {
                self.item.push(byte);
            } else if was_in_item {
                self.item.push(byte);
                self.items.push_back(mem::take(&mut self.item));
            } else if !(self.in_items && byte == b',') {
                self.envelope.push(byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_alike_wherever_its_chunks_end() {
        let items = [r#"{"a":[{"b":"}],\"\\"}]}"#, "{}"];
        let list = format!(
            r#"{{"kind":"[","items":[{}],"metadata":{{"continue":"x"}}}}"#,
            items.join(",")
        );
        for size in 1..list.len() {
            let mut splitter = Splitter::default();
            list.as_bytes()
                .chunks(size)
                .for_each(|chunk| splitter.feed(chunk));
            assert_eq!(splitter.items, items.map(str::as_bytes));
            assert_eq!(
                splitter.envelope,
                br#"{"kind":"[","items":[],"metadata":{"continue":"x"}}"#
            );
        }
    }
}
