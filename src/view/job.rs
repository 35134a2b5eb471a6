//! The manifest of a Job that survives the loss of its pods, for `kubectl condo run` and the board.

use serde_json::{Value, json};

use crate::{
    api::keys::{AFFINITY_LABEL, EVICT_AT_ANNOTATION, GANG_SIZE_LABEL, POOL_LABEL, SPOT_LABEL},
    model::json::prune,
};

const MASTER_PORT: u16 = 29500;
/// When one pod of a gang fails, the others usually follow, and all have to start again.
const GANG_RETRIES: u32 = 3;
const INDEX_ANNOTATION: &str = "batch.kubernetes.io/job-completion-index";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// Whatever its namespace's pods are.
    #[default]
    Usual,
    Borrow,
    Spot,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Array { tasks: u32, at_once: u32 },
    Gang { pods: u32 },
}

#[derive(Clone, Debug)]
pub struct Job {
    /// With `None` the API server makes one up. A gang needs one.
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub image: String,
    pub command: Vec<String>,
    pub standing: Standing,
    pub shape: Shape,
    pub cpus: String,
    pub memory: String,
    /// The resource, and how many each pod gets.
    pub gpus: Option<(String, u32)>,
    pub pool: Option<String>,
    /// A node label, and the models that it may name.
    pub models: Option<(String, Vec<String>)>,
    pub tolerated_keys: Vec<String>,
    pub seconds: Option<i64>,
    pub grace_seconds: u32,
    /// Each claim, and where it is mounted.
    pub volumes: Vec<(String, String)>,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            name: None,
            namespace: None,
            image: String::new(),
            command: Vec::new(),
            standing: Standing::Usual,
            shape: Shape::Array {
                tasks: 1,
                at_once: 1,
            },
            cpus: "1".to_owned(),
            memory: "4Gi".to_owned(),
            gpus: None,
            pool: None,
            models: None,
            tolerated_keys: Vec::new(),
            seconds: None,
            grace_seconds: crate::model::Settings::default().max_grace_period_seconds,
            volumes: Vec::new(),
        }
    }
}

/// A kubelet replaces `$(NAME)` in a command, and `$$` by `$`.
fn literal(word: &str) -> String {
    let mut text = String::new();
    for (place, letter) in word.char_indices() {
        text.push(letter);
        if letter == '$' && word[place + 1..].starts_with(['$', '(']) {
            text.push('$');
        }
    }
    text
}

fn annotation(key: &str) -> Value {
    json!({"fieldPath": format!("metadata.annotations['{key}']")})
}

impl Job {
    pub fn manifest(&self) -> Value {
        let (completions, parallelism, retries) = match self.shape {
            Shape::Array { tasks, at_once } => (tasks, at_once, 0),
            // Each try would get the whole time limit again.
            Shape::Gang { pods } if self.seconds.is_some() => (pods, pods, 0),
            Shape::Gang { pods } => (pods, pods, GANG_RETRIES),
        };
        let labels = json!({
            SPOT_LABEL: (self.standing == Standing::Spot).then_some("true"),
            AFFINITY_LABEL: (self.standing == Standing::Borrow).then_some("borrow"),
            POOL_LABEL: self.pool,
            GANG_SIZE_LABEL: self.gang().map(|(_, pods)| pods.to_string()),
        });
        let mut job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name, "generateName": self.name.is_none().then_some("guest-"), "namespace": self.namespace},
            "spec": {
                "completionMode": "Indexed",
                "completions": completions,
                "parallelism": parallelism,
                                "backoffLimitPerIndex": retries,
                "maxFailedIndexes": self.gang().map(|_| 0),
                "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]},
                "template": {"metadata": {"labels": labels}, "spec": self.pod()},
            },
        });
        prune(&mut job);
        job
    }

    /// What gives a gang's pods their names.
    pub fn service(&self) -> Option<Value> {
        let (name, _) = self.gang()?;
        let mut service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"clusterIP": "None", "publishNotReadyAddresses": true, "selector": {"batch.kubernetes.io/job-name": name}},
        });
        prune(&mut service);
        Some(service)
    }

    fn gang(&self) -> Option<(&str, u32)> {
        match self.shape {
            Shape::Gang { pods } => Some((self.name.as_deref()?, pods)),
            Shape::Array { .. } => None,
        }
    }

    fn variables(&self) -> Vec<Value> {
        let index = |name: &str| json!({"name": name, "valueFrom": {"fieldRef": annotation(INDEX_ANNOTATION)}});
        let Some((name, pods)) = self.gang() else {
            return Vec::new();
        };
        let processes = self.gpus.as_ref().map_or(1, |(_, count)| *count);
        let values = [
            ("MASTER_ADDR", format!("{name}-0.{name}")),
            ("MASTER_PORT", MASTER_PORT.to_string()),
            ("NNODES", pods.to_string()),
            ("NPROC_PER_NODE", processes.to_string()),
        ];
        // torchrun takes the default of each of its flags from a variable with this prefix.
        let set = |prefix: &str| {
            let plain = values
                .iter()
                .map(|(name, value)| json!({"name": format!("{prefix}{name}"), "value": value}));
            plain
                .chain([index(&format!("{prefix}NODE_RANK"))])
                .collect::<Vec<_>>()
        };
        [
            set(""),
            set("PET_"),
            vec![
                json!({"name": "WORLD_SIZE", "value": pods.to_string()}),
                index("RANK"),
            ],
        ]
        .concat()
    }

    fn pod(&self) -> Value {
        let mut limits = json!({"cpu": self.cpus, "memory": self.memory});
        if let Some((resource, count)) = &self.gpus {
            limits[resource] = (*count).into();
        }
        let mut mounts = vec![json!({"name": "condo", "mountPath": "/condo"})];
        let mut volumes = vec![
            json!({"name": "condo", "downwardAPI": {"items": [{"path": "evict-at", "fieldRef": annotation(EVICT_AT_ANNOTATION)}]}}),
        ];
        for (index, (claim, path)) in self.volumes.iter().enumerate() {
            // A kubelet cannot mount one claim as two volumes.
            let first = self.volumes.iter().position(|(other, _)| other == claim);
            let name = format!("volume-{}", first.unwrap_or(index));
            mounts.push(json!({"name": name, "mountPath": path}));
            volumes.extend(
                (first == Some(index))
                    .then(|| json!({"name": name, "persistentVolumeClaim": {"claimName": claim}})),
            );
        }
        let (selector, affinity) = match &self.models {
            Some((label, models)) if models.len() == 1 => (json!({label: models[0]}), Value::Null),
            Some((label, models)) => {
                let term = json!({"matchExpressions": [{"key": label, "operator": "In", "values": models}]});
                (
                    Value::Null,
                    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}),
                )
            }
            None => (Value::Null, Value::Null),
        };
        let mut container = json!({
            "name": "main",
            "image": self.image,
            "command": self.command.iter().map(|word| literal(word)).collect::<Value>(),
            "env": self.variables(),
            "resources": {"limits": limits},
            "volumeMounts": mounts,
        });
        prune(&mut container);
        json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": self.grace_seconds,
            "activeDeadlineSeconds": self.seconds,
            "subdomain": self.gang().map(|(name, _)| name),
            "nodeSelector": selector,
            "affinity": affinity,
            "tolerations": self.tolerated_keys.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect::<Value>(),
            "containers": [container],
            "volumes": volumes,
        })
    }
}
