//! Sorts the waiting pods into units, each of which starts whole or not at all.

use std::{borrow::Cow, cell::OnceCell, cmp::Reverse, collections::BTreeMap};

use ahash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    QueueMemory, SETTLING,
    models::uses_gpus,
    pools::{confined, pools_of},
    seniority::Seniority,
    wait::Wait,
};
use crate::{
    model::{Name, Pod, Release, Uid},
    policy::{
        Line, World,
        placement::{group_alike, least_needed, missing_claim},
        rooms::Size,
        time::after,
    },
};

/// How many orders of a gang's kinds of pod are tried.
const MAX_ORDERS: usize = 4;

/// A namespace, and a gang's id there.
pub type GangKey = (Name, Name);

/// The pending pods that the queue has had.
pub struct Waiting<'a> {
    pub gated: Vec<&'a Pod>,
    pub on_their_way: Vec<(&'a Pod, Release)>,
    /// The pods outside the queue that the scheduler has found no node for, sorted into kinds.
    pub refused: Vec<Vec<&'a Pod>>,
    /// By namespace, the volume claims of the released pods that the scheduler has found no volume for.
    doubted: HashSet<(&'a Name, &'a [String])>,
    /// Pods as they would be on their pool, where that changes which of its nodes they fit on.
    confined: HashMap<&'a Uid, OnceCell<Box<Pod>>>,
}

pub struct Unit<'a> {
    /// Its pods, sorted into kinds, the largest first. Those that follow other pods come last.
    pub kinds: Vec<Vec<&'a Pod>>,
    /// Since when it counts as waiting.
    pub since: Timestamp,
    /// For `borrow` pods in the guests' line: whether their own pools could ever take them.
    pub fits_at_home: bool,
    /// Single pods with the same number are alike, so where one fails the others would.
    pub likeness: Option<usize>,
    /// For a replacement: one of its gang's pods that has its place.
    pub runs_beside: Option<&'a Pod>,
    /// Whether it is a replacement that is first in line.
    pub goes_first: bool,
    /// Its gang, with how many of that run, until it is known how many have succeeded. Meanwhile it
    /// keeps any room that it has, and does not start.
    pub uncounted: Option<(GangKey, usize)>,
    /// What keeps it from even being tried.
    pub hindrance: Option<Wait>,
}

impl<'a> Unit<'a> {
    pub fn first(&self) -> &'a Pod {
        self.kinds[0][0]
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.kinds.iter().flatten().copied()
    }

    pub fn is_gang(&self) -> bool {
        self.likeness.is_none()
    }

    /// Unlike `since`, this is not made earlier by the loss of another of its workload's pods.
    pub fn created(&self) -> Timestamp {
        self.pods().map(|pod| pod.created).min().unwrap_or_default()
    }

    fn of_gang(world: &'a World, pods: Vec<&'a Pod>) -> Self {
        let since = pods.iter().map(|pod| pod.created).min().unwrap_or_default();
        let mut kinds = group_alike(world, pods);
        kinds.sort_by_cached_key(|kind| {
            (
                !kind[0].required_affinity().is_empty(),
                Reverse(Size::of(world, kind[0]).rank()),
            )
        });
        Self {
            kinds,
            since,
            fits_at_home: false,
            likeness: None,
            runs_beside: None,
            goes_first: false,
            uncounted: None,
            hindrance: None,
        }
    }
}

impl<'a> Waiting<'a> {
    pub fn find(world: &'a World, memory: &QueueMemory) -> Self {
        let mut waiting = Self {
            gated: Vec::new(),
            on_their_way: Vec::new(),
            refused: Vec::new(),
            doubted: HashSet::default(),
            confined: HashMap::default(),
        };
        let has_site_tolerations = world
            .rules
            .pools()
            .any(|pool| !pool.site_tolerations.is_empty());

        for pod in world.pods.pending().filter(|pod| pod.termination.is_none()) {
            let stored = pod
                .scheduling()
                .release
                .as_ref()
                .filter(|_| !pod.is_queued());
            if let Some(release) = stored.or_else(|| memory.released.get(&pod.uid)) {
                waiting.on_their_way.push((pod, release.clone()));
                if pod.wait.iter().any(|wait| wait.lacks_volume) {
                    waiting
                        .doubted
                        .insert((&pod.key.namespace, &pod.scheduling().volume_claims));
                }
            } else if pod.is_queued() {
                waiting.gated.push(pod);
                if pod.intent().confines()
                    && (has_site_tolerations || pod.hard_spread().next().is_some())
                {
                    waiting.confined.insert(&pod.uid, OnceCell::new());
                }
            }
        }
        if !waiting.gated.is_empty() {
            let pending = world.pods.pending().map(AsRef::as_ref);
            let is_refused = |pod: &&Pod| {
                pod.wait
                    .iter()
                    .any(|wait| wait.nominated.is_none() && !wait.lacks_volume)
                    && pod.termination.is_none()
            };
            waiting.refused = group_alike(world, pending.filter(is_refused).collect());
        }
        waiting
    }

