//! The values of `run`'s flags.

use jiff::SignedDuration;

use crate::{model::Quantity, plugin::syntax, view::job::Shape};

/// A pod's host name is the Job's name and its index, in 63 characters.
const MAX_NAME: usize = 57;
/// Kubernetes' limit for a Job that counts its retries by index.
const MAX_TASKS: u32 = 100_000;
/// More waiting pods than this would only load the cluster.
const AT_ONCE: u32 = 1000;

pub fn name(text: &str) -> Result<String, String> {
    syntax::dns_name(text).ok().filter(|name| name.len() <= MAX_NAME && !name.contains('.')).ok_or_else(|| {
        format!("a name has at most {MAX_NAME} lowercase letters, digits and -, and neither begins nor ends with -")
    })
}

pub fn array(text: &str) -> Result<Shape, String> {
    let (range, limit) = text
        .split_once('%')
        .map_or((text, None), |(range, limit)| (range, Some(limit)));
    let number = |part: &str| {
        part.parse::<u32>()
            .map_err(|_| "write the tasks as 0-99, or as 0-99%10 to run ten at a time".to_owned())
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (first, last, limit) = (
        number(first)?,
        number(last)?,
        limit.map(number).transpose()?,
    );
    if first != 0 {
        return Err(format!(
            "Kubernetes numbers tasks from 0; write 0-{}, and add {first} to JOB_COMPLETION_INDEX in your command",
            last.saturating_sub(first)
        ));
    } else if last >= MAX_TASKS {
        return Err(format!(
            "an array has at most {MAX_TASKS} tasks; split it, or give each task more work"
        ));
    } else if limit == Some(0) {
        return Err("with %0 no task would ever start; write 1 or more".to_owned());
    }
    Ok(Shape::Array {
        tasks: last + 1,
        at_once: limit.unwrap_or(AT_ONCE).min(last + 1),
    })
}

fn above(text: &str, least: f64) -> Option<String> {
    text.parse::<Quantity>()
        .ok()
        .filter(|amount| amount.as_f64() > least)
        .map(|_| text.to_owned())
}

pub fn cpus(text: &str) -> Result<String, &'static str> {
    above(text, 0.0).ok_or("write a number of cores, such as 4 or 0.5")
}

/// Slurm reads a bare number as megabytes, and Kubernetes as bytes.
pub fn memory(text: &str) -> Result<String, &'static str> {
    above(text, 4e6).ok_or("write an amount with its unit, such as 512Mi or 16Gi")
}

pub fn time(text: &str) -> Result<SignedDuration, String> {
    match syntax::duration(text)? {
        length if length.is_zero() || length.as_secs() > i32::MAX.into() => {
            Err("a time limit is from 1s to 68 years; leave it out for none".to_owned())
        }
        length => Ok(length),
    }
}

pub fn volume(text: &str) -> Result<(String, String), &'static str> {
    let (claim, path) = (text
        .split_once(':')
        .filter(|(_, path)| path.starts_with('/') && !path.contains(':')))
    .ok_or("write a PersistentVolumeClaim and an absolute path, such as data:/data")?;
    Ok((syntax::dns_name(claim)?, path.to_owned()))
}
