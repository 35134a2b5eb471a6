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
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    template: Option<Manifest>,
    job_template: Option<Box<Workload>>,
    parallelism: Option<i64>,
    completions: Option<usize>,
    backoff_limit_per_index: Option<IgnoredAny>,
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
                let rules = spec.pod_failure_policy.unwrap_or_default().rules;
                let mut conditions = rules.iter().flat_map(|rule| &rule.on_pod_conditions);
                let retries = Retries {
                    parallelism: spec.parallelism.unwrap_or(1),
                    completions: spec.completions,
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
