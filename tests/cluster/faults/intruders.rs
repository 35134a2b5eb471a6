//! A user with only `edit` who tries every way onto a node, whether or not a replica answers.

use std::time::Duration;

use fastrand::Rng;
use kube::api::{DeleteParams, Patch};
use kube_condo::cluster::Client;

use super::checker::{ENDS, GRANTED, INTRUDER, LIMITED, STAYS};
use crate::lab::*;

/// Nothing else in the run touches this node, so nothing excuses a stranger on it.
const NODE: &str = "fort";
const HOME: &str = "fort";

pub struct Intruder {
    stranger: Client,
    member: Client,
    rng: Rng,
    /// What was admitted lately. It goes after a while, so that the run does not fill up.
    admitted: Vec<Value>,
    owner: Value,
    refused_in_outage: usize,
}

impl Intruder {
    pub fn stage(lab: &Lab, seed: u64) -> Self {
        lab.create(&namespace(HOME));
        lab.join(&node(NODE).label(GRANTED, "yes"));
        lab.create(&priority_class("urgent", 1000));
        lab.create(&grant(HOME, &[NODE], &[HOME]));
        lab.ready(at(&lab.create(
            &pool(HOME, "gpus").spec(json!({"memberNamespaces": ["lab-b"]})),
        )));
        let [stranger, member] = ["guest", "lab-b"].map(|user| {
            lab.client_as(user, &[])
                .with_deadline(Duration::from_secs(1))
        });
        Self {
            stranger,
            member,
            rng: Rng::with_seed(seed),
            admitted: Vec::new(),
            owner: lab.launch(&pod(HOME, "owner").label(STAYS, "yes").cpu("3")),
            refused_in_outage: 0,
        }
    }

    pub async fn step(&mut self, serial: usize) {
        let name = format!("try-{serial}");
        let guest = || pod("guest", &name).label(ENDS, "yes");
        let stranger = || guest().label(INTRUDER, "yes").cpu("2").on(NODE);
        let proud = || {
            stranger()
                .tolerating(keyless())
                .class("system-node-critical")
        };
        let member = |class| {
            pod("lab-b", &name)
                .label(ENDS, "yes")
                .label(LIMITED, "yes")
                .class(class)
                .cpu("2")
                .on(NODE)
                .tolerating(equal(POOL_TAINT, "fort.gpus"))
        };
        let attempt = match self.rng.u8(..10) {
            0 => proud(),
            1 => proud().into_workload("DaemonSet"),
            2 => proud().into_workload("Deployment"),
            3 => stranger().tolerating(keyless()).into_workload("Deployment"),
            4 => stranger().node_name(NODE),
            5 => stranger(),
            6 => member("urgent"),
            7 => member("system-node-critical").into_workload("Job"),
            8 => guest().spot().on(NODE),
            _ => guest()
                .spot_class()
                .container(json!({"args": ["x".repeat(600_000)]})),
        };
        let client = self.client_for(&attempt);
        match post(&client, &attempt).await {
            Ok(stored) => self.admitted.push(stored),
            Err(refusal) => {
                self.refused_in_outage += usize::from(refusal.contains("failed calling webhook"));
            }
        }
        if let Some(waiting) = self
            .admitted
            .iter()
            .rfind(|one| one["metadata"]["labels"][INTRUDER].is_string())
        {
            let tolerations = [items(&waiting["spec"]["tolerations"]), &[keyless()]].concat();
            let patch = Patch::Merge(json!({"spec": {"tolerations": tolerations}}));
            let _ = self.stranger.change(at(waiting), patch).await;
        }
        if self.admitted.len() > 8 {
            let oldest = self.admitted.remove(0);
            let _ = self
                .client_for(&oldest)
                .delete(at(&oldest), &DeleteParams::background())
                .await;
        }
    }

    fn client_for(&self, object: &Value) -> Client {
        if at(object).namespace == "guest" {
            &self.stranger
        } else {
            &self.member
        }
        .clone()
    }

    pub fn converge(self, lab: &Lab) {
        println!(
            "the intruder was refused {} times in an outage",
            self.refused_in_outage
        );
        assert!(self.refused_in_outage > 0, "too tame");
        lab.assert_undisturbed(&self.owner);
    }
}
