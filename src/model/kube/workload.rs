use serde::{Deserialize, de::IgnoredAny};

use crate::model::{Labels, Manifest};

/// Any object that makes pods from a template.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: Option<Labels>,
    annotations: Option<Annotations>,
    #[serde(rename = "managedFields")]
    managers: Option<Vec<Manager>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager {
    operation: String,
    #[serde(rename = "fieldsV1")]
    fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: serde_json::Map<String, serde_json::Value>,
}

impl Metadata {
    /// Whether a tool will send this field of the spec again. Its value alone may be the API server's default.
    fn is_applied(&self, field: &str) -> bool {
        let owns = |manager: &Manager| {
            manager.operation == "Apply" && manager.fields.spec.contains_key(&format!("f:{field}"))
        };
        self.managers.iter().flatten().any(owns)
            || self
                .annotations
                .iter()
                .any(|all| all.last_applied.contains(&format!("\"{field}\":")))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    template: Option<Manifest>,
    job_template: Option<Box<Workload>>,
    parallelism: Option<i64>,
    completions: Option<usize>,
    backoff_limit: Option<i64>,
    backoff_limit_per_index: Option<IgnoredAny>,
    pod_replacement_policy: Option<String>,
    pod_failure_policy: Option<FailurePolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FailurePolicy {
    rules: Vec<FailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FailureRule {
    on_pod_conditions: Vec<PodCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    r#type: String,
}

/// A workload's pod template, with what surrounds it.
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub pod: Manifest,
    /// The labels of the workload itself, and of a CronJob's Jobs. Its pods do not get them.
    pub outer_labels: Labels,
    /// Only a Job's or CronJob's.
    pub retries: Option<Retries>,
}

/// How a Job takes the loss of its pods.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub parallelism: i64,
    pub completions: Option<usize>,
    /// Whether it could be given a `podFailurePolicy` without going against what its author wrote.
    pub takes_policy: bool,
    pub has_rule_for_disruption: bool,
    pub backs_off_per_index: bool,
}

impl Workload {
    pub const KINDS: [&str; 8] = [
        "CronJob",
        "DaemonSet",
        "Deployment",
        "DeploymentConfig",
        "Job",
        "ReplicaSet",
        "ReplicationController",
        "StatefulSet",
    ];

    pub fn into_template(self, kind: &str) -> Option<Template> {
        let Self { metadata, spec } = self;
        let mut template = match spec.template {
            Some(pod) => {
                let replaces_early = spec
                    .pod_replacement_policy
                    .is_some_and(|policy| policy != "Failed")
                    && metadata.is_applied("podReplacementPolicy");
                let takes_policy = spec.pod_failure_policy.is_none()
                    && spec.backoff_limit != Some(0)
                    && !replaces_early;
                let rules = spec.pod_failure_policy.unwrap_or_default().rules;
                let mut conditions = rules.iter().flat_map(|rule| &rule.on_pod_conditions);
                let retries = Retries {
                    parallelism: spec.parallelism.unwrap_or(1),
                    completions: spec.completions,
                    takes_policy,
                    has_rule_for_disruption: conditions
                        .any(|condition| condition.r#type == "DisruptionTarget"),
                    backs_off_per_index: spec.backoff_limit_per_index.is_some(),
                };
                Template {
                    pod,
                    outer_labels: Labels::new(),
                    retries: (kind == "Job").then_some(retries),
                }
            }
            None => spec.job_template?.into_template("Job")?,
        };
        template
            .outer_labels
            .extend(metadata.labels.unwrap_or_default());
        Some(template)
    }
}
