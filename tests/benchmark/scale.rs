//! Kubernetes' own limits, and a tenth of them.

use std::{
    collections::HashSet,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::api::Patch;
use kube_condo::{
    cluster::resource::{GRANTS, NODES},
    sandbox::Component,
};
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{
    long_queue,
    measure::*,
    plugin,
    support::{cluster::*, objects::*},
};

const NODES_PER_POOL: u32 = 10;
const PODS_PER_NODE: u32 = 30;
const GPU_POD_EVERY: u32 = 6;
const REQUESTS: &str = "apiserver_request_total";

struct Site {
    cluster: Cluster,
    size: u32,
    /// The nodes that carry a pool's taint, from a watch.
    dedicated: Arc<Mutex<HashSet<String>>>,
    _watch: JoinSet<()>,
}

pub fn run() {
    let [small, large] = [500, 5000].map(|size| {
        println!(
            "-- {size} nodes, {} pools, {} pods",
            size / NODES_PER_POOL,
            size * PODS_PER_NODE
        );
        let site = Site::new(size);
        let time = site.dedicate();
        site.drift();
        site.rest();
        let memory = site.fill();
        plugin::ask(&site.cluster, size * PODS_PER_NODE);
        (time, memory)
    });
    at_most(
        "time to dedicate at 5,000 nodes, to that at 500",
        large.0 / small.0,
        "x",
        12.0,
    );
    at_most(
        "peak memory at 5,000 nodes, to that at 500",
        large.1 / small.1,
        "x",
        12.0,
    );
}

/// The largest site, with only those pods that have a GPU, and a long line.
pub fn run_with_backlog() {
    let site = Site::new(5000);
    site.grant("first");
    site.wait_for_dedicated(site.size);
    site.load(GPU_POD_EVERY);
    site.settle();
    long_queue::run(&site.cluster, site.size / NODES_PER_POOL);
}

fn name(index: u32) -> String {
    format!("node-{index}")
}

fn lab(node: u32) -> String {
    format!("lab-{}", node / NODES_PER_POOL)
}

impl Site {
    fn new(size: u32) -> Self {
        let cluster = Cluster::start("bench-scale", false);
        quieten(&cluster);
        let firsts = || (0..size).step_by(NODES_PER_POOL as usize);
        create_all(
            &cluster,
            firsts().map(|first| object("v1", "Namespace", "", &lab(first))),
        );
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        create_all(
            &cluster,
            (0..size).map(|index| {
                gpu_node(&name(index), 8)
                    .label("site", "lent")
                    .label(ZONE, "x")
                    .label("nvidia.com/gpu.product", "A100")
                    .with(ready.clone())
            }),
        );
        create_all(&cluster, firsts().map(|first| {
            pool(&lab(first), "gpus").spec(json!({"nodeNames": (first..first + NODES_PER_POOL).map(name).collect::<Vec<_>>()}))
        }));
        let (dedicated, mut watch) = (Arc::<Mutex<HashSet<_>>>::default(), JoinSet::new());
        let (mut events, seen) = (cluster.client().watch(NODES.all()), dedicated.clone());
        let follow = async move {
            while let Some(event) = events.next().await {
                if let Some(Event::Apply(raw) | Event::InitApply(raw)) = event {
                    let name = raw
                        .json()
                        .split("\"name\":\"")
                        .nth(1)
                        .unwrap()
                        .split('"')
                        .next()
                        .unwrap()
                        .to_owned();
                    let is_tainted = raw
                        .json()
                        .contains(r#""key":"kubecondo.io/pool","value":"lab-"#);
                    if is_tainted {
                        seen.lock().insert(name);
                    } else {
                        seen.lock().remove(&name);
                    }
                }
            }
        };
        watch.spawn_on(follow, RUNTIME.handle());
        Self {
            cluster,
            size,
            dedicated,
            _watch: watch,
        }
    }

    fn grant(&self, name: &str) {
        let labs: Vec<_> = (0..self.size)
            .step_by(NODES_PER_POOL as usize)
            .map(lab)
            .collect();
        self.cluster.create(&grant(name, &[], &[]).spec(json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"site": "lent"}}, "namespaces": labs})));
    }

    fn wait_for_dedicated(&self, count: u32) {
        // This is timed, and `until` asks too seldom for that.
        let began = Instant::now();
        while self.dedicated.lock().len() != count as usize {
            assert!(began.elapsed().as_secs() < 90, "the nodes are not marked");
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn settle(&self) {
        until("the operator is idle", || {
            let before = self.cluster.reconciles(&[]);
            thread::sleep(Duration::from_secs(1));
            self.cluster.reconciles(&[]) <= before
        });
    }

    fn requests(&self, labels: &[&str]) -> f64 {
        sample(&self.cluster.api_metrics(), REQUESTS, labels).unwrap_or_default()
    }

    fn patch_all(&self, subresource: &str, patch: &Value) {
        in_parallel(0..self.size, |index| async move {
            let patched = self
                .cluster
                .client()
                .patch::<IgnoredAny>(
                    NODES.named(&name(index)).subresource(subresource),
                    &Patch::Merge(patch.clone()),
                )
                .await;
            patched.unwrap();
        });
    }

    /// Returns the median time.
    fn dedicate(&self) -> f64 {
        let plain = json!({"metadata": {"labels": {"example.org/pool": "x"}}, "spec": {"taints": [{"key": "example.org/pool", "value": "x", "effect": "NoSchedule"}]}});
        let undo =
            json!({"metadata": {"labels": {"example.org/pool": null}}, "spec": {"taints": null}});
        let node_writes = || self.requests(&["resource=\"nodes\"", "verb=\"PATCH\""]);
        let (mut times, mut ratios, mut writes) = (Vec::new(), Vec::new(), 0.0_f64);
        for round in 0..3 {
            if round > 0 {
                self.cluster.delete(GRANTS.named("first"));
                self.wait_for_dedicated(0);
            }
            self.settle();
            let baseline = timed(|| self.patch_all("", &plain));
            self.patch_all("", &undo);
            self.settle();
            let before = node_writes();
            times.push(timed(|| {
                self.grant("first");
                self.wait_for_dedicated(self.size);
            }));
            ratios.push(times[round] / baseline);
            self.settle();
            writes = writes.max((node_writes() - before) / f64::from(self.size));
        }
        report("dedicating every node", median(&times), "s");
        at_most(
            "  to a plain loop of 8 patching clients",
            median(&ratios),
            "x",
            if self.size < 5000 { 1.5 } else { 1.2 },
        );
        at_most("  writes for each node", writes, "", 1.0);
        median(&times)
    }

    fn repair_time(&self, index: u32) -> f64 {
        let name = name(index * 7919 % self.size);
        timed(|| {
            self.cluster
                .patch(NODES.named(&name), json!({"spec": {"taints": null}}));
            while taints(&self.cluster.get(NODES.named(&name))).is_empty() {
                thread::sleep(Duration::from_millis(2));
            }
        })
    }

    fn drift(&self) {
        let calm: Vec<_> = (0..200).map(|index| self.repair_time(index)).collect();
        at_most("drift repair, p99", percentile(&calm, 99), "s", 1.0);
        // The record names the grant, so replacing the grant rewrites every node.
        let mut busy = Vec::new();
        for (old, new) in [
            ("first", "second"),
            ("second", "third"),
            ("third", "fourth"),
        ] {
            self.grant(new);
            self.cluster.delete(GRANTS.named(old));
            let last = (0..self.size).map(name).max().unwrap();
            while !self
                .cluster
                .get(NODES.named(&last))
                .to_string()
                .contains(new)
            {
                busy.push(self.repair_time(busy.len().try_into().unwrap()));
            }
            self.settle();
        }
        at_most(
            &format!(
                "  while every node is being rewritten ({} repairs)",
                busy.len()
            ),
            percentile(&busy, 99),
            "s",
            1.0,
        );
    }

    fn rest(&self) {
        let writes = || {
            // One scrape, or a Lease's renewal could count in one term and not in another.
            let metrics = self.cluster.api_metrics();
            let writes = |labels: &[&str]| {
                let count = |verb| {
                    let verb = format!("verb=\"{verb}\"");
                    sample(&metrics, REQUESTS, &[labels, &[&verb]].concat())
                };
                (["PATCH", "POST", "PUT", "DELETE", "APPLY"].into_iter())
                    .filter_map(count)
                    .sum::<f64>()
            };
            writes(&[])
                - writes(&["resource=\"leases\""])
                - writes(&["reports\""])
                - writes(&["resource=\"nodes\"", "subresource=\"status\""])
        };
        let (began, before) = (Instant::now(), (writes(), self.cluster.reconciles(&[])));
        while began.elapsed() < Duration::from_secs(10) {
            let beat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": jiff::Timestamp::now()});
            self.patch_all("status", &json!({"status": {"conditions": [beat]}}));
        }
        at_most(
            "settled, under 10 s of heartbeats: writes other than Leases and reports",
            writes() - before.0,
            "",
            0.0,
        );
        at_most(
            "  reconciles",
            self.cluster.reconciles(&[]) - before.1,
            "",
            0.0,
        );
    }

    /// Makes one in `every` of the pods.
    fn load(&self, every: u32) {
        let cluster = &self.cluster;
        // A third of each node's pods are guests, from four other labs. No two labs' pods are alike.
        let indices = (0..self.size * PODS_PER_NODE).step_by(every as usize);
        let pods = indices.map(|index| {
            let (node, slot) = (index / PODS_PER_NODE, index % PODS_PER_NODE);
            let tenant = if slot < 10 {
                (node + NODES_PER_POOL * (1 + slot % 4)) % self.size
            } else {
                node
            };
            let pod = pod(&lab(tenant), &format!("training-7d9f8b6c5d-{index}"))
                .node_name(&name(node))
                .cpu(&format!("{}m", 1 + tenant / NODES_PER_POOL + slot % 3));
            let pod = if slot % GPU_POD_EVERY == 0 {
                pod.gpus(1)
            } else {
                pod
            };
            if slot < 10 { pod.spot() } else { pod }
        });
        report("loading the pods", timed(|| create_all(cluster, pods)), "s");
    }

    /// Loads the pods, and returns the peak memory.
    fn fill(&self) -> f64 {
        let cluster = &self.cluster;
        self.load(1);
        self.settle();
        report("peak memory so far", peak_memory(cluster), "MiB");
        // A restarted API server has no history, so a watch that slept through a write has expired.
        cluster.signal(Component::Operator, Signal::STOP);
        cluster.create(&object("v1", "Namespace", "", "missed"));
        cluster.stop(Component::Apiserver);
        cluster.resume(Component::Apiserver);
        let patient = cluster.client().with_deadline(Duration::from_mins(5));
        until("it serves pods", || {
            block_on(post(&patient, &pod("kube-system", "marker"))).is_ok()
        });
        let pages = || self.requests(&["resource=\"pods\"", "verb=\"LIST\"", "code=\"200\""]);
        // The API server has listed the pods for itself by now.
        let (began, wanted) = (
            Instant::now(),
            pages() + f64::from(self.size * PODS_PER_NODE / 500),
        );
        let expiries = || {
            cluster
                .operator_log()
                .lines()
                .filter(|line| line.contains("watch pods") && line.contains("Expired"))
                .count()
        };
        let before = expiries();
        cluster.signal(Component::Operator, Signal::CONT);
        until("its watch has expired", || expiries() > before);
        while pages() < wanted
            || sample(&cluster.metrics(), "condo_cache_synced", &["pods"]) != Some(1.0)
        {
            assert!(
                began.elapsed() < Duration::from_mins(10),
                "it has not listed the pods again"
            );
            thread::sleep(Duration::from_millis(500));
        }
        report(
            "listing everything again",
            began.elapsed().as_secs_f64(),
            "s",
        );
        until("it leads", || {
            sample(&cluster.metrics(), "condo_leader", &[]) == Some(1.0)
        });
        self.settle();
        let scrapes: Vec<_> = (0..5).map(|_| timed(|| drop(cluster.metrics()))).collect();
        at_most(
            &format!(
                "the slowest of 5 scrapes, of {} lines",
                cluster.metrics().lines().count()
            ),
            percentile(&scrapes, 100),
            "s",
            1.0,
        );
        at_most(
            "peak memory, through the re-list and the scrapes",
            peak_memory(cluster),
            "MiB",
            100.0,
        );
        peak_memory(cluster)
    }
}
