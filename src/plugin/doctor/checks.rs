//! Reads what each of doctor's checks needs. A check whose objects the user may not read is left out.

use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    advice::doctor::{
        Finding, agents, install,
        neighbours::{self, Neighbour},
        quotas, rules,
    },
    api::keys::SPOT_LABEL,
    cluster::{
        NAME, Resource, Target,
        resource::{
            CONFIG_MAPS, CUSTOM_RESOURCES, LEASES, MUTATING_WEBHOOKS, PODS, POOLS, QUOTAS,
            VALIDATING_WEBHOOKS,
        },
    },
    index::Kind,
    model::Manifest,
    plugin::{session::Session, syntax::dns_name},
    policy::World,
    view::MissingRight,
};

const KINDS: [Kind; 7] = [
    Kind::DEVICE_CLASS,
    Kind::PRIORITY_CLASS,
    Kind::GRANT,
    Kind::POOL,
    Kind::NODE,
    Kind::NAMESPACE,
    Kind::DAEMON_SET,
];
const DEPLOYMENTS: Resource = Resource::v1("apps", "deployments");
const CRON_JOBS: Resource = Resource::v1("batch", "cronjobs");
const ROLE_BINDINGS: Resource = Resource::v1("rbac.authorization.k8s.io", "clusterrolebindings");
const KARPENTER_POOLS: Resource = Resource::v1("karpenter.sh", "nodepools");

const KUEUE_FLAVORS: Resource = Resource::v1("kueue.x-k8s.io", "resourceflavors");

pub struct Check {
    pub name: &'static str,
    pub findings: Vec<Finding>,
    pub is_whole: bool,
}

struct Doctor<'a> {
    session: &'a mut Session,
    world: World,
    /// Those of the check that is under way.
    findings: Vec<Finding>,
    is_whole: bool,
    checks: Vec<Check>,
}

pub async fn run_all(session: &mut Session) -> anyhow::Result<Vec<Check>> {
    let version = &session.client.version().await?;
    let (world, now) = (session.load(&KINDS).await?, Timestamp::now());
    let mut doctor = Doctor {
        session,
        world,
        findings: Vec::from_iter(install::kubernetes(version)),
        is_whole: true,
        checks: Vec::new(),
    };
    let is_installed = doctor.operator().await?;
    doctor.finish("operator");
    if is_installed {
        doctor.webhooks().await?;
        doctor.finish("webhooks");
    }
    if doctor.sees(&[
        Kind::SETTINGS,
        Kind::GRANT,
        Kind::POOL,
        Kind::NODE,
        Kind::DAEMON_SET,
    ]) {
        doctor.findings = agents::check(&doctor.world, &doctor.session.writers().await?, now);
    }
    doctor.finish("node agents");
    let all = doctor.list(QUOTAS).await?;
    if doctor.sees(&[Kind::SETTINGS, Kind::GRANT, Kind::POOL]) {
        doctor.findings = quotas::check(&doctor.world, &all);
    }
    doctor.finish("quotas");
    if doctor.sees(&[Kind::GRANT, Kind::POOL, Kind::NODE, Kind::NAMESPACE]) {
        doctor.findings = rules::check(&doctor.world, now);
    }
    doctor.finish("grants and pools");
    if is_installed {
        if let Seen::Readable(binding) = doctor.get(ROLE_BINDINGS.named("condo-viewer")).await? {
            doctor.findings = install::viewers(&doctor.world, version, binding);
        }
        doctor.finish("viewer role");
    }
    doctor.neighbours().await?;
    doctor.finish("other tools");
    Ok(doctor.checks)
}

enum Seen<T> {
    Forbidden,
    Readable(Option<T>),
}

impl<T> Seen<T> {
    fn found(self) -> Option<T> {
        match self {
            Self::Forbidden => None,
            Self::Readable(object) => object,
        }
    }
}

