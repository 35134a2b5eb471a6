//! Counts a tally's pending pods in on its nodes, and sees whether a new pod still has a place.

use std::cmp::Reverse;

use super::tally::{Batch, Columns, Tally, is_solitary};
use crate::{
    model::{Node, Pod},
    policy::{
        World,
        placement::{Neighbours, Space, lasting_obstacles, repel_each_other, share_a_port},
    },
};

/// Each rule between pods takes a look at every pod in the cluster, so with more they are left out.
const MAX_POD_RULES: usize = 8;
/// How many times one decision compares a pod with a node or with another pod. After that only sizes count.
const MAX_CHECKS: usize = 20_000;

struct Packing<'a> {
    world: &'a World,
    tally: &'a Tally,
    /// The place of each node in the tally, and what it still has free.
    rows: Vec<(usize, Columns)>,
    placed: Vec<(&'a Batch, usize)>,
    checks_left: usize,
}

pub fn has_place(world: &World, tally: &Tally, pod: &Pod) -> bool {
    let Some(wanted) = tally.demand(world, pod) else {
        return false;
    };
    let rows = || tally.free.iter().copied().enumerate();
    if !tally.free.iter().any(|free| fits(&wanted, free)) {
        return false;
    }
    // Nodes that are no use to the new pod fill up first. In doubt it then waits for its pool, which costs it no quota.
    let (useless, useful) = (
        rows().filter(|(_, free)| !fits(&wanted, free)),
        rows().filter(|(_, free)| fits(&wanted, free)),
    );
    let mut packing = Packing {
        world,
        tally,
        rows: Vec::with_capacity(tally.free.len()),
        placed: Vec::new(),
        checks_left: MAX_CHECKS,
    };
    packing.rows.extend(useless.chain(useful));
    packing.count_in();
    packing.takes(pod, &wanted)
}

impl<'a> Packing<'a> {
    /// The largest go first, since small ones could leave no node for a large one that was promised
    /// room. A pod that fits nowhere takes nothing.
    fn count_in(&mut self) {
        let (tally, length) = (self.tally, self.rows.len());
        let (mut start, mut scarce, mut most) = (0, 0, [u64::MAX; _]);
        for ((Reverse(demand), reach, _), batch) in &tally.batches {
            if !fits(demand, &most) {
                continue;
            }
            // Pods of about one size carry on where the last one stopped.
            if demand[0] != scarce {
                (start, scarce) = (0, demand[0]);
            }
            let mut left = batch.count;
            for place in (start..length).chain(0..start) {
                let (row, free) = &self.rows[place];
                let row = *row;
                if !fits(demand, free) || !self.suits(batch, *reach, row) {
                    continue;
                }
                let here = (&*batch.sample, &*tally.nodes[row]);
                let alone = batch.is_solitary && clash(self.world, here, here);
                left -= take(
                    &mut self.rows[place].1,
                    demand,
                    if alone { 1 } else { left },
                );
                self.placed.push((batch, row));
                if left == 0 {
                    start = place;
                    break;
                }
            }
            if left > 0 {
                most = (self.rows.iter()).fold(Columns::default(), |most, (_, free)| {
                    std::array::from_fn(|column| most[column].max(free[column]))
                });
            }
        }
    }

    fn may_check(&mut self, checks: usize) -> bool {
        self.checks_left = self.checks_left.saturating_sub(checks);
        self.checks_left > 0
    }

    /// Whether a pending pod could go to a node that is large enough.
    fn suits(&mut self, batch: &Batch, reach: usize, row: usize) -> bool {
        let (world, tally) = (self.world, self.tally);
        let known = &tally.reaches[reach][row];
        if known.get().is_none() && !self.may_check(1) {
            return true;
        }
        *known.get_or_init(|| lasting_obstacles(world, &tally.nodes[row], &batch.sample).is_empty())
            && !(batch.is_solitary && self.meets_rival(&batch.sample, &tally.nodes[row]))
    }

    /// Whether a host port or anti-affinity sets the pod against one that stays or has been counted in.
    fn meets_rival(&mut self, pod: &Pod, node: &Node) -> bool {
        if self.checks_left == 0 {
            return false;
        }
        let (world, tally, repels) = (self.world, self.tally, is_solitary(pod));
        let placed = (self.placed.iter())
            .filter(|(batch, _)| repels || batch.is_solitary)
            .map(|(batch, row)| (&*batch.sample, &*tally.nodes[*row]));
        let others: Vec<_> = placed
            .chain(tally.rank.staying(world, node).map(|other| (other, node)))
            .collect();
        self.may_check(others.len())
            && others
                .into_iter()
                .any(|other| clash(world, (pod, node), other))
    }

    fn takes(&mut self, pod: &'a Pod, wanted: &Columns) -> bool {
        let (world, tally, rows) = (self.world, self.tally, std::mem::take(&mut self.rows));
        let mut candidates = (rows.iter().filter(|(_, free)| fits(wanted, free)))
            .map(|(row, _)| &*tally.nodes[*row])
            .filter(|node| lasting_obstacles(world, node, pod).is_empty())
            .peekable();
        if candidates.peek().is_none() {
            return false;
        }
        let rules = pod.required_affinity().len() + pod.hard_spread().count();
        let neighbours = if rules + pod.spec.anti_affinity.len() <= MAX_POD_RULES {
            Neighbours::required(world, pod)
        } else {
            Neighbours::none(world, pod)
        };
        self.checks_left = MAX_CHECKS;
        candidates.any(|node| {
            let gives_way = |rival: &Pod| {
                rival.node.as_ref() == Some(&node.name) && tally.rank.displaces(world, rival)
            };
            let staying: Vec<_> = tally.rank.staying(world, node).collect();
            neighbours.unmet_affinity(node).next().is_none()
                && neighbours.rivals(node).all(gives_way)
                && !self.meets_rival(pod, node)
                // The sums know nothing of device selectors.
                && Space::new(world, node, &[pod], &staying).is_enough()
        })
    }
}

fn fits(demand: &Columns, free: &Columns) -> bool {
    demand.iter().zip(free).all(|(amount, free)| amount <= free)
}

/// Takes the demand of as many pods as fit, up to `count`, and returns how many that is.
fn take(free: &mut Columns, demand: &Columns, count: usize) -> usize {
    let fitting = (free.iter().zip(demand)).filter_map(|(free, amount)| free.checked_div(*amount));
    let taken = fitting.fold(count as u64, u64::min);
    for (free, amount) in free.iter_mut().zip(demand) {
        *free -= amount * taken;
    }
    usize::try_from(taken).unwrap_or(count)
}

fn clash(world: &World, one: (&Pod, &Node), other: (&Pod, &Node)) -> bool {
    repel_each_other(world, one, other)
        || (one.1.name == other.1.name && share_a_port(one.0, other.0))
}
