//! What each group borrows, against its share.

use std::{cell::RefCell, collections::BTreeMap};

use ahash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::{
    api::Amounts,
    model::{Labels, Name, Node, Pod, Resources, Scheduling, SpecSummary, Uid, gpu},
    policy::{
        World,
        placement::{Obstacle, cards_held, count_cards, lasting_obstacles},
        time::{after, seconds},
    },
};

/// Sums of fractions are not exact.
const TOLERANCE: f64 = 1e-6;

/// A pod that has GPUs is judged by them alone, in cards of whatever kind, and any other by its cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Measure {
    Gpus,
    Cores,
}

impl Measure {
    fn counts(self, resource: &str) -> bool {
        match self {
            Self::Gpus => gpu::is_any(resource),
            Self::Cores => resource == "cpu",
        }
    }
}

/// What one guest borrows.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    pub measure: Measure,
    pub amount: f64,
}

impl Loan {
    /// For a pod that is on this node, or would be.
    pub fn of(world: &World, node: &Node, pod: &Pod) -> Self {
        Self::with_cards(count_cards(world, node, pod), pod)
    }

    fn with_cards(cards: f64, pod: &Pod) -> Self {
        let (measure, amount) = if cards > 0.0 {
            (Measure::Gpus, cards)
        } else {
            (Measure::Cores, pod.spec.requests.get("cpu").as_f64())
        };
        Self { measure, amount }
    }
}

/// The base, plus what a group has offered.
pub fn share_of(world: &World, offered: Option<&Amounts>) -> Amounts {
    let (mut share, settings) = (
        offered.cloned().unwrap_or_default(),
        &world.rules.settings.earned_spot,
    );
    for (name, base) in &settings.base {
        let each = if gpu::is_any(name) && !gpu::is_whole(name) {
            gpu::fraction(name, &Labels::new(), &Resources::default())
        } else {
            1.0
        };
        *share.entry(settings.name_of(name)).or_default() += base.as_f64() * each;
    }
    share
}

/// A guest's group, unless the node is that group's own, where it borrows nothing.
fn borrower<'a>(world: &'a World, pod: &'a Pod, node: &Name) -> Option<&'a str> {
    let group = world.rules.group_of(&pod.key.namespace);
    let is_own = world
        .pool_of(node)
        .is_some_and(|pool| [group, &pod.key.namespace].contains(&&*pool.namespace));
    (!is_own).then_some(group)
}

/// What each group's running guests count for, by resource.
pub fn borrowed_by_group(world: &World) -> BTreeMap<&str, Amounts> {
    let mut sums = BTreeMap::<_, Amounts>::new();
    for pod in world.pods.all().filter(|pod| pod.spec.spot_class) {
        let node = pod.node.as_ref().filter(|node| world.is_guest(pod, node));
        let group = node.and_then(|node| borrower(world, pod, node));
        if let Some((group, node)) = group.zip(node.and_then(|node| world.nodes.get(node))) {
            let (loan, sum) = (Loan::of(world, node, pod), sums.entry(group).or_default());
            for cards in cards_held(world, node, pod).filter(|cards| cards.count > 0.0) {
                let name = world.rules.settings.earned_spot.name_of(&cards.resource);
                *sum.entry(name).or_default() += cards.count;
            }
            if loan.measure == Measure::Cores && loan.amount > 0.0 {
                *sum.entry("cpu".to_owned()).or_default() += loan.amount;
            }
        }
    }
    sums
}

pub type AccountKey<'a> = (&'a str, Measure);

#[derive(Clone, Copy)]
struct Account {
    share: f64,
    /// With the pods that are terminating, or deleting and making them in a loop would get any amount.
    used: f64,
    /// What it has once those have gone, and all that are to leave.
    kept: f64,
}

/// What a group would lose with one guest. The rest of its gang would go too.
#[derive(Clone, Copy)]
pub struct Loss<'a> {
    key: AccountKey<'a>,
    amount: f64,
    /// Set if it is the same loss whichever of the gang's pods goes.
    gang: Option<(&'a Name, &'a Name)>,
}

