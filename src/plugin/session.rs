//! As much of a cluster as the user may see.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use http::StatusCode;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{connection::Connection, files, input::Document, syntax::dns_name};
use crate::{
    advice::{assume, preview::Proposal, writers::Writers},
    api::{CapacityReport, CapacityReportSpec, keys::POOL_LABEL},
    cluster::{
        self, Client, NAME, Raw, Resource, Target,
        resource::{LEASES, NAMESPACES, NODES, POOLS},
        unless,
    },
    index::Kind,
    model::{Earnings, Namespace},
    policy::World,
    view::{
        MissingRight, Visibility,
        freshness::{NoLeader, lack_of_leader},
    },
};

impl Connection {
    pub fn open(&self) -> anyhow::Result<Session> {
        let client = self.client()?;
        Ok(Session {
            namespace: (self.namespace.clone())
                .unwrap_or_else(|| client.default_namespace().to_owned()),
            home: self.condo_namespace.clone(),
            client,
            visibility: Visibility::default(),
            is_installed: true,
        })
    }

    /// Takes a pool's name or id, and also returns its name. An id's namespace becomes the session's.
    pub fn open_at<'a>(&self, pool: &'a str) -> anyhow::Result<(Session, &'a str)> {
        let mut session = self.open()?;
        let Some((namespace, name)) = pool.split_once('.') else {
            return Ok((session, pool));
        };
        ensure!(
            self.namespace
                .as_ref()
                .is_none_or(|given| given == namespace),
            "the pool {pool} is in namespace {namespace}; leave out -n"
        );
        namespace.clone_into(&mut session.namespace);
        Ok((session, name))
    }
}

pub struct Session {
    pub client: Client,
    pub namespace: String,
    pub home: String,
    pub visibility: Visibility,
    /// Whether Condo's CRDs exist, as far as has been seen.
    pub is_installed: bool,
}

impl Session {
    /// To a user who may not list RoleBindings, no namespace is known to have users.
    pub async fn writers(&self) -> anyhow::Result<Writers> {
        let (mut writers, bindings) = (
            Writers::default(),
            Resource::v1("rbac.authorization.k8s.io", "rolebindings"),
        );
        let listed = self
            .client
            .for_each(bindings.all(), |binding| writers.add(&binding));
        unless(StatusCode::FORBIDDEN, listed.await)?;
        Ok(writers)
    }

    /// Visits each object that the user may list: all, or else those in their namespace, or none.
    pub async fn visit<T: DeserializeOwned>(
        &mut self,
        target: Target<'_>,
        mut visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        // From etcd, a large cluster's nodes or pools take a second each.
        let is_many = [NODES, POOLS].contains(&target.resource);
        let client = if is_many {
            &self.client.cached()
        } else {
            &self.client
        };
        let mut listed = client.for_each(target, &mut visit).await;
        // Over a slow link, the API server cuts one long answer off. To see a node twice does no harm.
        if target.resource == NODES && listed.as_ref().is_err_and(|error| error.status().is_none())
        {
            listed = self.client.for_each(target, &mut visit).await;
        }
        match listed {
            Err(error) if error.is(StatusCode::NOT_FOUND) => {
                self.is_installed &= target.resource.group != POOLS.group;
            }
            Err(error) if error.lacks_right() => {
                let mut nearby = target;
                nearby.namespace = &self.namespace;
                self.visibility
                    .lack(match self.client.for_each(nearby, visit).await {
                        Ok(()) => MissingRight::ListEverywhere(target.resource),
                        Err(_) => MissingRight::List(target.resource),
                    });
            }
            other => other?,
        }
        Ok(())
    }

