//! `kubectl condo explain`

mod render;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Namespace;
use serde::Serialize;
use serde_json::{Value, json};

use self::render::render;
use super::{
    input::{Document, Reader},
    output::{Format, Output, print},
    scene::{self, Admitted},
    session::{Connection, Session, dns_name},
};
use crate::{
    api::keys::{CLOSED_TAINT, NODE_POOL_LABEL, POOL_LABEL, POOL_TAINT},
    cluster::{
        Raw, Target,
        resource::{NAMESPACES, PODS},
    },
    model::{Kind, Manifest, Name, Pod, Pool},
    policy::{
        Class, World,
        fit::{Fit, NOT_MODELLED, Surroundings, Tenant, fit_everywhere},
        list,
    },
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo explain training-0 -n vision   # why is it Pending?
  kubectl condo explain -f job.yaml            # what would happen to it?
  kubectl condo explain -f job.yaml -o json")]
pub struct Arguments {
    /// A pod in the cluster
    #[arg(required_unless_present = "filename", conflicts_with = "filename", value_parser = pod_name)]
    pod: Option<String>,
    /// Pods and workloads that have not been applied: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

fn pod_name(text: &str) -> Result<String, &'static str> {
    match text.split_once('/') {
        None => dns_name(text),
        Some(("pod" | "pods", name)) => dns_name(name),
        Some(_) => Err(
            "name a pod, or pipe a workload in: kubectl get KIND NAME -o yaml | kubectl condo explain -f -",
        ),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    subject: String,
    class: Class,
    adds: Vec<String>,
    warnings: Vec<String>,
    refusal: Option<String>,
    /// Where an existing pod is bound.
    node: Option<Name>,
    notice: Option<String>,
    /// The scheduler's own word on why an existing pod is pending.
    scheduler: Option<String>,
    nodes: Vec<Fit>,
    not_modelled: &'static [&'static str],
    missing_rights: Vec<String>,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut documents = Reader::new(&connection.namespace().await).read(&arguments.filename)?;
    documents.retain(|document| scene::has_pods(document.kind()));
    ensure!(
        arguments.pod.is_some() || !documents.is_empty(),
        "the input holds no pod and no workload"
    );
    let mut session = connection.open().await?;
    if let Some(first) = documents.first() {
        first.namespace().clone_into(&mut session.namespace);
    }
    let mut world = session
        .load(&[
            Kind::PriorityClass,
            Kind::Grant,
            Kind::Pool,
            Kind::Node,
            Kind::Volume,
        ])
        .await?;
    scene::assume_spot_class(&mut world)?;
    let sees_nodes = session.sees_all(Kind::Node);
    if !sees_nodes {
        scene::imagine_nodes(&mut world);
    }
    let mut subjects = Vec::new();
    if let Some(name) = &arguments.pod {
        let raw: Option<Raw> = session
            .client
            .get(PODS.at(&session.namespace, name))
            .await?;
        let raw = raw.with_context(|| {
            format!("there is no pod {name} in namespace {}", session.namespace)
        })?;
        subjects.push(existing(&mut world, &session, &raw)?);
    }
    for document in &documents {
        subjects.push(proposed(&mut world, &session, document).await?);
    }
    let around = surroundings(&mut session, &subjects).await?;
    for (index, (mut explanation, tenant)) in subjects.into_iter().enumerate() {
        if !sees_nodes {
            explanation
                .warnings
                .retain(|warning| !scene::is_about_size(warning));
        } else if explanation.refusal.is_some() {
            let refused = |name: &Name| Fit {
                name: name.clone(),
                fits: false,
                reasons: vec!["the pod is refused".to_owned()],
                preempts: Vec::new(),
                preferences: Vec::new(),
            };
            explanation.nodes = world.nodes.keys().map(refused).collect();
        } else {
            explanation.nodes = fit_everywhere(&world, &around, &tenant);
        }
        explanation
            .missing_rights
            .clone_from(&session.missing_rights);
        if index > 0 {
            print(if arguments.output.output == Some(Format::Yaml) {
                "---\n"
            } else {
                "\n"
            })?;
        }
        arguments.output.show(&json!(explanation), || {
            render(&explanation, session.sees_all(Kind::Pod))
        })?;
    }
    session.mention_missing_rights();
    Ok(())
}

async fn surroundings(
    session: &mut Session,
    subjects: &[(Explanation, Tenant)],
) -> anyhow::Result<Surroundings> {
    let mut around = Surroundings::default();
    let bound = |raw: Raw| {
        around.tenants.extend(
            tenant(&raw)
                .ok()
                .filter(|(pod, _)| pod.node.is_some())
                .map(|(_, tenant)| tenant),
        );
    };
    session.visit(Target::of(Kind::Pod, ""), bound).await?;
    // Few may list namespaces, so that right is asked for only if some pod selects them.
    let mut pods = subjects.iter().map(|(_, pod)| pod).chain(&around.tenants);
    if pods.any(|pod| pod.manifest.spec.selects_namespaces()) {
        let note = |Namespace { metadata, .. }| {
            let (name, labels) = (
                metadata.name.unwrap_or_default(),
                metadata.labels.unwrap_or_default(),
            );
            around.namespace_labels.insert(name, labels);
        };
        session.visit(NAMESPACES.all(), note).await?;
    }
    Ok(around)
}

fn tenant(raw: &Raw) -> serde_json::Result<(Pod, Tenant)> {
    let (pod, manifest): (Pod, Manifest) = (
        serde_json::from_str(raw.json())?,
        serde_json::from_str(raw.json())?,
    );
    let tenant = Tenant {
        key: pod.key.clone(),
        priority: manifest.spec.priority.unwrap_or_default(),
        created: pod.created,
        manifest,
    };
    Ok((pod, tenant))
}

impl Explanation {
    fn new(subject: String, class: Class, adds: Vec<String>) -> Self {
        Self {
            subject,
            class,
            adds,
            warnings: Vec::new(),
            refusal: None,
            node: None,
            notice: None,
            scheduler: None,
            nodes: Vec::new(),
            not_modelled: &NOT_MODELLED,
            missing_rights: Vec::new(),
        }
    }
}

async fn proposed(
    world: &mut World,
    session: &Session,
    document: &Document,
) -> anyhow::Result<(Explanation, Tenant)> {
    let picked = scene::pod_of(document.kind(), &document.value)["metadata"]["labels"][POOL_LABEL]
        .as_str()
        .unwrap_or_default();
    let is_assumed =
        !session.sees_all(Kind::Pool) && scene::assume_pool(world, picked, document.namespace())?;
    let Admitted {
        decision,
        mut tenant,
        ..
    } = session.admit(world, document).await?;
    let class = &*tenant.manifest.spec.priority_class_name;
    let is_unknown = !class.is_empty()
        && session.sees_all(Kind::PriorityClass)
        && !world.rules.priorities.0.contains_key(class);
    let refusal = decision.refusal().or(is_unknown
        .then(|| format!("there is no PriorityClass {class}; see: kubectl get priorityclasses")));
    let adds = if is_unknown { &[] } else { decision.adds() }.to_vec();
    let mut warnings = decision.warnings;
    if is_assumed {
        warnings.retain(|warning| !warning.contains(picked));
        warnings.push(format!("you may not read pool {picked}, so this assumes that it takes the pod; kubectl create --dry-run=server would tell"));
    }
    // A pod of the same name in the cluster is another pod, and takes up room.
    tenant.key.name = "".into();
    Ok((
        Explanation {
            warnings,
            refusal,
            ..Explanation::new(document.id(), decision.class, adds)
        },
        tenant,
    ))
}

/// A bound pod is explained as if it had to be placed again.
fn existing(
    world: &mut World,
    session: &Session,
    raw: &Raw,
) -> anyhow::Result<(Explanation, Tenant)> {
    let (pod, mut tenant) = tenant(raw)?;
    let spec = &mut tenant.manifest.spec;
    spec.node_name.clear();
    // Admission has checked these tolerations, so they are evidence of pools that cannot be seen.
    for named in spec
        .tolerations()
        .iter()
        .filter(|own| own.key == POOL_TAINT && !session.sees_all(Kind::Pool))
    {
        scene::assume_pool(world, &named.value, &pod.key.namespace)?;
    }
    let towards = |pool: Option<&Arc<Pool>>| Class::of(&pod, pool.map(AsRef::as_ref), &world.rules);
    let class = match pod.node.as_ref().and_then(|node| world.claim(node).terms()) {
        Some(terms) => towards(terms.pool.as_ref()),
        None => world
            .rules
            .pools()
            .map(|pool| towards(Some(pool)))
            .fold(towards(None), Class::min),
    };
    let ours = spec
        .tolerations()
        .iter()
        .filter(|own| [POOL_TAINT, CLOSED_TAINT].contains(&&*own.key));
    let pinned = spec.node_constraint().pinned_values(NODE_POOL_LABEL);
    let adds = ((class == Class::Spot)
        .then(|| format!("priorityClassName {}", spec.priority_class_name))
        .into_iter())
    .chain(ours.map(|own| format!("toleration {own}")))
    .chain(
        (!pinned.is_empty()).then(|| format!("required node affinity to pool {}", list(pinned))),
    );
    let mut explanation = Explanation::new(format!("Pod/{}", pod.key), class, adds.collect());
    explanation.notice = pod
        .notice
        .map(|notice| format!("{}. {}", notice.reason, notice.message()));
    explanation.node = pod.node;
    let status = serde_json::from_str::<Value>(raw.json())?["status"].take();
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let waiting = conditions.find(|own| own["type"] == "PodScheduled" && own["status"] == "False");
    explanation.scheduler = waiting
        .and_then(|own| own["message"].as_str())
        .map(str::to_owned);
    Ok((explanation, tenant))
}
