//! The manifest of a Job that survives the loss of its pods, for `kubectl condo run` and the board.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    api::keys::{
        AFFINITY_LABEL, EVICT_AT_ANNOTATION, GANG_SIZE_LABEL, NODE_POOL_LABEL, POOL_LABEL,
        SPOT_LABEL, UNCLAIMED,
    },
    model::{gpu, json::prune},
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
pub enum Nodes {
    Any,
    Pool(String),
    Unclaimed,
    Shared,
}

/// GPUs that each pod claims through DRA.
#[derive(Clone, Debug)]
pub struct Devices {
    pub class: String,
    pub count: u32,
    /// With none, any model will do.
    pub models: Vec<String>,
}

impl Devices {
    /// Its template's. It says all that is in the template, so one of that name can be used again.
    fn name(&self) -> String {
        let text = format!("{} {} {}", self.count, self.class, self.models.join(" "));
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut name = words
            .filter(|word| !word.is_empty())
            .join("-")
            .to_lowercase();
        name.truncate(250);
        name.trim_end_matches('-').to_owned()
    }

    /// Drivers spell a model with other marks between its words. No other text gets into the expression.
    fn selector(&self) -> Option<Value> {
        let pattern =
            |model: &String| model.replace(|letter: char| !letter.is_ascii_alphanumeric(), ".");
        let (models, own) = (
            self.models.iter().map(pattern).join("|"),
            "device.attributes[device.driver]",
        );
        let tests = gpu::MODEL_ATTRIBUTES
            .map(|name| format!("(has({own}.{name}) && {own}.{name}.matches('^({models})$'))"));
        (!models.is_empty()).then(|| json!({"cel": {"expression": tests.join(" || ")}}))
    }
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
    pub devices: Option<Devices>,
    pub nodes: Nodes,
    /// A node label, and the models that it may name.
    pub models: Option<(String, Vec<String>)>,
    /// The keys of taints, each with its value unless any will do.
    pub tolerated: Vec<(String, Option<String>)>,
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
            devices: None,
            nodes: Nodes::Any,
            models: None,
            tolerated: Vec::new(),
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

fn toleration((key, value): &(String, Option<String>)) -> Value {
    match value {
        Some(value) => json!({"key": key, "value": value}),
        None => json!({"key": key, "operator": "Exists"}),
    }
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
        let pool = match &self.nodes {
            Nodes::Pool(id) => Some(id),
            Nodes::Any | Nodes::Unclaimed | Nodes::Shared => None,
        };
        let labels = json!({
            SPOT_LABEL: (self.standing == Standing::Spot).then_some("true"),
            AFFINITY_LABEL: (self.standing == Standing::Borrow).then_some("borrow"),
                        POOL_LABEL: pool,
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

    pub fn claim_template(&self) -> Option<Value> {
        let devices = self.devices.as_ref()?;
        let mut exactly = json!({"deviceClassName": devices.class, "count": devices.count, "selectors": Vec::from_iter(devices.selector())});
        prune(&mut exactly);
        let mut template = json!({
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": devices.name(), "namespace": self.namespace},
            "spec": {"spec": {"devices": {"requests": [{"name": "gpus", "exactly": exactly}]}}},
        });
        prune(&mut template);
        Some(template)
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
        let (mut selector, mut demands) = (json!({}), Vec::new());
        match &self.models {
            Some((label, models)) if models.len() == 1 => selector[label] = json!(models[0]),
            Some((label, models)) => {
                demands.push(json!({"key": label, "operator": "In", "values": models}));
            }
            None => {}
        }
        match self.nodes {
            Nodes::Unclaimed => selector[NODE_POOL_LABEL] = UNCLAIMED.into(),
            Nodes::Shared => {
                demands.push(json!({"key": NODE_POOL_LABEL, "operator": "DoesNotExist"}));
            }
            Nodes::Any | Nodes::Pool(_) => {}
        }
        let affinity = (!demands.is_empty()).then(|| {
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": demands}]}}})
        });
        let claim = (self.devices.as_ref())
            .map(|devices| json!([{"name": "gpus", "resourceClaimTemplateName": devices.name()}]));
        let mut container = json!({
            "name": "main",
            "image": self.image,
            "command": self.command.iter().map(|word| literal(word)).collect::<Value>(),
            "env": self.variables(),
            "resources": {"limits": limits, "claims": claim.as_ref().map(|_| json!([{"name": "gpus"}]))},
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
            "tolerations": self.tolerated.iter().map(toleration).collect::<Value>(),
                        "containers": [container],
            "resourceClaims": claim,
            "volumes": volumes,
        })
    }
}
