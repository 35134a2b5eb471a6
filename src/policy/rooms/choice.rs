//! On which node to make room for a pod, and who has to leave it.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use crate::{
    api::{Effect, keys::CLOSED_TAINT},
    index::Resolved,
    model::{Name, Node, Pod, Quantity, Taint, Uid},
    policy::{
        Class, ManagedNode, World,
        placement::{
            Neighbours, Space, claims_of, lasting_obstacles, repel_each_other, share_a_port,
        },
    },
};

pub struct Choice<'a> {
    pub managed: &'a ManagedNode<'a>,
    /// Everybody who is in the way of the pod and of those that were promised the node before it.
    pub leaving: Vec<&'a Pod>,
    pub cost: Cost,
}

/// What it costs to evict some pods. The fields are in order of importance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    bystanders: usize,
    /// Guests with the earned class, which are the last to lose their place.
    earned: usize,
    /// Seconds of running, weighted by millionths of the node.
    work: u64,
    evictions: usize,
    /// With those that are on their way out already.
    pods: usize,
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            bystanders: self.bystanders + other.bystanders,
            earned: self.earned + other.earned,
            work: self.work.saturating_add(other.work),
            evictions: self.evictions + other.evictions,
            pods: self.pods + other.pods,
        }
    }
}

/// The nodes, with the waiting pods that count on them. No two count on the same room.
pub struct Board<'a> {
    world: &'a World,
    promised: HashMap<&'a Name, (&'a Node, Vec<&'a Pod>)>,
    owners: HashSet<&'a Uid>,
    /// By node, who is in the way of all that it has been promised to.
    leaving: HashMap<&'a Name, Vec<&'a Pod>>,
}