    /// The pod as it would be on its pool.
    pub fn on_pool(&'a self, world: &'a World, pod: &'a Pod) -> &'a Pod {
        let copy = self.confined.get(&pod.uid);
        copy.map_or(pod, |copy| {
            copy.get_or_init(|| confined(pod, &pools_of(world, pod)).into())
        })
    }

    /// What no node could make up for. Released now, the pod would be ahead of the line once that has gone.
    fn hindrance(&self, world: &World, pod: &'a Pod) -> Option<Wait> {
        let scheduling = pod.scheduling();
        let (namespace, claims) = (&pod.key.namespace, &*scheduling.volume_claims);
        let is_doubted =
            scheduling.release.is_none() && self.doubted.contains(&(namespace, claims));

        (scheduling.has_other_gate.then_some(Wait::OtherGate))
            .or_else(|| {
                missing_claim(&world.devices, pod).map(|name| Wait::ClaimMissing(name.to_owned()))
            })
            .or_else(|| (is_doubted && world.may_lack_volume(pod)).then_some(Wait::VolumeMissing))
    }

    /// The units of each line, the oldest first. A pod may use any of its group's pools, so those
    /// are walked as one. The line that has waited longest comes first. The plain guests come apart.
    pub fn lines(
        &self,
        world: &'a World,
        memory: &QueueMemory,
        seniority: &Seniority,
        now: Timestamp,
    ) -> (Vec<Vec<Unit<'a>>>, Vec<Unit<'a>>) {
        let (members, singles): (Vec<&Pod>, Vec<&Pod>) =
            self.gated.iter().partition(|pod| pod.spec.gang.is_some());
        let group_of = |pod: &'a Pod| {
            let pool = pod
                .intent()
                .pools
                .first()
                .and_then(|id| world.rules.pool(id.as_str()));
            (
                pod.spec.spot_class && !pod.spec.borrows(),
                pool.map(|pool| &*pool.namespace),
            )
        };
        let mut lines: BTreeMap<_, Vec<Unit<'a>>> = BTreeMap::new();
        for (number, kind) in group_alike(world, singles).into_iter().enumerate() {
            let hindrance = self.hindrance(world, kind[0]);
            lines
                .entry(group_of(kind[0]))
                .or_default()
                .extend(kind.into_iter().map(|pod| Unit {
                    kinds: vec![vec![pod]],
                    since: seniority.since(pod),
                    fits_at_home: false,
                    likeness: Some(number),
                    runs_beside: None,
                    goes_first: false,
                    uncounted: None,
                    hindrance: hindrance.clone(),
                }));
        }
        for mut unit in gangs(world, memory, members, now) {
            let hindrance = || unit.pods().find_map(|pod| self.hindrance(world, pod));
            unit.hindrance = unit.hindrance.clone().or_else(hindrance);
            unit.since = unit.since.min(seniority.since(unit.first()));
            lines.entry(group_of(unit.first())).or_default().push(unit);
        }
        let guests = lines.remove(&(true, None)).unwrap_or_default();
        let mut lines = lines.into_values().collect_vec();
        for line in &mut lines {
            line.sort_by_key(|unit| unit.since);
        }
        lines.sort_by_key(|line| line[0].since);
        (lines, guests)
    }
}

