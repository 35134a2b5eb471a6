//! The latest changes to a world, so that sums over it can be brought up to date without starting again.

use std::collections::VecDeque;

use crate::{
    index::{Delta, Shared},
    model::{Name, ObjectKey},
};

const LENGTH: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    entries: Shared<VecDeque<Entry>>,
    /// How many there have been in all.
    end: u64,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// The pods or claims on this node have changed.
    Residents(Name),
    /// This pod is pending, or was.
    Pending(ObjectKey),
    Node(Name),
    /// A change that can bear on anything.
    Rules,
}

impl Journal {
    pub fn record(&mut self, delta: &Delta) {
        match delta {
            Delta::Pod(old, new) => {
                for pod in old.iter().chain(new) {
                    self.push(
                        pod.node
                            .clone()
                            .map_or_else(|| Entry::Pending(pod.key.clone()), Entry::Residents),
                    );
                }
            }
            Delta::Claim {
                node: Some(node), ..
            } => self.push(Entry::Residents(node.clone())),
            Delta::Node(name, _) | Delta::Devices(Some(name)) => {
                self.push(Entry::Node(name.clone()));
            }
            Delta::Settings
            | Delta::Rule { .. }
            | Delta::Namespace(_)
            | Delta::Devices(None)
            | Delta::Started => self.push(Entry::Rules),
            Delta::Claim { .. } | Delta::RuleStatus(_) | Delta::DaemonSet(_) | Delta::Steering => {}
        }
    }

    fn push(&mut self, entry: Entry) {
        if self.entries.len() == LENGTH {
            self.entries.pop_front();
        }
        self.entries.push_back(entry);
        self.end += 1;
    }

    pub fn position(&self) -> u64 {
        self.end
    }

    /// `None` if that is too long ago.
    pub fn since(&self, position: u64) -> Option<impl Iterator<Item = &Entry>> {
        let behind = usize::try_from(self.end.checked_sub(position)?).ok()?;
        Some(
            self.entries
                .range(self.entries.len().checked_sub(behind)?..),
        )
    }
}
