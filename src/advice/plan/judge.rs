//! What would become of each pod if it were made again. Judging a pod is slow, and most are like
//! many others, so verdicts are shared.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Finding, Item, stranded::Stranded};
use crate::{
    advice::preview::Proposal,
    api::keys::{CLOSED_TAINT, POOL_TAINT},
    model::{Manifest, json::items},
    policy::{World, admission::Refusal},
};

#[derive(Clone)]
pub enum Verdict {
    Refused(Refusal),
    /// Where an `Overflow` pod goes can be told only once every pod is in.
    Deferred(u64),
    /// Whether it would be stranded is worked out only if that matters.
    Admitted {
        is_stranded: Option<bool>,
    },
}

pub struct Judge {
    stranded: Stranded,
    /// As JSON, by the UID of the workload that makes pods from them.
    templates: HashMap<String, String>,
    /// As JSON, the next pod of each workload that has none, by the workload's id.
    idle: BTreeMap<String, String>,
    verdicts: HashMap<u64, Verdict>,
    /// One pod of each kind, and the findings for all like it, should it be stranded.
    deferred: BTreeMap<u64, (String, Vec<Item>)>,
    hasher: RandomState,
    now: Timestamp,
}

impl Judge {
    pub fn new(before: World, now: Timestamp) -> Self {
        Self {
            stranded: Stranded::new(before),
            idle: BTreeMap::new(),
            templates: HashMap::new(),
            verdicts: HashMap::new(),
            deferred: BTreeMap::new(),
            hasher: RandomState::new(),
            now,
        }
    }

    pub fn before(&self) -> &World {
        &self.stranded.before
    }

    /// Its next pod is judged at the end, unless a pod turns up that can be judged in its place.
    pub fn expect_pod(&mut self, id: String, workload: Proposal<'_>) {
        let (key, template) = (workload.key(), workload.pod());
        let labels = template["metadata"]
            .get("labels")
            .cloned()
            .unwrap_or(json!({}));
        let metadata = json!({"namespace": key.namespace, "name": key.name, "labels": labels});
        let pod = json!({"metadata": metadata, "spec": template["spec"]});
        self.idle.insert(id, pod.to_string());
    }

    pub fn see_pod_of(&mut self, id: &str) {
        self.idle.remove(id);
    }

    pub fn learn_template(&mut self, workload: Proposal<'_>) {
        let uid = workload.object["metadata"]["uid"].as_str();
        if let Some(uid) = uid.filter(|_| workload.object["spec"]["replicas"] != 0) {
            self.templates
                .insert(uid.to_owned(), workload.pod().to_string());
        }
    }

    /// `manifest` is what `json` holds. `is_affected` is whether it could be stranded at all.
    pub fn verdict(
        &mut self,
        world: &World,
        namespace: &str,
        mut manifest: Manifest,
        json: &str,
        is_affected: bool,
    ) -> Verdict {
        manifest.spec.node_name.clear();
        let owner = manifest
            .metadata
            .owner_references
            .first()
            .map(|owner| &owner.uid);
        // `Debug` covers all that admission and the model of the scheduler read, and whatever they come to read.
        let likeness = format!(
            "{:?}",
            (namespace, owner, &manifest.metadata.labels, &manifest.spec)
        );
        let hash = self.hasher.hash_one(likeness);
        match self.verdicts.get(&hash) {
            Some(known)
                if !is_affected || !matches!(known, Verdict::Admitted { is_stranded: None }) =>
            {
                known.clone()
            }
            _ => {
                let verdict = self.judge(world, json, is_affected, Some(hash));
                self.verdicts.insert(hash, verdict.clone());
                verdict
            }
        }
    }

    pub fn defer(&mut self, hash: u64, json: &str, finding: Item) {
        let (_, alike) =
            (self.deferred.entry(hash)).or_insert_with(|| (json.to_owned(), Vec::new()));
        alike.push(finding);
    }

    /// The findings that had to wait and that hold, now that `world` has every pod.
    pub fn finish(mut self, world: &World) -> Vec<Item> {
        let mut findings = Vec::new();
        for (json, alike) in std::mem::take(&mut self.deferred).into_values() {
            if matches!(
                self.judge(world, &json, true, None),
                Verdict::Admitted {
                    is_stranded: Some(true)
                }
            ) {
                findings.extend(alike);
            }
        }
        for (id, json) in &self.idle {
            let pod = Proposal {
                kind: "Pod",
                object: &serde_json::from_str(json).unwrap_or_default(),
                by_admin: false,
            };
            if self.stranded.includes_next(world, pod, self.now) {
                findings.push(Finding::NextPodStranded.about(id));
            }
        }
        findings
    }

    /// With a `hash`, it may defer.
    fn judge(
        &mut self,
        world: &World,
        json: &str,
        is_affected: bool,
        hash: Option<u64>,
    ) -> Verdict {
        let mut pod: Value = serde_json::from_str(json).unwrap_or_default();
        if let Some(spec) = pod["spec"].as_object_mut() {
            spec.remove("nodeName");
        }
        let successor = self.successor(&pod);
        let proposal = Proposal {
            kind: "Pod",
            object: successor.as_ref().unwrap_or(&pod),
            by_admin: false,
        };
        let Ok(admitted) = proposal.admit(world, self.now) else {
            return Verdict::Admitted {
                is_stranded: Some(false),
            };
        };
        match (admitted.decision.refusal(), hash) {
            (Some(refusal), _) => Verdict::Refused(refusal),
            (None, Some(hash)) if admitted.pod.place.is_some() => Verdict::Deferred(hash),
            (None, _) => Verdict::Admitted {
                is_stranded: is_affected.then(|| self.stranded.includes(world, &pod, &admitted)),
            },
        }
    }

    /// The pod that its workload would make in its place, which lacks what Condo added to this one.
    fn successor(&self, pod: &Value) -> Option<Value> {
        let metadata = &pod["metadata"];
        let template = self
            .templates
            .get(metadata["ownerReferences"][0]["uid"].as_str()?)?;
        let mut next: Value = serde_json::from_str(template).ok()?;
        next["metadata"] = json!({"namespace": metadata["namespace"], "name": metadata["name"], "labels": next["metadata"].get("labels").unwrap_or(&json!({}))});
        // A StatefulSet adds claims of its own, and RuntimeClasses and other admission add the rest.
        for field in ["volumes", "nodeSelector", "overhead"] {
            if let Some(value) = pod["spec"].get(field) {
                next["spec"][field] = value.clone();
            }
        }
        let [own, live] = [&next, pod].map(|pod| items(&pod["spec"]["tolerations"]).cloned());
        let added = live.filter(|one| one["key"] != POOL_TAINT && one["key"] != CLOSED_TAINT);
        next["spec"]["tolerations"] = own.chain(added).collect();
        Some(next)
    }
}
