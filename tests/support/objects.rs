//! Small builders for manifests.

#![allow(dead_code, reason = "each test crate uses its own share")]

use serde_json::{Value, json};

pub const POOL_TAINT: &str = "kubecondo.io/pool";
pub const CLOSED_TAINT: &str = "kubecondo.io/closed";
pub const POOL_LABEL: &str = "node-restriction.kubernetes.io/condo-pool";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const NVIDIA_GPU: &str = "nvidia.com/gpu";
pub const GANG_SIZE: &str = "kubecondo.io/gang-size";
pub const USER: &str = "kubecondo.io/user";
pub const PLACEMENT: &str = "kubecondo.io/placement";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

pub fn node(name: &str) -> Value {
    let capacity = json!({"cpu": "4", "memory": "16Gi", "pods": "1000"});
    let status = json!({"status": {"capacity": capacity, "allocatable": capacity}});
    object("v1", "Node", "", name)
        .label(HOSTNAME, name)
        .with(status)
}

pub fn gpu_node(name: &str, gpus: u32) -> Value {
    let amounts = json!({NVIDIA_GPU: gpus.to_string()});
    node(name).with(json!({"status": {"capacity": amounts, "allocatable": amounts}}))
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name)
}

pub fn grant(name: &str, nodes: &[&str], namespaces: &[&str]) -> Value {
    object("kubecondo.io/v1alpha1", "NodeGrant", "", name)
        .spec(json!({"nodeNames": nodes, "namespaces": namespaces}))
}

pub fn pool(namespace: &str, name: &str) -> Value {
    object(
        "kubecondo.io/v1alpha1",
        "DedicatedNodePool",
        namespace,
        name,
    )
    .spec(json!({}))
}

pub fn pod(namespace: &str, name: &str) -> Value {
    object("v1", "Pod", namespace, name)
        .spec(json!({"containers": [{"name": "main", "image": "app"}]}))
        .cpu("10m")
}

pub fn priority_class(name: &str, value: i32) -> Value {
    object("scheduling.k8s.io/v1", "PriorityClass", "", name).with(json!({"value": value}))
}

pub fn equal(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "Equal", "value": value})
}

pub fn exists(key: &str) -> Value {
    json!({"key": key, "operator": "Exists"})
}

pub fn keyless() -> Value {
    json!({"operator": "Exists"})
}

