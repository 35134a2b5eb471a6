//! `kubectl condo quota`

use anyhow::{Context, bail, ensure};
use http::StatusCode;
use k8s_openapi::{api::core::v1::ResourceQuota, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::json;

use super::{
    connection::Connection,
    output::{Output, count, print, printable},
    session::Session,
    writer::LAST_APPLIED,
};
use crate::{
    advice::quota::{Rescoping, counts_claimed_devices, rescope},
    api::Tier,
    cluster::unless,
    index::{Devices, Kind},
    model::{
        PriorityClass, is_remainder,
        resource::{PRIORITY_CLASSES, QUOTAS},
        text::{behind, list},
    },
    policy::{ManagedClass, World},
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo quota -A            # print the changed quotas, for Git
  kubectl condo quota -A --apply
  kubectl condo quota -n vision --count-guests --apply")]
pub struct Arguments {
    /// The quotas of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Change them in the cluster, instead of printing them
    #[arg(long, conflicts_with = "output")]
    apply: bool,
    /// Leave out only owners' pods, and go on counting spot pods
    #[arg(long)]
    count_guests: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let (mut session, mut world) = (connection.open()?, World::default());
    session.load_into(&mut world, Kind::DEVICE_CLASS).await?;
    if !session.visibility.sees_all(Kind::DEVICE_CLASS) {
        let doubt = "you may not list DeviceClasses, so it cannot be told which limits a scope would let claims escape; ask an admin to run this";
        ensure!(!arguments.apply, doubt);
        eprintln!("Note: {doubt}.");
    }
    let (classes, counted): (Vec<_>, Vec<_>) = (ManagedClass::ALL.into_iter())
        .filter(|class| *class != ManagedClass::Earned)
        .partition(|class| !arguments.count_guests || matches!(class, ManagedClass::Owner(_)));
    check_classes(&session, &classes).await?;
    let [classes, counted] =
        [classes, counted].map(|some| some.into_iter().map(ManagedClass::name).collect::<Vec<_>>());
    let scope = if arguments.all_namespaces {
        ""
    } else {
        &session.namespace
    };
    let mut quotas: Vec<ResourceQuota> = session.client.list(QUOTAS.within(scope)).await?;
    quotas.retain(|quota| !is_remainder(quota));
    mention_device_limits(&quotas, &world.devices);
    let (owned, changes): (Vec<_>, Vec<_>) = (quotas.iter())
        .filter_map(|quota| Some((quota, rescope(quota, &classes, &counted, &world.devices)?)))
        .partition(|(quota, _)| {
            quota
                .metadata
                .owner_references
                .iter()
                .flatten()
                .next()
                .is_some()
        });
    for (quota, change) in &owned {
        mention_owner(quota, change);
    }
    if changes.is_empty() && owned.is_empty() {
        let place = if scope.is_empty() {
            String::new()
        } else {
            format!(" in namespace {scope}; -A covers all namespaces")
        };
        eprintln!("No quota has to change{place}.");
    }
    if arguments.apply {
        for (quota, change) in changes {
            apply(&session, quota, change).await?;
        }
        return Ok(());
    }
    let manifests: Vec<_> = (changes.into_iter())
        .flat_map(|(quota, Rescoping { spec, rest })| {
            let scoped = ResourceQuota {
                metadata: written_part(&quota.metadata),
                spec: Some(spec),
                status: None,
            };
            rest.into_iter().chain([scoped])
        })
        .collect();
    let documents = manifests
        .iter()
        .map(|quota| serde_saphyr::to_string(&json!(quota)));
    let text = documents.collect::<Result<Vec<_>, _>>()?.join("---\n");
    (arguments.output).show(
        &json!({"apiVersion": "v1", "kind": "List", "items": manifests}),
        || text,
    )?;
    if !manifests.is_empty() {
        eprintln!(
            "Nothing was changed. Pass --apply to write {}.",
            count(manifests.len(), "quota")
        );
    }
    Ok(())
}

fn written_part(metadata: &ObjectMeta) -> ObjectMeta {
    let mut annotations = metadata.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED);
    ObjectMeta {
        name: metadata.name.clone(),
        namespace: metadata.namespace.clone(),
        labels: metadata.labels.clone(),
        annotations: (!annotations.is_empty()).then_some(annotations),
        ..ObjectMeta::default()
    }
}

fn address(quota: &ResourceQuota) -> [&str; 2] {
    [&quota.metadata.namespace, &quota.metadata.name]
        .map(|part| part.as_deref().unwrap_or_default())
}

/// Leaving out a class that any pod has, or may name, would turn the quotas off.
async fn check_classes(session: &Session, classes: &[ManagedClass]) -> anyhow::Result<()> {
    let stored = session.client.list::<PriorityClass>(PRIORITY_CLASSES.all());
    let Some(stored) = unless(StatusCode::FORBIDDEN, stored.await)? else {
        return Ok(());
    };
    for class in classes {
        let name = class.name();
        match (class, stored.iter().find(|one| *one.metadata.name == *name)) {
            (_, Some(stored)) if stored.global_default => bail!(
                "the PriorityClass {name} is the cluster's default, so a quota that left it out would count no ordinary pod; make another class the default first"
            ),
            (ManagedClass::Owner(_), Some(stored)) if !stored.is_ours() => bail!(
                "the PriorityClass {name} is not Condo's, so any pod could use it to get past a quota; delete it, and set the chart value ownerClasses.enabled"
            ),
            (ManagedClass::Owner(Tier::Normal), None) => eprintln!(
                "Note: owner classes are off, so owners' pods go on counting until you set the chart value ownerClasses.enabled."
            ),
            _ => {}
        }
    }
    Ok(())
}

/// Its controller would undo an edit, and a part that was split off would keep its limits for good.
fn mention_owner(quota: &ResourceQuota, Rescoping { spec, rest }: &Rescoping) {
    let owners = (quota.metadata.owner_references.iter().flatten())
        .map(|owner| format!("{} {}", owner.kind, owner.name));
    let rest = (rest.as_ref()).map(|rest| format!("{}", json!(rest.spec)));
    let note = format!(
        "Note: quota {} belongs to {}, so it is left as it is. Change it there to {}{}",
        address(quota).join("/"),
        list(owners),
        json!(spec),
        behind(", and first add a quota of your own with ", rest),
    );
    eprintln!("{}", printable(&note));
}

fn mention_device_limits(quotas: &[ResourceQuota], devices: &Devices) {
    for quota in quotas {
        let mut limits = quota
            .spec
            .iter()
            .flat_map(|spec| spec.hard.iter().flatten());
        if let Some((limit, _)) = limits.find(|(name, _)| counts_claimed_devices(name, devices)) {
            eprintln!(
                "Note: {} in quota {} counts claims, which have no PriorityClass, so it goes on counting owners' devices.",
                limit,
                address(quota).join("/")
            );
        }
    }
}

/// The new quota comes first, so that no limit lapses even for a moment. A run that was cut short can be repeated.
async fn apply(session: &Session, quota: &ResourceQuota, change: Rescoping) -> anyhow::Result<()> {
    let (client, [namespace, name]) = (&session.client, address(quota));
    if let Some(rest) = &change.rest {
        let [_, other] = address(rest);
        match client.add(QUOTAS.within(namespace), &json!(rest)).await {
            Err(error) if error.is(StatusCode::CONFLICT) => {
                let existing: Option<ResourceQuota> =
                    client.get(QUOTAS.at(namespace, other)).await?;
                ensure!(
                    existing.is_some_and(|existing| existing.spec == rest.spec),
                    "quota {namespace}/{name} is unchanged, because a part of it would move to {other}, which exists with other limits; delete or rename that one"
                );
            }
            created => {
                created?;
                print(&format!("resourcequota/{other} created in {namespace}\n"))?;
            }
        }
    }
    // Its status changes with every pod, so the lock is on the spec and not on the version.
    let operations = json!([
        {"op": "test", "path": "/spec", "value": quota.spec},
        {"op": "replace", "path": "/spec", "value": change.spec},
    ]);
    (client.edit(QUOTAS.at(namespace, name), operations).await).with_context(|| {
        format!(
            "quota {namespace}/{name} is unchanged; if somebody has just edited it, run this again"
        )
    })?;
    print(&format!("resourcequota/{name} scoped in {namespace}\n"))
}
