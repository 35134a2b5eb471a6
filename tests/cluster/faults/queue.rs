//! A pool whose owners come through the queue, alone and in gangs, and keep finding guests there.

use std::thread;

use fastrand::Rng;
use kube::api::DeleteParams;
use kube_condo::cluster::Client;

use super::checker::{ENDS, GRANTED};
use crate::lab::*;

const HOME: &str = "line";
const MOST_PODS: usize = 12;

pub struct Crowd {
    rng: Rng,
    /// The pods that have yet to be made. One of a gang may be refused in an outage.
    unsent: Vec<Value>,
    /// The pods as they were last listed.
    present: Vec<Value>,
    served: usize,
}

impl Drop for Crowd {
    fn drop(&mut self) {
        for pod in self.present.iter().filter(|_| thread::panicking()) {
            let (name, node) = (&pod["metadata"]["name"], &pod["spec"]["nodeName"]);
            println!("{name} is left, on {node}: {}", pod["status"]);
        }
    }
}

impl Crowd {
    pub fn stage(lab: &Lab, seed: u64) -> Self {
        lab.create(&namespace(HOME));
        for name in ["line-0", "line-1"] {
            lab.join(&gpu_node(name, 4).label(GRANTED, "yes"));
        }
        lab.create(&grant(HOME, &["line-0", "line-1"], &[HOME]));
        lab.ready(at(&lab.create(
            &pool(HOME, "gpus").spec(json!({"queue": {"holdAfterSeconds": 5}})),
        )));
        let guests = pod("guest", "queue-filler")
            .spot()
            .gpus(1)
            .into_workload("Deployment");
        lab.pods_of(&lab.create(&guests.spec(json!({"replicas": 6}))), 6);
        Self {
            rng: Rng::with_seed(seed),
            unsent: Vec::new(),
            present: Vec::new(),
            served: 0,
        }
    }

    pub async fn step(&mut self, client: &Client, serial: usize) {
        let Some(present) = self.end_some(client).await else {
            return;
        };
        while present + self.unsent.len() < MOST_PODS {
            let (size, gpus) = (self.rng.usize(1..=2), self.rng.u32(1..=4));
            let gang = format!("q{serial}-{}", self.unsent.len());
            let member = |index| {
                pod(HOME, &format!("{gang}-{index}"))
                    .gpus(gpus)
                    .gang(&gang, size)
            };
            self.unsent.extend((0..size).map(|index| {
                member(index)
                    .label("kubecondo.io/affinity", "overflow")
                    .label(ENDS, "yes")
            }));
        }
        self.send(client).await;
    }

    async fn send(&mut self, client: &Client) {
        while let Some(pod) = self.unsent.last() {
            match post(client, pod).await {
                Err(refusal) if !refusal.contains("already exists") => return,
                _ => self.unsent.pop(),
            };
        }
    }

    /// Ends one gang that runs whole. Returns how many pods there were.
    async fn end_some(&mut self, client: &Client) -> Option<usize> {
        let pods = client.list::<Value>(PODS.within(HOME)).await.ok()?;
        // A create that got no answer may have been carried out. Sent again after its gang has ended, it would wait alone for ever.
        (self.unsent).retain(|unsent| {
            (pods.iter()).all(|pod| pod["metadata"]["name"] != unsent["metadata"]["name"])
        });
        let gang_of = |pod: &Value| pod["metadata"]["labels"]["kubecondo.io/gang"].clone();
        let runs = |gang: &Value| {
            (pods.iter().filter(|pod| gang_of(pod) == *gang))
                .all(|pod| pod["spec"]["nodeName"].is_string())
        };
        let ending = pods.iter().map(gang_of).find(runs);
        for pod in pods.iter().filter(|pod| Some(gang_of(pod)) == ending) {
            let deleted = client
                .delete(
                    PODS.at(HOME, text(&pod["metadata"]["name"])),
                    &DeleteParams::default().grace_period(0),
                )
                .await;
            self.served += usize::from(deleted.is_ok());
        }
        self.present = pods;
        Some(self.present.len())
    }

    pub fn converge(mut self, lab: &Lab) {
        until_after_restart("every queued pod has run", || {
            block_on(self.send(lab.client()));
            block_on(self.end_some(lab.client())) == Some(0) && self.unsent.is_empty()
        });
        println!("{} pods came through the queue", self.served);
        assert!(self.served > 5, "too tame");
        for name in ["line-0", "line-1"] {
            lab.wait_taints(name, &["kubecondo.io/pool=line.gpus:NoSchedule"]);
        }
    }
}
