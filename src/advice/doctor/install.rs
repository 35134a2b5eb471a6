//! The operator, its webhooks and the viewer role.

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment, coordination::v1::Lease, rbac::v1::ClusterRoleBinding,
};
use serde::Deserialize;

use super::Finding;
use crate::{
    api::Tier,
    policy::{World, spot_class_problem, tier_problem},
    view::freshness::lack_of_leader,
};

const LEAST_MINOR: u32 = 30;

/// What the mutating and the validating configuration have in common.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WebhookConfiguration {
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: ClientConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    #[serde(default)]
    ca_bundle: String,
}

/// `version` is such as `v1.34.3-gke.100`.
fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("v1.")?.split('.').next()?.parse().ok()
}

pub fn kubernetes(version: &str) -> Option<Finding> {
    (minor_version(version)? < LEAST_MINOR).then(|| Finding::OldKubernetes(version.to_owned()))
}

pub fn operator(
    lease: Option<&Lease>,
    deployment: Option<&Deployment>,
    now: Timestamp,
) -> Option<Finding> {
    let lack = lack_of_leader(lease, now).map(Finding::NoLeader);
    lack.or_else(|| {
        let Deployment { spec, status, .. } = deployment?;
        let wanted = spec.replicas?.into();
        let ready = status.as_ref()?.ready_replicas.unwrap_or_default().into();
        (ready < wanted).then_some(Finding::ReplicasDown { ready, wanted })
    })
}

pub fn settings(world: &World) -> Vec<Finding> {
    let rules = &world.rules;
    let mut findings = Vec::from_iter(spot_class_problem(rules).map(Finding::SpotClass));
    if rules.settings.owner_classes.enabled {
        let problems = [Tier::Low, Tier::Normal, Tier::High].map(|tier| tier_problem(rules, tier));
        findings.extend(problems.into_iter().flatten().map(Finding::Tier));
    }
    findings.extend(rules.settings.only_warns().then_some(Finding::WarnMode));
    findings
}

pub fn webhooks(kind: &str, configuration: Option<WebhookConfiguration>) -> Option<Finding> {
    let Some(configuration) = configuration else {
        return Some(Finding::PartMissing(format!("The {kind} condo")));
    };
    let bare = (configuration.webhooks.into_iter())
        .filter(|entry| entry.client_config.ca_bundle.is_empty());
    let names: Vec<_> = bare.map(|entry| entry.name).collect();
    (!names.is_empty()).then_some(Finding::NoCaBundle(names))
}

pub fn viewers(world: &World, version: &str, binding: Option<ClusterRoleBinding>) -> Vec<Finding> {
    let subjects = binding
        .and_then(|binding| binding.subjects)
        .unwrap_or_default();
    if subjects.is_empty() {
        return vec![Finding::NoViewers];
    }
    let is_gke = version.contains("-gke")
        || (world.nodes.values()).any(|node| node.label("cloud.google.com/gke-nodepool").is_some());
    let findings = subjects
        .into_iter()
        .filter_map(|subject| match &*subject.name {
            "system:authenticated" if is_gke => Some(Finding::ViewerIsTheWorld),
            "system:unauthenticated" | "system:anonymous" => {
                Some(Finding::ViewerAnonymous(subject.name))
            }
            _ => None,
        });
    findings.collect()
}