/// The guests that have one gang's labels.
#[derive(Default)]
struct Members {
    count: u32,
    gpus: f64,
    cores: f64,
    is_lost: bool,
}

fn gang_of(pod: &Pod) -> Option<(&Name, &Name)> {
    Some((&pod.key.namespace, &pod.spec.gang.as_ref()?.id))
}

/// One round's accounts.
pub struct Loans<'a> {
    world: &'a World,
    accounts: HashMap<AccountKey<'a>, Account>,
    gangs: HashMap<(&'a Name, &'a Name), Members>,
    /// The guests that have been counted out. A larger one's leaving can spare one, and a later pod choose it again.
    lost: HashSet<&'a Uid>,
    /// What each kind of waiting pod would borrow, by its namespace and the addresses of its parts.
    wanted: RefCell<HashMap<(&'a Name, *const SpecSummary, *const Scheduling), Loan>>,
}

impl<'a> Loans<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            accounts: HashMap::default(),
            gangs: HashMap::default(),
            lost: HashSet::default(),
            wanted: RefCell::default(),
        }
    }

    /// The most that a pod which waits would borrow, on any node.
    fn wanted(&self, pod: &'a Pod) -> Loan {
        let (world, requests) = (self.world, || pod.spec.requests.iter());
        let work_out = || {
            let has_devices = pod.spec.claims_devices
                || requests().any(|(name, _)| world.devices.class_serving(name).is_some());
            let units: f64 = requests()
                .filter(|(name, _)| gpu::is_any(name))
                .map(|(_, amount)| amount.as_f64())
                .sum();
            let mut most = 0.0;
            for node in world.nodes.values() {
                if !has_devices && most >= units {
                    break;
                }
                let cards = count_cards(world, node, pod);
                if cards > most
                    && lasting_obstacles(world, node, pod)
                        .iter()
                        .all(Obstacle::passes)
                {
                    most = cards;
                }
            }
            Loan::with_cards(if most > 0.0 { most } else { units }, pod)
        };
        let kind = (
            &pod.key.namespace,
            &raw const *pod.spec,
            &raw const *pod.scheduling(),
        );
        *self
            .wanted
            .borrow_mut()
            .entry(kind)
            .or_insert_with(work_out)
    }

    /// The account of a pod that waits.
    pub fn key(&self, pod: &'a Pod) -> AccountKey<'a> {
        (
            self.world.rules.group_of(&pod.key.namespace),
            self.wanted(pod).measure,
        )
    }

    fn account(&self, key: AccountKey<'a>) -> Account {
        self.accounts.get(&key).copied().unwrap_or_else(|| {
            let (world, (group, measure)) = (self.world, key);
            let amounts = share_of(world, world.earnings.by_group.get(group));
            let share = amounts
                .iter()
                .filter(|(name, _)| measure.counts(name))
                .map(|(_, amount)| amount)
                .sum();
            Account {
                share: if world.rules.settings.earned_spot.enabled {
                    share
                } else {
                    1.0
                },
                used: 0.0,
                kept: 0.0,
            }
        })
    }

    /// Counts in a guest that is on a node, or on its way there.
    pub fn add(&mut self, pod: &'a Pod, loan: Loan, node: &Name, stays: bool) {
        if let Some(group) = borrower(self.world, pod, node) {
            let key = (group, loan.measure);
            let mut account = self.account(key);
            account.used += loan.amount;
            account.kept += if stays { loan.amount } else { 0.0 };
            self.accounts.insert(key, account);
            if let Some(gang) = gang_of(pod).filter(|_| stays) {
                let members = self.gangs.entry(gang).or_default();
                members.count += 1;
                match loan.measure {
                    Measure::Gpus => members.gpus += loan.amount,
                    Measure::Cores => members.cores += loan.amount,
                }
            }
        }
    }

    /// What it borrows in proportion to its share. A group that has no share comes last.
    pub fn ratio(&self, key: AccountKey<'a>) -> f64 {
        let Account { share, used, .. } = self.account(key);
        if share > 0.0 {
            used / share
        } else {
            1e9 + used
        }
    }

    /// Whether the group of these waiting pods would still be within its share with them.
    pub fn has_claim(&self, pods: &[&'a Pod]) -> bool {
        let mut wanted = BTreeMap::<_, f64>::new();
        for pod in pods {
            *wanted.entry(self.key(pod)).or_default() += self.wanted(pod).amount;
        }
        // A pod that requests nothing would fit in any share.
        self.world.rules.settings.earned_spot.enabled
            && wanted.values().any(|amount| *amount > 0.0)
            && wanted.into_iter().all(|(key, amount)| {
                let Account { share, used, .. } = self.account(key);
                used + amount <= share + TOLERANCE
            })
    }

    /// When a guest has run long enough to be displaced.
    pub fn ripe_at(&self, guest: &Pod) -> Timestamp {
        let least = self.world.rules.settings.earned_spot.min_run_seconds;
        // Its binding's time is cut to seconds.
        after(
            guest.bound,
            seconds(i64::from(least) + i64::from(least > 0)),
        )
    }

    /// A gang that has GPUs is judged by those, like a pod.
    fn loss(&self, guest: &'a Pod, loan: Loan) -> Option<Loss<'a>> {
        let group = borrower(self.world, guest, guest.node.as_ref()?)?;
        let Some((gang, members)) =
            gang_of(guest).and_then(|gang| Some((gang, self.gangs.get(&gang)?)))
        else {
            return Some(Loss {
                key: (group, loan.measure),
                amount: loan.amount,
                gang: None,
            });
        };
        // A Job may run several gangs, of which one would go.
        let size = guest
            .spec
            .gang
            .as_ref()
            .and_then(|gang| u32::try_from(gang.size?).ok());
        let part = (f64::from(size.unwrap_or(1)) / f64::from(members.count)).min(1.0);
        let (measure, sum) = if members.gpus > 0.0 {
            (Measure::Gpus, members.gpus)
        } else {
            (Measure::Cores, members.cores)
        };
        Some(Loss {
            key: (group, measure),
            amount: if members.is_lost { 0.0 } else { sum * part },
            gang: (part >= 1.0).then_some(gang),
        })
    }

    /// Whether a guest's group could do without it, beside the losses in `tally`, and is not the claimant's.
    /// If so, its loss is added there.
    pub fn can_spare(
        &self,
        guest: &'a Pod,
        loan: Loan,
        claimant: &str,
        tally: &mut Vec<Loss<'a>>,
    ) -> bool {
        let Some(loss) = self.loss(guest, loan).filter(|loss| loss.key.0 != claimant) else {
            return false;
        };
        let goes_with_its_gang = loss.gang.is_some_and(|gang| {
            self.gangs[&gang].is_lost || tally.iter().any(|other| other.gang == loss.gang)
        });
        if goes_with_its_gang || self.lost.contains(&guest.uid) {
            return true;
        }
        let Account { share, kept, .. } = self.account(loss.key);
        let earlier: f64 = tally
            .iter()
            .filter(|other| other.key == loss.key)
            .map(|other| other.amount)
            .sum();
        let can_spare =
            kept > share + TOLERANCE && kept - earlier - loss.amount >= share - TOLERANCE;
        tally.extend(can_spare.then_some(loss));
        can_spare
    }

    /// Counts out a running guest that has to leave, once.
    pub fn lose(&mut self, guest: &'a Pod, loan: Loan) {
        let Some(loss) = (self.loss(guest, loan)).filter(|_| self.lost.insert(&guest.uid)) else {
            return;
        };
        self.accounts
            .entry(loss.key)
            .and_modify(|account| account.kept -= loss.amount);
        if let Some(gang) = loss.gang {
            self.gangs
                .entry(gang)
                .and_modify(|members| members.is_lost = true);
        }
    }
}
