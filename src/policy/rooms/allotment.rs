//! Which waiting owner gets which node.

use std::collections::HashSet;

use super::{
    host::{Bid, Cost, Host},
    waiting::Kind,
};
use crate::{
    model::Pod,
    policy::placement::{Candidate, Simulation},
};

/// How much one round may try, so that a pool with very many kinds of pod holds up no other pool.
pub const MAX_EFFORT: usize = 20_000;

/// For each kind, those of its pods that get a node.
pub type Allotment<'h, 'a> = Vec<Vec<(&'a Pod, &'h Host<'a>)>>;

/// `kinds` are in their order. The answer is shorter if the round runs out of effort.
///
/// Small pods that go first can take a part of every node, and leave none for a large one. So the
/// pods of each priority are also tried the largest first, and that is kept if it is no worse for anybody.
pub fn allot<'h, 'a>(
    mut simulation: Simulation<'a>,
    hosts: &'h [Host<'a>],
    kinds: &[Kind<'a>],
    bid: impl Fn(&Simulation<'a>, &Candidate<'a>, &'h Host<'a>) -> Bid<'a> + Copy,
) -> Allotment<'h, 'a> {
    let place = |simulation: &mut Simulation<'a>, kind: &Kind<'a>| -> Vec<_> {
        let placed = simulation.place_alike(&kind.pods, hosts, bid);
        placed
            .into_iter()
            .map(|(host, placement)| (placement.pod, host))
            .collect()
    };
    let (mut all, limit) = (Vec::new(), simulation.effort() + MAX_EFFORT);
    for level in kinds.chunk_by(|a, b| a.priority == b.priority) {
        let (before, mut small_first) = (simulation.clone(), Vec::new());
        for kind in level {
            if simulation.effort() >= limit {
                break;
            }
            small_first.push(place(&mut simulation, kind));
        }
        let tried = &level[..small_first.len()];
        if tried.first().map(|kind| &kind.size) != tried.last().map(|kind| &kind.size) {
            let mut other = before.clone();
            let mut large_first: Vec<_> = tried
                .iter()
                .rev()
                .map(|kind| place(&mut other, kind))
                .collect();
            large_first.reverse();
            let cost = |after: &Simulation<'a>, allotment: &Allotment<'h, 'a>| {
                let mut seen = HashSet::new();
                let used = allotment
                    .iter()
                    .flatten()
                    .filter(|(_, host)| seen.insert(&host.node().name));
                used.map(|(_, host)| host.cost(&before, after.leaving(host.node())))
                    .sum::<Cost>()
            };
            let gains = || {
                large_first
                    .iter()
                    .zip(&small_first)
                    .map(|(new, old)| new.len().cmp(&old.len()))
            };
            if gains().all(std::cmp::Ordering::is_ge)
                && (gains().any(std::cmp::Ordering::is_gt)
                    || cost(&other, &large_first) < cost(&simulation, &small_first))
            {
                (simulation, small_first) = (other, large_first);
            }
        }
        all.extend(small_first);
        if tried.len() < level.len() {
            break;
        }
    }
    all
}
