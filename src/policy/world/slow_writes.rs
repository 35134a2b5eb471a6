//! Marks and notices hold a time that is chosen before they are written. If the write is slow, that
//! time has passed before anybody could see them, and it has to move. This remembers by how much,
//! until the correction has been written.

use ahash::HashMap;
use jiff::Timestamp;

use super::period::{LateWrite, since_for_write};
use crate::{
    model::{Name, Node, Notice, Pod, Uid},
    policy::time::{after, seconds, whole_second},
};

#[derive(Clone, Debug, Default)]
pub struct SlowWrites {
    marks: HashMap<Name, LateWrite>,
    /// The earliest start of the notice, by the pod's UID.
    notices: HashMap<Uid, Timestamp>,
}

impl SlowWrites {
    /// Notes the end of a write that recorded `since` on a node. If the write was slow, pods that
    /// were bound meanwhile came by right. `since` then moves to now, and the answer is true.
    pub fn note_marks(&mut self, node: &Name, since: Timestamp, now: Timestamp) -> bool {
        let is_late = whole_second(now) > since;
        if is_late {
            let since = self.marks.get(node).map_or(since, |earlier| earlier.since);
            self.marks.insert(
                node.clone(),
                LateWrite {
                    since,
                    landed: since_for_write(now),
                },
            );
        }
        is_late
    }

    /// Notes the end of the write that first gave a pod notice. If the write was slow, the notice
    /// starts again from now, and the answer is true.
    pub fn note_notice(&mut self, pod: &Pod, notice: &Notice, now: Timestamp) -> bool {
        let is_late = now > notice.given && notice.deadline > notice.given;
        if is_late {
            self.notices
                .insert(pod.uid.clone(), whole_second(after(now, seconds(1))));
        }
        is_late
    }

    pub fn marks_landed(&self, node: &str) -> Option<LateWrite> {
        self.marks.get(node).copied()
    }

    pub fn notice_landed(&self, pod: &Pod) -> Option<Timestamp> {
        self.notices.get(&pod.uid).copied()
    }

    /// Forgets a node that has gone, or whose record has been corrected.
    pub fn see_node(&mut self, name: &Name, node: Option<&Node>) {
        let is_settled = |write: &LateWrite| {
            node.is_none_or(|node| {
                node.record
                    .as_ref()
                    .is_some_and(|record| record.since >= write.landed)
            })
        };
        if self.marks.get(name).is_some_and(is_settled) {
            self.marks.remove(name);
        }
    }

    pub fn see_pod(&mut self, old: Option<&Pod>, new: Option<&Pod>) {
        if let Some(old) = old.filter(|old| new.is_none_or(|new| new.uid != old.uid)) {
            self.notices.remove(&old.uid);
        }
    }
}
