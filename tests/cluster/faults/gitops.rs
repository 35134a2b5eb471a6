//! A GitOps tool that prunes and restores, a kubelet that registers again, and a pool that is edited
//! without pause and would gladly take whatever node came free.

use fastrand::Rng;
use kube::api::{DeleteParams, Patch};
use kube_condo::cluster::Client;

use super::checker::{GRANTED, HELD_BY, LEAST_NOTICE, STAYS};
use crate::lab::*;

/// Longer than anything here stays deleted, even through a restart of the API server.
pub const RELEASE_DELAY: u32 = 120;
const NOISY_NODES: usize = 20;

fn held(name: &str) -> Value {
    node(name)
        .label(GRANTED, "yes")
        .label(HELD_BY, "friend.kept")
        .label("rack", "1")
}

fn restorable() -> [Value; 3] {
    let by_rack = json!({"nodeNames": null, "nodeSelector": {"matchLabels": {"rack": "1"}}});
    let named = json!({"nodeNames": ["kept", "again"], "effect": "NoExecute"});
    [
        grant("rack", &[], &["friend", "default"]).spec(by_rack),
        pool("friend", "kept").spec(named),
        held("again"),
    ]
}

/// Returns a pod that has to outlive the run.
pub fn stage(lab: &Lab) -> Value {
    let [grant, kept, again] = restorable();
    lab.create(&grant);
    lab.create(&kept);
    lab.catch_up();
    lab.join(&held("kept"));
    lab.join(&again);
    lab.ready(at(&kept));
    lab.create(
        &pool("default", "noisy")
            .spec(json!({"effect": "NoExecute", "eviction": {"tolerationSeconds": LEAST_NOTICE}})),
    );
    for index in 0..NOISY_NODES {
        lab.create(&node(&format!("noisy-{index}")).label("rack", "1"));
    }
    lab.launch(
        &pod("friend", "week-long")
            .label(STAYS, "yes")
            .label(HELD_BY, "friend.kept")
            .on("kept"),
    )
}

/// Puts back whatever is missing, and then may delete one thing.
pub async fn step(client: &Client, rng: &mut Rng) {
    let policy = if rng.bool() { "Allow" } else { "Deny" };
    let flip = Patch::Merge(json!({"spec": {"spot": {"policy": policy}}}));
    let _ = client
        .patch::<Value>(POOLS.at("default", "noisy"), &flip)
        .await;
    let objects = restorable();
    for object in &objects {
        let _ = post(client, object).await;
    }
    if let Some(object) = objects.get(rng.usize(..4))
        && leaves_a_trace(client, object).await
    {
        let _ = client.delete(at(object), &DeleteParams::default()).await;
    }
}

/// With the pool gone and the node bare, nothing could tell a new replica whose the node was.
async fn leaves_a_trace(client: &Client, doomed: &Value) -> bool {
    let [_, pool, node] = restorable();
    let stored = async |object| client.get::<Value>(at(object)).await.ok().flatten();
    if *doomed == pool {
        (stored(&node).await).is_some_and(|node| taints(&node).concat().contains(POOL_TAINT))
    } else {
        *doomed != node || stored(&pool).await.is_some()
    }
}

pub fn converge(lab: &Lab) {
    for object in restorable() {
        let _ = lab.try_create(&object);
    }
    let noisy = lab.edit(
        POOLS.at("default", "noisy"),
        json!({"spot": {"policy": "Allow"}}),
    );
    assert_eq!(noisy["status"]["nodeCount"], NOISY_NODES);
    let kept = POOLS.at("friend", "kept");
    lab.wait(kept, "has both its nodes", |pool| {
        pool["status"]["nodes"] == json!(["again", "kept"])
    });
    lab.ready(kept);
}
