//! The queue's lines, as each namespace may see them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::maintenance::maintenance_of;
use crate::{
    accounting::MAX_RESOURCES,
    api::{QueueEntry, QueueLength, QueueReportSpec, REPORT_VERSION},
    model::{ObjectKey, Pod, Pool},
    policy::{
        Line, World,
        placement::least_needed,
        queue::{Entry, PastUse, Wait, start_times},
        whole_second,
    },
};

/// How many of a line's first workloads a report has, and how many more of its own namespace.
pub const LISTED: usize = 200;
const MAX_NODES: usize = 20;
/// The CapacityReport names the groups with the most pods in a line.
const MAX_GROUPS: usize = 500;

/// What a line shows a pod under.
pub fn workload_of(pod: &Pod) -> String {
    match (
        pod.spec.gang.as_ref().filter(|gang| gang.is_named),
        &pod.workload,
    ) {
        (Some(gang), _) => format!("Gang/{}", gang.id),
        (None, Some(workload)) => workload.to_string(),
        (None, None) => format!("Pod/{}", pod.key.name),
    }
}

/// Object names may not contain the underscore of a shortened pool id.
fn key(namespace: &str, line: &Line) -> ObjectKey {
    ObjectKey::new(namespace, &line.to_string().replace('_', "0.0.0"))
}

fn describe(
    world: &World,
    index: usize,
    entry: &Entry,
    starts_by: Option<Timestamp>,
) -> Option<QueueEntry> {
    let pod = entry.pods.iter().find_map(|key| world.pods.get(key))?;
    let needed = least_needed(world, pod);
    Some(QueueEntry {
        position: index + 1,
        namespace: pod.key.namespace.to_string(),
        workload: workload_of(pod),
        user: pod.user().to_string(),
        pods: entry.pods.len(),
        requests: needed
            .iter()
            .take(MAX_RESOURCES)
            .map(|(name, amount)| (name.to_owned(), amount.as_f64()))
            .collect(),
        since: Time(entry.since),
        reason: entry.wait.reason().to_owned(),
        message: entry.wait.to_string(),
        nodes: match &entry.wait {
            Wait::Holding(nodes) | Wait::MakingRoom(nodes) => nodes
                .iter()
                .take(MAX_NODES)
                .map(ToString::to_string)
                .collect(),
            _ => Vec::new(),
        },
        starts_by: starts_by.map(|time| Time(whole_second(time))),
    })
}

/// Every report that should exist, one line after another.
pub fn queue_reports<'a>(
    world: &'a World,
    lines: &'a BTreeMap<Line, Vec<Entry>>,
    past: &'a PastUse,
    now: Timestamp,
) -> impl Iterator<Item = (ObjectKey, QueueReportSpec)> {
    let quiet = (world.rules.pools().map(|pool| Line::Pool(pool.id.clone())))
        .filter(|line| !lines.contains_key(line));
    let all = (lines
        .iter()
        .map(|(line, entries)| (line.clone(), &entries[..])))
    .chain(quiet.map(|line| (line, &[][..])));
    all.flat_map(move |(line, entries)| {
        let pool = match &line {
            Line::Pool(id) => world.rules.pool(id.as_str()).map(AsRef::as_ref),
            Line::Shared | Line::Guests => None,
        };
        reports_of(world, line, pool, entries, past, now)
    })
}

/// A pool's line goes to all of its group. Of any other, a namespace gets its own part.
fn reports_of<'a>(
    world: &'a World,
    line: Line,
    pool: Option<&'a Pool>,
    entries: &'a [Entry],
    past: &'a PastUse,
    now: Timestamp,
) -> impl Iterator<Item = (ObjectKey, QueueReportSpec)> {
    let common = &entries[..pool.map_or(0, |_| entries.len().min(LISTED))];
    let times = pool
        .map(|pool| start_times(world, pool, common, now))
        .unwrap_or_default();
    let shown =
        move |(index, entry)| describe(world, index, entry, times.get(index).copied().flatten());
    let head = common.iter().enumerate().filter_map(&shown).collect_vec();
    let rest = (entries.iter().enumerate().skip(common.len()))
        .into_group_map_by(|(_, entry)| &*entry.pods[0].namespace);
    let members = pool
        .filter(|_| !entries.is_empty())
        .into_iter()
        .flat_map(|pool| world.rules.members_of(pool));
    let members = members.filter(|name| world.rules.namespaces.labels(name).is_some());
    let namespaces: BTreeSet<&str> = (members
        .chain(pool.map(|pool| &*pool.namespace))
        .chain(rest.keys().copied()))
    .collect();
    let pods = entries.iter().map(|entry| entry.pods.len()).sum();
    let nodes =
        (pool.filter(|_| pods > 0).into_iter()).flat_map(|pool| world.held_by(&pool.holder()));
    let maintenance = maintenance_of(world, &nodes.map(AsRef::as_ref).collect_vec(), now);
    namespaces.into_iter().filter_map(move |namespace| {
        let own = rest
            .get(namespace)
            .into_iter()
            .flatten()
            .take(LISTED)
            .copied()
            .filter_map(&shown);
        // A namespace that has just been dropped from the group may still have pods in its line.
        let is_in_group = pool.is_some_and(|pool| world.rules.is_member(pool, namespace));
        let spec = QueueReportSpec {
            version: REPORT_VERSION,
            pool: line.to_string(),
            pods,
            maintenance: maintenance.clone(),
            entries: head
                .iter()
                .filter(|_| is_in_group)
                .cloned()
                .chain(own)
                .collect(),
            recent_use: pool
                .filter(|pool| pool.namespace == namespace)
                .and_then(|pool| past.to_store(&pool.id)),
        };
        (pods > 0 || spec.recent_use.is_some()).then(|| (key(namespace, &line), spec))
    })
}

/// What anybody may know of the lines.
pub fn queue_lengths(world: &World) -> Vec<QueueLength> {
    let waiting = world
        .pods
        .pending()
        .filter(|pod| pod.is_queued() && pod.termination.is_none());
    let places = waiting.flat_map(|pod| {
        let lines = [Line::of(pod)]
            .into_iter()
            .chain(pod.spec.borrows().then_some(Line::Guests));
        lines.map(|line| (line, world.rules.group_of(&pod.key.namespace)))
    });
    let counts = places.counts();
    let mut lines = BTreeMap::<Line, BTreeMap<String, usize>>::new();
    for ((line, group), pods) in counts
        .into_iter()
        .sorted_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)))
    {
        let groups = lines.entry(line).or_default();
        let name = if groups.len() < MAX_GROUPS {
            group
        } else {
            crate::accounting::OTHER
        };
        *groups.entry(name.to_owned()).or_default() += pods;
    }
    lines
        .into_iter()
        .map(|(line, groups)| QueueLength {
            pool: line.to_string(),
            groups,
        })
        .collect()
}
