//! Plays a day's jobs as pods. A guest that is preempted starts again from the beginning.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::api::DeleteParams;
use kube_condo::cluster::{Client, resource::PODS};
use kube_runtime::watcher::Event;
use serde_json::Value;

use super::workload::{HOURS, Job, Kind, arrivals, hog_job};
use crate::support::{cluster::post, objects::*};

/// One hour of the site's takes ten seconds.
pub const COMPRESSION: f64 = 360.0;
/// How many of the hog's jobs are pending at any time.
const HOG_PENDING: usize = 24;

#[derive(Default)]
pub struct Outcome {
    pub busy_gpu_hours: f64,
    pub guest_gpu_hours: f64,
    pub lost_gpu_hours: f64,
    /// All the time that each job was pending. One that never ran counts until the end.
    pub owner_waits: Vec<f64>,
    pub light_waits: Vec<f64>,
}

struct Attempt {
    job: Job,
    waited: f64,
    created: f64,
    started: Option<f64>,
    is_guest: bool,
}

struct Player<'a> {
    client: &'a Client,
    owners_borrow: bool,
    attempts: HashMap<String, Attempt>,
    serial: usize,
    outcome: &'a mut Outcome,
}

pub async fn play(client: &Client, seed: u64, owners_borrow: bool, outcome: &mut Outcome) {
    let mut events = client.watch(PODS.all());
    while !matches!(events.next().await, Some(Some(Event::InitDone))) {}
    let mut player = Player {
        client,
        owners_borrow,
        attempts: HashMap::new(),
        serial: 0,
        outcome,
    };
    let (mut jobs, mut rng) = (
        arrivals(seed).into_iter().peekable(),
        fastrand::Rng::with_seed(seed),
    );
    let (began, mut ticks) = (
        Instant::now(),
        tokio::time::interval(Duration::from_millis(50)),
    );
    let clock = || began.elapsed().as_secs_f64() * COMPRESSION / 3600.0;
    while clock() < HOURS {
        tokio::select! {
            biased;
            Some(Some(event)) = events.next() => {
                let is_gone = matches!(event, Event::Delete(_));
                if let Event::Apply(raw) | Event::Delete(raw) = event {
                    player.see(&serde_json::from_str(raw.json()).unwrap(), is_gone, clock()).await;
                }
            }
            _ = ticks.tick() => {
                player.finish_due(clock()).await;
                while let Some(job) = jobs.next_if(|job| job.arrival <= clock()) {
                    player.submit(job, 0.0, clock()).await;
                }
                let hogs = player.attempts.values().filter(|attempt| attempt.job.kind == Kind::Hog && attempt.started.is_none()).count();
                for _ in (hogs..HOG_PENDING).take(2) {
                    player.submit(hog_job(&mut rng, clock()), 0.0, clock()).await;
                }
            }
        }
    }
    for name in player.attempts.keys().cloned().collect::<Vec<_>>() {
        player.finish(&name, HOURS).await;
    }
}

impl Player<'_> {
    async fn submit(&mut self, job: Job, waited: f64, now: f64) {
        self.serial += 1;
        let name = format!("job-{}", self.serial);
        let plain = pod(job.namespace, &name)
            .cpu(&(job.gpus * 4).to_string())
            .gpus(job.gpus)
            .grace(0);
        let pod = match job.kind {
            Kind::Owner if self.owners_borrow => plain.label("kubecondo.io/affinity", "borrow"),
            Kind::Owner => plain,
            Kind::LightGuest | Kind::Hog => plain.spot(),
        };
        post(self.client, &pod).await.unwrap();
        self.attempts.insert(
            name,
            Attempt {
                job,
                waited,
                created: now,
                started: None,
                is_guest: job.kind != Kind::Owner,
            },
        );
    }

    async fn see(&mut self, pod: &Value, is_gone: bool, now: f64) {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let Some(attempt) = self.attempts.get_mut(name) else {
            return;
        };
        if let Some(node) = pod["spec"]["nodeName"].as_str() {
            attempt.is_guest |= !node.starts_with(attempt.job.namespace);
            attempt.started.get_or_insert(now);
        }
        if is_gone {
            let (job, waited, ran) = self.close(name, now);
            self.outcome.lost_gpu_hours += ran;
            self.submit(job, waited, now).await;
        }
    }

    /// Returns its job, how long that has waited in all, and the GPU-hours of this attempt.
    fn close(&mut self, name: &str, now: f64) -> (Job, f64, f64) {
        let Attempt {
            job,
            waited,
            created,
            started,
            is_guest,
        } = self.attempts.remove(name).unwrap();
        let ran = (now - started.unwrap_or(now)).max(0.0) * f64::from(job.gpus);
        self.outcome.busy_gpu_hours += ran;
        self.outcome.guest_gpu_hours += if is_guest { ran } else { 0.0 };
        (
            job,
            waited + (started.unwrap_or(now) - created).max(0.0),
            ran,
        )
    }

    async fn finish_due(&mut self, now: f64) {
        let is_due = |attempt: &Attempt| {
            attempt
                .started
                .is_some_and(|started| started + attempt.job.hours <= now)
        };
        let due: Vec<_> = (self.attempts.iter().filter(|(_, attempt)| is_due(attempt)))
            .map(|(name, _)| name.clone())
            .collect();
        for name in due {
            self.finish(&name, now).await;
        }
    }

    async fn finish(&mut self, name: &str, now: f64) {
        let (job, waited, _) = self.close(name, now);
        match job.kind {
            Kind::Owner => self.outcome.owner_waits.push(waited),
            Kind::LightGuest => self.outcome.light_waits.push(waited),
            Kind::Hog => {}
        }
        // It may have been preempted just now.
        let _ = self
            .client
            .delete(PODS.at(job.namespace, name), &DeleteParams::default())
            .await;
    }
}
