//! Reads as few pods as an explanation needs, or as many as the user may.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ResourceQuota;

use crate::{
    advice::{
        explain::{Sight, Subject},
        preview::Proposal,
        reported::Reported,
    },
    cluster::resource::PODS,
    index::Kind,
    model::{Name, Pod},
    plugin::{input::Document, session::Session},
    policy::World,
};

/// Up to this many nodes, listing every pod is quick, and leaves nothing out.
const SMALL_CLUSTER: usize = 100;

pub struct Question<'a> {
    pub existing: Option<Pod>,
    pub proposals: Vec<(&'a Document, Proposal<'a>)>,
    /// Those of the proposals' namespaces.
    pub quotas: Vec<ResourceQuota>,
    pub now: Timestamp,
}

impl Question<'_> {
    /// Adds pods to `world`, which has all else.
    pub async fn look(
        &self,
        session: &mut Session,
        world: &mut World,
    ) -> anyhow::Result<(Vec<Subject>, Sight)> {
        if world.nodes.len() > SMALL_CLUSTER && session.client.may("list", PODS.all()).await? {
            let first = self.subjects(session, world)?;
            if let Some(nodes) = confinement(&first, world) {
                let namespaces: Vec<_> = first
                    .iter()
                    .map(|subject| &*subject.pod.key.namespace)
                    .collect();
                session.load_pods_near(world, &nodes, &namespaces).await?;
                // With its pool's pods in sight, a pod may turn out to overflow.
                let subjects = self.subjects(session, world)?;
                if confinement(&subjects, world).is_some_and(|now| now == nodes) {
                    return Ok((subjects, Sight::Nearby));
                }
            }
        }
        session.load_pods(world).await?;
        if session.visibility.sees_all(Kind::POD) {
            return Ok((self.subjects(session, world)?, Sight::All));
        }
        let capacity = session.capacity().await.ok().flatten();
        let reported = Reported::new(world, capacity.unwrap_or_default());
        reported.note_unseen(world, self.now);
        session.mention_staleness().await;
        Ok((self.subjects(session, world)?, Sight::Figures(reported)))
    }

    fn subjects(&self, session: &Session, world: &mut World) -> anyhow::Result<Vec<Subject>> {
        let (visibility, mut subjects) = (&session.visibility, Vec::new());
        if let Some(pod) = &self.existing {
            subjects.push(Subject::existing(world, visibility, pod.clone(), self.now)?);
        }
        for (document, proposal) in &self.proposals {
            let subject = Subject::proposed(
                world,
                visibility,
                &self.quotas,
                document.id(),
                *proposal,
                self.now,
            );
            subjects.push(subject.map_err(|error| document.invalid(&error))?);
        }
        Ok(subjects)
    }
}

/// The nodes that the pods are confined to, if they all are and those are few.
fn confinement(subjects: &[Subject], world: &World) -> Option<Vec<Name>> {
    let each: Option<Vec<_>> = subjects
        .iter()
        .map(|subject| subject.confinement(world))
        .collect();
    let mut nodes = each?.concat();
    nodes.sort();
    nodes.dedup();
    (nodes.len() <= world.nodes.len() / 4).then_some(nodes)
}
