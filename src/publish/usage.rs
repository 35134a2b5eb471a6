//! Who is on a holder's nodes, as the operator publishes it.

use std::collections::BTreeMap;

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use crate::{
    accounting::{MAX_RESOURCES, OTHER, offered, sum_where, taken},
    api::{Amounts, GroupUsage, NodeUsage, PodNotice, PoolUsage, Split, UsageClass},
    model::{Holder, Node, NodeState, gpu},
    policy::{
        Class, Entitlement, World,
        placement::{cards_on, count_cards},
    },
};

/// How much is listed. Totals always cover everything.
#[derive(Clone, Copy)]
pub struct Bounds {
    nodes: usize,
    node_bytes: usize,
    groups_on_a_node: usize,
    notices: usize,
}

impl Bounds {
    pub const STATUS: Self = Self {
        nodes: 100,
        node_bytes: 128 << 10,
        groups_on_a_node: 6,
        notices: 100,
    };
    /// The CapacityReport names no pod.
    pub const UNCLAIMED: Self = Self {
        notices: 0,
        ..Self::STATUS
    };
    pub const UNLIMITED: Self = Self {
        nodes: usize::MAX,
        node_bytes: usize::MAX,
        notices: usize::MAX,
        ..Self::STATUS
    };
    const SHARED: Self = Self {
        nodes: 500,
        groups_on_a_node: 0,
        ..Self::UNCLAIMED
    };
    const GROUPS: usize = 50;
}

#[derive(Default)]
struct Sums<'a> {
    resources: BTreeMap<String, Split>,
    cards: Split,
    groups: BTreeMap<(UsageClass, &'a str), (usize, Amounts)>,
}

/// Who is on the holder's nodes. The caller fills in `changed`.
pub fn pool_usage(world: &World, holder: &Holder, bounds: Bounds) -> PoolUsage {
    let mut nodes: Vec<&Node> = world.held_by(holder).map(AsRef::as_ref).collect();
    nodes.sort_by_key(|node| (node.ready, !node.cordoned));
    let (mut total, mut listed) = (Sums::default(), Vec::new());
    for node in &nodes {
        let (sums, model) = sum_node(world, node);
        total.add(&sums);
        if listed.len() < bounds.nodes {
            listed.push(sums.into_node(node, model, bounds));
        }
    }
    let mut notices = notices(world, &nodes);
    let notice_count = notices.len();
    notices.truncate(bounds.notices);
    let mut cards = total.cards;
    for figure in figures(&mut cards) {
        *figure = thousandths(*figure);
    }
    let (resources, groups) = total.finish(Bounds::GROUPS);
    let units = resources.iter().filter(|(name, _)| gpu::is_any(name));
    let is_plain = units
        .exactly_one()
        .is_ok_and(|(name, split)| gpu::is_whole(name) && *split == cards);
    PoolUsage {
        cards: (!is_plain && cards.allocatable > 0.0).then_some(cards),
        changed: None,
        node_count: nodes.len(),
        resources,
        groups,
        nodes: take_bytes(bounds.node_bytes, listed),
        notice_count,
        notices,
    }
}

/// The usage of nodes that are in no grant, as many as `Bounds::SHARED` allows.
pub fn shared_nodes(world: &World) -> Vec<NodeUsage> {
    let shared =
        (world.nodes.values()).filter(|node| world.assignment(&node.name).holder().is_none());
    let listed = shared.take(Bounds::SHARED.nodes).map(|node| {
        let (sums, model) = sum_node(world, node);
        sums.into_node(node, model, Bounds::SHARED)
    });
    take_bytes(Bounds::SHARED.node_bytes, listed)
}

/// The first items, as many as fit in so many bytes of JSON.
pub(super) fn take_bytes<T: Serialize>(bytes: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut size = 0;
    let has_room = |item: &T| {
        size += serde_json::to_vec(item).map_or(0, |json| json.len());
        size <= bytes
    };
    items.into_iter().take_while(has_room).collect()
}

/// Sums of fractions are not exact, and a figure must not change while nothing else does. One of
/// over 15 digits would not be read back as it was written, so large ones are whole.
pub(super) fn thousandths(amount: f64) -> f64 {
    let scale = if amount < 1e9 { 1000.0 } else { 1.0 };
    (amount * scale).round() / scale
}

