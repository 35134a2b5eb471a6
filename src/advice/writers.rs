//! The namespaces that users can write to. Making one a system namespace would give them every node.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};

#[derive(Default)]
pub struct Writers(BTreeSet<String>);

impl Writers {
    /// A person with any role but `view` counts. A ServiceAccount with a role of its own is most
    /// likely the agent's, but one that may `edit` is how portals such as Kubeflow let people in.
    pub fn add(&mut self, binding: &RoleBinding) {
        let role = &*binding.role_ref.name;
        let is_user = |subject: &Subject| {
            let is_component = subject.kind == "ServiceAccount"
                || (subject.name.starts_with("system:") && subject.name != "system:authenticated");
            role.ends_with("edit") || role.ends_with("admin") || !is_component
        };
        if role != "view" && binding.subjects.iter().flatten().any(is_user) {
            self.0.extend(binding.metadata.namespace.clone());
        }
    }

    pub fn include_users(&self, namespace: &str) -> bool {
        self.0.contains(namespace)
    }
}