/// Has `attempt` place some kinds of pod, or say which it could not. That one may be tied to a node
/// which an earlier kind took, so it is then tried first.
pub fn in_some_order<'a, T>(
    kinds: &[Vec<&'a Pod>],
    attempt: impl Fn(&[Vec<&'a Pod>]) -> Result<T, usize>,
) -> Option<T> {
    let mut kinds = Cow::from(kinds);
    for _ in 0..kinds.len().min(MAX_ORDERS) {
        match attempt(&kinds) {
            Ok(placed) => return Some(placed),
            Err(0) => break,
            Err(failed) => kinds.to_mut()[..=failed].rotate_right(1),
        }
    }
    None
}

pub fn gang_key(pod: &Pod) -> Option<GangKey> {
    Some((
        pod.key.namespace.clone(),
        pod.spec.gang.as_ref()?.id.clone(),
    ))
}

fn gangs<'a>(
    world: &'a World,
    memory: &QueueMemory,
    members: Vec<&'a Pod>,
    now: Timestamp,
) -> Vec<Unit<'a>> {
    let has_place = |pod: &&Pod| {
        let is_out = !pod.is_queued() || memory.released.contains_key(&pod.uid);
        pod.spec.gang.is_some()
            && is_out
            && pod.termination.is_none()
            && !world.broken_gangs.include(pod)
    };
    let placed = (members.iter().map(|pod| &pod.key.namespace).unique())
        .flat_map(|namespace| {
            world
                .pods
                .in_namespace(namespace)
                .map(AsRef::as_ref)
                .filter(has_place)
        })
        .into_group_map_by(|pod| gang_key(pod));
    let waiting = members.into_iter().into_group_map_by(|pod| gang_key(pod));
    let mut units = Vec::new();
    for (key, mut pods) in waiting.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        pods.sort_by_key(|pod| (pod.scheduling().release.is_none(), pod.created));
        let size = match agreed_size(&pods) {
            Ok(size) => size,
            Err(wait) => {
                units.push(Unit {
                    hindrance: Some(wait),
                    ..Unit::of_gang(world, pods)
                });
                continue;
            }
        };
        // A small gang, or pods that never run, must not be a way past the line for others.
        let terms = |pod: &'a Pod| {
            (
                &pod.spec.gang,
                Line::of(pod),
                pod.node.is_none() && pod.has_other_scheduler(),
            )
        };
        let is_sibling = |other: &&'a Pod| {
            let ((gang, line, is_foreign), ours) = (terms(other), terms(pods[0]));
            (gang, line) == (ours.0, ours.1) && (ours.2 || !is_foreign)
        };
        let running = placed
            .get(&key)
            .into_iter()
            .flatten()
            .copied()
            .filter(is_sibling)
            .collect_vec();
        // A Job's pod may be a replacement, or the first of its next gang, or the last of a gang that
        // has all but ended. A name may have been used before, so it counts only while the gang runs,
        // or a Job tells since when it is in use.
        let is_named = pods[0].spec.gang.iter().any(|gang| gang.is_named);
        let is_short = pods.len() % size != 0 && after(pods[0].created, SETTLING) <= now;
        let stays_short = is_short && (!is_named || pods[0].job().is_some());
        let wanted = key
            .filter(|_| !running.is_empty() || stays_short)
            .map(|key| (key, running.len()));
        // Whatever has succeeded under its name, these are just what those that run lack.
        let wanted =
            wanted.filter(|_| !(is_named && is_short && running.len() + pods.len() == size));
        let succeeded = wanted
            .as_ref()
            .map_or(Some(0), |wanted| memory.succeeded.get(wanted).copied());
        let uncounted = wanted.filter(|_| succeeded.is_none());
        // A controller may have more pods than one gang. They start so many at a time.
        let mut lacking = size - (running.len() + succeeded.unwrap_or_default()) % size;
        while !pods.is_empty() {
            let batch = pods.drain(..lacking.min(pods.len())).collect_vec();

            let short = (batch.len() < lacking).then(|| Wait::GangShort {
                have: size - lacking + batch.len(),
                size,
            });

            let is_like_the_rest = |pod: &&Pod| {
                pod.scheduling().release.is_some()
                    || running
                        .iter()
                        .any(|other| least_needed(world, pod).fits_in(&least_needed(world, other)))
            };
            let sibling = running
                .iter()
                .find(|other| uses_gpus(other))
                .or(running.first());
            units.push(Unit {
                runs_beside: sibling.copied().filter(|_| lacking < size),
                uncounted: uncounted.clone(),
                goes_first: lacking < size && batch.iter().all(is_like_the_rest),
                hindrance: short,
                ..Unit::of_gang(world, batch)
            });
            lacking = size;
        }
    }
    units
}

fn agreed_size(pods: &[&Pod]) -> Result<usize, Wait> {
    let sizes: Option<Vec<_>> = pods
        .iter()
        .map(|pod| pod.spec.gang.as_ref()?.size)
        .unique()
        .collect();
    let terms = |pod: &Pod| (Line::of(pod), pod.intent().affinity, pod.spec.spot_class);
    match sizes.as_deref().ok_or(Wait::BadGangSize)? {
        _ if !pods.iter().map(|pod| terms(pod)).all_equal() => Err(Wait::GangSplit),
        [size] => Ok(*size),
        several => Err(Wait::GangSizesDiffer(several.to_vec())),
    }
}