    /// The settings, and the objects of these kinds.
    pub async fn load(&mut self, kinds: &[Kind]) -> anyhow::Result<World> {
        let (home, now) = (self.home.clone(), Timestamp::now());
        let mut world = assume::default_settings(&home, now);
        let mut is_elsewhere = false;
        match self.client.get(Kind::SETTINGS.target(&home)).await {
            Ok(Some(raw)) => put(&mut world, Kind::SETTINGS, &raw),
            Ok(None) => is_elsewhere = true,
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                let namespace = home.clone();
                self.visibility
                    .lack(MissingRight::GetSettings { namespace });
            }
            Err(error) => return Err(error.into()),
        }
        for &kind in kinds {
            self.load_into(&mut world, kind).await?;
        }
        if is_elsewhere && self.is_installed {
            eprintln!(
                "Note: Condo's settings are not in namespace {home}, so the defaults are assumed. If it is installed elsewhere, pass --condo-namespace."
            );
        }
        if !self.visibility.sees_all(Kind::GRANT) {
            assume::grants(&mut world, now)?;
        }
        if !self.visibility.sees_all(Kind::SETTINGS) {
            assume::settings(&mut world, now);
        }
        Ok(world)
    }

    pub async fn load_into(&mut self, world: &mut World, kind: Kind) -> anyhow::Result<()> {
        let home = self.home.clone();
        self.visit(kind.target(&home), |raw| put(world, kind, &raw))
            .await
    }

    /// Adds the DRA objects, if the cluster has any class. Most have none, so a missing right to
    /// look is mentioned only if devices are known to matter.
    pub async fn load_devices(&mut self, world: &mut World, matter: bool) -> anyhow::Result<()> {
        let before = self.visibility.clone();
        self.load_into(world, Kind::DEVICE_CLASS).await?;
        if !matter && world.devices.classes.is_empty() {
            self.visibility = before;
            return Ok(());
        }
        for kind in [Kind::SLICE, Kind::CLAIM, Kind::CLAIM_TEMPLATE] {
            self.load_into(world, kind).await?;
        }
        let kind = Kind::TAINT_RULE;
        if let Some(served) = self.client.served(kind.resource).await? {
            self.visit(served.all(), |raw| put(world, kind, &raw))
                .await?;
        }
        Ok(())
    }

    /// Adds Namespaces or LimitRanges: all of them, or else those of the user's own namespace and of
    /// `others`. That is all that their own pods depend on, so no right counts as missing.
    pub async fn load_surroundings<'a>(
        &self,
        world: &mut World,
        others: impl IntoIterator<Item = &'a str>,
        kinds: &[Kind],
    ) -> anyhow::Result<()> {
        let mut names: BTreeSet<&str> = others.into_iter().collect();
        names.retain(|name| dns_name(name).is_ok());
        names.insert(&self.namespace);
        for &kind in kinds {
            let listed = (self.client).for_each(kind.resource.all(), |raw| put(world, kind, &raw));
            if unless(StatusCode::FORBIDDEN, listed.await)?.is_some() {
                continue;
            }
            for name in &names {
                let found: Result<Vec<Raw>, _> = if kind == Kind::NAMESPACE {
                    (self.client.get(NAMESPACES.named(name)).await).map(Vec::from_iter)
                } else {
                    self.client.list(kind.resource.within(name)).await
                };
                for raw in unless(StatusCode::FORBIDDEN, found)?.unwrap_or_default() {
                    put(world, kind, &raw);
                }
            }
        }
        Ok(())
    }

    /// A document as it would be if this user applied it.
    pub async fn proposal<'a>(&self, document: &'a Document) -> anyhow::Result<Proposal<'a>> {
        let by_admin = self.client.may("patch", NODES.all()).await?;
        Ok(files::proposal(document, by_admin))
    }

    /// The group that a namespace is in, as far as the user can tell.
    pub async fn group_of(&self, namespace: &str) -> anyhow::Result<String> {
        let stored = self.client.get::<Value>(NAMESPACES.named(namespace)).await;
        let stored = unless(StatusCode::FORBIDDEN, stored)?.flatten();
        let asked = stored.as_ref().and_then(|stored| {
            stored["metadata"]["labels"][POOL_LABEL]
                .as_str()?
                .split_once('.')
        });
        let Some((owner, name)) =
            asked.filter(|(owner, name)| dns_name(owner).and(dns_name(name)).is_ok())
        else {
            return Ok(namespace.to_owned());
        };
        let (mut world, pool) = (World::default(), POOLS.at(owner, name));
        if let (Ok(Some(pool)), Some(stored)) = (self.client.get::<Raw>(pool).await, &stored) {
            put(&mut world, Kind::POOL, &pool);
            world.put(Namespace::deserialize(stored)?, Timestamp::now());
        }
        Ok(world.rules.group_of(namespace).to_owned())
    }

    pub async fn capacity(&self) -> cluster::Result<Option<CapacityReportSpec>> {
        let report: Option<CapacityReport> = self.client.get(Earnings::TARGET).await?;
        Ok(report.map(|report| report.spec))
    }

    /// Says so if nobody keeps the published figures up to date, as far as the user may know.
    pub async fn mention_staleness(&self) {
        if let Ok(lease) = self.client.get(LEASES.at(&self.home, NAME)).await
            && let Some(lack @ NoLeader::For(_)) = lack_of_leader(lease.as_ref(), Timestamp::now())
        {
            eprintln!("Warning: these figures may be out of date, since {lack}.");
        }
    }

    pub async fn pool(&self, name: &str) -> anyhow::Result<Value> {
        let pool = self.client.get(POOLS.at(&self.namespace, name)).await?;
        pool.with_context(|| {
            format!(
                "there is no pool {name} in namespace {}; see: kubectl get dnp -A",
                self.namespace
            )
        })
    }

    /// Goes to standard error, so that it never mixes with data.
    pub fn mention_rights_alone(&self) {
        let rights = self.visibility.missing().iter().join(", ");
        if !rights.is_empty() {
            eprintln!("Note: this is only what you may see. You lack the right to {rights}.");
        }
    }

    /// Also says which chart value would give them.
    pub fn mention_missing_rights(&self) {
        self.mention_rights_alone();
        let remedies = [
            (Kind::POOL, "viewer.enabled"),
            (Kind::NODE, "viewer.enabled"),
            (Kind::POD, "viewer.pods"),
        ];
        if let Some((_, value)) = remedies
            .iter()
            .find(|(kind, _)| !self.visibility.sees_all(*kind))
        {
            eprintln!("An admin can show you more with the chart value {value}.");
        }
    }
}

pub fn put(world: &mut World, kind: Kind, raw: &Raw) {
    match kind.decode(raw.json()) {
        Ok(change) => drop(world.apply(change, Timestamp::now())),
        Err(error) => eprintln!(
            "Warning: leaving out {} {}, which cannot be read: {error}",
            kind.name,
            raw.key()
        ),
    }
}
