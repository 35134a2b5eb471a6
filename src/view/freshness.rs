//! Whether published figures are being kept up to date. They are written only on a change, so their
//! own age cannot tell, but the leader's Lease can.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use crate::model::text;

/// A handover takes 15 s, and the reader's clock may be off by a little.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(45);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoLeader {
    #[error("no replica of the operator has led yet")]
    Never,
    #[error("no replica of the operator has led for {}", text::duration(*.0))]
    For(SignedDuration),
}

pub fn lack_of_leader(lease: Option<&Lease>, now: Timestamp) -> Option<NoLeader> {
    let Some(renewed) = lease.and_then(|lease| lease.spec.as_ref()?.renew_time.as_ref()) else {
        return Some(NoLeader::Never);
    };
    let silence = now.duration_since(renewed.0);
    (silence > LONGEST_SILENCE).then_some(NoLeader::For(silence))
}

/// Such as `12s ago`.
pub fn age(time: Timestamp, now: Timestamp) -> String {
    format!(
        "{} ago",
        text::duration(now.duration_since(time).max(SignedDuration::ZERO))
    )
}
