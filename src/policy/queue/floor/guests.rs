//! What changes once the guests' turn has come: the accounts, and who may be displaced.

use itertools::Itertools;

use super::{Floor, Site, Trial, is_device};
use crate::{
    model::{Node, Pod, Quantity},
    policy::{
        placement::{Candidate, Placement, Simulation},
        queue::{
            loans::{Loan, Loans},
            survey::Outline,
        },
        rooms::Cost,
        spot_value,
    },
};

impl<'a> Floor<'a> {
    /// From here on every pod is tried as a guest. `expected` are those that are on their way.
    pub fn turn_to_guests(&mut self, expected: Vec<(&'a Pod, &'a Node)>) {
        let (mut loans, spot) = (Loans::new(self.world), spot_value(&self.world.rules));
        for node in self.world.nodes.values() {
            let (leaving, outline) = (self.simulation.leaving(node), self.survey.of(node));
            self.has_fillers |= outline.lowest_rank.is_some_and(|rank| rank < spot);
            for guest in &outline.guests {
                let stays = guest.pod.termination.is_none()
                    && leaving.iter().all(|other| other.uid != guest.pod.uid);
                loans.add(&guest.pod, guest.loan, &node.name, stays);
            }
        }
        for (pod, node) in expected {
            self.reserve(pod, node);
            loans.add(pod, Loan::of(self.world, node, pod), &node.name, true);
        }
        self.loans = Some(loans);
    }

    pub fn is_guests_turn(&self) -> bool {
        self.loans.is_some()
    }

    /// How much is free on a site of the device that the pod asks for, or else of cores.
    pub fn idle(&self, site: &Site<'a>, pod: &Pod) -> Quantity {
        let needed = self.world.devices.counted(&pod.spec.requests);
        let name = needed
            .iter()
            .find(is_device)
            .map_or("cpu", |(name, _)| name);
        self.glance_at(site.len());
        site.iter().map(|node| self.free(node).get(name)).sum()
    }

    /// The running guests that would have to leave for a trial, and for nothing before it.
    fn new_victims(&self, trial: &Trial<'a>) -> Vec<(&'a Pod, Loan)> {
        let all = trial
            .placements
            .iter()
            .flat_map(|way| way.leaving.iter().map(|pod| (way.node, *pod)));
        let new = all.filter(|(node, pod)| {
            pod.spec.spot_class
                && pod.termination.is_none()
                && !self.simulation.is_leaving(node, pod)
        });
        let new = new.unique_by(|(_, pod)| &pod.uid);
        new.map(|(node, pod)| (pod, Loan::of(self.world, node, pod)))
            .collect()
    }

    pub(super) fn count_loans(&mut self, trial: &Trial<'a>) {
        let victims = if self.is_guests_turn() {
            self.new_victims(trial)
        } else {
            return;
        };
        if let Some(loans) = &mut self.loans {
            for Placement { pod, node, .. } in &trial.placements {
                loans.add(pod, Loan::of(self.world, node, pod), &node.name, true);
            }
            for (victim, loan) in victims {
                loans.lose(victim, loan);
            }
        }
    }

    /// Whether every group keeps its share. Each of a gang's pods has been tried as if it were alone.
    pub(super) fn keeps_shares(&self, trial: &Trial<'a>) -> bool {
        let (mut tally, claimant) = (Vec::new(), self.group_of(trial.placements[0].pod));
        self.loans.iter().all(|loans| {
            (self.new_victims(trial).into_iter())
                .all(|(victim, loan)| loans.can_spare(victim, loan, claimant, &mut tally))
        })
    }

    fn group_of(&self, pod: &'a Pod) -> &'a str {
        self.world.rules.group_of(&pod.key.namespace)
    }

    /// Whether a guest on the node is leaving, or could be made to for this pod. Notes when one that is too young will not be.
    pub(super) fn has_guest_to_spare(
        &self,
        node: &Node,
        outline: &'a Outline,
        pod: &'a Pod,
    ) -> bool {
        let (Some(loans), guests @ [_, ..]) = (&self.loans, &*outline.guests) else {
            return false;
        };
        let claimant = self.group_of(pod);
        self.glance_at(guests.len());
        !self.simulation.leaving(node).is_empty()
            || guests.iter().any(|guest| {
                let is_spare = loans.can_spare(&guest.pod, guest.loan, claimant, &mut Vec::new());
                guest.pod.termination.is_some() || (is_spare && self.has_ripened(loans, &guest.pod))
            })
    }

    fn has_ripened(&self, loans: &Loans<'a>, guest: &Pod) -> bool {
        let time = Some(loans.ripe_at(guest)).filter(|time| *time > self.now);
        self.ripens
            .update(|first| first.into_iter().chain(time).min());
        time.is_none()
    }

    /// The way onto a node for a guest if only fillers leave.
    pub(super) fn oust(
        &self,
        simulation: &Simulation<'a>,
        candidate: &Candidate<'a>,
        node: &'a Node,
    ) -> Option<(Cost, Placement<'a>)> {
        let host = self.host(node)?;
        let worth = |resident: &'a Pod| {
            let cost = host.cost(simulation, &[resident]);
            (cost.stuck == 0 && self.world.yields_to_guests(&host.managed, resident))
                .then_some((cost, &resident.uid))
        };
        let placement = simulation.try_on(candidate, node, worth)?;
        Some((host.cost(simulation, &placement.leaving), placement))
    }

    /// The way onto a node for a guest within its share that loses the least work.
    pub(super) fn displace(
        &self,
        simulation: &Simulation<'a>,
        candidate: &Candidate<'a>,
        node: &'a Node,
    ) -> Option<(Cost, Placement<'a>)> {
        let (loans, host) = (self.loans.as_ref()?, self.host(node)?);
        let is_for_owner = |pod: &&Pod| !self.world.is_guest(pod, &node.name);
        if !simulation.leaving(node).is_empty()
            && simulation.promised_on(node).iter().any(is_for_owner)
        {
            return None;
        }
        let claimant = self.group_of(candidate.pod);
        let is_going =
            |guest: &Pod| guest.termination.is_some() || simulation.is_leaving(node, guest);
        let mut guests = (host.guests())
            .filter(|(guest, cost)| {
                cost.stuck == 0 && (is_going(guest) || self.has_ripened(loans, guest))
            })
            .map(|(guest, cost)| (guest, cost, Loan::of(self.world, node, guest)))
            .sorted_by_key(|(guest, cost, _)| (*cost, &guest.uid))
            .collect_vec();
        let attempt = |guests: &[(&'a Pod, Cost, Loan)]| {
            let mut tally = Vec::new();
            let spare = (guests.iter())
                .filter(|(guest, _, loan)| {
                    is_going(guest) || loans.can_spare(guest, *loan, claimant, &mut tally)
                })
                .collect_vec();
            let worth = |resident: &Pod| {
                spare
                    .iter()
                    .find(|(guest, ..)| guest.uid == resident.uid)
                    .map(|(guest, cost, _)| (*cost, &guest.uid))
            };
            simulation.try_on(candidate, node, worth)
        };
        // The cheapest may use up what their group can spare, and not be enough.
        let placement = attempt(&guests).or_else(|| {
            let measure = loans.key(candidate.pod).1;
            guests.sort_by(|(.., a), (.., b)| {
                (a.measure != measure)
                    .cmp(&(b.measure != measure))
                    .then(b.amount.total_cmp(&a.amount))
            });
            attempt(&guests)
        })?;
        Some((host.cost(simulation, &placement.leaving), placement))
    }
}
