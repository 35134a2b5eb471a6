//! When each workload in a pool's line will have started, if every pod runs to its limit and they
//! start in the order of the line.

use jiff::Timestamp;

use super::{
    hold::{gives_way, latest_end},
    sites::could_ever_take,
    upkeep::first_start,
    wait::{Entry, Wait},
};
use crate::{
    model::{Node, Pod, Pool, Resources},
    policy::{World, placement::held_by},
};

/// How many times a pod is held against a node. Those further back get no time.
const MAX_TRIES: usize = 50_000;

/// One node's pods, present and foreseen, each with its latest end.
struct Timeline<'a> {
    node: &'a Node,
    pods: Vec<(Timestamp, &'a Pod)>,
}

impl Timeline<'_> {
    fn first_room(&self, world: &World, pod: &Pod, from: Timestamp) -> Timestamp {
        let mut staying: Vec<_> = self
            .pods
            .iter()
            .filter(|(end, other)| *end > from && !gives_way(world, self.node, other, pod))
            .collect();
        staying.sort_by_key(|(end, _)| std::cmp::Reverse(*end));
        let (allocatable, mut taken) = (world.devices.allocatable(self.node), Resources::default());
        taken.add(&held_by(world, pod));
        // Those that end last are counted in first. The first that does not fit has to have ended.
        let wanted = held_by(world, pod);
        let awaited = staying.into_iter().find(|(_, other)| {
            taken.add(&held_by(world, other));
            wanted
                .iter()
                .any(|(name, _)| taken.get(name) > allocatable.get(name))
        });
        first_start(world, pod, self.node, awaited.map_or(from, |(end, _)| *end))
    }
}

/// One time for each entry, as far as there are any.
pub fn start_times(
    world: &World,
    pool: &Pool,
    entries: &[Entry],
    now: Timestamp,
) -> Vec<Option<Timestamp>> {
    let end = |pod, node, start| latest_end(world, pod, node, start).unwrap_or(Timestamp::MAX);
    let mut timelines: Vec<_> = (world
        .held_by(&pool.holder())
        .filter(|node| node.ready && !node.cordoned))
    .map(|node| Timeline {
        node,
        pods: world
            .pods
            .on(&node.name)
            .map(|pod| (end(pod, node, now), &**pod))
            .collect(),
    })
    .collect();
    let (mut times, mut clock, mut tries) = (Vec::new(), now, 0);
    for (position, entry) in entries.iter().enumerate() {
        let pods: Vec<&Pod> = entry
            .pods
            .iter()
            .filter_map(|key| world.pods.get(key))
            .map(AsRef::as_ref)
            .collect();
        let mut first = None;
        for unit in pods
            .chunks(entry.together)
            .filter(|_| entry.wait.is_for_room())
        {
            let mut places = Vec::new();
            for pod in unit {
                tries += timelines.len();
                let open = timelines
                    .iter()
                    .enumerate()
                    .filter(|(_, line)| could_ever_take(world, line.node, pod));
                let Some((start, place)) = open
                    .map(|(place, line)| (line.first_room(world, pod, clock), place))
                    .min()
                else {
                    continue;
                };
                // Until it has its hold, a pod that fits sooner passes it, and nobody can say for how long.
                let line = &timelines[place];
                let passes = |later: &Entry| {
                    tries += 1;
                    world.pods.get(&later.pods[0]).is_some_and(|other| {
                        let is_smaller =
                            unit.len() > 1 || !held_by(world, pod).fits_in(&held_by(world, other));
                        is_smaller
                            && later.wait.is_for_room()
                            && later.together == 1
                            && could_ever_take(world, line.node, other)
                            && (unit.len() > 1 || line.first_room(world, other, clock) < start)
                    })
                };
                let is_sure = first.is_some()
                    || matches!(
                        entry.wait,
                        Wait::Holding(_) | Wait::MakingRoom(_) | Wait::Starting
                    );
                let may_be_passed = !is_sure && entries[position + 1..].iter().any(passes);
                if start == Timestamp::MAX || may_be_passed || tries > MAX_TRIES {
                    times.push(first);
                    return times;
                }
                clock = start;
                timelines[place].pods.push((Timestamp::MAX, pod));
                places.push((place, timelines[place].pods.len() - 1));
            }
            for &(place, index) in &places {
                let line = &mut timelines[place];
                line.pods[index].0 = end(line.pods[index].1, line.node, clock);
            }
            // A time that moved with the clock would have to be written again and again.
            first = first.or(Some(clock).filter(|_| places.len() == unit.len()));
        }
        times.push(first.filter(|time| *time > now));
        if first == Some(now) {
            return times;
        }
    }
    times
}
