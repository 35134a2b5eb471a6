//! The output of Slurm's `sacct -P`.

use jiff::{civil::DateTime, tz::TimeZone};

use super::{
    entry::Entry,
    table::{Column, Flaw, Row, Table},
};

pub const COMMAND: &str = "TZ=UTC sacct -a -X -P -S now-60days -E now -o JobID,Account,User,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES";

pub struct Columns {
    id: Option<Column>,
    pub group: Column,
    user: Option<Column>,
    submit: Column,
    eligible: Option<Column>,
    start: Option<Column>,
    end: Option<Column>,
    elapsed: Option<Column>,
    limit: Option<Column>,
    resources: Column,
}

impl Columns {
    pub fn of(table: &Table) -> anyhow::Result<Self> {
        let wanted = format!("what this prints: {COMMAND}");
        let columns = Self {
            id: table.column(&["JobID", "JobIDRaw"])?,
            group: table.required(&["Account", "Partition", "Group"], &wanted)?,
            user: table.column(&["User", "UID"])?,
            submit: table.required(&["Submit"], &wanted)?,
            eligible: table.column(&["Eligible"])?,
            start: table.column(&["Start"])?,
            end: table.column(&["End"])?,
            elapsed: table.column(&["Elapsed", "ElapsedRaw"])?,
            limit: table.column(&["Timelimit", "TimelimitRaw"])?,
            resources: table.required(&["AllocTRES", "ReqTRES"], &wanted)?,
        };
        if columns.start.and(columns.end).is_none() {
            table.required(&["Elapsed", "ElapsedRaw"], &wanted)?;
        }
        Ok(columns)
    }

    pub fn read<'a>(&self, row: &Row<'a>) -> Result<Entry<'a>, Flaw> {
        let flaw = |cause: &str| Flaw::Row(cause.to_owned());
        let resources = row.text(self.resources)?;
        if row.text(self.id)?.contains('.') {
            return Err(flaw("it is a step, whose job has a row of its own"));
        }
        let (start, end) = (time(row, self.start)?, time(row, self.end)?);
        if !row.reaches(self.resources) {
            return Err(flaw("the row is cut short"));
        } else if resources.is_empty() || (self.start.is_some() && start.is_none()) {
            return Err(flaw("the job never started"));
        }
        let submit = time(row, Some(self.submit))?.ok_or_else(|| flaw("Submit is not known"))?;
        let duration = match self.elapsed {
            Some(column) => length(row, column, 1.0)?,
            None => end.zip(start).map(|(end, start)| end - start),
        };
        Ok(Entry {
            id: Some([row.text(self.id)?, row.text(self.submit)?]).filter(|[id, _]| !id.is_empty()),
            group: row.text(self.group)?,
            user: row.text(self.user)?,
            // Until then it waited for another job or a hold, and not for a machine.
            submit: time(row, self.eligible)?.map_or(submit, |eligible| eligible.max(submit)),
            duration: duration.ok_or_else(|| flaw("it is not known how long the job ran"))?,
            gpus: gpus(resources).ok_or_else(|| flaw("its count of GPUs is not a number"))?,
            time_limit: self
                .limit
                .map_or(Ok(None), |column| length(row, column, 60.0))?,
            still_runs: self.end.is_some() && end.is_none(),
        })
    }
}

pub fn is_unknown(text: &str) -> bool {
    let words = [
        "",
        "Unknown",
        "None",
        "UNLIMITED",
        "Partition_Limit",
        "INVALID",
        "NA",
        "N/A",
        "NULL",
        "nan",
        "inf",
    ];
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// In seconds since 1970, which is also how `SLURM_TIME_FORMAT=%s` has it.
fn time(row: &Row<'_>, column: Option<Column>) -> Result<Option<f64>, Flaw> {
    let text = row.text(column)?;
    let Some(column) = column.filter(|_| !is_unknown(text)) else {
        return Ok(None);
    };
    let exact = text.parse::<jiff::Timestamp>().ok().or_else(|| {
        let local = text.replace('/', "-").parse::<DateTime>().ok()?;
        TimeZone::UTC.to_timestamp(local).ok()
    });
    let seconds = (text.parse::<u32>().ok().map(f64::from))
        .or_else(|| Some(exact?.as_duration().as_secs_f64()));
    seconds.map(Some).ok_or_else(|| {
        Flaw::Row(format!(
            "{} is not a time such as 2030-01-31T09:00:00",
            column.name
        ))
    })
}

/// `[DD-[HH:]]MM:SS`, or in a raw column a number of `unit` seconds.
fn length(row: &Row<'_>, column: Column, unit: f64) -> Result<Option<f64>, Flaw> {
    let text = row.text(column)?;
    if is_unknown(text) {
        return Ok(None);
    } else if column.name.ends_with("Raw") {
        return Ok(Some(row.number(column)? * unit));
    }
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts = clock
        .rsplit(':')
        .zip([1.0, 60.0, 3600.0])
        .chain([(days, 86_400.0)]);
    let seconds: Option<f64> = parts
        .map(|(part, unit)| Some(part.parse::<f64>().ok()? * unit))
        .sum();
    (seconds
        .filter(|_| (1..=2).contains(&clock.matches(':').count()))
        .map(Some))
    .ok_or_else(|| {
        Flaw::Row(format!(
            "{} is not a length such as 1-02:30:00",
            column.name
        ))
    })
}

/// Slurm may list a job's GPUs both in all and by type.
fn gpus(resources: &str) -> Option<u32> {
    let mut typed = 0_u32;
    for (name, amount) in resources.split(',').filter_map(|pair| pair.split_once('=')) {
        let count = || match amount.trim().strip_suffix('K') {
            Some(kibi) => super::table::whole(kibi.parse::<f64>().ok()? * 1024.0),
            None => amount.trim().parse().ok(),
        };
        match name.trim().to_lowercase().strip_prefix("gres/gpu") {
            Some("") => return count(),
            Some(rest) if rest.starts_with(':') => typed = typed.checked_add(count()?)?,
            _ => {}
        }
    }
    Some(typed)
}
