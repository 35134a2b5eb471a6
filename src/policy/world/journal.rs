//! Which nodes have changed lately, so that what is kept about the others need not be looked at.

use std::{collections::VecDeque, sync::Arc};

use crate::{
    index::{Delta, Shared},
    model::Name,
};

const KEPT: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    latest: Shared<VecDeque<Name>>,
    position: Position,
}

#[derive(Clone, Debug, Default)]
pub struct Position {
    /// A change that could bear on any node begins a new one.
    era: Arc<()>,
    count: usize,
}

impl Journal {
    /// `reassigned` are the nodes whose holder the change may have changed.
    pub(super) fn note(&mut self, delta: &Delta, reassigned: &[Name]) {
        match delta {
            Delta::Pod(old, new) => {
                self.add(old.iter().chain(new).filter_map(|pod| pod.node.as_ref()));
            }
            Delta::Node(name, _) => self.add(reassigned.iter().chain([name])),
            Delta::Claim { node, .. } | Delta::Devices(node @ Some(_)) => self.add(node),
            Delta::RuleStatus(_) | Delta::DaemonSet(_) | Delta::Steering | Delta::Quota { .. } => {}
            Delta::Settings
            | Delta::Rule { .. }
            | Delta::Namespace(_)
            | Delta::Devices(None)
            | Delta::Started => *self = Self::default(),
        }
    }

    fn add<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Name>) {
        for node in nodes {
            if self.latest.len() == KEPT {
                self.latest.pop_front();
            }
            self.latest.push_back(node.clone());
            self.position.count += 1;
        }
    }

    pub fn position(&self) -> Position {
        self.position.clone()
    }

    /// `None` if any node may have changed.
    pub fn since(&self, earlier: &Position) -> Option<impl Iterator<Item = &Name> + use<'_>> {
        let count = self.position.count.checked_sub(earlier.count)?;
        let first = self.latest.len().checked_sub(count)?;
        Arc::ptr_eq(&earlier.era, &self.position.era).then(|| self.latest.range(first..))
    }
}
