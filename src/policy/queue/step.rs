//! What a pod gets as it is released.

use jiff::Timestamp;

use super::{
    floor::{Floor, Site, Way},
    models::{model_of, uses_gpus},
    pools::{confined, pools_of},
    sites::could_ever_take,
    survey::Survey,
};
use crate::{
    api::{Affinity, Tier},
    model::{Name, Node, ObjectKey, Place, Pod, Release, Uid},
    policy::{
        Entitlement, Line, World, admission::Mutation, pods::tolerations, rooms::StuckPods,
        time::whole_second,
    },
};

/// Pods that are released together.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub line: Line,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub pod: ObjectKey,
    pub uid: Uid,
    pub since: Timestamp,
    pub release: Release,
    /// What is added in the write that removes its gate.
    pub gets: Vec<Mutation>,
}

impl Member {
    /// With no `node`, the choice is left to the scheduler.
    pub(super) fn new(
        world: &World,
        pod: &Pod,
        place: Place,
        node: Option<&Node>,
        now: Timestamp,
    ) -> Self {
        let (intent, is_in_gang) = (pod.intent(), pod.spec.gang.is_some());
        // A nomination is only a hint, and the pod's tolerations would let it onto a pool.
        let stays_shared = intent.confines()
            && !pod.spec.spot_class
            && (intent.affinity == Affinity::Required || intent.tier == Some(Tier::Low));
        let mut gets = match place {
            Place::Pool => for_pool(world, pod, node),
            Place::Shared if stays_shared || (is_in_gang && node.is_some()) => {
                // A pool that has gone may be made again before the scheduler has found the pod a node.
                let gone = intent
                    .pools
                    .iter()
                    .filter(|id| node.is_none() && world.rules.pool(id.as_str()).is_none());
                vec![Mutation::Fence(gone.cloned().collect())]
            }
            Place::Shared | Place::Borrowed => Vec::new(),
        };
        // At home it would be an owner, which has not had its turn.
        if pod.spec.borrows() && place != Place::Pool && node.is_some() && gets.is_empty() {
            let home = Entitlement::of_pod(&world.rules, pod).pools();
            gets.extend(
                (!home.is_empty()).then(|| {
                    Mutation::AvoidPools(home.iter().map(|pool| pool.id.clone()).collect())
                }),
            );
        }
        if let Some((Some(key), model)) = node
            .and_then(|node| model_of(world, node))
            .filter(|_| is_in_gang && uses_gpus(pod))
        {
            gets.push(Mutation::RequireLabel {
                key: key.to_owned(),
                value: model.to_owned(),
            });
        }
        Self {
            pod: pod.key.clone(),
            uid: pod.uid.clone(),
            since: pod.created,
            release: Release {
                place,
                node: node.map(|node| node.name.clone()),
                time: whole_second(now),
            },
            gets,
        }
    }

    /// A pod that was released as `release` says, and that loses its nomination.
    pub(super) fn lapsed(pod: &Pod, release: &Release) -> Self {
        Self {
            pod: pod.key.clone(),
            uid: pod.uid.clone(),
            since: pod.created,
            release: Release {
                node: None,
                ..release.clone()
            },
            gets: Vec::new(),
        }
    }

    pub(super) fn fenced(mut self) -> Self {
        let fence = Mutation::Fence(Vec::new());
        if !self.gets.contains(&fence) {
            self.gets.push(fence);
        }
        self
    }

    pub fn node(&self) -> Option<&Name> {
        self.release.node.as_ref()
    }
}

fn for_pool(world: &World, pod: &Pod, node: Option<&Node>) -> Vec<Mutation> {
    let (pools, mut gets) = (pools_of(world, pod), Vec::new());
    if pod.intent().confines() || pod.spec.gang.is_some() {
        gets.push(Mutation::RequirePools(
            pools.iter().map(|pool| pool.id.clone()).collect(),
        ));
    }
    if pod.intent().confines() {
        gets.extend(
            tolerations::missing(pod, tolerations::for_confined(&pools))
                .into_iter()
                .map(Mutation::Tolerate),
        );
    }
    let limit = match node.and_then(|node| world.pool_of(&node.name)) {
        Some(pool) => pool.queue.max_run_seconds,
        None => pools
            .iter()
            .filter_map(|pool| pool.queue.max_run_seconds)
            .min(),
    };
    gets.extend(limit.map(Mutation::LimitRun));
    gets
}

/// Leaves a pod to the scheduler, whether or not it is its turn. An owner class keeps a pod out of
/// its quota, so such a pod is confined, unless its pools have no node to confine it to.
pub fn start_anyhow(world: &World, pod: &Pod, now: Timestamp) -> Member {
    let pools = pools_of(world, pod);
    let has_nodes = || {
        pools
            .iter()
            .any(|pool| world.held_by(&pool.holder()).next().is_some())
    };
    let fits_at_home = || {
        (pools.iter().flat_map(|pool| world.held_by(&pool.holder())))
            .any(|node| could_ever_take(world, node, pod))
    };
    let place = match pod.intent().affinity {
        _ if pod.spec.borrows() && fits_at_home() => Place::Pool,
        _ if pod.spec.spot_class => Place::Borrowed,
        Affinity::Required if !pools.is_empty() => Place::Pool,
        Affinity::Overflow if pod.spec.owner_class && has_nodes() => Place::Pool,
        _ => Place::Shared,
    };
    Member::new(world, pod, place, None, now)
}

/// How a queued pod that is confined on its pool would be released if it were first in line,
/// whatever its quota. Other pods get nothing that bears on where they fit.
pub fn preview_start(world: &World, pod: &Pod, now: Timestamp) -> Option<Member> {
    let pools = pools_of(world, pod);
    if !pod.is_queued() || !pod.intent().confines() || pools.is_empty() {
        return None;
    }
    if pod.intent().affinity == Affinity::Required && !pod.spec.borrows() {
        return Some(Member::new(world, pod, Place::Pool, None, now));
    }
    let (on_pool, stuck) = (confined(pod, &pools), StuckPods::default());
    let held: Site<'_> = pools
        .iter()
        .flat_map(|pool| world.held_by(&pool.holder()))
        .map(AsRef::as_ref)
        .collect();
    let mut shared = world
        .nodes
        .values()
        .filter(|node| world.assignment(&node.name).holder().is_none());
    let survey = Survey::of_only(world, &held, now);
    let floor = Floor::new(world, &survey, &stuck, now);
    let way = if pod.spec.never_preempts {
        Way::Free
    } else {
        Way::Reclaim
    };
    let stays = held.iter().any(|node| node.is_assumed)
        || floor.try_all(&[vec![&on_pool]], &held, way).is_some()
        || (held
            .iter()
            .any(|node| could_ever_take(world, node, &on_pool))
            && !pod.spec.borrows()
            && !shared.any(|node| could_ever_take(world, node, pod)));
    Some(Member::new(
        world,
        pod,
        if stays {
            Place::Pool
        } else if pod.spec.borrows() {
            Place::Borrowed
        } else {
            Place::Shared
        },
        None,
        now,
    ))
}

/// The same, as the pod that it would then be.
pub fn as_released(world: &World, pod: Pod, now: Timestamp) -> Pod {
    match preview_start(world, &pod, now).map(|member| member.release.place) {
        Some(Place::Pool) => confined(&pod, &pools_of(world, &pod)),
        _ => pod,
    }
}
