//! Pods and pod templates: which checks each gets, and in what order.

use jiff::Timestamp;

use super::{
    Decision, Fault, Mutation, Warning, access::toleration_fault, options::PodOptions, queue, rank,
    review::Review, size,
};
use crate::{
    api::{Effect, keys::SPOT_PRIORITY_CLASS},
    model::{Intent, Manifest, OwnerReference, PodSpec, Template, Toleration},
    policy::{
        Class, Entitlement, World,
        pods::{spot, tolerations},
    },
};

const DAEMON_SET_CONTROLLERS: [&str; 2] = [
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:kube-controller-manager",
];

const CRON_JOB_CONTROLLERS: [&str; 2] = [
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:kube-controller-manager",
];

pub fn review_new(
    world: &World,
    namespace: &str,
    pod: &Manifest,
    sender: Option<&str>,
    now: Timestamp,
) -> Decision {
    if world.rules.settings.is_system(namespace) {
        return Decision::untouched(Class::System);
    }
    let mut review = Review::new(world, namespace, pod, now);
    let decision = if sender.is_some_and(|user| is_exempt(pod, user)) {
        review.check_named_tier();
        if pod.spec.has_earned_class() && review.entitlement.is_spot() {
            review.mutate(Mutation::SetPriorityClass(SPOT_PRIORITY_CLASS.to_owned()));
        }
        review
            .faults
            .extend(daemon_pod_fault(world, namespace, &pod.spec));
        Decision {
            class: Some(Class::System),
            ..review.finish()
        }
    } else if let Some(limit) = size::check(&pod.spec) {
        review.faults.push(Fault::Oversize(limit));
        review.finish()
    } else {
        check_pod(&mut review);
        review.check_gang_name();
        review.name_user(sender);
        review.warn_of_second_apply();
        review.finish()
    };
    decision.under_mode(&world.rules)
}

/// Whether it is a kubelet's mirror pod, or a pod of a DaemonSet, which was judged when it was
/// written. Anybody can write such a pod, so the sender decides. The chart's conditions skip these too.
fn is_exempt(pod: &Manifest, sender: &str) -> bool {
    let of_daemon_set =
        (pod.metadata.owner_references.iter()).any(OwnerReference::is_controlling_daemon_set);
    let is_kubelet = sender.starts_with("system:node:");
    (is_kubelet && !pod.spec.node_name.is_empty())
        || (of_daemon_set && (is_kubelet || DAEMON_SET_CONTROLLERS.contains(&sender)))
}

/// A DaemonSet was admitted on the strength of a membership, or of terms of lending, that can end later.
fn daemon_pod_fault(world: &World, namespace: &str, spec: &PodSpec) -> Option<Fault> {
    // This is how the DaemonSet controller ties a pod to its node.
    let node = spec
        .required_terms()
        .first()?
        .match_fields
        .first()?
        .values
        .first()?;
    let effective = world.assignment(node).effective()?;
    let (pool, entitlement) = (
        effective.pool.as_ref()?,
        Entitlement::of_spec(&world.rules, namespace, spec),
    );
    if entitlement.is_spot() {
        return (effective.refusing(&world.rules, namespace)).map(|pool| Fault::NotABorrower {
            pool: pool.id.clone(),
            namespace: namespace.to_owned(),
        });
    }
    let is_open = effective.effect() == Effect::PreferNoSchedule;
    (entitlement.has_lost(pool) && !is_open).then(|| Fault::FormerMember {
        pool: pool.id.clone(),
        namespace: namespace.to_owned(),
    })
}

