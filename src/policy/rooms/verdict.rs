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
/// Reasons that the model knows nothing of. They would explain why a node that seems to fit does not.
const BLIND_SPOTS: [&str; 2] = ["available persistent volumes", "free storage"];

/// Whether evicting guests might get the pod a node. In doubt nobody is evicted.
pub fn eviction_might_cure(message: &str) -> bool {
    // What follows the first sentence is about preemption.
    let reasons = message.split(". ").next().unwrap_or_default();
    let names_any = |words: &[&str]| words.iter().any(|word| reasons.contains(word));
    names_any(&CURABLE) && !names_any(&BLIND_SPOTS)
}
