//! DRA devices by node, and the claims on them.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use ahash::HashMap;
use itertools::chain;

use super::{Interner, Shared};
use crate::model::{
    Name, Node, ObjectKey, PodClaim, Quantity, Resources,
    device::{
        Claim, ClaimSpec, ClaimTemplate, Count, DeviceClass, DeviceRequest, DeviceSet, Slice,
        TaintRule, Trait,
    },
};

#[derive(Clone, Debug, Default)]
pub struct Devices {
    pub classes: Shared<BTreeMap<Name, DeviceClass>>,
    pub(super) taint_rules: Shared<BTreeMap<Name, TaintRule>>,
    /// How many slices have a device that several claims can have at once.
    shareable: usize,
    pub(super) slices: Shared<HashMap<Name, Arc<Slice>>>,
    slices_by_node: Shared<HashMap<Option<Name>, Vec<Arc<Slice>>>>,
    pub(super) claims: Shared<HashMap<ObjectKey, Arc<Claim>>>,
    claims_by_node: Shared<HashMap<Name, Vec<Arc<Claim>>>>,
    pub(super) templates: Shared<HashMap<ObjectKey, Arc<ClaimSpec>>>,
    names: Interner<Name>,
    traits: Interner<Arc<Trait>>,
    specs: Interner<Arc<ClaimSpec>>,
}

