//! People at work on a cluster that keeps failing, so any of their requests may fail too.

use fastrand::Rng;
use kube::api::{DeleteParams, Patch};
use kube_condo::cluster::Client;

use super::checker::{DRIFT, GRANTED, LEAST_NOTICE, STAYS};
use crate::{lab::*, random::pick};

pub struct Churn {
    pub client: Client,
    pub rng: Rng,
    /// The pods that have to be there at the end.
    pub keepers: Vec<Value>,
    /// The nodes and keys of foreign marks that were written.
    pub marks: Vec<(&'static str, String)>,
}

impl Churn {
    /// `lab-a`'s pool comes and goes, and `lab-b`'s taints drift. Both at once would make
    /// trespassers of owners, by right.
    pub async fn step(&mut self, serial: usize) {
        let name = format!("p{serial}");
        let (lab, node) = pick(&mut self.rng, &[("lab-a", "a"), ("lab-b", "b")]);
        match self.rng.u8(..16) {
            0 => self.keep(pod(lab, &name).on(node)).await,
            1 => self.keep(pod("guest", &name).on("shared")).await,
            2 => {
                self.keep(pod("openshift-dns", &name).tolerating(keyless()).on(node))
                    .await;
            }
            3 | 4 => {
                self.create(&pod("guest", &name).spot_class().on(node))
                    .await;
            }
            5 => {
                self.create(&pod("guest", &name).on(if node == "a" { "loan" } else { "b" }))
                    .await;
            }
            6..=9 => {
                let spec = match self.rng.u8(..4) {
                    0 => json!({"effect": pick(&mut self.rng, &["NoSchedule", "NoExecute"])}),
                    1 => {
                        json!({"spot": {"policy": pick(&mut self.rng, &["Allow", "Allow", "Deny"])}})
                    }
                    2 => {
                        json!({"eviction": {"tolerationSeconds": LEAST_NOTICE + self.rng.i64(0..6)}})
                    }
                    _ => json!({"labels": {"example.org/serial": name}}),
                };
                self.patch(POOLS.at(lab, "gpus"), json!({"spec": spec}))
                    .await;
            }
            10 => {
                if post(&self.client, &lab_pool("lab-a")).await.is_err() && self.rng.bool() {
                    self.delete(pool_a()).await;
                }
            }
            11 => {
                let nodes = if self.rng.bool() {
                    json!(["b", "loan"])
                } else {
                    json!(["b"])
                };
                self.patch(GRANTS.named("lab-b"), json!({"spec": {"nodeNames": nodes}}))
                    .await;
            }
            12 => {
                if post(&self.client, &joiner()).await.is_err() {
                    self.delete(NODES.named("joiner")).await;
                }
            }
            13 => self
                .rewrite("b", json!({}).annotate(DRIFT, &name), |taints| {
                    taints.retain(|taint| taint["key"] != POOL_TAINT);
                })
                .await
                .map_or((), drop),
            _ => {
                let key = format!("foreign-{serial}");
                let taint = json!({"key": key, "effect": "PreferNoSchedule"});
                if self
                    .rewrite(node, json!({}).label(&key, "x"), |taints| {
                        taints.push(taint);
                    })
                    .await
                    .is_some()
                {
                    self.marks.push((node, key));
                }
            }
        }
    }

    async fn keep(&mut self, pod: Value) {
        self.keepers
            .extend(post(&self.client, &pod.label(STAYS, "yes").cpu("1m")).await);
    }

    async fn create(&self, pod: &Value) {
        let _ = post(&self.client, &pod.clone().cpu("1m")).await;
    }

    async fn patch(&self, target: Target<'_>, patch: Value) -> Option<Value> {
        self.client.patch(target, &Patch::Merge(patch)).await.ok()
    }

    async fn delete(&self, target: Target<'_>) {
        let _ = self.client.delete(target, &DeleteParams::default()).await;
    }

    async fn rewrite(
        &self,
        name: &str,
        patch: Value,
        edit: impl FnOnce(&mut Vec<Value>),
    ) -> Option<Value> {
        let node: Value = self.client.get(NODES.named(name)).await.ok()??;
        let mut taints = items(&node["spec"]["taints"]).to_vec();
        edit(&mut taints);
        let locked = json!({"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}});
        self.patch(NODES.named(name), patch.with(locked)).await
    }
}

pub fn lab_pool(namespace: &str) -> Value {
    pool(namespace, "gpus").spec(json!({"eviction": {"tolerationSeconds": LEAST_NOTICE}}))
}

pub fn joiner() -> Value {
    node("joiner").label(GRANTED, "yes")
}
