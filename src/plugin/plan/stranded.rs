//! Pods that some node would take today, and none after the change.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    model::{Manifest, Node, Resources},
    plugin::scene::Admitted,
    policy::{
        World,
        fit::{Tenant, obstacles},
    },
};

pub struct Stranded<'a> {
    world: &'a World,
    before: &'a [Node],
    /// Each answer can take a look at every node, so pods that are placed alike share one.
    answers: HashMap<(Resources, String), bool>,
}

impl<'a> Stranded<'a> {
    pub fn new(world: &'a World, before: &'a [Node]) -> Self {
        Self {
            world,
            before,
            answers: HashMap::new(),
        }
    }

    /// `admitted` is `pod` as it would be if it were created again.
    pub fn includes(&mut self, pod: &Value, admitted: &Admitted) -> bool {
        let again = &admitted.tenant;
        let requests = again.manifest.spec.requests();
        let wishes = [pod, &admitted.pod].map(|own| {
            ["tolerations", "nodeSelector", "affinity"].map(|field| &own["spec"][field])
        });
        let claims: Vec<_> = again.manifest.spec.claim_names().collect();
        let likeness = json!([again.key.namespace, claims, wishes]).to_string();
        let takes = |node: &Node, pod: &Tenant| {
            requests.fits_in(&node.allocatable) && obstacles(self.world, node, pod).is_empty()
        };
        let answer = self.answers.entry((requests.clone(), likeness));
        *answer.or_insert_with(|| {
            let as_it_is = Tenant {
                manifest: Manifest::deserialize(pod).unwrap_or_default(),
                ..again.clone()
            };
            !self.world.nodes.values().any(|node| takes(node, again))
                && self.before.iter().any(|node| takes(node, &as_it_is))
        })
    }
}
