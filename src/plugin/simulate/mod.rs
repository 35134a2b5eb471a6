//! `kubectl condo simulate`

mod answer;
mod entry;
mod jobs;
mod nodes;
mod page;
mod sacct;
mod table;
mod text;

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::{answer::Answer, nodes::Site};
use super::output::{Output, printable};
use crate::replay::{History, Options, Policy, play};

#[derive(Debug, clap::Args)]
#[command(after_help = format!("Examples:
  kubectl condo simulate --jobs config/history/jobs.csv --nodes config/history/nodes.csv
  {} > jobs.txt
  kubectl condo simulate --jobs jobs.txt --nodes nodes.csv --html gain.html", sacct::COMMAND))]
pub struct Arguments {
    /// A CSV of group,submit_s,duration_s,gpus and optionally user and time_limit_s, or what sacct -P prints; - for standard input
    #[arg(long, value_name = "FILE")]
    jobs: PathBuf,
    /// A CSV of group,nodes,gpus_per_node. A group with 0 nodes only borrows
    #[arg(long, value_name = "FILE")]
    nodes: PathBuf,
    /// A job that loses its place loses five minutes, and not all of its work
    #[arg(long)]
    checkpoints: bool,
    /// Also write one page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// It shows only on a terminal.
fn progress(template: &str) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

/// The history, and notes on the rows that are not in it.
pub fn read(jobs: &Path, nodes: &Path) -> anyhow::Result<(History, Vec<String>)> {
    jobs::read(
        jobs,
        Site::read(nodes)?,
        &progress("Reading row {human_pos}")?,
    )
}

/// Finds out before the long part that the page can be written, and would not replace an input.
fn check_page(page: &Path, arguments: &Arguments) -> anyhow::Result<()> {
    let existing = fs::canonicalize(page).ok();
    let is_it = |input| existing.is_some() && fs::canonicalize(input).ok() == existing;
    if is_it(&arguments.jobs) || is_it(&arguments.nodes) {
        bail!("--html names a file that is being read; choose another name");
    }
    let opened = fs::File::options().create(true).append(true).open(page);
    opened
        .map(drop)
        .with_context(|| format!("cannot write {}", page.display()))
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let (history, notes) = read(&arguments.jobs, &arguments.nodes)?;
    if let Some(page) = &arguments.html {
        check_page(page, arguments)?;
    }
    let options = Options {
        checkpoints: arguments.checkpoints,
        ..Options::default()
    };
    let bar = progress("Playing three policies {wide_bar} {percent}%, about {eta} left")?;
    bar.set_length((history.jobs.len() * Policy::ALL.len()) as u64);
    let outcomes = thread::scope(|scope| {
        let (history, bar) = (&history, &bar);
        let threads = Policy::ALL.map(|policy| {
            scope.spawn(move || play(history, policy, options, |ended| bar.inc(ended)))
        });
        threads.map(|thread| {
            anyhow::Ok(
                thread
                    .join()
                    .map_err(|_| anyhow!("the simulation broke off"))??,
            )
        })
    });
    drop(bar);
    let [alone, lend, borrow] = outcomes;
    let answer = Answer {
        history: &history,
        checkpoints: arguments.checkpoints,
        policies: [alone?, lend?, borrow?],
        notes,
    };
    if let Some(path) = &arguments.html {
        fs::write(path, page::page(&answer).into_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    arguments.output.show(&answer, || text::text(&answer))?;
    for note in &answer.notes {
        eprintln!("Note: {}", printable(note));
    }
    Ok(())
}
