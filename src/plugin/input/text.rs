//! Bytes to text.

use std::io::Read;

const MAX_MEBIBYTES: u64 = 16;

/// A line number, and what is wrong there.
pub type Problem = (u64, String);

pub fn read(source: impl Read) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    source
        .take((MAX_MEBIBYTES << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| (1, error.to_string()))?;
    if bytes.len() as u64 > MAX_MEBIBYTES << 20 {
        return Err((
            1,
            format!(
                "the input is over the limit of {MAX_MEBIBYTES} MiB; split it into several files"
            ),
        ));
    }
    // This follows a byte-order mark, as in the UTF-16 that Windows PowerShell's `>` writes.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let before = text
            .lines()
            .take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        return Err((
            before.count() as u64 + 1,
            "this is not UTF-8; save the file as UTF-8".to_owned(),
        ));
    }
    // Files that were joined with `cat` have a byte-order mark each.
    Ok(text.replace('\u{FEFF}', "").replace("\r\n", "\n"))
}

/// A likely cause of an error. It is none by itself, since it can be a part of a script in a ConfigMap.
pub fn odd_spacing(text: &str) -> Option<Problem> {
    let is_spaced_oddly = |line: &str| {
        let line = line.trim_start_matches([' ', '-']);
        line.starts_with('\u{A0}')
            || line
                .split_once(":\u{A0}")
                .is_some_and(|(key, _)| !key.contains([' ', '#']))
    };
    let (line, _) = (1..)
        .zip(text.lines())
        .find(|(_, line)| is_spaced_oddly(line))?;
    Some((
        line,
        "it has non-breaking spaces, as on a web page; use plain spaces".to_owned(),
    ))
}

pub const CURLY_QUOTES: [char; 5] = ['“', '”', '‘', '’', '„'];
pub const CURLY_ADVICE: &str =
    "curly quotes, as pasted from a web page or word processor; use straight quotes (\")";
