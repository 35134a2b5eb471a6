//! A slice of the history, both simulated and played through the real operator and scheduler.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures::StreamExt;
use itertools::Itertools;
use kube::api::DeleteParams;
use kube_condo::{
    cluster::{Client, resource::PODS},
    replay::{Group, History, Job, Options, Policy, play},
    sandbox::{Component, text},
};
use kube_runtime::watcher::Event;
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const JOBS: usize = 300;
const LONGEST_JOB: u32 = 3 * 3600;
const LONGEST_SLICE: i64 = 10 * 3600;
/// Each lab has one in so many of its nodes, so that a few hundred jobs have to wait.
const SHRINK: usize = 16;
/// One hour of the site's takes 15 seconds.
const COMPRESSION: u32 = 240;

/// Of the short stretches of short jobs, the one with the most GPU time in the groups after the busiest.
fn slice_of(whole: &History) -> Option<History> {
    let shrunk = |group: &Group| Group {
        name: group.name.clone(),
        nodes: group.nodes.iter().copied().step_by(SHRINK).collect(),
    };
    let mut slice = History {
        groups: whole.groups.iter().map(shrunk).collect(),
        jobs: Vec::new(),
    };
    let fits = |job: &&Job| job.gpus <= slice.groups[job.group].gpus().max(1);
    let short = (whole.jobs.iter().filter(fits)).filter(|job| job.duration <= LONGEST_JOB);
    let short = short.copied().collect_vec();
    let variety = |jobs: &&[Job]| {
        let work = jobs.iter().map(|job| (job.group, job.gpus * job.duration));
        let sums = work.into_grouping_map().sum().into_values();
        sums.sorted().rev().skip(1).sum::<u32>()
    };
    let stretches = short.chunks_exact(JOBS);
    let best = (stretches.filter(|jobs| jobs[JOBS - 1].submit - jobs[0].submit <= LONGEST_SLICE))
        .max_by_key(variety)?;
    let moved = |job: &Job| Job {
        submit: job.submit - best[0].submit,
        time_limit: None,
        ..*job
    };
    slice.jobs = best.iter().map(moved).collect();
    Some(slice)
}

/// The defaults that are lengths of time are shortened like the jobs.
fn site(slice: &History) -> Cluster {
    let cluster = Cluster::start("bench-trace", true);
    let values = format!(
        "queue.enabled=true,ownerClasses.enabled=true,earnedSpot.enabled=true,earnedSpot.minRunSeconds={}",
        600 / COMPRESSION
    );
    block_on(cluster.sandbox.set_values(&[values])).unwrap();
    for (index, group) in slice.groups.iter().enumerate() {
        let lab = format!("g{index}");
        cluster.create(&namespace(&lab));
        let names = (0..group.nodes.len())
            .map(|number| format!("{lab}-{number}"))
            .collect_vec();
        for (name, gpus) in names.iter().zip(&group.nodes) {
            cluster.join(&gpu_node(name, *gpus));
        }
        if group.is_owner() {
            cluster.create(&grant(&lab, &[], &[&lab]).spec(json!({"nodeNames": names})));
            let terms = json!({"eviction": {"tolerationSeconds": 300 / COMPRESSION}, "queue": {"holdAfterSeconds": 14_400 / COMPRESSION}});
            cluster.wait_owner_classes(at(
                &cluster.ready(at(&cluster.create(&pool(&lab, "gpus").spec(terms))))
            ));
        }
    }
    // The player stands in for the Job controller, whose back-off cannot be shortened.
    cluster.stop(Component::ControllerManager);
    cluster
}

struct Attempt {
    number: usize,
    pods: Vec<Value>,
    bound: HashSet<String>,
    ends: Option<f64>,
}

struct Player<'a> {
    client: &'a Client,
    slice: &'a History,
    attempts: HashMap<String, Attempt>,
    serial: usize,
}

