//! `kubectl condo simulate` on a site's history: what it finds, how long it takes, and whether it is true.

mod slice;

use std::{fmt::Write, fs, path::Path, process::Command};

use kube_condo::{plugin::simulate::read, replay::History};
use serde_json::Value;

use crate::{
    measure::*,
    support::{objects::items, programs},
};

/// The three policies, and the seconds that they took.
fn simulate(jobs: &Path, nodes: &Path, flags: &[&str]) -> (Vec<Value>, f64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    command.args(["simulate", "-o", "json"]).args(flags);
    command.arg("--jobs").arg(jobs).arg("--nodes").arg(nodes);
    let mut printed = String::new();
    let took = timed(|| printed = programs::run(&mut command, b"").success());
    let answer: Value = serde_json::from_str(&printed).unwrap();
    (items(&answer["policies"]).to_vec(), took)
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn print(name: &str, policy: &Value) {
    let [owners, guests] = ["owners", "guests"].map(|who| {
        let [mean, worst] = ["meanDelayHours", "p99DelayHours"].map(|of| figure(&policy[who][of]));
        format!("{mean:>6.2} {worst:>6.1}")
    });
    let [busy, lost] = ["gpusBusy", "workLost"].map(|of| figure(&policy[of]) * 100.0);
    println!("{name:<26} owners {owners}   guests {guests}   busy {busy:.0}%   lost {lost:.1}%");
}

/// The same jobs ten times over, one history after the other.
fn tenfold(history: &History) -> String {
    let mut text = "group,user,submit_s,duration_s,gpus,time_limit_s\n".to_owned();
    for offset in (0..10).map(|round| round * history.end()) {
        for job in &history.jobs {
            let (group, submit) = (
                history.groups[job.group].name.replace('"', "\"\""),
                job.submit + offset,
            );
            let limit = job.time_limit.unwrap_or_default();
            writeln!(
                text,
                "\"{group}\",{},{submit},{},{},{limit}",
                job.user, job.duration, job.gpus
            )
            .unwrap();
        }
    }
    text
}

pub fn run(files: &[String]) {
    let [jobs, nodes] = files else {
        return println!(
            "not run: name a file of jobs and a file of nodes, as in cargo bench -- trace jobs.csv nodes.csv"
        );
    };
    let (jobs, nodes) = (Path::new(jobs), Path::new(nodes));
    let ((history, _), (policies, took)) = (read(jobs, nodes).unwrap(), simulate(jobs, nodes, &[]));
    println!(
        "{} jobs. Delays are in hours: the mean and the 99th percentile.",
        history.jobs.len()
    );
    for policy in &policies {
        print(policy["name"].as_str().unwrap(), policy);
    }
    print(
        "borrow, with checkpoints",
        &simulate(jobs, nodes, &["--checkpoints"]).0[2],
    );
    let (alone, borrow) = (&policies[0], &policies[2]);
    let mean = |policy: &Value, who| figure(&policy[who]["meanDelayHours"]);
    at_least(
        "owners' mean delay alone, to that under borrow",
        mean(alone, "owners") / mean(borrow, "owners"),
        "x",
        8.0,
    );
    for (list, of, what) in [
        ("groups", "meanDelayHours", "a lab's mean"),
        ("sizes", "p99DelayHours", "a size's 99th percentile"),
    ] {
        let pairs = items(&alone[list]).iter().zip(items(&borrow[list]));
        let ratios =
            pairs.filter_map(|(alone, borrow)| Some(borrow[of].as_f64()? / alone[of].as_f64()?));
        at_most(
            &format!("{what} under borrow, to that alone, at the worst"),
            ratios.fold(0.0, f64::max),
            "x",
            1.0,
        );
    }
    at_most(
        "the mean delay of those who only borrow",
        mean(borrow, "guests"),
        "h",
        3.0,
    );
    at_most("playing the three policies", took, "s", 30.0);
    let longer = tempfile::NamedTempFile::new().unwrap();
    fs::write(&longer, tenfold(&history)).unwrap();
    at_most(
        "  ten times the jobs, to that",
        simulate(longer.path(), nodes, &[]).1 / took,
        "x",
        12.0,
    );
    slice::compare(&history);
}