impl<'a> Board<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            promised: HashMap::new(),
            owners: HashSet::new(),
            leaving: HashMap::new(),
        }
    }

    pub fn has_promised(&self, pod: &Pod) -> bool {
        self.owners.contains(&pod.uid)
    }

    pub fn promise(&mut self, pod: &'a Pod, choice: Choice<'a>) {
        let node = choice.managed.node;
        self.promised
            .entry(&node.name)
            .or_insert((node, Vec::new()))
            .1
            .push(pod);
        self.owners.insert(&pod.uid);
        self.leaving.insert(&node.name, choice.leaving);
    }

    pub fn leaving(&self, node: &Name) -> &[&'a Pod] {
        self.leaving.get(node).map_or(&[], Vec::as_slice)
    }

    fn is_leaving(&self, pod: &Pod) -> bool {
        pod.node
            .iter()
            .flat_map(|node| self.leaving(node))
            .any(|other| other.uid == pod.uid)
    }

    /// The node on which the least is lost.
    pub fn best(
        &self,
        pod: &'a Pod,
        nodes: impl Iterator<Item = &'a ManagedNode<'a>>,
    ) -> Option<Choice<'a>> {
        let mut nodes = nodes
            .filter(|managed| self.is_candidate(managed, pod))
            .peekable();
        nodes.peek()?;
        let neighbours = Neighbours::required(self.world, pod);
        // Where the others land decides where this one may, so it waits until they have.
        if self
            .others()
            .any(|(other, _)| neighbours.spreads_with(other))
        {
            return None;
        }
        nodes
            .filter_map(|managed| self.choose(managed, pod, &neighbours))
            .min_by_key(|choice| choice.cost)
    }

    fn others(&self) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
        self.promised
            .values()
            .flat_map(|(node, pods)| pods.iter().map(move |pod| (*pod, *node)))
    }

    fn is_candidate(&self, managed: &ManagedNode<'_>, pod: &Pod) -> bool {
        let node = managed.node;
        let closed = Taint::new(CLOSED_TAINT, managed.holder().as_str(), Effect::NoSchedule);
        node.ready
            && match &pod.node {
                Some(bound_to) => *bound_to == node.name,
                None => {
                    !closed.repels(&pod.spec.tolerations)
                        && lasting_obstacles(self.world, node, pod).is_empty()
                }
            }
    }

    /// Whether the pod cannot be on this node if `other` gets the one that it was promised.
    fn clashes(&self, (pod, node): (&Pod, &Node), (other, its_node): (&Pod, &Node)) -> bool {
        let claims = |pod| {
            claims_of(&self.world.devices, pod).filter_map(|resolved| match resolved {
                Resolved::Claim(claim) => Some(&claim.key),
                _ => None,
            })
        };
        repel_each_other(self.world, (pod, node), (other, its_node))
            || if node.name == its_node.name {
                share_a_port(pod, other)
            } else {
                claims(pod).any(|key| claims(other).any(|shared| shared == key))
            }
    }

    /// Takes out everybody who may be evicted, and lets back as many as fit, the dearest first.
    fn choose(
        &self,
        managed: &'a ManagedNode<'a>,
        pod: &'a Pod,
        neighbours: &Neighbours<'a>,
    ) -> Option<Choice<'a>> {
        let (world, node) = (self.world, managed.node);
        let earlier = self
            .promised
            .get(&node.name)
            .map_or(&[][..], |(_, pods)| pods);
        let newcomers = [earlier, &[pod]].concat();
        let residents = (world.pods.on(&node.name).map(AsRef::as_ref))
            .filter(|other| newcomers.iter().all(|new| new.uid != other.uid));
        let (mut movable, staying): (Vec<_>, Vec<_>) = residents
            .partition(|other| managed.may_reclaim_from(other, world.daemon_set_of(other)));
        let mut space = Space::new(world, node, &newcomers, &staying);
        if !space.is_enough()
            || neighbours.unmet_affinity(node).next().is_some()
            || self.others().any(|other| self.clashes((pod, node), other))
        {
            return None;
        }
        let (_, mut rivals) = neighbours.conflicts(node);
        rivals.extend(
            movable
                .iter()
                .chain(&staying)
                .filter(|other| pod.node.is_none() && share_a_port(pod, other)),
        );
        let is_among = |pods: &[&Pod], pod: &Pod| pods.iter().any(|other| other.uid == pod.uid);
        if !rivals.iter().all(|rival| is_among(&movable, rival)) {
            return None;
        }
        // A choice that was made before is kept if it still serves, so that no more pods go than need to.
        let was_chosen = |other: &Pod| {
            world
                .rooms_on(&node.name)
                .iter()
                .any(|room| room.leaving.contains(&other.uid))
        };
        movable.sort_by_cached_key(|other| {
            (
                other.termination.is_some(),
                self.is_leaving(other),
                was_chosen(other),
                Reverse(self.cost(managed, other)),
            )
        });
        movable.retain(|other| is_among(&rivals, other) || !space.try_to_keep(other));
        let cost = movable
            .iter()
            .map(|victim| self.cost(managed, victim))
            .fold(Cost::default(), Cost::plus);
        Some(Choice {
            managed,
            leaving: movable,
            cost,
        })
    }

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates, and only the order matters"
    )]
    fn cost(&self, managed: &ManagedNode<'_>, victim: &Pod) -> Cost {
        let one = Cost {
            bystanders: (managed.class_of(victim) != Class::Spot).into(),
            pods: 1,
            ..Cost::default()
        };
        if victim.termination.is_some() || self.is_leaving(victim) {
            return one;
        }
        let devices = &self.world.devices;
        let (mut held, allocatable) = (
            devices.counted(&victim.spec.requests).into_owned(),
            devices.allocatable(managed.node),
        );
        let claims = devices
            .claims_on(&managed.node.name)
            .iter()
            .filter(|claim| !claim.serves_request && claim.pods.contains(&victim.uid));
        for device in claims.flat_map(|claim| &claim.devices) {
            held.increase(devices.resource_of(&device.class), Quantity::ONE);
        }
        let shares = held
            .iter()
            .map(|(name, amount)| (amount.as_f64() / allocatable.get(name).as_f64()).min(1.0));
        let seconds = managed
            .now
            .duration_since(victim.bound)
            .as_secs_f64()
            .max(1.0);
        Cost {
            work: (shares.fold(0.0, f64::max) * seconds * 1e6) as u64,
            earned: victim.spec.earned_class.into(),
            evictions: 1,
            ..one
        }
    }
}
