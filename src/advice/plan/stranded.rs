//! Pods that some node would take today, and none after the change.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    advice::preview::{Admitted, Proposal},
    model::Pod,
    policy::{
        World,
        placement::{Likeness, could_run_on},
    },
};

pub struct Stranded {
    /// The cluster as it is, without its pods.
    pub before: World,
    /// Each answer can take a look at every node, so pods that are placed alike share one.
    answers: HashMap<[Likeness; 2], bool>,
}

impl Stranded {
    pub fn new(before: World) -> Self {
        Self {
            before,
            answers: HashMap::new(),
        }
    }

    /// `admitted` is `pod` as it would be if it were created again in `world`.
    pub fn includes(&mut self, world: &World, pod: &Value, admitted: &Admitted) -> bool {
        let (again, Ok(present)) = (&admitted.pod, Pod::deserialize(pod)) else {
            return false;
        };
        let answer = self
            .answers
            .entry([again, &present].map(|pod| Likeness::of(world, pod)));
        *answer.or_insert_with(|| {
            !has_a_node(world, world, again) && has_a_node(world, &self.before, &present)
        })
    }

    /// Whether a pod that has not been made would be stranded.
    pub fn includes_next(&self, world: &World, pod: Proposal<'_>, now: Timestamp) -> bool {
        let is_placed = |when: &World| {
            let admitted = pod.admit(when, now).ok()?;
            (admitted.decision.faults.is_empty()).then(|| has_a_node(world, when, &admitted.pod))
        };
        is_placed(world) == Some(false) && is_placed(&self.before) == Some(true)
    }
}

/// Whether a node of `when` would take the pod. Only `world` has the volumes and claims of the files.
fn has_a_node(world: &World, when: &World, pod: &Pod) -> bool {
    (when.nodes.values()).any(|node| could_run_on(world, node, pod))
}
