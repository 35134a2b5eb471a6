//! Builds a world from files, fills in what cannot be seen, and puts a manifest before `policy`.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::anyhow;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::Document;
use crate::{
    api::{DedicatedNodePoolStatus, keys::SPOT_PRIORITY_CLASS},
    cluster::NAME,
    model::{
        Grant, Key, Kind, Manifest, Node, NodeSet, Object, ObjectKey, Operator, Pool, Settings,
        Workload,
    },
    policy::{
        Change, PriorityStep, World,
        admission::{Decision, review_pod, review_template},
        fit::Tenant,
        plan_priority_class,
    },
};

pub fn empty_world(home: &str) -> World {
    let mut world = World::default();
    put(
        &mut world,
        Object::Settings(Settings {
            operator_namespace: home.to_owned(),
            ..Settings::default()
        }),
    );
    world
}

pub fn put(world: &mut World, object: Object) {
    world.apply(Change::Put(object), Timestamp::now());
}

fn put_json(world: &mut World, kind: Kind, object: &Value) -> anyhow::Result<()> {
    put(
        world,
        kind.decode(&object.to_string())
            .map_err(|error| anyhow!(error))?,
    );
    Ok(())
}

/// The object that a document would add to a snapshot, if any.
pub fn decode(world: &World, document: &Document) -> anyhow::Result<Option<Object>> {
    let kind = match document.kind() {
        "NodeGrant" => Kind::Grant,
        "DedicatedNodePool" => Kind::Pool,
        "Node" => Kind::Node,
        "PriorityClass" => Kind::PriorityClass,
        "PersistentVolume" => Kind::Volume,
        "DaemonSet" => Kind::DaemonSet,
        "ConfigMap"
            if document.name() == NAME && document.value["data"]["settings.yaml"].is_string() =>
        {
            Kind::Settings
        }
        _ => return Ok(None),
    };
    let mut value = document.value.clone();
    // Applying a file edits the object of that name, which keeps its age and its identity.
    match kind.key(document.namespace(), document.name()) {
        Key::Pool(id) => {
            value["metadata"]["creationTimestamp"] = json!(
                world
                    .rules
                    .pool(id.as_str())
                    .and_then(|old| known(old.created))
            );
            value["spec"] = value.get("spec").cloned().unwrap_or(json!({}));
        }
        Key::Grant(name) => {
            value["metadata"]["creationTimestamp"] =
                json!(world.rules.grant(&name).and_then(|old| known(old.created)));
        }
        Key::DaemonSet(key) => {
            value["metadata"]["uid"] =
                json!(world.daemon_sets.get(&key).map_or("", |old| &old.uid));
        }
        _ => {}
    }
    kind.decode(&value.to_string())
        .map(Some)
        .map_err(|error| document.error("", error))
}

fn known(created: Timestamp) -> Option<Timestamp> {
    (created != Timestamp::MAX).then_some(created)
}

/// Adds the files' grants, pools, nodes and the like. A pool or grant that cannot be used is an error.
pub fn overlay<'a>(
    world: &mut World,
    documents: impl IntoIterator<Item = &'a Document>,
) -> anyhow::Result<()> {
    for document in documents {
        match decode(world, document)? {
            Some(Object::Pool(own, None) | Object::Grant(own, None)) => {
                let error = own.error.unwrap_or_default();
                let (field, problem) = error.split_once(": ").unwrap_or(("", &error));
                return Err(document.error(field, problem));
            }
            Some(object) => put(world, object),
            None => {}
        }
    }
    assume_spot_class(world)
}

/// The operator would make it, or has made it out of the user's sight.
pub fn assume_spot_class(world: &mut World) -> anyhow::Result<()> {
    match plan_priority_class(&world.rules) {
        Some(PriorityStep::Create { value }) => {
            let class = json!({"metadata": {"name": SPOT_PRIORITY_CLASS}, "value": value, "preemptionPolicy": "Never"});
            put_json(world, Kind::PriorityClass, &class)
        }
        _ => Ok(()),
    }
}

/// A user who may not read grants can still tell from a pool's status which nodes it holds.
pub fn assume_grants(world: &mut World) -> anyhow::Result<()> {
    for pool in world.submissions.values().cloned().collect::<Vec<_>>() {
        let status: DedicatedNodePoolStatus = pool.read_status();
        let limits =
            json!({"keys": ["*"], "effects": ["NoSchedule", "NoExecute", "PreferNoSchedule"]});
        let spec =
            json!({"nodeNames": status.nodes, "namespaces": [pool.namespace], "limits": limits});
        put_json(
            world,
            Kind::Grant,
            &json!({"metadata": {"name": status.id}, "spec": spec}),
        )?;
    }
    Ok(())
}

