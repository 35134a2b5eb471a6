//! Kubernetes' rules for what a pod requests, and for its QoS class.

use std::borrow::Cow;

use super::manifest::Requirements;
use crate::model::{Container, PodSpec, Quantity, Resources};

/// The resources that decide a QoS class.
const QOS_RESOURCES: [&str; 2] = ["memory", "cpu"];

/// A part of a pod that may use more of a resource than it requests.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Unpinned {
    #[display("container {_0}")]
    Container(String),
    #[display("the pod's spec.resources")]
    Pod,
}

impl Requirements {
    /// The API server fills a pod's missing requests from its limits, but not a template's.
    pub(super) fn effective_requests(&self) -> Cow<'_, Resources> {
        let mut requests = Cow::Borrowed(&self.requests);
        if (self.limits.iter()).any(|(name, _)| !requests.has(name)) {
            requests.to_mut().fill_from(&self.limits);
        }
        requests
    }

    fn is_pinned(&self, resource: &str) -> bool {
        let limit = self.limits.get(resource);
        limit > Quantity::ZERO
            && (!self.requests.has(resource) || self.requests.get(resource) == limit)
    }
}

impl PodSpec {
    /// What the scheduler sets aside for the pod.
    pub fn requests(&self) -> Resources {
        let mut requests = self.container_requests();
        requests.fill_from(&self.resources.limits);
        for (name, amount) in self.resources.requests.iter() {
            requests.set(name, amount);
        }
        requests.add(&self.overhead);
        requests
    }

    /// What a quota on limits counts.
    pub fn limits(&self) -> Resources {
        let mut limits = self.resources.limits.clone();
        limits.fill_from(&self.sum_containers(|resources| Cow::Borrowed(&resources.limits)));
        limits
    }

    fn container_requests(&self) -> Resources {
        self.sum_containers(Requirements::effective_requests)
    }

    fn sum_containers(&self, amounts: fn(&Requirements) -> Cow<'_, Resources>) -> Resources {
        let (mut running, mut starting) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut requests = amounts(&container.resources).into_owned();
            if container.restart_policy == "Always" {
                running.add(&requests);
            } else {
                // An init container runs beside the sidecars that were started before it.
                for (name, amount) in requests.clone().iter() {
                    requests.set(name, amount.plus(running.get(name)));
                }
                starting.raise_to(&requests);
            }
        }
        for container in &self.containers {
            running.add(&amounts(&container.resources));
        }
        running.raise_to(&starting);
        running
    }

    pub(super) fn containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    /// A missing request of the pod's is its containers' sum or, if they have none, its limit.
    fn is_pinned_as_a_whole(&self, resource: &str) -> bool {
        let Requirements { requests, limits } = &self.resources;
        let limit = limits.get(resource);
        let request = || {
            let given = [requests, &self.container_requests()]
                .map(|amounts| amounts.has(resource).then(|| amounts.get(resource)));
            given.into_iter().flatten().next()
        };
        limit > Quantity::ZERO && request().is_none_or(|request| request == limit)
    }

    fn unpinned_container(&self, resource: &str) -> Option<Unpinned> {
        let mut containers = self.containers.iter().chain(&self.init_containers);
        let container = containers.find(|container| !container.resources.is_pinned(resource))?;
        Some(Unpinned::Container(container.name.clone()))
    }

    /// What lets the pod use more memory than it requests, if anything does.
    pub fn can_exceed_memory_request(&self) -> Option<Unpinned> {
        self.unpinned_container("memory")
            .filter(|_| !self.is_pinned_as_a_whole("memory"))
    }

    /// What keeps the pod from the Guaranteed class. Where it has resources of its own, its
    /// containers' do not count.
    pub fn lacks_guarantee(&self) -> Option<(Unpinned, &'static str)> {
        let Requirements { requests, limits } = &self.resources;
        let has_its_own = (QOS_RESOURCES.iter()).any(|name| requests.has(name) || limits.has(name));
        QOS_RESOURCES.into_iter().find_map(|resource| {
            let unpinned = if has_its_own {
                (!self.is_pinned_as_a_whole(resource)).then_some(Unpinned::Pod)
            } else {
                self.unpinned_container(resource)
            };
            Some((unpinned?, resource))
        })
    }
}
