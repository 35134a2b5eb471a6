//! The queue: which waiting pods start now, where, and who has to leave for them.
//!
//! [`plan_queue`] is one round. It works everything out afresh from the snapshot, so a new leader
//! can take over between any two writes.
//!
//! 1. `units` sorts the waiting pods into what starts together: one pod, or a gang.
//! 2. `floor` begins with the room that has been promised to pods which are not bound yet.
//! 3. Each group's line is walked in its `order`, and the guests' line last.
//! 4. `round` finds each unit a place: free room, room that can be made, or a shared node within
//!    the `quota`. For the first that has waited too long, it puts a `hold` on some nodes.
//!    A guest within its share, by the `loans`, may displace others.
//! 5. The result is typed steps, and why each workload that is left waits.

mod floor;
mod forecast;
mod hold;
mod loans;
mod models;
mod order;
mod past;
mod pools;
mod quota;
mod round;
mod seniority;
mod sites;
mod step;
mod survey;
mod units;
mod upkeep;
mod wait;

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

pub use self::{
    forecast::start_times,
    hold::latest_end,
    loans::{borrowed_by_group, share_of},
    past::PastUse,
    quota::{QuotaStep, is_charged},
    step::{Member, Start, as_released, preview_start, start_anyhow},
    units::{GangKey, gang_key},
    wait::{Entry, Wait},
};
use self::{round::Round, survey::Survey, units::Waiting};
use super::{
    World,
    rooms::{Host, StuckPods},
    time::{after, seconds},
    world::queueing::Line,
};
use crate::model::{Holder, Name, Node, ObjectKey, PoolId, Release, Room, Uid};

/// A pod's claims, its pool's nodes or the rest of its gang can reach the cache just after it.
const SETTLING: SignedDuration = seconds(3);
/// How soon a gang's missing volume claim is looked for again.
const CLAIM_REST: SignedDuration = seconds(10);
const LONGEST_REST: SignedDuration = seconds(600);
/// How long a released pod keeps its room without being bound, and a second for the rounding of its time.
const PATIENCE: SignedDuration = seconds(31);

#[derive(Debug, Default)]
pub struct QueuePlan {
    pub starts: Vec<Start>,
    /// Pods whose release was cut short, and that do not start now. Their nomination would keep their room.
    pub withdrawals: Vec<(ObjectKey, Uid)>,
    /// Released pods that have not taken their room, and are left to the scheduler from now on.
    pub lapses: Vec<Member>,
    /// All of the queue's rooms on each node where they change.
    pub rooms: BTreeMap<Name, (Holder, Vec<Room>)>,
    /// The rooms that begin.
    pub new_rooms: Vec<(Name, Room)>,
    pub quotas: Vec<QuotaStep>,
    /// Whether a pod would start if only its quota's remainder were in force.
    pub awaits_quota: bool,
    /// The gangs that wait for [`QueueMemory::succeeded`] to have them.
    pub uncounted: Vec<(GangKey, usize)>,
    /// Who is left, in order.
    pub lines: BTreeMap<Line, Vec<Entry>>,
    /// When to plan again even if nothing changes.
    pub wake: Option<Timestamp>,
    /// Whether any pod waits, is on its way to its node, or is charged to a quota.
    pub is_active: bool,
}

/// What one round leaves for the next. Losing it costs only time.
#[derive(Debug, Default)]
pub struct QueueMemory {
    /// The pods that have been released, until the snapshot shows it.
    released: HashMap<Uid, Release>,
    failures: HashMap<Uid, Failure>,
    /// How many pods of a gang had succeeded when so many ran. No snapshot has such pods.
    pub succeeded: HashMap<(GangKey, usize), usize>,
    holders: HashMap<PoolId, Holding>,
    survey: Survey,
    /// When room was first left free for each pod that waits outside the queue.
    offered: HashMap<Uid, Timestamp>,
    /// Since when no node has been able ever to take each of these pods.
    misfits: HashMap<Uid, Timestamp>,
    stuck: StuckPods,
    rounds: usize,
}

/// What a round adds to the memory.
struct Notes {
    holders: HashMap<PoolId, Holding>,
    /// The pods outside the queue that it leaves room for.
    offered: Vec<Uid>,
    misfits: HashMap<Uid, Timestamp>,
}

/// The nodes of one pool that are held, and for whom.
#[derive(Clone, Debug)]
struct Holding {
    first: Uid,
    since: Timestamp,
    nodes: Vec<Name>,
    /// The number of the pool's nodes and their latest outline when these were chosen.
    seen: (usize, u64),
}

/// A pod whose release has failed is passed over for a while.
#[derive(Debug)]
struct Failure {
    until: Timestamp,
    rest: SignedDuration,
    /// Until then it keeps its room, since the error may pass.
    hope: Timestamp,
    wait: Wait,
}

