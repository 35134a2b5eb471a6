use jiff::Timestamp;
use serde::Deserialize;

/// How far a Job has got. It remembers pods that have been deleted.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct JobProgress {
    pub created: Timestamp,
    /// Its pods that will not be replaced: those that succeeded, and the indexes that it has given up.
    pub done: usize,
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMetadata,
    #[serde(default)]
    status: WireStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMetadata {
    creation_timestamp: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireStatus {
    succeeded: usize,
    uncounted_terminated_pods: WireUncounted,
    /// Such as `1,3-5`.
    failed_indexes: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireUncounted {
    succeeded: Vec<String>,
}

fn indexes_in(range: &str) -> Option<usize> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some((first.parse().ok()?..=last.parse::<u32>().ok()?).count())
}

impl From<Wire> for JobProgress {
    fn from(Wire { metadata, status }: Wire) -> Self {
        let given_up: usize = (status.failed_indexes.split(','))
            .filter_map(indexes_in)
            .sum();
        Self {
            created: metadata.creation_timestamp,
            done: status.succeeded + status.uncounted_terminated_pods.succeeded.len() + given_up,
        }
    }
}
