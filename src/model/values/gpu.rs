//! Which resources are GPUs, by the names that their makers' drivers give them.

/// The model of GPUs that neither a node label nor a device attribute names.
pub const UNKNOWN_MODEL: &str = "unknown";

/// A whole GPU: `nvidia.com/gpu`, `amd.com/gpu`, Intel's kinds, or a DeviceClass such as `gpu.nvidia.com`.
pub fn is_whole(resource: &str) -> bool {
    match resource.split_once('/') {
        Some((domain, name)) => {
            name == "gpu" || (domain == "gpu.intel.com" && ["i915", "xe"].contains(&name))
        }
        None => resource.starts_with("gpu."),
    }
}

/// A whole GPU or a part of one, such as `nvidia.com/mig-1g.10gb` or `nvidia.com/gpu.shared`.
pub fn is_any(resource: &str) -> bool {
    let name = resource.rsplit('/').next().unwrap_or(resource);
    is_whole(resource)
        || ["mig-", "mig.", "gpu."]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}