/// What one of a pod's `resourceClaims` stands for.
#[derive(Clone, Copy)]
pub enum Resolved<'a> {
    Claim(&'a Claim),
    /// The pod has yet to get its own claim from this.
    Template(&'a Arc<ClaimSpec>),
    Missing(&'a str),
}

impl<'a> Resolved<'a> {
    pub fn spec(self) -> Option<&'a Arc<ClaimSpec>> {
        match self {
            Self::Claim(claim) => Some(&claim.spec),
            Self::Template(spec) => Some(spec),
            Self::Missing(_) => None,
        }
    }
}

impl Devices {
    /// With no node, the slices whose devices several nodes can reach.
    pub fn slices_on(&self, node: Option<&Name>) -> impl Iterator<Item = &Slice> + use<'_> {
        let slices = self.slices_by_node.get(&node.cloned());
        let all = slices.into_iter().flatten().map(AsRef::as_ref);
        all.clone().filter(move |slice: &&Slice| {
            let mut of_pool = (all.clone())
                .filter(|other| (&other.driver, &other.pool) == (&slice.driver, &slice.pool));
            of_pool.all(|other| other.generation <= slice.generation)
        })
    }

    /// The devices of a slice that a request selects, and whose taints it tolerates.
    pub fn serving(&self, slice: &Slice, request: &DeviceRequest) -> DeviceSet {
        let of_class = |name| {
            self.classes
                .get(name)
                .map_or(0, |class| slice.select(&class.selectors))
        };
        let mut set = match of_class(&request.class) {
            0 => return 0,
            set => set & slice.select(&request.selectors),
        };
        set &= slice.devices_where(|device| {
            !(device.taints().iter()).any(|taint| taint.repels(&request.tolerations))
        });
        let is = |wanted: &Option<Name>, name: &Name| {
            wanted.as_ref().is_none_or(|wanted| wanted == name)
        };
        let repelling = self
            .taint_rules
            .values()
            .filter(|rule| rule.repels(&request.tolerations));
        for rule in repelling.filter_map(|rule| rule.devices.as_ref()) {
            if is(&rule.driver, &slice.driver) && is(&rule.pool, &slice.pool) {
                let named = slice.devices_where(|device| is(&rule.device, &device.name));
                set &= !(named
                    & slice.select(&rule.selectors)
                    & rule.device_class_name.as_ref().map_or(named, of_class));
            }
        }
        set
    }

    /// A set of counters, and the slice that has it. Up to Kubernetes 1.34 that is the device's own, and later another of its pool.
    pub fn counter_set<'a>(
        &'a self,
        slice: &'a Slice,
        name: &Name,
    ) -> Option<(&'a Slice, &'a Resources)> {
        let is_sibling =
            |other: &&Slice| (&other.driver, &other.pool) == (&slice.driver, &slice.pool);
        chain(
            [slice],
            self.slices_on(slice.node.as_ref()).filter(is_sibling),
        )
        .find_map(|home| {
            let (_, totals) = home.counters.iter().find(|(set, _)| set == name)?;
            Some((home, totals))
        })
    }

    /// These needs, without those that a count of devices cannot rule out because some devices are shareable.
    pub fn countable<'a>(&self, mut needed: Cow<'a, Resources>) -> Cow<'a, Resources> {
        for class in self.classes.values().take_while(|_| self.shareable > 0) {
            if needed.has(class.resource()) {
                needed.to_mut().set(class.resource(), Quantity::ZERO);
            }
        }
        needed
    }

    pub fn claims_on(&self, node: &str) -> &[Arc<Claim>] {
        self.claims_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn resolve<'a>(&'a self, namespace: &str, entry: &'a PodClaim) -> Option<Resolved<'a>> {
        let name = entry.claim.as_ref().or(entry.template.as_ref())?;
        let key = ObjectKey::new(namespace, name);
        let found = match entry.claim {
            Some(_) => self.claims.get(&key).map(|claim| Resolved::Claim(claim)),
            None => self.templates.get(&key).map(Resolved::Template),
        };
        Some(found.unwrap_or(Resolved::Missing(name)))
    }

    /// The class that serves a container's request for this resource. Of several, the newest does.
    pub fn class_serving(&self, resource: &str) -> Option<&DeviceClass> {
        if let Some(name) = resource.strip_prefix(DeviceClass::RESOURCE_PREFIX) {
            return self.classes.get(name);
        }
        let classes = self
            .classes
            .values()
            .filter(|class| class.extended_name.as_deref() == Some(resource));
        classes.rev().max_by_key(|class| class.created)
    }

    /// The name that devices of this class are counted under.
    pub fn resource_of<'a>(&'a self, class: &'a str) -> &'a str {
        self.classes.get(class).map_or(class, DeviceClass::resource)
    }

    /// What a node has, with its devices. A device counts in each class that it belongs to.
    pub fn allocatable<'a>(&self, node: &'a Node) -> Cow<'a, Resources> {
        let mut allocatable = Cow::Borrowed(&node.allocatable);
        for slice in self.slices_on(Some(&node.name)) {
            for (resource, set) in self.resources_in(slice) {
                // Where a device plugin offers the resource too, the scheduler goes by the plugin.
                if node.allocatable.get(resource) == Quantity::ZERO {
                    allocatable
                        .to_mut()
                        .increase(resource, Quantity::whole(set.count_ones() as usize));
                }
            }
        }
        allocatable
    }

    /// A slice's devices, under each name that they are counted by.
    pub fn resources_in(&self, slice: &Slice) -> BTreeMap<&str, DeviceSet> {
        let mut sets = BTreeMap::new();
        for class in self.classes.values() {
            *sets.entry(class.resource()).or_insert(0) |= slice.select(&class.selectors);
        }
        sets
    }

    /// Requests under the names that [`Self::allocatable`] uses.
    pub fn counted<'a>(&self, requests: &'a Resources) -> Cow<'a, Resources> {
        let mut counted = Cow::Borrowed(requests);
        for (name, amount) in requests.iter() {
            if let Some(class) = name.strip_prefix(DeviceClass::RESOURCE_PREFIX) {
                counted.to_mut().set(name, Quantity::ZERO);
                counted.to_mut().increase(self.resource_of(class), amount);
            }
        }
        counted
    }

    /// The least that one node has to have for a pod with these requests and claims.
    pub fn least_needed<'a>(
        &self,
        namespace: &str,
        requests: &'a Resources,
        claims: &[PodClaim],
    ) -> Cow<'a, Resources> {
        let mut needed = self.counted(requests);
        for alternatives in self.requests(namespace, claims) {
            if let [only] = &**alternatives
                && !only.only_watches
                && !self.is_reachable_from_afar(&only.class)
            {
                let count = if let Count::Exactly(count) = only.count {
                    count
                } else {
                    1
                };
                (needed.to_mut()).increase(self.resource_of(&only.class), Quantity::whole(count));
            }
        }
        needed
    }

    /// How many device selectors it takes to try a pod with these claims on a node.
    pub fn count_selectors(&self, namespace: &str, claims: &[PodClaim]) -> usize {
        let requests = self.requests(namespace, claims).flatten();
        requests.map(|request| request.selectors.len()).sum()
    }

    /// Each request of these claims, as its alternatives.
    fn requests<'a>(
        &'a self,
        namespace: &'a str,
        claims: &'a [PodClaim],
    ) -> impl Iterator<Item = &'a Vec<DeviceRequest>> {
        let specs = claims
            .iter()
            .filter_map(|entry| self.resolve(namespace, entry)?.spec());
        specs.take(Self::MAX_CLAIMS).flat_map(|spec| &spec.requests)
    }

    /// No more of a pod's claims are looked at.
    pub const MAX_CLAIMS: usize = 32;

    /// Whether the class has devices that belong to no one node, as on a network.
    pub fn is_reachable_from_afar(&self, class: &str) -> bool {
        (self.classes.get(class)).is_some_and(|class| {
            self.slices_on(None)
                .any(|slice| slice.select(&class.selectors) != 0)
        })
    }

    pub(super) fn remove_slice(&mut self, name: &Name) -> Option<Arc<Slice>> {
        let old = self.slices.remove(name)?;
        self.shareable -=
            usize::from(old.devices_where(|device| device.shareable().is_some()) != 0);
        super::remove_from(&mut self.slices_by_node, &old.node, |other| {
            other.name == *name
        });
        Some(old)
    }

    /// Returns whether its devices are not what they were.
    pub(super) fn put_slice(&mut self, mut slice: Slice) -> bool {
        self.names.share(&mut slice.driver);
        self.names.share(&mut slice.pool);
        for device in &mut slice.devices {
            self.names.share(&mut device.name);
            for shared in &mut device.traits {
                if let Some(new) = Arc::get_mut(shared) {
                    self.names.share(&mut new.domain);
                    self.names.share(&mut new.name);
                }
                self.traits.share(shared);
            }
        }
        let (old, slice) = (self.remove_slice(&slice.name), Arc::new(slice));
        self.slices_by_node
            .entry(slice.node.clone())
            .or_default()
            .push(slice.clone());
        self.slices.insert(slice.name.clone(), slice.clone());
        self.shareable +=
            usize::from(slice.devices_where(|device| device.shareable().is_some()) != 0);
        old.is_none_or(|old| {
            (old.generation, &old.devices, &old.counters)
                != (slice.generation, &slice.devices, &slice.counters)
        })
    }

    pub(super) fn remove_claim(&mut self, key: &ObjectKey) -> Option<Arc<Claim>> {
        let old = self.claims.remove(key)?;
        if let Some(node) = &old.node {
            super::remove_from(&mut self.claims_by_node, node, |other| other.key == *key);
        }
        Some(old)
    }

    /// Adds a claim whose key is not present.
    pub(super) fn insert_claim(&mut self, mut claim: Claim) -> Arc<Claim> {
        self.specs.share(&mut claim.spec);
        for one in &mut claim.devices {
            let names = [&mut one.driver, &mut one.pool, &mut one.device];
            chain!(names, [&mut one.class]).for_each(|name| self.names.share(name));
        }
        chain!(&mut claim.node, [&mut claim.key.namespace]).for_each(|name| self.names.share(name));
        let claim = Arc::new(claim);
        if let Some(node) = &claim.node {
            self.claims_by_node
                .entry(node.clone())
                .or_default()
                .push(claim.clone());
        }
        self.claims.insert(claim.key.clone(), claim.clone());
        claim
    }

    pub(super) fn put_template(&mut self, template: &mut ClaimTemplate) {
        self.specs.share(&mut template.spec);
        self.templates
            .insert(template.key.clone(), template.spec.clone());
    }
}
