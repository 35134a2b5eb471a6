//! What a GPU is: its vendor's resource names, its model, and its fraction of a card.
//!
//! The names, labels and attributes are those that the vendors document: NVIDIA's device plugin, GPU
//! Feature Discovery and DRA driver; AMD's device plugin, node labeller and DRA driver; and Intel's
//! device plugin and DRA driver.

use std::borrow::Cow;

use crate::model::{Labels, Resources};

/// The model of GPUs that neither a node label nor a device attribute names.
pub const UNKNOWN_MODEL: &str = "unknown";
pub const USUAL_RESOURCE: &str = "nvidia.com/gpu";
/// The default of the setting `usage.modelLabels`.
pub const MODEL_LABELS: [&str; 3] = [
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "beta.amd.com/gpu.product-name",
];
/// It is read after those, whatever the setting is.
pub const INTEL_MODEL_LABEL: &str = "gpu.intel.com/product";
pub const MODEL_ATTRIBUTES: [&str; 2] = ["productName", "model"];

const NVIDIA: &str = "nvidia.com";
const AMD: &str = "amd.com";
const INTEL: &str = "intel.com";
/// AMD's docs have the second, and its labeller writes the first.
const AMD_PARTITION_LABELS: [&str; 2] = [
    "amd.com/gpu.compute-memory-partition",
    "amd.com/compute-memory-partition",
];

/// A name that stands for whole cards unless a node says otherwise: `nvidia.com/gpu`, `amd.com/gpu`,
/// Intel's kinds, or a DRA driver or class such as `gpu.nvidia.com`.
pub fn is_whole(resource: &str) -> bool {
    match resource.split_once('/') {
        Some((domain, name)) => {
            name == "gpu" || (domain == "gpu.intel.com" && ["i915", "xe"].contains(&name))
        }
        None => resource.starts_with("gpu."),
    }
}

/// That, or a name for parts of a card, such as `nvidia.com/mig-1g.10gb`, `nvidia.com/gpu.shared` or `amd.com/cpx_nps4`.
pub fn is_any(resource: &str) -> bool {
    let (domain, name) = resource.split_once('/').unwrap_or(("", resource));
    name == "gpu" && !domain.is_empty()
        || ["mig-", "mig.", "gpu."]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || (domain == AMD && amd_partitions(name, "").is_some())
        || is_whole(resource)
}

/// Such as `nvidia.com`, for any of a GPU's names.
pub fn vendor(resource: &str) -> &str {
    let domain = resource
        .split_once('/')
        .map_or(resource, |(domain, _)| domain);
    (domain.strip_prefix("gpu.").or(domain.strip_prefix("mig."))).unwrap_or(domain)
}

/// The one name for all the cards of this resource's vendor.
pub fn card_name(resource: &str) -> String {
    match vendor(resource) {
        INTEL => "gpu.intel.com/i915".to_owned(),
        vendor => format!("{vendor}/gpu"),
    }
}

/// A model as its vendor's node label spells it for a whole card.
pub fn model_name(text: &str) -> Cow<'_, str> {
    let card = text.split("-MIG-").next().unwrap_or(text);
    let card = card.strip_suffix("-SHARED").unwrap_or(card);
    match card.split_once(' ') {
        Some(("NVIDIA" | "Tesla" | "Quadro" | "GeForce", _)) => card.replace(' ', "-").into(),
        Some(("AMD" | "Flex" | "Max", _)) => card.replace(' ', "_").into(),
        _ => card.into(),
    }
}

/// Runs of letters and digits, in lower case.
fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub fn is_same_model(a: &str, b: &str) -> bool {
    words(&model_name(a)) == words(&model_name(b))
}

/// Whether a model has each of the words that somebody has typed. `A10` is no word of an A100.
pub fn is_meant(model: &str, typed: &str) -> bool {
    let known = words(model);
    words(typed).iter().all(|word| known.contains(word))
}

