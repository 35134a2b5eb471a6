//! Reads a site's jobs, and says which rows it could not use.

use std::{collections::HashMap, hash::BuildHasher, path::Path};

use anyhow::bail;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::{
    entry::Entry,
    nodes::{Site, identity},
    sacct,
    table::{Column, Flaw, Row, Table, whole},
};
use crate::{
    model::text::{count, list},
    replay::{History, Job},
};

const MAX_JOBS: usize = 5_000_000;
const MAX_SECONDS: u32 = 10 * 366 * 86_400;
const WANTED: &str =
    "a CSV with the columns group, submit_s, duration_s and gpus, or what sacct -P prints";
const COLUMNS: [&str; 4] = ["group", "submit_s", "duration_s", "gpus"];
const SACCT_COLUMNS: [&str; 5] = ["JobID", "Account", "Submit", "Elapsed", "AllocTRES"];
/// How many lines of each kind, and how many unlisted groups, are named.
const NAMED: usize = 5;

enum Format {
    Csv([Column; 4], Option<Column>, Option<Column>),
    Sacct(Box<sacct::Columns>),
}

impl Format {
    fn of(table: &Table) -> anyhow::Result<Self> {
        let has = |names| table.column(names).map(|found| found.is_some());
        if !has(&["submit_s"])? && has(&["JobID", "AllocTRES", "Elapsed"])? {
            return Ok(Self::Sacct(sacct::Columns::of(table)?.into()));
        }
        let [group, submit, duration, gpus] = COLUMNS.map(|name| table.required(&[name], WANTED));
        let (user, limit) = (table.column(&["user"])?, table.column(&["time_limit_s"])?);
        Ok(Self::Csv([group?, submit?, duration?, gpus?], user, limit))
    }

    fn read<'a>(&self, row: &Row<'a>) -> Result<Entry<'a>, Flaw> {
        row.check_width()?;
        match *self {
            Self::Sacct(ref columns) => columns.read(row),
            Self::Csv([group, submit, duration, gpus], user, limit) => Ok(Entry {
                id: None,
                group: row.text(group)?,
                user: row.text(user)?,
                submit: row.number(submit)?,
                duration: row.number(duration)?,
                gpus: row.count(gpus)?,
                time_limit: match row.text(limit)? {
                    text if sacct::is_unknown(text) => None,
                    _ => limit.map(|limit| row.number(limit)).transpose()?,
                },
                still_runs: false,
            }),
        }
    }
}

/// The rows that there is something to say about.
#[derive(Default)]
struct Remarks(Vec<(String, usize, Vec<u64>)>);

impl Remarks {
    fn add(&mut self, remark: &str, line: u64) {
        let place = self
            .0
            .iter()
            .position(|(known, ..)| known == remark)
            .unwrap_or_else(|| {
                self.0.push((remark.to_owned(), 0, Vec::new()));
                self.0.len() - 1
            });
        let (_, rows, lines) = &mut self.0[place];
        *rows += 1;
        lines.extend((*rows <= NAMED).then_some(line));
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(remark, rows, lines)| {
            let (word, rest) = match *rows {
                1 => ("line", ""),
                ..=NAMED => ("lines", ""),
                _ => ("lines", " and others"),
            };
            format!(
                "{}, on {word} {}{rest}: {remark}.",
                count(*rows, "row"),
                lines.iter().join(", ")
            )
        })
    }
}

#[derive(Default)]
struct Reading {
    jobs: Vec<Job>,
    users: HashMap<String, u32>,
    /// The place in `jobs` of each that has an id, by a hash of that.
    seen: HashMap<u64, usize>,
    unlisted: Vec<String>,
    remarks: Remarks,
    /// Whether the site could hold a job, by its group and GPUs.
    fits: HashMap<(usize, u32), bool>,
}

