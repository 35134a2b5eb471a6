//! The small languages of the command line: taints, selectors, durations and times.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::{Value, json};

use crate::{
    api::{self, Effect},
    model::resource::is_object_name,
};

const EFFECTS: [Effect; 3] = [
    Effect::NoSchedule,
    Effect::NoExecute,
    Effect::PreferNoSchedule,
];

#[derive(Clone, Debug, PartialEq)]
pub enum TaintEdit {
    Add(api::Taint),
    /// Without an effect, every taint of that key.
    Remove {
        key: String,
        effect: Option<Effect>,
    },
}

pub fn effect(text: &str) -> Result<Effect, String> {
    let is_meant = |effect: &Effect| effect.to_string().eq_ignore_ascii_case(text);
    match EFFECTS.into_iter().find(is_meant) {
        Some(effect) if effect.to_string() == text => Ok(effect),
        Some(effect) => Err(format!("{text:?} is not an effect; did you mean {effect}?")),
        None => Err(format!(
            "{text:?} is not an effect; use NoSchedule, NoExecute or PreferNoSchedule"
        )),
    }
}

/// `key[=value]:Effect`, or `key[=value][:Effect]-` to remove.
pub fn taint_edit(text: &str) -> Result<TaintEdit, String> {
    let (body, removes) = text
        .strip_suffix('-')
        .map_or((text, false), |body| (body, true));
    let (pair, effect) = match body.rsplit_once(':') {
        Some((pair, name)) => (pair, Some(effect(name)?)),
        None => (body, None),
    };
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let (key, value) = (key.to_owned(), value.to_owned());
    match effect {
        _ if key.is_empty() => Err("the key is missing; write key[=value]:Effect".to_owned()),
        _ if removes => Ok(TaintEdit::Remove { key, effect }),
        Some(effect) => Ok(TaintEdit::Add(api::Taint { key, value, effect })),
        None => Err(format!(
            "the effect is missing; write {text}:NoSchedule, or {key}- to remove the taint"
        )),
    }
}

pub fn taint(text: &str) -> Result<api::Taint, String> {
    match taint_edit(text)? {
        TaintEdit::Add(taint) => Ok(taint),
        TaintEdit::Remove { .. } => Err("a new pool has no taint to remove".to_owned()),
    }
}