/// `profile` begins like `1g.10gb`, or like `1c.3g.40gb` for a part of an instance.
fn mig_fraction(profile: &str, model: &str) -> Option<f64> {
    let slices: u8 = profile.split(['c', 'g']).next()?.parse().ok()?;
    let is = |names: &[&str]| names.iter().any(|name| is_meant(model, name));
    let whole = match () {
        () if is(&["A30", "RTX PRO 6000"]) => 4,
        () if is(&["RTX PRO 5000", "RTX PRO 4500", "Thor"]) => 2,
        () => 7,
    };
    Some(f64::from(slices.min(whole)) / f64::from(whole))
}

/// `mode` is such as `cpx_nps4`.
fn amd_partitions(mode: &str, model: &str) -> Option<f64> {
    Some(match mode.split_once("_nps")?.0 {
        "spx" => 1.0,
        "dpx" => 2.0,
        "tpx" => 3.0,
        "qpx" => 4.0,
        "cpx" if model.contains("MI300A") => 6.0,
        "cpx" if model.contains("MI308") => 4.0,
        "cpx" => 8.0,
        _ => return None,
    })
}

/// How much of a card one unit of a device plugin's resource is, on a node with these labels and this capacity.
pub fn fraction(resource: &str, labels: &Labels, capacity: &Resources) -> f64 {
    let label = |key: &str| labels.get(key).map(|value| &**value);
    let number = |key: &str| {
        Some(f64::from(label(key)?.parse::<u32>().ok()?)).filter(|number| *number > 0.0)
    };
    let model = MODEL_LABELS
        .iter()
        .find_map(|key| label(key))
        .unwrap_or_default();
    let (units, name) = (
        capacity.get(resource).as_f64(),
        resource.rsplit('/').next().unwrap_or_default(),
    );
    let part = match vendor(resource) {
        NVIDIA => {
            // The labels keep the name that a shared resource had before it was renamed.
            let kind = name.strip_suffix(".shared").unwrap_or(name);
            let profile = kind
                .strip_prefix("mig-")
                .or(model.split_once("-MIG-").map(|(_, profile)| profile));
            let has_shared_twin = capacity.get(&format!("{resource}.shared")).as_f64() > 0.0;
            let by_count = || {
                let is_shared = kind != name || model.ends_with("-SHARED");
                Some(units / number(&format!("{NVIDIA}/{kind}.count"))?).filter(|_| is_shared)
            };
            let replicas = number(&format!("{NVIDIA}/{kind}.replicas")).or_else(by_count);
            let slice = profile.and_then(|profile| mig_fraction(profile, model));
            slice.unwrap_or(1.0)
                / replicas
                    .filter(|_| !has_shared_twin)
                    .unwrap_or(1.0)
                    .max(1.0)
        }
        AMD => {
            let labelled = AMD_PARTITION_LABELS.iter().find_map(|key| label(key));
            let mode = labelled.filter(|_| name == "gpu").unwrap_or(name);
            1.0 / amd_partitions(mode, model).unwrap_or(1.0)
        }
        // No label has the plugin's -shared-dev-num, but some count the cards.
        INTEL => {
            let listed = ["gpu.intel.com/gpu-numbers", "gpu.intel.com/cards"]
                .iter()
                .find_map(|key| label(key));
            let listed = listed.map(|list| list.split('.').map(|_| 1.0).sum());
            (number("gpu.intel.com/device.count").or(listed)).map_or(1.0, |cards| cards / units)
        }
        _ => 1.0,
    };
    part.min(1.0)
}

/// The same for a DRA device, if its attributes say that it is a part of a card.
pub fn device_fraction<'a>(attribute: impl Fn(&str) -> Option<&'a str>) -> Option<f64> {
    let model = MODEL_ATTRIBUTES
        .into_iter()
        .find_map(&attribute)
        .unwrap_or_default();
    match attribute("type")? {
        "mig" => mig_fraction(attribute("profile")?, model),
        "amdgpu-partition" => Some(1.0 / amd_partitions(attribute("partitionProfile")?, model)?),
        _ => None,
    }
}

/// Where a shareable device has one of these capacities, that alone says how much of it a share is.
pub const SHARE_CAPACITIES: [&str; 2] = ["shares", "partitions"];
