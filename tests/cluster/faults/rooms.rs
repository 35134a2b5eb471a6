//! A node on which owners keep arriving that the scheduler cannot preempt for.

use kube::api::DeleteParams;
use kube_condo::cluster::Client;

use super::checker::{ENDS, GRANTED};
use crate::lab::*;

const NAMESPACE: &str = "kube-node-lease";

fn owner() -> Value {
    pod(NAMESPACE, "owner")
        .label(ENDS, "yes")
        .cpu("3")
        .spec(json!({"priorityClassName": "level"}))
        .tolerating(equal(POOL_TAINT, "kube-node-lease.room"))
        .on("room")
}

pub fn stage(lab: &Lab) {
    lab.join(&node("room").label(GRANTED, "yes"));
    lab.create(&priority_class("level", -100));
    lab.create(&grant("room", &["room"], &[NAMESPACE]));
    lab.ready(at(&lab.create(&pool(NAMESPACE, "room"))));
    let guests = pod("guest", "filler")
        .spot_class()
        .tolerating(exists(POOL_TAINT))
        .on("room")
        .cpu("1");
    lab.create(
        &guests
            .into_workload("Deployment")
            .spec(json!({"replicas": 6})),
    );
}

/// The owner ends once it has run, and comes again once guests have taken its place.
pub async fn step(client: &Client) {
    let owner = owner();
    match client.get::<Value>(at(&owner)).await {
        Ok(Some(stored)) if stored["spec"]["nodeName"].is_string() => {
            drop(client.delete(at(&owner), &DeleteParams::default()).await);
        }
        Ok(None) => {
            let on_node = client
                .list::<Value>(PODS.all().filtered("spec.nodeName=room"))
                .await;
            if on_node.is_ok_and(|pods| pods.len() == 4) {
                let _ = post(client, &owner).await;
            }
        }
        _ => {}
    }
}

pub fn converge(lab: &Lab) {
    until_after_restart("the last owner runs or has gone", || {
        let stored = lab.get(at(&owner()));
        stored.is_null() || stored["spec"]["nodeName"].is_string()
    });
    lab.wait_taints(
        "room",
        &["kubecondo.io/pool=kube-node-lease.room:NoSchedule"],
    );
}
