//! Asks the API server what the cache does not know of a gang: which of its pods are done, and
//! whether its volume claims exist.

use ahash::HashMap;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;

use crate::{
    api::keys::GANG_SIZE_LABEL,
    cluster::{
        Result,
        resource::{JOBS, PODS, VOLUME_CLAIMS, is_object_name},
    },
    controller::{Context, work_queue::Lane},
    model::{JobProgress, ObjectKey, Pod},
    policy::{
        World, after,
        queue::{GangKey, Start, gang_key},
    },
};

/// A Job may give up an index some time after the pod has gone, and no watch tells of that.
const RECOUNT: SignedDuration = SignedDuration::from_secs(60);

/// Counts these gangs, and now and then those that still wait. Returns when that is next due.
pub async fn count(cx: &Context, new: &[(GangKey, usize)]) -> Result<Option<Timestamp>> {
    let (now, mut gangs) = (Timestamp::now(), new.to_vec());
    let known = (cx.queue.memory.lock().succeeded.keys().cloned()).collect_vec();
    let due = {
        let mut due = cx.queue.recount.lock();
        if *due <= now {
            gangs.extend_from_slice(&known);
            *due = after(now, RECOUNT);
        }
        *due
    };
    for (namespace, wanted) in gangs
        .iter()
        .into_group_map_by(|((namespace, _), _)| namespace)
    {
        // These are read first, so that any pod which they count is listed as ended.
        let mut tallies = HashMap::default();
        for (gang, running) in &wanted {
            tallies.insert(gang, Tally::new(job_of(cx, gang).await?, *running));
        }
        let see = |pod: Pod| {
            if let Some(tally) = gang_key(&pod).and_then(|gang| tallies.get_mut(&gang)) {
                tally.add(&cx.cache.read(), &pod);
            }
        };
        let succeeded = PODS
            .within(namespace)
            .labelled(GANG_SIZE_LABEL)
            .filtered("status.phase=Succeeded");
        cx.client.for_each(succeeded, see).await?;
        for gang in wanted {
            let done = tallies[&gang.0].done();
            if cx.queue.memory.lock().succeeded.insert(gang.clone(), done) != Some(done) {
                cx.rounds.push((), Lane::Normal);
            }
        }
    }
    Ok((!known.is_empty()).then_some(due))
}

struct Tally {
    job: Option<JobProgress>,
    /// A gang that no longer runs may have the name of an earlier one, whose pods started before this.
    since: Timestamp,
    listed: usize,
    /// The pods that the cache still has, which count as running.
    cached: usize,
}

impl Tally {
    fn new(job: Option<JobProgress>, running: usize) -> Self {
        let since = job.filter(|_| running == 0).map(|job| job.created);
        Self {
            job,
            since: since.unwrap_or(Timestamp::MIN),
            listed: 0,
            cached: 0,
        }
    }

    fn add(&mut self, world: &World, pod: &Pod) {
        if (world.pods.get(&pod.key)).is_some_and(|cached| cached.uid == pod.uid) {
            self.cached += 1;
        } else if pod.bound >= self.since {
            self.listed += 1;
        }
    }

    /// The pods may have been deleted, and a gang may be of several Jobs, so each count can be too low.
    fn done(&self) -> usize {
        let by_job = self.job.map_or(0, |job| job.done);
        self.listed.max(by_job.saturating_sub(self.cached))
    }
}

/// The Job of the gang's oldest waiting pod.
async fn job_of(cx: &Context, gang: &GangKey) -> Result<Option<JobProgress>> {
    let waits = |pod: &&Pod| pod.is_queued() && gang_key(pod).as_ref() == Some(gang);
    let name = (cx.cache.read().pods.in_namespace(&gang.0))
        .map(AsRef::as_ref)
        .filter(waits)
        .min_by_key(|pod| pod.created)
        .and_then(|pod| Some(pod.job()?.to_owned()));
    match name.filter(|name| is_object_name(name)) {
        Some(name) => cx.client.get(JOBS.at(&gang.0, &name)).await,
        None => Ok(None),
    }
}

/// A PersistentVolumeClaim that does not exist, so that only some of the gang would start.
pub async fn missing_claim(cx: &Context, start: &Start) -> Result<Option<ObjectKey>> {
    if start.members.len() < 2 {
        return Ok(None);
    }
    let claims = {
        let world = cx.cache.read();
        let pods = (start.members.iter()).filter_map(|member| world.pods.get(&member.pod));
        pods.filter(|pod| world.may_lack_volume(pod))
            .flat_map(|pod| {
                let names = pod.scheduling().volume_claims.iter();
                names.map(|name| ObjectKey::new(&pod.key.namespace, name))
            })
            .unique()
            .collect_vec()
    };
    for claim in claims {
        let target = VOLUME_CLAIMS.at(&claim.namespace, &claim.name);
        if !is_object_name(&claim.name) || cx.client.get::<IgnoredAny>(target).await?.is_none() {
            return Ok(Some(claim));
        }
    }
    Ok(None)
}