impl Doctor<'_> {
    fn finish(&mut self, name: &'static str) {
        let mut findings = std::mem::take(&mut self.findings);
        let is_whole = std::mem::replace(&mut self.is_whole, true);
        findings.sort_by_key(Finding::severity);
        self.checks.push(Check {
            name,
            findings,
            is_whole,
        });
    }

    fn sees(&mut self, kinds: &[Kind]) -> bool {
        let sees = kinds
            .iter()
            .all(|kind| self.session.visibility.sees_all(*kind));
        self.is_whole &= sees;
        sees
    }

    fn lack(&mut self, right: MissingRight) {
        self.is_whole = false;
        self.session.visibility.lack(right);
    }

    async fn get<T: DeserializeOwned>(&mut self, target: Target<'_>) -> anyhow::Result<Seen<T>> {
        match self.session.client.get(target).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                self.lack(MissingRight::Get(target.resource));
                Ok(Seen::Forbidden)
            }
            object => Ok(Seen::Readable(object?)),
        }
    }

    /// A kind that the cluster does not have has no objects.
    async fn list<T: DeserializeOwned>(&mut self, resource: Resource) -> anyhow::Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each(resource, |object| all.push(object)).await?;
        Ok(all)
    }

    async fn for_each<T: DeserializeOwned>(
        &mut self,
        resource: Resource,
        visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        match self.session.client.for_each(resource.all(), visit).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                // Rights are checked first, even for a kind that does not exist.
                if resource.group.is_empty() || self.session.client.serves(resource).await? {
                    self.lack(MissingRight::ListEverywhere(resource));
                }
            }
            Err(error) if error.is(StatusCode::NOT_FOUND) => {}
            listed => listed?,
        }
        Ok(())
    }

    /// Returns whether Condo is installed.
    async fn operator(&mut self) -> anyhow::Result<bool> {
        let (home, mut missing) = (self.session.home.clone(), Vec::new());
        for resource in CUSTOM_RESOURCES {
            if !self.session.client.serves(resource).await? {
                let part = format!("The CRD {}.{}", resource.plural, resource.group);
                missing.push(Finding::PartMissing(part));
            }
        }
        let is_installed = match self.get::<Value>(CONFIG_MAPS.at(&home, NAME)).await? {
            Seen::Forbidden => self.session.client.serves(POOLS).await?,
            Seen::Readable(Some(_)) => true,
            // Webhooks that outlive the rest go on refusing pods.
            Seen::Readable(None) => {
                missing.push(Finding::PartMissing(format!("The ConfigMap {home}/{NAME}")));
                self.get::<Value>(MUTATING_WEBHOOKS.named(NAME))
                    .await?
                    .found()
                    .is_some()
            }
        };
        if !is_installed {
            self.findings.push(Finding::NotInstalled);
            return Ok(false);
        }
        self.findings.extend(missing);
        if let Seen::Readable(lease) = self.get(LEASES.at(&home, NAME)).await? {
            let deployment = self.get(DEPLOYMENTS.at(&home, NAME)).await?.found();
            let finding = install::operator(lease.as_ref(), deployment.as_ref(), Timestamp::now());
            self.findings.extend(finding);
        }
        if self.sees(&[Kind::SETTINGS, Kind::PRIORITY_CLASS]) {
            self.findings.extend(install::settings(&self.world));
        }
        Ok(true)
    }

    async fn webhooks(&mut self) -> anyhow::Result<()> {
        for (kind, resource) in [
            ("MutatingWebhookConfiguration", MUTATING_WEBHOOKS),
            ("ValidatingWebhookConfiguration", VALIDATING_WEBHOOKS),
        ] {
            if let Seen::Readable(configuration) = self.get(resource.named(NAME)).await? {
                self.findings.extend(install::webhooks(kind, configuration));
            }
        }
        // Only a call from the API server shows that it can reach the operator and trusts it.
        let own = Some(&*self.session.namespace)
            .filter(|namespace| !self.world.rules.settings.is_system(namespace));
        let (client, pods) = (
            self.session.client.dry_run(),
            PODS.within(own.unwrap_or("default")),
        );
        let silence = match client.create::<Manifest>(pods, &probe()).await {
            Ok(pod) if pod.spec.has_spot_class() => None,
            Ok(_) => Some("a dry run of a spot pod did not get the spot class".to_owned()),
            Err(error) if error.is_from_silent_webhook() => Some(error.reason()),
            // A quota, a policy or the user's rights stood in the way.
            Err(_) => {
                self.is_whole = false;
                None
            }
        };
        self.findings.extend(silence.map(Finding::WebhookSilent));
        Ok(())
    }

    async fn neighbours(&mut self) -> anyhow::Result<()> {
        self.sees(&[Kind::GRANT, Kind::NODE]);
        let mut found = Vec::new();
        for (kind, resource) in [("Deployment", DEPLOYMENTS), ("CronJob", CRON_JOBS)] {
            self.for_each(resource, |object| {
                found.extend(neighbours::recognize(kind, &object));
            })
            .await?;
        }
        for neighbour in found {
            match neighbour {
                Neighbour::Autoscaler(key, arguments) => self
                    .findings
                    .extend(neighbours::autoscaler(&self.world, &key, &arguments)),
                Neighbour::Descheduler(key, maps) => {
                    let mut files = Vec::new();
                    for name in maps.iter().filter(|name| dns_name(name).is_ok()) {
                        let seen = self.get::<ConfigMap>(CONFIG_MAPS.at(&key.namespace, name));
                        let data = seen.await?.found().and_then(|map| map.data);
                        files.extend(data.unwrap_or_default().into_values());
                    }
                    self.findings.extend(neighbours::descheduler(key, &files));
                }
            }
        }
        for node_pool in self.list(KARPENTER_POOLS).await? {
            self.findings
                .extend(neighbours::karpenter(&self.world, &node_pool));
        }
        for version in ["v1beta2", "v1beta1"] {
            let flavors = self
                .list(Resource {
                    version,
                    ..KUEUE_FLAVORS
                })
                .await?;
            let check = |flavor| neighbours::kueue(&self.world, flavor);
            self.findings.extend(flavors.iter().filter_map(check));
            if !flavors.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// A spot pod that meets the restricted Pod Security profile, and any quota on requests.
fn probe() -> Value {
    let container = json!({
        "name": "main",
        "image": "none",
        "resources": {"limits": {"cpu": "1m", "memory": "4Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let security = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "condo-doctor-", "labels": {SPOT_LABEL: "true"}},
        "spec": {"containers": [container], "securityContext": security},
    })
}
