//! Pods that some node would take today, and none after the change.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    model::{Node, Pod, Resources},
    policy::{
        World,
        fit::{is_large_enough, lasting_obstacles},
    },
    view::preview::Admitted,
};

pub struct Stranded {
    pub nodes_before: Vec<Arc<Node>>,
    /// Each answer can take a look at every node, so pods that are placed alike share one.
    answers: HashMap<(Resources, String), bool>,
}

impl Stranded {
    pub fn new(nodes_before: Vec<Arc<Node>>) -> Self {
        Self {
            nodes_before,
            answers: HashMap::new(),
        }
    }

    /// `admitted` is `pod` as it would be if it were created again in `world`.
    pub fn includes(&mut self, world: &World, pod: &Value, admitted: &Admitted) -> bool {
        let again = &admitted.pod;
        let constraints = [pod, &admitted.json].map(|pod| {
            ["tolerations", "nodeSelector", "affinity"].map(|field| &pod["spec"][field])
        });
        let claims = (again.scheduling.as_ref()).map(|scheduling| &scheduling.volume_claims);
        let placement = json!([
            again.key.namespace,
            claims,
            constraints,
            again.node,
            pod["spec"]["resourceClaims"]
        ])
        .to_string();
        let takes = |node: &Node, pod: &Pod| {
            // Most nodes are other groups', and this rules them out much faster than the full check.
            let is_repelled = pod.node.is_none()
                && (node.taints.iter()).any(|taint| taint.repels(&pod.spec.tolerations));
            !is_repelled
                && is_large_enough(world, node, pod)
                && lasting_obstacles(world, node, pod).is_empty()
        };
        let has_a_node_today = |pod: Pod| self.nodes_before.iter().any(|node| takes(node, &pod));
        let answer = self.answers.entry((again.spec.requests.clone(), placement));
        *answer.or_insert_with(|| {
            !world.nodes.values().any(|node| takes(node, again))
                && Pod::deserialize(pod).is_ok_and(has_a_node_today)
        })
    }
}