impl QueueMemory {
    /// For a start that could not be carried out. It must not keep the others waiting. A refusal is
    /// likely to come again, and each try may cost guests their place, so the tries grow rarer.
    pub fn note_failure(&mut self, pod: &Uid, is_refusal: bool, now: Timestamp) {
        self.released.remove(pod);
        let last = self.failures.get(pod);
        let hope = match last {
            _ if is_refusal => now,
            Some(last) => last.hope,
            None => after(now, PATIENCE),
        };
        let rest = (last.filter(|_| hope <= now))
            .map_or(seconds(1), |last| (last.rest * 4).min(LONGEST_REST));
        let failure = Failure {
            until: after(now, rest),
            rest,
            hope,
            wait: Wait::ReleaseFailed,
        };
        self.failures.insert(pod.clone(), failure);
    }

    /// For a start that was dropped, since one of its pods needs this PersistentVolumeClaim.
    pub fn note_missing_claim(&mut self, pod: &Uid, claim: &Name, now: Timestamp) {
        self.released.remove(pod);
        let failure = Failure {
            until: after(now, CLAIM_REST),
            rest: CLAIM_REST,
            hope: now,
            wait: Wait::VolumeClaimMissing(claim.clone()),
        };
        self.failures.insert(pod.clone(), failure);
    }

    /// For a plan that is dropped, or whose pods are bound before the next round.
    pub fn forget_releases(&mut self) {
        self.released.clear();
    }

    /// Whether any pod is being passed over for a failure that is not its author's.
    pub fn has_failures(&self, now: Timestamp) -> bool {
        (self.failures.values())
            .any(|failure| failure.until > now && failure.wait == Wait::ReleaseFailed)
    }

    /// Keeps only what is about pods that still wait.
    fn prune(&mut self, waiting: &Waiting<'_>) {
        if !self.failures.is_empty() || !self.succeeded.is_empty() || !self.misfits.is_empty() {
            let uids: HashSet<_> = waiting.gated.iter().map(|pod| &pod.uid).collect();
            let gangs: HashSet<_> = waiting
                .gated
                .iter()
                .filter_map(|pod| gang_key(pod))
                .collect();
            self.failures.retain(|uid, _| uids.contains(uid));
            self.misfits.retain(|uid, _| uids.contains(uid));
            self.succeeded.retain(|(gang, _), _| gangs.contains(gang));
        }
    }
}

pub fn plan_queue(
    world: &World,
    past: &PastUse,
    memory: &mut QueueMemory,
    now: Timestamp,
) -> QueuePlan {
    memory.rounds = memory.rounds.wrapping_add(1);
    let has_stuck = |node: &&Node| {
        (world.pods.on(&node.name)).any(|pod| memory.stuck.known.contains_key(&pod.uid))
    };
    let all = world
        .nodes
        .values()
        .take_while(|_| !memory.stuck.known.is_empty());
    let with_rooms = (world.nodes_with_rooms())
        .filter(|(_, rooms)| rooms.iter().any(|room| room.queued))
        .map(|(node, _)| node);
    let hosts: Vec<_> = (with_rooms.chain(all.map(AsRef::as_ref).filter(has_stuck)))
        .filter_map(|node| Host::new(world, node, now))
        .collect();
    memory.stuck = memory.stuck.updated(world, &hosts, now);

    let waiting = Waiting::find(world, memory);
    memory.prune(&waiting);
    if !waiting.gated.is_empty() || !world.quotas.is_empty() {
        memory.survey.refresh(world, now);
    }
    let mut round = Round::new(world, &waiting, memory, now);
    let (lines, guests) = waiting.lines(world, memory, &past.seniority, now);
    for line in lines {
        round.walk(line, past);
    }
    round.walk_guests(guests, past);
    let (
        plan,
        Notes {
            holders,
            offered,
            misfits,
        },
    ) = round.finish();

    let still_gated = waiting
        .on_their_way
        .iter()
        .filter(|(pod, _)| pod.is_queued());
    let starting = plan.starts.iter().flat_map(|start| &start.members);
    memory.released = (still_gated.map(|(pod, release)| (pod.uid.clone(), release.clone())))
        .chain(starting.map(|member| (member.uid.clone(), member.release.clone())))
        .collect();
    for (gang, _) in &plan.uncounted {
        memory.succeeded.retain(|(other, _), _| other != gang);
    }
    if !memory.offered.is_empty() {
        let refused: HashSet<_> = waiting
            .refused
            .iter()
            .flatten()
            .map(|pod| &pod.uid)
            .collect();
        memory.offered.retain(|uid, _| refused.contains(uid));
    }
    for uid in offered {
        memory.offered.entry(uid).or_insert(now);
    }
    (memory.holders, memory.misfits) = (holders, misfits);
    plan
}
