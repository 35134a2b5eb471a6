//! Who reads the board, and what the API server lets the board read for them.

use crate::cluster::{
    self, Client, Resource, Target,
    resource::{CAPACITY_REPORTS, POOLS, QUEUE_REPORTS},
};

pub enum Audience {
    /// One person on their own computer, with their own rights.
    User { namespace: String },
    /// Whoever a site lets through. They are shown no pod's name.
    Everybody,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Nowhere,
    OwnNamespace,
    Everywhere,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    pub pools: Reach,
    pub queues: Reach,
    /// Whether it may read every pool and the reports.
    pub is_viewer: bool,
}

impl Audience {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::User { namespace } => Some(namespace),
            Self::Everybody => None,
        }
    }

    pub fn target(&self, resource: Resource, reach: Reach) -> Option<Target<'_>> {
        match reach {
            Reach::Nowhere => None,
            Reach::OwnNamespace => Some(resource.within(self.namespace()?)),
            Reach::Everywhere => Some(resource.all()),
        }
    }

    async fn reach(&self, client: &Client, resource: Resource) -> cluster::Result<Reach> {
        for reach in [Reach::Everywhere, Reach::OwnNamespace] {
            if let Some(target) = self.target(resource, reach)
                && client.may("watch", target).await?
            {
                return Ok(reach);
            }
        }
        Ok(Reach::Nowhere)
    }

    pub async fn rights(&self, client: &Client) -> cluster::Result<Rights> {
        let pools = self.reach(client, POOLS).await?;
        Ok(Rights {
            pools,
            queues: match self {
                Self::User { .. } => self.reach(client, QUEUE_REPORTS).await?,
                Self::Everybody => Reach::Nowhere,
            },
            is_viewer: pools == Reach::Everywhere
                && client.may("watch", CAPACITY_REPORTS.all()).await?,
        })
    }
}
