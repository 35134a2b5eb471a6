//! The addresses of API objects.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
}

pub const CAPACITY_REPORTS: Resource = Resource::ours("capacityreports");
pub const DEPARTURE_REPORTS: Resource = Resource::ours("departurereports");
pub const QUEUE_REPORTS: Resource = Resource::ours("queuereports");
pub const USER_REPORTS: Resource = Resource::ours("userreports");
pub const DEVICE_TAINT_RULES: Resource = Resource::v1("resource.k8s.io", "devicetaintrules");
pub const USAGE_REPORTS: Resource = Resource::ours("usagereports");
pub const CONFIG_MAPS: Resource = Resource::v1("", "configmaps");
pub const DAEMON_SETS: Resource = Resource::v1("apps", "daemonsets");
pub const DEVICE_CLASSES: Resource = Resource::v1("resource.k8s.io", "deviceclasses");
pub const RESOURCE_CLAIMS: Resource = Resource::v1("resource.k8s.io", "resourceclaims");
pub const RESOURCE_CLAIM_TEMPLATES: Resource =
    Resource::v1("resource.k8s.io", "resourceclaimtemplates");
pub const RESOURCE_SLICES: Resource = Resource::v1("resource.k8s.io", "resourceslices");
pub const EVENTS: Resource = Resource::v1("", "events");
pub const GRANTS: Resource = Resource::ours("nodegrants");
pub const JOBS: Resource = Resource::v1("batch", "jobs");
pub const SERVICES: Resource = Resource::v1("", "services");
pub const LEASES: Resource = Resource::v1("coordination.k8s.io", "leases");
pub const LIMIT_RANGES: Resource = Resource::v1("", "limitranges");
pub const MUTATING_WEBHOOKS: Resource = Resource::v1(
    "admissionregistration.k8s.io",
    "mutatingwebhookconfigurations",
);
pub const NAMESPACES: Resource = Resource::v1("", "namespaces");
pub const NODES: Resource = Resource::v1("", "nodes");
pub const PODS: Resource = Resource::v1("", "pods");
pub const POOLS: Resource = Resource::ours("dedicatednodepools");
pub const PRIORITY_CLASSES: Resource = Resource::v1("scheduling.k8s.io", "priorityclasses");
pub const QUOTAS: Resource = Resource::v1("", "resourcequotas");
pub const SECRETS: Resource = Resource::v1("", "secrets");
pub const SELF_ACCESS_REVIEWS: Resource =
    Resource::v1("authorization.k8s.io", "selfsubjectaccessreviews");
pub const ACCESS_REVIEWS: Resource = Resource::v1("authorization.k8s.io", "subjectaccessreviews");
pub const VALIDATING_WEBHOOKS: Resource = Resource::v1(
    "admissionregistration.k8s.io",
    "validatingwebhookconfigurations",
);
pub const VOLUME_CLAIMS: Resource = Resource::v1("", "persistentvolumeclaims");
pub const VOLUMES: Resource = Resource::v1("", "persistentvolumes");

/// The field selector for the pods that Condo looks at.
pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// Those that the chart's CRDs define.
pub const CUSTOM_RESOURCES: [Resource; 7] = [
    USER_REPORTS,
    QUEUE_REPORTS,
    POOLS,
    GRANTS,
    USAGE_REPORTS,
    DEPARTURE_REPORTS,
    CAPACITY_REPORTS,
];

/// The kinds that have a pod template.
pub const WORKLOADS: [(&str, Resource); 8] = [
    ("CronJob", Resource::v1("batch", "cronjobs")),
    ("DaemonSet", Resource::v1("apps", "daemonsets")),
    ("Deployment", Resource::v1("apps", "deployments")),
    (
        "DeploymentConfig",
        Resource::v1("apps.openshift.io", "deploymentconfigs"),
    ),
    ("Job", Resource::v1("batch", "jobs")),
    ("ReplicaSet", Resource::v1("apps", "replicasets")),
    (
        "ReplicationController",
        Resource::v1("", "replicationcontrollers"),
    ),
    ("StatefulSet", Resource::v1("apps", "statefulsets")),
];

/// Whether an object could have this name. Only such a name may become a part of a URL.
pub fn is_object_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed) && text.len() <= 253
}

impl Resource {
    pub const fn v1(group: &'static str, plural: &'static str) -> Self {
        Self {
            group,
            version: "v1",
            plural,
        }
    }

    const fn ours(plural: &'static str) -> Self {
        Self {
            group: "kubecondo.io",
            version: "v1alpha1",
            plural,
        }
    }

    /// The versions under which a cluster may serve it, the newest first.
    pub fn versions(self) -> impl Iterator<Item = Self> {
        let older = ["v1beta2", "v1alpha3"]
            .into_iter()
            .filter(move |_| self == DEVICE_TAINT_RULES);
        [self.version]
            .into_iter()
            .chain(older)
            .map(move |version| Self { version, ..self })
    }

    pub fn api_version(self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Every object, in every namespace.
    pub fn all(self) -> Target<'static> {
        self.at("", "")
    }

    pub fn within(self, namespace: &str) -> Target<'_> {
        self.at(namespace, "")
    }

    /// One object that has no namespace.
    pub fn named(self, name: &str) -> Target<'_> {
        self.at("", name)
    }

    pub const fn at<'a>(self, namespace: &'a str, name: &'a str) -> Target<'a> {
        Target {
            resource: self,
            namespace,
            name,
            subresource: "",
            fields: "",
            labels: "",
        }
    }
}

/// A collection or one object. Empty parts do not apply.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub resource: Resource,
    pub namespace: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
    fields: &'a str,
    pub labels: &'a str,
}

impl<'a> Target<'a> {
    pub fn subresource(self, subresource: &'a str) -> Self {
        Self {
            subresource,
            ..self
        }
    }

    /// Narrows a collection by a field selector.
    pub fn filtered(self, fields: &'a str) -> Self {
        Self { fields, ..self }
    }

    /// Narrows a list by a label selector.
    pub fn labelled(self, labels: &'a str) -> Self {
        Self { labels, ..self }
    }

    pub fn field_selector(self) -> String {
        match self.name {
            "" => self.fields.to_owned(),
            name => format!("metadata.name={name}"),
        }
    }

    pub fn collection_path(self) -> String {
        let Resource { group, plural, .. } = self.resource;
        let root = if group.is_empty() { "api" } else { "apis" };
        let namespace = Some(self.namespace).filter(|name| !name.is_empty());
        let scope = super::text::behind("/namespaces/", namespace);
        format!("/{root}/{}{scope}/{plural}", self.resource.api_version())
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource.plural)?;
        for (before, part) in [
            ("/", self.subresource),
            (" ", self.name),
            (" in namespace ", self.namespace),
        ] {
            if !part.is_empty() {
                write!(f, "{before}{part}")?;
            }
        }
        Ok(())
    }
}
