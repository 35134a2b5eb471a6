use serde::Deserialize;

use super::Manifest;

/// Any object that makes pods from a template.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    template: Option<Manifest>,
    job_template: Option<Box<Workload>>,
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

    pub fn into_template(self) -> Option<Manifest> {
        self.spec
            .template
            .or_else(|| self.spec.job_template?.into_template())
    }
}
