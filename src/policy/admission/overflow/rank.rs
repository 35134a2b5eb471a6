use crate::{
    model::{Node, Pod},
    policy::World,
};

/// What decides who would give way to a new pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub priority: i32,
    /// Condo makes room among guests where the scheduler would not.
    displaces_guests: bool,
    /// The scheduler does not preempt for DRA devices, and what another scheduler does is not known.
    displaces_lower_tiers: bool,
}

impl Rank {
    pub fn of(world: &World, pod: &Pod) -> Self {
        let wants_devices = pod.has_device_claims()
            || (pod.spec.requests.iter())
                .any(|(name, _)| world.devices.class_serving(name).is_some());
        Self {
            priority: pod.spec.priority,
            displaces_guests: !pod.spec.never_preempts,
            displaces_lower_tiers: !pod.spec.never_preempts
                && !pod.has_other_scheduler()
                && !wants_devices,
        }
    }

    /// Whether a bound pod would be out of the way in good time.
    pub fn displaces(self, world: &World, pod: &Pod) -> bool {
        let (rules, spec) = (&world.rules, &pod.spec);
        let is_agent = spec.daemon_set.is_some() || spec.mirror;
        (pod.termination.as_ref()).is_some_and(|delete| delete.grace <= rules.settings.max_grace())
            || (self.displaces_guests && spec.spot_class && rules.priorities.spot_is_opt_in())
            || (self.displaces_lower_tiers && spec.priority < self.priority && !is_agent)
    }

    pub fn staying<'a>(
        self,
        world: &'a World,
        node: &Node,
    ) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let pods = world.pods.on(&node.name).map(AsRef::as_ref);
        pods.filter(move |pod| !self.displaces(world, pod))
    }
}
