//! Which waiting owner gets which node.

use std::{cmp::Ordering, iter::zip};

use itertools::Itertools;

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
/// pods of each turn are also tried the largest first, and that is kept if it is no worse for anybody.
pub fn allot<'h, 'a>(
    mut simulation: Simulation<'a>,
    hosts: &'h [Host<'a>],
    kinds: &[Kind<'a>],
    bid: impl Fn(&Simulation<'a>, &Candidate<'a>, &'h Host<'a>) -> Bid<'a> + Copy,
) -> Allotment<'h, 'a> {
    let place = |simulation: &mut Simulation<'a>, kind: &Kind<'a>| -> Vec<_> {
        let placed = simulation.place_alike(&kind.pods, hosts, bid).into_iter();
        placed.map(|(host, way)| (way.pod, host)).collect()
    };
    let (mut all, limit) = (Vec::new(), simulation.effort() + MAX_EFFORT);
    for level in kinds.chunk_by(|a, b| a.turn == b.turn) {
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
            let mut large_first = tried
                .iter()
                .rev()
                .map(|kind| place(&mut other, kind))
                .collect_vec();
            large_first.reverse();
            let cost = |after: &Simulation<'a>, allotment: &Allotment<'h, 'a>| {
                let used = allotment.iter().flatten().map(|(_, host)| host);
                (used.unique_by(|host| &host.node().name))
                    .map(|host| host.cost(&before, after.leaving(host.node())))
                    .sum::<Cost>()
            };
            let gains =
                || zip(&large_first, &small_first).map(|(new, old)| new.len().cmp(&old.len()));
            if gains().all(Ordering::is_ge)
                && (gains().any(Ordering::is_gt)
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