/// An update is judged only on the tolerations and the bytes that it adds.
pub fn review_update(world: &World, namespace: &str, old: &Manifest, new: &Manifest) -> Decision {
    let rules = &world.rules;
    let grows_too_large = new.bytes > old.bytes.max(size::MAX_GUEST_BYTES);
    let (old, new) = (&old.spec, &new.spec);
    let entitlement = Entitlement::of_spec(rules, namespace, new);
    let mut decision = Decision::untouched(entitlement.class());
    if decision.class == Some(Class::System) {
        return decision;
    }
    if let Some(limit) =
        size::check(new).filter(|_| new.tolerations().len() > old.tolerations().len())
    {
        return Decision::refused(Fault::Oversize(limit)).under_mode(rules);
    }
    if grows_too_large && entitlement.is_spot() {
        decision.faults.push(Fault::Oversize(size::Oversize::Guest));
    }
    let added = Toleration::beyond(new.tolerations(), old.tolerations());
    decision.faults.extend(added.filter_map(|toleration| {
        if toleration.key.is_empty() {
            Some(Fault::KeylessUpdate(toleration.clone()))
        } else if entitlement.is_spot() {
            spot::toleration_fault(toleration).map(Fault::Spot)
        } else {
            toleration_fault(&entitlement, namespace, toleration)
                .or_else(|| rank::update_fault(world, namespace, new, toleration))
                .or_else(|| queue::update_fault(rules, new, toleration))
        }
    }));
    decision.under_mode(rules)
}

pub fn review_template(
    world: &World,
    namespace: &str,
    (kind, sender): (&str, Option<&str>),
    old: Option<&Template>,
    new: &Template,
    now: Timestamp,
) -> Decision {
    if world.rules.settings.is_system(namespace) {
        return Decision::untouched(Class::System);
    }
    let check = |template: &Template| {
        if let Some(limit) = size::check(&template.pod.spec) {
            return Decision::refused(Fault::Oversize(limit));
        }
        let mut pod = template.pod.clone();
        world.apply_limit_ranges(namespace, &mut pod.spec);
        let mut review = Review::new(world, namespace, &pod, now);
        if kind == "DaemonSet" {
            check_daemon_set(&mut review);
        } else {
            check_pod(&mut review);
            review.name_user(sender);
            review.check_reach_in_outage();
        }
        review.advise_on_labels(kind, template);
        if let Some(retries) = template.retries {
            review.check_gang_of_job(retries);
            review.requeue(retries, old.is_none() || kind == "CronJob");
        }
        review.finish()
    };
    let mut decision = check(new);
    // Its CronJob was judged as it was written, perhaps by an admin.
    if sender.is_some_and(|sender| CRON_JOB_CONTROLLERS.contains(&sender)) {
        decision.faults.clear();
    }
    let inherited = decision.take_inherited(&old.map(check).unwrap_or_default().faults);
    // What only an admin may write is checked here alone, so its pods are not refused.
    let refusing = (inherited.into_iter()).filter(|fault| !fault.is_lifted_for_admins());
    decision
        .warnings
        .extend(refusing.map(Warning::PodsAreRefused));
    decision.under_mode(&world.rules)
}

fn check_pod(review: &mut Review<'_>) {
    let options = PodOptions::read(review, true);
    review.entitlement = review.entitlement.with_labels(options.spot, options.pool);
    review.advise_on_requests();
    if review.entitlement.is_spot() {
        let home = review.home(&options);
        review.check_spot(&home);
        review.make_spot();
        review.check_node_name();
        if home.is_empty() {
            review.steer_spot(&options);
            review.enqueue(Intent::default());
        } else {
            review.steer_borrower(&home, &options);
        }
        return review.warn_if_no_node_fits();
    }
    let pools = review.entitlement.pools();
    review.check_tolerations();
    review.check_leftovers();
    review.check_node_name();
    review.spare_other_groups(true);
    review.limit_class(&pools, &options);
    review.tolerate(pools.iter().flat_map(|pool| tolerations::for_owner(pool)));
    let is_confined = review.steer_owner(&options);
    if !is_confined {
        review.fence(&pools);
    }
}

/// A DaemonSet's pods are never changed, so its labels do nothing and nothing can be added.
fn check_daemon_set(review: &mut Review<'_>) {
    let options = PodOptions::read(review, false);
    review.check_mirror();
    if review.entitlement.is_spot() {
        review.check_spot(&[]);
        review.warn_of_uncut_grace();
    } else {
        (review.warnings).extend(options.spot.then_some(Warning::SpotLabelOnDaemonSet));
        review.check_daemon_set_reach();
        review.limit_unchanged_class();
        review.spare_other_groups(false);
        review.check_named_tier();
        review.advise_on_skipped_pools();
    }
}
