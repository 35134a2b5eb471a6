//! What a scheduler's reason for refusing a pod says about evictions. It is given only in words.

/// The stock scheduler's reasons that are about the pods on a node.
const CURABLE: [&str; 8] = [
    "Insufficient",
    "Too many pods",
    "cannot allocate all claims",
    "free ports",
    "anti-affinity",
    "topology spread",
    "max volume count",
    "no available disk",
];
/// Its reasons for nodes that the model rules out too.
const MODELLED: [&str; 7] = [
    "untolerated taint",
    "affinity",
    "unschedulable",
    "node name",
    "didn't satisfy plugin",
    "prefilter",
    "not available on the node",
];

/// Whether evicting guests might get the pod a node. In doubt nobody is evicted.
pub fn eviction_might_cure(message: &str) -> bool {
    // What follows the first sentence is about preemption.
    let reasons = || {
        message
            .split(". ")
            .take(1)
            .flat_map(|first| first.split(", "))
    };
    let is_among = |words: &[&str], reason: &str| words.iter().any(|word| reason.contains(word));
    // The message does not say which node has which reason, so an unknown one may be the real cause.
    reasons().any(|reason| is_among(&CURABLE, reason))
        && reasons().all(|reason| is_among(&CURABLE, reason) || is_among(&MODELLED, reason))
}