pub fn one_of(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

pub trait Build: Sized {
    /// Applies a JSON merge patch.
    fn with(self, patch: Value) -> Value;

    fn spec(self, patch: Value) -> Value {
        self.with(Value::from_iter([("spec", patch)]))
    }

    fn label(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn annotate(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn spot(self) -> Value {
        self.label("kubecondo.io/spot", "true")
    }

    fn spot_class(self) -> Value {
        self.spec(json!({"priorityClassName": "spot-low-priority"}))
    }

    fn class(self, name: &str) -> Value {
        self.spec(json!({"priorityClassName": name}))
    }

    /// Required anti-affinity over the zone, with these further fields in its term.
    fn repelling(self, term: Value) -> Value {
        let term = json!({"topologyKey": ZONE, "labelSelector": {}}).with(term);
        self.spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))
    }

    /// Through the scheduler.
    fn on(self, node: &str) -> Value {
        self.spec(json!({"nodeSelector": {HOSTNAME: node}}))
    }

    /// Past the scheduler.
    fn node_name(self, node: &str) -> Value {
        self.spec(json!({"nodeName": node}))
    }

    fn terms(self, terms: Value) -> Value {
        self.spec(json!({"affinity": {"nodeAffinity": {REQUIRED: Value::from_iter([("nodeSelectorTerms", terms)])}}}))
    }

    fn grace(self, seconds: u32) -> Value {
        self.spec(json!({"terminationGracePeriodSeconds": seconds}))
    }

    fn tolerating(self, toleration: Value) -> Value {
        let mut pod = self.with(json!({}));
        let mut tolerations = pod["spec"]["tolerations"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        tolerations.push(toleration);
        pod["spec"]["tolerations"] = tolerations.into();
        pod
    }

    fn container(self, patch: Value) -> Value {
        let mut pod = self.with(json!({}));
        pod["spec"]["containers"][0] = pod["spec"]["containers"][0].take().with(patch);
        pod
    }

    fn cpu(self, amount: &str) -> Value {
        let amounts = json!({"cpu": amount, "memory": "16Mi"});
        self.container(json!({"resources": {"requests": amounts, "limits": amounts}}))
    }

    fn gpus(self, count: u32) -> Value {
        self.container(json!({"resources": {"limits": {NVIDIA_GPU: count}}}))
    }

    fn gang(self, name: &str, size: usize) -> Value {
        self.label("kubecondo.io/gang", name)
            .label(GANG_SIZE, &size.to_string())
    }

    fn tier(self, tier: &str) -> Value {
        self.label("kubecondo.io/priority", tier)
    }

    /// A workload of this kind, with the pod as its template.
    fn into_workload(self, kind: &str) -> Value {
        let pod = self.with(json!({}));
        let [namespace, name] =
            ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap());
        let labels = pod.clone().label("app", name)["metadata"]["labels"].take();
        let metadata = json!({"labels": labels, "annotations": pod["metadata"]["annotations"]});
        let template = json!({"spec": pod["spec"]}).with(json!({"metadata": metadata}));
        let once = template.clone().spec(json!({"restartPolicy": "Never"}));
        let (version, spec) = match kind {
            "Job" => ("batch/v1", json!({"template": once})),
            "CronJob" => (
                "batch/v1",
                json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": once}}}),
            ),
            "ReplicationController" => ("v1", json!({"template": template})),
            "DeploymentConfig" => ("apps.openshift.io/v1", json!({"template": template})),
            _ => (
                "apps/v1",
                json!({"selector": {"matchLabels": {"app": name}}, "template": template}),
            ),
        };
        object(version, kind, namespace, name).spec(spec)
    }
}

impl Build for Value {
    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A node's taints as kubectl spells them, sorted.
pub fn taints(node: &Value) -> Vec<String> {
    let spell = |taint: &Value| {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        format!("{key}={value}:{effect}")
    };
    let mut taints: Vec<_> = items(&node["spec"]["taints"]).iter().map(spell).collect();
    taints.sort();
    taints
}

/// A pod's tolerations, without the two that the API server gives to every pod.
pub fn tolerations(pod: &Value) -> Vec<Value> {
    let is_default = |toleration: &&Value| {
        toleration["key"]
            .as_str()
            .is_some_and(|key| key.starts_with("node.kubernetes.io/"))
    };
    items(&pod["spec"]["tolerations"])
        .iter()
        .filter(|toleration| !is_default(toleration))
        .cloned()
        .collect()
}

pub fn is_queued(pod: &Value) -> bool {
    items(&pod["spec"]["schedulingGates"]).contains(&json!({"name": "kubecondo.io/queue"}))
}

pub fn terms(pod: &Value) -> &Value {
    &pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
}

/// The pod, as if this DaemonSet controlled it and had tied it to a node.
pub fn claiming(pod: Value, set: &Value, node: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": set["metadata"]["name"], "uid": set["metadata"]["uid"], "controller": true});
    let tied = json!([{"matchFields": [one_of("metadata.name", &[node])]}]);
    pod.terms(tied)
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
}

/// The sum of the samples of a metric whose lines contain all of `labels`, if there are any.
pub fn sample(metrics: &str, name: &str, labels: &[&str]) -> Option<f64> {
    let lines = metrics.lines().filter(|line| {
        line.strip_prefix(name)
            .is_some_and(|rest| rest.starts_with(['{', ' ']))
            && labels.iter().all(|label| line.contains(label))
    });
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .reduce(|a, b| a + b)
}

/// About as large as a real training pod.
pub fn typical_pod(namespace: &str, name: &str) -> Value {
    let env: Vec<_> = ["DATASET", "CHECKPOINTS", "BATCH_SIZE", "LEARNING_RATE"]
        .map(|name| json!({"name": name, "value": "/data/experiments/run-0001"}))
        .into();
    let container = json!({"command": ["python", "train.py"], "env": env, "volumeMounts": [{"name": "scratch", "mountPath": "/data"}]});
    pod(namespace, name)
        .label("app", "training")
        .container(container)
        .spec(json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}))
}

/// A ledger in which a pool lent so many GPUs throughout one day.
pub fn lent_on(day: jiff::civil::Date, namespace: &str, pool: &str, gpus: u32) -> Value {
    let month = day.strftime("%Y-%m").to_string();
    let hours = json!({"lent": {NVIDIA_GPU: gpus * 24}});
    let spec = json!({"version": 1, "pool": format!("{namespace}.{pool}"), "group": namespace, "month": month, "total": hours, "days": {day.to_string(): hours}});
    object(
        "kubecondo.io/v1alpha1",
        "UsageReport",
        "",
        &format!("{namespace}.{pool}.{month}"),
    )
    .label("kubecondo.io/month", &month)
    .spec(spec)
}

/// An Indexed Job of one-core pods that all run at once, each on a node of its own.
pub fn indexed_job_apart(namespace: &str, pods: usize, terms: usize) -> Value {
    let term = |index: usize| {
        let app = if index + 1 == terms {
            "sweep".to_owned()
        } else {
            format!("other-{index}")
        };
        json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}})
    };
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: (0..terms).map(term).collect::<Value>()}}});
    (pod(namespace, "sweep")
        .cpu("1")
        .spec(apart)
        .into_workload("Job"))
    .spec(json!({"completionMode": "Indexed", "completions": pods, "parallelism": pods}))
}

/// One pod of that Job, as its controller makes it.
pub fn indexed_pod(job: &Value, index: usize) -> Value {
    let (namespace, name) = (
        job["metadata"]["namespace"].as_str().unwrap(),
        format!("sweep-{index}"),
    );
    (pod(namespace, &name).with(job["spec"]["template"].clone()))
        .with(json!({"metadata": {"name": name}}))
        .label(
            "batch.kubernetes.io/job-completion-index",
            &index.to_string(),
        )
}