/// Takes it on trust that a pool out of the user's sight exists, and has `member` as a member.
/// Returns whether that was needed.
pub fn assume_pool(world: &mut World, id: &str, member: &str) -> anyhow::Result<bool> {
    let unseen = id
        .split_once('.')
        .filter(|(namespace, _)| *namespace != member && world.rules.pool(id).is_none());
    let Some((namespace, name)) = unseen else {
        return Ok(false);
    };
    let pool = json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"memberNamespaces": [member]}});
    put_json(world, Kind::Pool, &pool).map(|()| true)
}

/// Where no node is known: each node that a grant names, and one that suits each selector, so that
/// pools hold something. Nothing is known of their size.
pub fn imagine_nodes(world: &mut World) {
    let mut nodes = Vec::new();
    for grant in world.rules.grants() {
        let pools = grant
            .namespaces
            .iter()
            .flat_map(|namespace| world.rules.pools_in(namespace));
        let mut taken = BTreeSet::new();
        let claimed: Vec<_> = pools
            .filter_map(|pool| imagine_node(grant, pool, &mut taken))
            .collect();
        nodes.extend(
            grant
                .nodes
                .names()
                .map(|name| Node {
                    name: name.clone(),
                    ..Node::default()
                })
                .chain(claimed),
        );
    }
    for node in nodes {
        put(world, Object::Node(Box::new(node)));
    }
}

fn imagine_node(grant: &Grant, pool: &Pool, taken: &mut BTreeSet<Arc<str>>) -> Option<Node> {
    let mut node = Node::default();
    for set in [&grant.nodes, &pool.nodes] {
        let NodeSet::Selected(selector) = set else {
            continue;
        };
        let wanted = selector
            .0
            .iter()
            .filter(|own| matches!(own.operator, Operator::In | Operator::Exists));
        node.labels.extend(wanted.map(|own| {
            (
                own.key.clone(),
                own.values.first().cloned().unwrap_or_default(),
            )
        }));
    }
    let invented = format!("node-of-{}", pool.id).into();
    let names = pool
        .nodes
        .names()
        .chain(grant.nodes.names())
        .chain([&invented]);
    let mut candidates = names.map(|name| Node {
        name: name.clone(),
        ..node.clone()
    });
    candidates.find(|node| {
        grant.nodes.contains(node) && pool.nodes.contains(node) && taken.insert(node.name.clone())
    })
}

/// A pod or workload after admission.
pub struct Admitted {
    pub decision: Decision,
    /// The pod, or the template, with what Condo adds.
    pub pod: Value,
    pub tenant: Tenant,
}

pub fn has_pods(kind: &str) -> bool {
    kind == "Pod" || Workload::KINDS.contains(&kind)
}

/// The object itself, or its template.
pub fn pod_of<'a>(kind: &str, object: &'a Value) -> &'a Value {
    match kind {
        "Pod" => object,
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    }
}

/// `may_patch_nodes` is about whoever applies it.
pub fn admit(
    world: &World,
    kind: &str,
    object: &Value,
    may_patch_nodes: bool,
) -> anyhow::Result<Admitted> {
    let [namespace, name] =
        ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    let mut pod = pod_of(kind, object).clone();
    anyhow::ensure!(pod["spec"].is_object(), "it has no pod spec");
    let (manifest, now) = (Manifest::deserialize(&pod)?, Timestamp::now());
    let mut decision = match kind {
        "Pod" => review_pod(world, namespace, &manifest, now),
        _ => review_template(world, kind, namespace, &manifest, None, now),
    };
    decision
        .faults
        .retain(|fault| !(may_patch_nodes && fault.is_reach()));
    if decision.faults.is_empty() {
        json_patch::patch(
            &mut pod,
            &serde_json::from_slice::<json_patch::Patch>(&decision.patch.to_json())?,
        )?;
    }
    let mut manifest = Manifest::deserialize(&pod)?;
    let priorities = &world.rules.priorities;
    let class = priorities
        .0
        .get(&*manifest.spec.priority_class_name)
        .or(priorities.global_default());
    let policy = &mut manifest.spec.preemption_policy;
    *policy = policy
        .take()
        .or(class.map(|class| class.preemption_policy.clone()));
    let priority = manifest
        .spec
        .priority
        .or(class.map(|class| class.value))
        .unwrap_or_default();
    let tenant = Tenant {
        key: ObjectKey::new(namespace, name),
        manifest,
        priority,
        created: now,
    };
    Ok(Admitted {
        decision,
        pod,
        tenant,
    })
}

/// The warning that only real nodes can justify.
pub fn is_about_size(warning: &str) -> bool {
    warning.contains("could ever fit") && !warning.contains("holds no node")
}