impl Reading {
    fn job(&mut self, site: &Site, entry: &Entry<'_>) -> Result<Job, Flaw> {
        let flaw = |cause: &str| Flaw::Row(cause.to_owned());
        if entry.gpus == 0 {
            return Err(flaw("the job has no GPUs"));
        } else if entry.group.is_empty() {
            return Err(flaw("the job has no group"));
        }
        let Some(group) = site.place_of(entry.group) else {
            let is_known = self.unlisted.iter().any(|name| name == entry.group);
            if !is_known && self.unlisted.len() < 1000 {
                self.unlisted.push(entry.group.to_owned());
            }
            return Err(flaw("its group is not in the file of nodes"));
        };
        let seconds = |number| whole(number).filter(|seconds| *seconds <= MAX_SECONDS);
        let duration = seconds(entry.duration)
            .ok_or_else(|| flaw("its duration is below 0, or over 10 years"))?;
        let submit = whole(entry.submit)
            .ok_or_else(|| flaw("its submission is not in seconds, from 0 to 4 billion"))?;
        let next = u32::try_from(self.users.len()).unwrap_or_default();
        Ok(Job {
            group,
            user: *self.users.entry(identity(entry.user)).or_insert(next),
            submit: submit.into(),
            duration,
            gpus: entry.gpus,
            // Slurm lets a job run a little past its limit.
            time_limit: (entry
                .time_limit
                .and_then(seconds)
                .filter(|limit| *limit > 0))
            .map(|limit| limit.max(duration)),
        })
    }
}

/// The history, and notes on what is not in it or not as it was.
pub fn read(
    path: &Path,
    mut site: Site,
    progress: &ProgressBar,
) -> anyhow::Result<(History, Vec<String>)> {
    let mut table = Table::open(path, &[&COLUMNS[..], &SACCT_COLUMNS].concat(), WANTED)?;
    let (format, name, mut reading) = (Format::of(&table)?, table.name.clone(), Reading::default());
    let mut history = History {
        groups: std::mem::take(&mut site.groups),
        jobs: Vec::new(),
    };
    for line in &table.strays {
        reading
            .remarks
            .add("left out, because it is above the header", *line);
    }
    while let Some(row) = table.next_row()? {
        progress.inc(1);
        let count_so_far = reading.jobs.len();
        let read = format
            .read(&row)
            .and_then(|entry| Ok((reading.job(&site, &entry)?, entry)));
        let (job, Entry { id, still_runs, .. }) = match read {
            Ok(read) => read,
            Err(Flaw::File(cause)) => bail!("{name}, line {}: {cause}", row.line),
            Err(Flaw::Row(cause)) => {
                reading
                    .remarks
                    .add(&format!("left out, because {cause}"), row.line);
                continue;
            }
        };
        if let Some(id) = id.map(|id| reading.seen.hasher().hash_one(id))
            && let Some(earlier) = reading
                .jobs
                .get_mut(*reading.seen.entry(id).or_insert(count_so_far))
        {
            *earlier = job;
            reading.remarks.add(
                "takes the place of an earlier row of the same job",
                row.line,
            );
            continue;
        }
        let fits = || history.shape(job.group, job.gpus).is_some();
        if !*reading
            .fits
            .entry((job.group, job.gpus))
            .or_insert_with(fits)
        {
            let remark = "counted as unfinished, because neither its group nor all the others have enough nodes of one size for the job";
            reading.remarks.add(remark, row.line);
        } else if still_runs {
            reading.remarks.add(
                "played for as long as the job had run, because it has not ended",
                row.line,
            );
        }
        if reading.jobs.len() == MAX_JOBS {
            bail!("{name} is over the limit of 5 million jobs; take a shorter time");
        }
        reading.jobs.push(job);
    }
    let mut notes = reading.remarks.notes().collect_vec();
    if !reading.unlisted.is_empty() {
        notes.push(format!(
                        "These groups, from the column {}, are not in the file of nodes: {}. To have one borrow, list it with 0 nodes.",
            match &format {
                Format::Csv([group, ..], ..) => group.name,
                Format::Sacct(columns) => columns.group.name,
            },
            list(&reading.unlisted)
        ));
    }
    history.jobs = reading.jobs;
    history.jobs.sort_by_key(|job| job.submit);
    let Some(first) = history.jobs.first().map(|job| job.submit) else {
        let hint = matches!(format, Format::Sacct(_))
            .then_some("Slurm records GPUs only if AccountingStorageTRES has gres/gpu.");
        bail!(
            "{name} has no job that can be played. {}",
            notes.iter().map(String::as_str).chain(hint).join(" ")
        );
    };
    let mut has_jobs = vec![false; history.groups.len()];
    for job in &mut history.jobs {
        job.submit -= first;
        has_jobs[job.group] = true;
    }
    let idle = history
        .groups
        .iter()
        .zip(has_jobs)
        .filter(|(_, has_jobs)| !has_jobs);
    let idle = list(idle.map(|(group, _)| &group.name));
    notes.extend((!idle.is_empty()).then(|| format!("These groups have no jobs: {idle}.")));
    Ok((history, notes))
}