/// Also returns the model of the node's GPUs.
fn sum_node<'a>(world: &'a World, node: &Node) -> (Sums<'a>, String) {
    let (rules, amounts, mut sums) = (&world.rules, offered(world, node), Sums::default());
    let pool = world.pool_of(&node.name);
    for amount in &amounts {
        let split = sums.resources.entry(amount.resource.to_string());
        split.or_default().allocatable += amount.quantity.as_f64();
    }
    sums.cards.allocatable = cards_on(world, node).iter().map(|cards| cards.count).sum();
    for pod in world.pods.on(&node.name) {
        let class = match Entitlement::of_pod(rules, pod).class_on(pool.map(AsRef::as_ref)) {
            Class::Owner => UsageClass::Owner,
            Class::Spot => UsageClass::Spot,
            Class::System | Class::Regular => UsageClass::Other,
        };
        let group = rules.group_of(&pod.key.namespace);
        let (pods, requests) = sums.groups.entry((class, group)).or_default();
        *pods += 1;
        *part(&mut sums.cards, class) += count_cards(world, node, pod);
        for amount in taken(world, &amounts, pod) {
            let Some(split) = sums.resources.get_mut(&*amount.resource) else {
                continue;
            };
            *part(split, class) += amount.quantity.as_f64();
            *requests.entry(amount.resource.to_string()).or_default() += amount.quantity.as_f64();
        }
    }
    for split in sums.resources.values_mut().chain([&mut sums.cards]) {
        split.free = (split.allocatable - split.owner - split.spot - split.other).max(0.0);
    }
    let model = amounts.iter().find_map(|amount| amount.model.as_deref());
    (sums, model.unwrap_or_default().to_owned())
}

fn part(split: &mut Split, class: UsageClass) -> &mut f64 {
    match class {
        UsageClass::Owner => &mut split.owner,
        UsageClass::Spot => &mut split.spot,
        UsageClass::Other => &mut split.other,
    }
}

fn add_split(sum: &mut Split, mut more: Split) {
    for (sum, more) in figures(sum).into_iter().zip(figures(&mut more)) {
        *sum += *more;
    }
}

fn figures(split: &mut Split) -> [&mut f64; 5] {
    let (whole, free) = (&mut split.allocatable, &mut split.free);
    [
        whole,
        &mut split.owner,
        &mut split.spot,
        &mut split.other,
        free,
    ]
}

fn add_amounts(sum: &mut Amounts, more: &Amounts, counts: impl Fn(&str) -> bool) {
    for (name, amount) in more.iter().filter(|(name, _)| counts(name)) {
        *sum.entry(name.clone()).or_default() += amount;
    }
}

impl Sums<'_> {
    fn add(&mut self, other: &Self) {
        add_split(&mut self.cards, other.cards);
        for (name, more) in &other.resources {
            // Each kubelet can invent further names.
            if self.resources.len() < MAX_RESOURCES * 2 || self.resources.contains_key(name) {
                add_split(self.resources.entry(name.clone()).or_default(), *more);
            }
        }
        for (key, (pods, requests)) in &other.groups {
            let sum = self.groups.entry(*key).or_default();
            sum.0 += pods;
            add_amounts(&mut sum.1, requests, |name| {
                self.resources.contains_key(name)
            });
        }
    }

    fn into_node(self, node: &Node, model: String, bounds: Bounds) -> NodeUsage {
        let pods = self.groups.values().map(|(pods, _)| pods).sum();
        let (resources, groups) = self.finish(bounds.groups_on_a_node);
        let state = match node.state() {
            NodeState::Ready => "ready",
            NodeState::Cordoned => "cordoned",
            NodeState::Offline => "offline",
        };
        NodeUsage {
            name: node.name.to_string(),
            state: state.to_owned(),
            model,
            pods,
            resources,
            groups,
        }
    }

    /// Names so many groups, and sums the rest for each class.
    fn finish(mut self, named: usize) -> (BTreeMap<String, Split>, Vec<GroupUsage>) {
        for amount in self.resources.values_mut().flat_map(figures) {
            *amount = thousandths(*amount);
        }
        let entry = |((class, group), (pods, requests)): ((UsageClass, &str), _)| GroupUsage {
            group: group.to_owned(),
            class,
            pods,
            requests,
        };
        let all = self.groups.into_iter().filter(|_| named > 0);
        let mut groups: Vec<_> = all.map(entry).collect();
        let by = |counts: fn(&str) -> bool, a: &GroupUsage, b: &GroupUsage| {
            sum_where(&b.requests, counts).total_cmp(&sum_where(&a.requests, counts))
        };
        groups.sort_by(|a, b| by(gpu::is_any, a, b).then(by(|name| name == "cpu", a, b)));
        let mut rest = BTreeMap::<_, (usize, Amounts)>::new();
        for usage in groups.split_off(named.min(groups.len())) {
            let sum = rest.entry((usage.class, OTHER)).or_default();
            sum.0 += usage.pods;
            add_amounts(&mut sum.1, &usage.requests, |_| true);
        }
        groups.extend(rest.into_iter().map(entry));
        for amount in groups.iter_mut().flat_map(|one| one.requests.values_mut()) {
            *amount = thousandths(*amount);
        }
        (self.resources, groups)
    }
}

fn notices(world: &World, nodes: &[&Node]) -> Vec<PodNotice> {
    let mut notices = Vec::new();
    for node in nodes {
        for pod in world.pods.on(&node.name) {
            notices.extend(pod.notice.as_ref().map(|notice| PodNotice {
                pod: pod.key.to_string(),
                node: node.name.to_string(),
                reason: notice.reason.to_string(),
                deadline: Time(notice.deadline),
            }));
        }
    }
    notices.sort_by_key(|notice| notice.deadline.0);
    notices
}