impl Player<'_> {
    async fn submit(&mut self, number: usize) {
        self.serial += 1;
        let (job, name) = (&self.slice.jobs[number], format!("attempt-{}", self.serial));
        let shape = self.slice.shape(job.group, job.gpus).unwrap();
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": format!("job-{number}"), "uid": name, "controller": true});
        let metadata = json!({"ownerReferences": [owner], "annotations": {"kubecondo.io/user": format!("u{}", job.user)}});
        let mut pods = Vec::new();
        for index in 0..shape.pods {
            let plain = pod(&format!("g{}", job.group), &format!("{name}-{index}"))
                .gpus(shape.gpus_each)
                .grace(0);
            let mut pod = plain
                .label("app", &name)
                .with(json!({"metadata": metadata}));
            if shape.pods > 1 {
                pod = pod.label("kubecondo.io/gang-size", &shape.pods.to_string());
            }
            let pod = if self.slice.groups[job.group].is_owner() {
                pod.label("kubecondo.io/affinity", "borrow")
            } else {
                pod.spot()
            };
            pods.push(post(self.client, &pod).await.unwrap());
        }
        let attempt = Attempt {
            number,
            pods,
            bound: HashSet::new(),
            ends: None,
        };
        self.attempts.insert(name, attempt);
    }

    /// Returns the number of its job.
    async fn close(&mut self, name: &str) -> usize {
        let attempt = self.attempts.remove(name).unwrap();
        for pod in &attempt.pods {
            // It may have been evicted.
            let _ = self.client.delete(at(pod), &DeleteParams::default()).await;
        }
        attempt.number
    }

    async fn see(&mut self, pod: &Value, is_gone: bool, now: f64) {
        let name = text(&pod["metadata"]["labels"]["app"]);
        let Some(attempt) = self.attempts.get_mut(name) else {
            return;
        };
        if is_gone {
            let number = self.close(name).await;
            return self.submit(number).await;
        } else if pod["spec"]["nodeName"].is_string() {
            attempt
                .bound
                .insert(text(&pod["metadata"]["name"]).to_owned());
        }
        if attempt.bound.len() == attempt.pods.len() {
            (attempt.ends).get_or_insert(now + f64::from(self.slice.jobs[attempt.number].duration));
        }
    }
}

fn submitted(job: &Job) -> f64 {
    u32::try_from(job.submit).unwrap().into()
}

/// Each job's delay, in the site's hours.
async fn play_for_real(client: &Client, slice: &History) -> HashMap<usize, f64> {
    let mut events = client.watch(PODS.all());
    while !matches!(events.next().await, Some(Some(Event::InitDone))) {}
    let mut player = Player {
        client,
        slice,
        attempts: HashMap::new(),
        serial: 0,
    };
    let (mut arrivals, mut delays) = (slice.jobs.iter().enumerate().peekable(), HashMap::new());
    let (began, mut ticks) = (
        Instant::now(),
        tokio::time::interval(Duration::from_millis(10)),
    );
    let clock = || began.elapsed().as_secs_f64() * f64::from(COMPRESSION);
    while delays.len() < slice.jobs.len() {
        assert!(
            began.elapsed() < Duration::from_mins(30),
            "some jobs do not end"
        );
        tokio::select! {
            biased;
            Some(Some(event)) = events.next() => {
                let is_gone = matches!(event, Event::Delete(_));
                if let Event::Apply(raw) | Event::Delete(raw) = event {
                    player.see(&serde_json::from_str(raw.json()).unwrap(), is_gone, clock()).await;
                }
            }
            _ = ticks.tick() => {
                let due = player.attempts.iter().filter_map(|(name, one)| Some((name.clone(), one.ends.filter(|end| *end <= clock())?)));
                for (name, end) in due.collect_vec() {
                    let number = player.close(&name).await;
                    let job = &slice.jobs[number];
                    delays.insert(number, (end - submitted(job) - f64::from(job.duration)) / 3600.0);
                }
                if let Some((number, _)) = arrivals.next_if(|(_, job)| submitted(job) <= clock()) {
                    player.submit(number).await;
                }
            }
        }
    }
    delays
}

pub fn compare(whole: &History) {
    let Some(slice) = slice_of(whole) else {
        return println!(
            "not played on a cluster: the history has no {JOBS} short jobs within 10 hours"
        );
    };
    let simulated = play(&slice, Policy::Borrow, Options::default(), |_| ()).unwrap();
    let real = block_on(play_for_real(site(&slice).client(), &slice));
    let (mut sums, mut count) = ([0.0; 2], 0.0);
    for (who, is_owner, delays) in [
        ("owners", true, simulated.owners),
        ("guests", false, simulated.guests),
    ] {
        let theirs = (real.iter())
            .filter(|(number, _)| slice.groups[slice.jobs[**number].group].is_owner() == is_owner);
        let (sum, jobs) = theirs.fold((0.0, 0.0), |(sum, jobs), (_, delay)| {
            (sum + delay, jobs + 1.0)
        });
        let mean = delays.mean_delay_hours.unwrap_or_default();
        report(
            &format!("a slice's {jobs} jobs of {who}: the mean delay, simulated"),
            mean,
            "h",
        );
        report("  on the cluster", sum / jobs, "h");
        (sums, count) = ([sums[0] + mean * jobs, sums[1] + sum], count + jobs);
    }
    at_most(
        &format!("the difference in the mean of all {count}"),
        (sums[0] / sums[1] - 1.0).abs() * 100.0,
        "%",
        15.0,
    );
}
