//! Receives reviews within a fixed amount of memory, however many large ones come at once.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::model::json::count_values;

/// The API server's largest review, which holds an old and a new object, is about 7 MiB.
const MAX_REVIEW_BYTES: usize = 16 << 20;
const MAX_VALUES: usize = 200_000;
/// Ordinary reviews are a tenth of this, and never wait.
const SMALL_BYTES: usize = 32 << 10;
/// How many bytes of large reviews are judged at once. Decoded, they can be forty times the size.
const SHARED_BYTES: u32 = 3 << 19;
/// Well inside the entries' timeout, after which most would fail open.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A review's UID comes within this many bytes of its start.
const HEAD_BYTES: usize = 512;

pub struct Intake(Semaphore);

pub struct Received<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

/// A review that will not be judged.
pub struct Declined {
    pub limit: Limit,
    /// Without it there can be no refusal, only an error.
    pub uid: Option<String>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Limit {
    #[error("the review is cut short, or over the limit of 16 MiB; make the object smaller")]
    Bytes,
    #[error(
        "the review is over the limit of 200,000 fields and list items; make the object smaller"
    )]
    Values,
    #[error("Condo is busy with other objects of over 32 KiB; try again")]
    Busy,
}

impl Intake {
    pub fn new() -> Self {
        Self(Semaphore::new(SHARED_BYTES as usize))
    }

    pub async fn receive(&self, body: Body) -> Result<Received<'_>, Declined> {
        // This is what the request's header says.
        let length = (body.size_hint().exact()).map_or(MAX_REVIEW_BYTES, |length| {
            length.try_into().unwrap_or(usize::MAX)
        });
        if length > MAX_REVIEW_BYTES {
            return Err(discard(body, Limit::Bytes).await);
        }
        let mut share = None;
        if length > SMALL_BYTES {
            let bytes = u32::try_from(length).unwrap_or(u32::MAX).min(SHARED_BYTES);
            match tokio::time::timeout(LONGEST_WAIT, self.0.acquire_many(bytes)).await {
                Ok(permit) => share = permit.ok(),
                Err(_) => return Err(discard(body, Limit::Busy).await),
            }
        }
        let bytes = if share.is_some() {
            read_large(body, length).await?
        } else {
            to_bytes(body, length).await.map_err(|_| Declined {
                limit: Limit::Bytes,
                uid: None,
            })?
        };
        if bytes.len() > MAX_VALUES && count_values(&bytes) > MAX_VALUES {
            return Err(Declined {
                limit: Limit::Values,
                uid: find_uid(&bytes),
            });
        }
        Ok(Received {
            bytes,
            _share: share,
        })
    }
}

/// A sender that stalls must not keep its share, and is refused if it got as far as the UID.
async fn read_large(body: Body, length: usize) -> Result<Bytes, Declined> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let read = async {
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .ok()
                .filter(|chunk| bytes.len() + chunk.len() <= length);
            bytes.extend_from_slice(&chunk.ok_or(Limit::Bytes)?);
        }
        Ok(())
    };
    match tokio::time::timeout(LONGEST_WAIT, read)
        .await
        .unwrap_or(Err(Limit::Busy))
    {
        Ok(()) => Ok(bytes.into()),
        Err(limit) => Err(Declined {
            limit,
            uid: find_uid(&bytes),
        }),
    }
}

/// Reads to the end, since a sender that is still writing would not see the answer.
async fn discard(body: Body, limit: Limit) -> Declined {
    let (mut chunks, mut head) = (body.into_data_stream(), Vec::new());
    let read = async {
        while let Some(Ok(chunk)) = chunks.next().await {
            head.extend(chunk.iter().take(HEAD_BYTES - head.len()));
        }
    };
    let _ = tokio::time::timeout(LONGEST_WAIT, read).await;
    Declined {
        limit,
        uid: find_uid(&head),
    }
}

/// The API server writes it before anything that a user chose.
fn find_uid(review: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(&review[..review.len().min(HEAD_BYTES)]);
    let (_, rest) = head.split_once(r#""request":{"uid":""#)?;
    Some(rest.split_once('"')?.0.to_owned())
}
