//! The writes that release a queued pod, for the leader and for whoever has to do without one.

use futures::{StreamExt, stream};
use http::StatusCode;
use jiff::Timestamp;
use kube::api::Patch;
use serde_json::{Value, json};

use super::{Client, Raw, Result, Target, resource::PODS, unless};
use crate::{
    api::keys::{PLACEMENT_ANNOTATION, RELEASE_CONDITION},
    index::Kind,
    model::{Manifest, ObjectKey, Pod, Uid},
    policy::{
        World,
        admission::{Mutation, patch_for},
        queue::{Member, start_anyhow},
    },
};

/// How many pods are written at once.
pub const WIDTH: usize = 16;

fn target(pod: &ObjectKey) -> Target<'_> {
    PODS.at(&pod.namespace, &pod.name)
}

impl Client {
    /// The first write. It records the decision, and the nomination keeps the room from other pods.
    pub async fn nominate(&self, member: &Member) -> Result<Manifest> {
        let patch = json!({
            "metadata": {"uid": member.uid, "annotations": {PLACEMENT_ANNOTATION: member.release.place}},
            "status": {"nominatedNodeName": member.node(), "conditions": [member.release.condition()]},
        });
        self.patch(
            target(&member.pod).subresource("status"),
            &Patch::Strategic(patch),
        )
        .await
    }

    /// The second write. `pod` is the answer to the first.
    pub async fn ungate(&self, member: &Member, pod: &Manifest) -> Result<()> {
        if pod.spec.queue_gate().is_none() {
            return Ok(());
        }
        let patch = patch_for(pod, member.gets.iter().cloned().chain([Mutation::Ungate]));
        let mut operations: Vec<Value> =
            serde_json::from_slice(&patch.to_json()).unwrap_or_default();
        operations.insert(
            0,
            json!({"op": "test", "path": "/metadata/uid", "value": member.uid}),
        );
        self.edit(target(&member.pod), operations.into()).await
    }

    /// Takes the first write back, unless the second has followed.
    pub async fn withdraw_release(&self, pod: &ObjectKey, uid: &Uid) -> Result<()> {
        let stored = self.get::<Manifest>(target(pod)).await?;
        let Some(stored) = stored.filter(|stored| stored.spec.queue_gate().is_some()) else {
            return Ok(());
        };
        let patch = json!({
            "metadata": {"uid": uid, "resourceVersion": stored.metadata.resource_version, "annotations": {PLACEMENT_ANNOTATION: null}},
            "status": {"nominatedNodeName": null, "conditions": [{"type": RELEASE_CONDITION, "$patch": "delete"}]},
        });
        self.change(target(pod).subresource("status"), Patch::Strategic(patch))
            .await
    }

    /// Leaves every queued pod of a namespace, or of all, to the scheduler, the oldest first. It needs
    /// no operator, nor Condo's resources. Returns how each fared.
    pub async fn release_all(&self, namespace: &str) -> Result<Vec<(ObjectKey, Result<()>)>> {
        let (mut world, mut pods, now) = (World::default(), Vec::new(), Timestamp::now());
        for kind in [
            Kind::PRIORITY_CLASS,
            Kind::GRANT,
            Kind::POOL,
            Kind::NAMESPACE,
            Kind::NODE,
        ] {
            let put = |raw: Raw| {
                if let Ok(change) = kind.decode(raw.json()) {
                    world.apply(change, now);
                }
            };
            unless(
                StatusCode::NOT_FOUND,
                self.for_each(kind.target(""), put).await,
            )?;
        }
        let see = |raw: Raw| {
            let pod = serde_json::from_str::<Pod>(raw.json()).ok();
            pods.extend(
                pod.filter(Pod::is_queued)
                    .map(|pod| start_anyhow(&world, &pod, now)),
            );
        };
        self.for_each(PODS.within(namespace).filtered("spec.nodeName="), see)
            .await?;
        pods.sort_by_key(|member| member.since);
        let release = async |member: Member| {
            let written = async { self.ungate(&member, &self.nominate(&member).await?).await };
            let outcome = unless(StatusCode::NOT_FOUND, written.await).map(drop);
            (member.pod, outcome)
        };
        Ok(stream::iter(pods)
            .map(release)
            .buffered(WIDTH)
            .collect()
            .await)
    }
}
