//! What is left of one node's DRA devices, and whether that can serve some claims.

use crate::model::Quantity;

/// Alternatives and constraints multiply. Ways past this many are not tried.
pub const MAX_WAYS: usize = 256;
/// How many devices a search among shares and partitions tries before it gives up.
const MAX_STEPS: usize = 5000;

/// Amounts of counters, by their place in `Stock::left`.
pub type Costs = Vec<(usize, Quantity)>;

/// One device, as one request would have it.
#[derive(Clone)]
pub struct Grab {
    pub device: usize,
    /// Whether others can have the device too.
    pub is_share: bool,
    /// What this share takes of the device's capacity.
    pub costs: Costs,
}

/// So many of these devices.
#[derive(Clone)]
pub struct Need {
    pub candidates: Vec<Grab>,
    pub count: usize,
}

/// Needs that, all met together, would serve a claim.
pub type Way = Vec<Need>;

#[derive(Clone, Default)]
pub struct Stock {
    /// For each device, what it takes of its card while anybody has it.
    partitions: std::rc::Rc<[Costs]>,
    users: Vec<u32>,
    /// Of each shared counter, and each capacity of a shareable device.
    left: Vec<Quantity>,
}

impl Need {
    pub fn is_possible(&self) -> bool {
        self.count <= self.candidates.len()
    }
}

impl Stock {
    pub fn new(partitions: Vec<Costs>, left: Vec<Quantity>) -> Self {
        Self {
            users: vec![0; partitions.len()],
            partitions: partitions.into(),
            left,
        }
    }

    fn costs<'a>(
        partitions: &'a [Costs],
        users: &[u32],
        grab: &'a Grab,
    ) -> impl Iterator<Item = &'a (usize, Quantity)> + use<'a> {
        let is_first = users[grab.device] == 0;
        (partitions[grab.device].iter().filter(move |_| is_first)).chain(&grab.costs)
    }

    fn allows(&self, grab: &Grab) -> bool {
        (grab.is_share || self.users[grab.device] == 0)
            && Self::costs(&self.partitions, &self.users, grab)
                .all(|(counter, cost)| *cost <= self.left[*counter])
    }

    pub fn take(&mut self, grab: &Grab) {
        for (counter, cost) in Self::costs(&self.partitions, &self.users, grab) {
            self.left[*counter] = self.left[*counter].minus(*cost);
        }
        self.users[grab.device] += 1;
    }

    /// How many of these one request gets if it takes them in order, as the scheduler does at first.
    pub fn count(mut self, candidates: &[Grab]) -> usize {
        let mut count = 0;
        for grab in candidates {
            if self.allows(grab) {
                self.take(grab);
                count += 1;
            }
        }
        count
    }

    /// Whether each claim has a way that can be met along with the others'. The search gives up after
    /// `MAX_WAYS` dead ends.
    pub fn can_serve(&self, claims: &[Vec<Way>]) -> bool {
        self.search(claims, &[], &mut 0, &mut 0)
    }

    fn search(
        &self,
        claims: &[Vec<Way>],
        chosen: &[&Need],
        dead_ends: &mut usize,
        steps: &mut usize,
    ) -> bool {
        let Some((ways, rest)) = claims.split_first() else {
            return true;
        };
        ways.iter().any(|way| {
            *dead_ends < MAX_WAYS && {
                let chosen: Vec<_> = chosen.iter().copied().chain(way).collect();
                let is_met = self.can_match(&chosen)
                    && (self.left.is_empty() || self.can_pack(&chosen, 0, 0, steps))
                    && self.search(rest, &chosen, dead_ends, steps);
                *dead_ends += usize::from(!is_met);
                is_met
            }
        })
    }

    /// Whether each need can have devices of its own, counters aside: a bipartite matching, by augmenting paths.
    fn can_match(&self, needs: &[&Need]) -> bool {
        let mut holders = vec![None; self.users.len()];
        (needs.iter().enumerate()).all(|(number, need)| {
            let shares = (need.candidates.iter()).filter(|grab| grab.is_share && self.allows(grab));
            (shares.count()..need.count).all(|_| {
                self.assign(
                    needs,
                    number,
                    &mut holders,
                    &mut vec![false; self.users.len()],
                )
            })
        })
    }

    fn assign(
        &self,
        needs: &[&Need],
        need: usize,
        holders: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        let mut open =
            (needs[need].candidates.iter()).filter(|grab| !grab.is_share && self.allows(grab));
        open.any(|&Grab { device, .. }| {
            let is_won = !std::mem::replace(&mut tried[device], true)
                && holders[device]
                    .is_none_or(|other| other != need && self.assign(needs, other, holders, tried));
            if is_won {
                holders[device] = Some(need);
            }
            is_won
        })
    }

    /// The same with the counters. The first need `has` so many, and takes the rest from its candidate `from` on.
    fn can_pack(&self, needs: &[&Need], has: usize, from: usize, steps: &mut usize) -> bool {
        let Some((need, rest)) = needs.split_first() else {
            return true;
        };
        if has == need.count {
            return self.can_pack(rest, 0, 0, steps);
        }
        let open: Vec<_> = (need.candidates.iter().enumerate().skip(from))
            .filter(|(_, grab)| self.allows(grab))
            .collect();
        let worth_trying = (open.len() + has + 1).saturating_sub(need.count);
        open.into_iter().take(worth_trying).any(|(place, grab)| {
            *steps += 1;
            *steps <= MAX_STEPS && {
                let mut after = self.clone();
                after.take(grab);
                after.can_pack(needs, has + 1, place + 1, steps)
            }
        })
    }
}
