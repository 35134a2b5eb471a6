use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    model::{ObjectKey, Pod},
    publish::status::waits_from,
};

/// New pods, each with when it will count as waiting if no scheduler has answered by then.
#[derive(Default)]
pub struct Unanswered(BTreeSet<(Timestamp, ObjectKey)>);

impl Unanswered {
    pub fn see(&mut self, pod: &Pod) {
        if pod.node.is_none() && waits_from(pod) > Timestamp::now() {
            self.0.insert((waits_from(pod), pod.key.clone()));
        }
    }

    pub async fn next(&mut self) -> ObjectKey {
        loop {
            let Some((due, _)) = self.0.first() else {
                return std::future::pending().await;
            };
            match due.duration_since(Timestamp::now()).try_into() {
                Ok(wait) => tokio::time::sleep(wait).await,
                Err(_) => {
                    if let Some((_, key)) = self.0.pop_first() {
                        return key;
                    }
                }
            }
        }
    }
}