/// Spelt as the taint that it tolerates. Without a value it tolerates any, and without an effect all.
pub fn toleration(text: &str) -> Result<api::Toleration, String> {
    let (rest, effect) = match text.split_once(':') {
        Some((rest, name)) => (rest, Some(effect(name)?)),
        None => (text, None),
    };
    let (key, operator, value) = match rest.split_once('=') {
        Some((key, value)) => (key, api::TolerationOperator::Equal, value),
        None => (rest, api::TolerationOperator::Exists, ""),
    };
    if key.is_empty() {
        return Err("name the taint's key, such as nvidia.com/gpu".to_owned());
    }
    Ok(api::Toleration {
        key: key.to_owned(),
        operator,
        value: value.to_owned(),
        effect,
    })
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// A label selector as kubectl spells it: `a=b`, `a!=b`, `a`, `!a`, `a in (b,c)`, `a notin (b)`.
pub fn selector(text: &str) -> Result<Value, String> {
    let mut is_inside = false;
    let parts = text.split(|c| {
        is_inside = c == '(' || (is_inside && c != ')');
        c == ',' && !is_inside
    });
    let requirements = parts.map(str::trim).map(|part| {
        let set = |word| {
            let (key, rest) = part.split_once(word)?;
            Some((key, rest.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(str::trim).collect::<Vec<_>>()))
        };
        let pair = |sign| part.split_once(sign).map(|(key, value): (_, &str)| (key, vec![value.trim()]));
        let ((key, values), operator) = (set(" notin").or_else(|| pair("!=")).zip(Some("NotIn")))
            .or_else(|| set(" in").or_else(|| pair("==")).or_else(|| pair("=")).zip(Some("In")))
            .or_else(|| Some(((part.strip_prefix('!')?, Vec::new()), "DoesNotExist")))
            .unwrap_or(((part, Vec::new()), "Exists"));
        let key = key.trim();
        if key.is_empty() || key.contains([' ', '(', ')', '!', '=']) {
            return Err(format!("{part:?} is not a requirement; write key=value, key!=value, key, !key or key in (a,b)"));
        }
        Ok(if values.is_empty() { json!({"key": key, "operator": operator}) } else { json!({"key": key, "operator": operator, "values": values}) })
    });
    Ok(json!({"matchExpressions": requirements.collect::<Result<Vec<_>, _>>()?}))
}

/// Whole seconds, as in `90s`, `1h30m`, `2d` or `1w`. A day is 24 hours.
pub fn duration(text: &str) -> Result<SignedDuration, String> {
    let span = (if text == "0" { "0s" } else { text }).parse::<Span>();
    let duration = span
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok();
    (duration.filter(|length| !length.is_negative() && length.subsec_nanos() == 0 && length.as_hours() <= 100 * 366 * 24))
        .ok_or_else(|| format!("{text:?} is not a duration; write whole seconds or more with a unit, such as 90s, 1h30m or 2d"))
}

/// A time with an offset, or `+DURATION` from now.
pub fn time(text: &str) -> Result<Timestamp, String> {
    match text.strip_prefix('+') {
        Some(ahead) => Ok(Timestamp::now() + duration(ahead)?),
        None => text.parse().map_err(|_| {
            format!("{text:?} is not a time with an offset; write 2030-01-31T09:00:00+01:00, 2030-01-31T08:00Z, or +2h from now")
        }),
    }
}

pub fn dns_name(text: &str) -> Result<String, &'static str> {
    is_object_name(text)
        .then(|| text.to_owned())
        .ok_or("a name has only lowercase letters, digits, - and .")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taints_are_spelt_as_in_kubectl() {
        let add = |value: &str| {
            Ok(TaintEdit::Add(api::Taint {
                key: "a.b/c".into(),
                value: value.into(),
                effect: Effect::NoExecute,
            }))
        };
        assert_eq!(taint_edit("a.b/c=on:NoExecute"), add("on"));
        assert_eq!(taint_edit("a.b/c:NoExecute"), add(""));
        assert_eq!(
            taint_edit("c-"),
            Ok(TaintEdit::Remove {
                key: "c".into(),
                effect: None
            })
        );
        assert_eq!(
            taint_edit("c=on:NoSchedule-"),
            Ok(TaintEdit::Remove {
                key: "c".into(),
                effect: Some(Effect::NoSchedule)
            })
        );
        assert!(
            taint_edit("c:noexecute")
                .unwrap_err()
                .contains("did you mean NoExecute")
        );
        assert!(
            ["c=on", "-", ":NoSchedule"]
                .iter()
                .all(|text| taint_edit(text).is_err())
        );
    }

    #[test]
    fn selectors_are_spelt_as_in_kubectl() {
        let parsed = selector("a=1, b!=2,c,!d,e in (3, 4),f notin(5),g==").unwrap();
        let requirements = parsed["matchExpressions"].as_array().unwrap().iter();
        let flat: Vec<_> = requirements
            .map(|requirement| {
                format!(
                    "{} {} {}",
                    requirement["key"], requirement["operator"], requirement["values"]
                )
                .replace('"', "")
            })
            .collect();
        assert_eq!(
            flat,
            [
                "a In [1]",
                "b NotIn [2]",
                "c Exists null",
                "d DoesNotExist null",
                "e In [3,4]",
                "f NotIn [5]",
                "g In []"
            ]
        );
        assert!(
            ["", "a,", "a in (1", "=1", "!a=1"]
                .iter()
                .all(|text| selector(text).is_err())
        );
    }

    #[test]
    fn a_duration_needs_a_unit() {
        assert_eq!(
            ["0", "48h", "1d12h", "1w"].map(|text| duration(text).unwrap().as_hours()),
            [0, 48, 36, 168]
        );
        assert!(
            ["48", "-1h", "1.5s", "1mo", "99999d"]
                .iter()
                .all(|text| duration(text).is_err())
        );
    }
}
