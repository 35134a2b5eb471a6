use std::{fs, time::Instant};

use futures::{StreamExt, stream};
use kube_condo::sandbox::Component;
use parking_lot::Mutex;
use serde_json::Value;

use crate::support::cluster::{Cluster, block_on, post};

/// The seconds that `work` takes.
pub fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}

pub fn report(measure: &str, value: f64, unit: &str) {
    println!("{measure:<72} {value:>9.2} {unit}");
}

/// The measures that have missed their targets.
pub static MISSED: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn judge(measure: &str, value: f64, unit: &str, target: &str, is_met: bool) {
    let verdict = if is_met { "met" } else { "MISSED" };
    report(
        measure,
        value,
        &format!("{unit:<4} target {target}: {verdict}"),
    );
    MISSED
        .lock()
        .extend((!is_met).then(|| measure.trim().to_owned()));
}

pub fn at_most(measure: &str, value: f64, unit: &str, target: f64) {
    judge(
        measure,
        value,
        unit,
        &format!("<= {target}"),
        value <= target,
    );
}

pub fn at_least(measure: &str, value: f64, unit: &str, target: f64) {
    judge(
        measure,
        value,
        unit,
        &format!(">= {target}"),
        value >= target,
    );
}

/// The operator's peak resident memory in MiB. This needs Linux.
pub fn peak_memory(cluster: &Cluster) -> f64 {
    let status = fs::read_to_string(format!(
        "/proc/{}/status",
        cluster.sandbox.process_id(Component::Operator).unwrap()
    ))
    .unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmHWM"))
        .unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

/// Eight at a time.
pub fn in_parallel<T, F: Future<Output = ()>>(
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) {
    block_on(stream::iter(items).for_each_concurrent(8, work));
}

pub fn create_all(cluster: &Cluster, objects: impl IntoIterator<Item = Value>) {
    in_parallel(objects, |object| async move {
        drop(post(cluster.client(), &object).await.unwrap());
    });
}

/// Leaves only the API server and the operator at work.
pub fn quieten(cluster: &Cluster) {
    cluster.stop(Component::Scheduler);
    cluster.stop(Component::ControllerManager);
}
