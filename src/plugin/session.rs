//! The connection to a cluster, and as much of the cluster as the user may see.

use std::path::PathBuf;

use anyhow::Context;
use jiff::Timestamp;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    input::Document,
    scene::{self, Admitted},
};
use crate::{
    cluster::{
        Client, Raw, Target,
        resource::{CONFIG_MAPS, NODES, POOLS},
    },
    model::Kind,
    policy::{Change, World},
};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = dns_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(
        long = "as-group",
        global = true,
        value_name = "GROUP",
        requires = "user"
    )]
    groups: Vec<String>,
    /// The namespace that Condo is installed in
    #[arg(long, global = true, env = "CONDO_NAMESPACE", default_value = "condo-system", value_name = "NAMESPACE", value_parser = dns_name)]
    pub condo_namespace: String,
}

/// Names become parts of URLs.
pub fn dns_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    (text.starts_with(char::is_alphanumeric) && text.chars().all(is_allowed))
        .then(|| text.to_owned())
        .ok_or("a name has only lowercase letters, digits, - and .")
}

impl Connection {
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match &self.kubeconfig {
            Some(file) => {
                kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?
            }
            None => match kube::Config::from_kubeconfig(&options).await {
                Err(error) if self.context.is_none() => {
                    kube::Config::incluster().map_err(|_| error)?
                }
                other => other?,
            },
        };
        if self.user.is_some() {
            config.auth_info.impersonate.clone_from(&self.user);
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        Ok(config)
    }

    /// The namespace, even where there is no cluster.
    pub async fn namespace(&self) -> String {
        match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => self
                .config()
                .await
                .map_or_else(|_| "default".to_owned(), |config| config.default_namespace),
        }
    }

    pub async fn open(&self) -> anyhow::Result<Session> {
        let config = self
            .config()
            .await
            .context("cannot find a cluster; set KUBECONFIG, or pass --kubeconfig or --context")?;
        Ok(Session {
            namespace: self
                .namespace
                .clone()
                .unwrap_or_else(|| config.default_namespace.clone()),
            home: self.condo_namespace.clone(),
            client: Client::new(config)?,
            missing_rights: Vec::new(),
            is_installed: true,
        })
    }
}

pub struct Session {
    pub client: Client,
    pub namespace: String,
    home: String,
    /// What the user was not allowed to read, such as `list nodes`.
    pub missing_rights: Vec<String>,
    /// Whether Condo's CRDs exist, as far as has been seen.
    pub is_installed: bool,
}

impl Session {
    /// Visits each object that the user may list: all, or else those in their namespace, or none.
    pub async fn visit<T: DeserializeOwned>(
        &mut self,
        target: Target<'_>,
        mut visit: impl FnMut(T),
    ) -> anyhow::Result<()> {
        match self.client.for_each(target, &mut visit).await {
            Err(error) if error.code() == Some(404) => {
                self.is_installed &= target.resource.group != POOLS.group;
            }
            Err(error) if error.code() == Some(403) && !error.reason().contains("impersonate") => {
                let mut own = target;
                own.namespace = &self.namespace;
                let sees_own = self.client.for_each(own, visit).await.is_ok();
                let right = format!(
                    "list {}{}",
                    target.resource.plural,
                    if sees_own { " in all namespaces" } else { "" }
                );
                self.lack(right);
            }
            other => other?,
        }
        Ok(())
    }

    fn lack(&mut self, right: String) {
        if !self.missing_rights.contains(&right) {
            self.missing_rights.push(right);
        }
    }

    pub fn sees_all(&self, kind: Kind) -> bool {
        let right = format!("list {}", Target::of(kind, "").resource.plural);
        !self
            .missing_rights
            .iter()
            .any(|missing| missing.starts_with(&right))
    }

    /// The settings, and the objects of these kinds.
    pub async fn load(&mut self, kinds: &[Kind]) -> anyhow::Result<World> {
        let (mut world, home) = (scene::empty_world(&self.home), self.home.clone());
        let mut put = |kind, raw: Raw| {
            drop(
                raw.decode(kind)
                    .map(|object| world.apply(Change::Put(object), Timestamp::now())),
            );
        };
        let mut is_elsewhere = false;
        match self.client.get(Target::of(Kind::Settings, &home)).await {
            Ok(Some(raw)) => put(Kind::Settings, raw),
            Ok(None) => is_elsewhere = true,
            Err(error) if error.code() == Some(403) => {
                self.lack(format!("get {} in namespace {home}", CONFIG_MAPS.plural));
            }
            Err(error) => return Err(error.into()),
        }
        for kind in kinds {
            self.visit(Target::of(*kind, &home), |raw| put(*kind, raw))
                .await?;
        }
        if is_elsewhere && self.is_installed {
            eprintln!(
                "Note: Condo's settings are not in namespace {home}, so the defaults are assumed. If it is installed elsewhere, pass --condo-namespace."
            );
        }
        if !self.sees_all(Kind::Grant) {
            scene::assume_grants(&mut world)?;
        }
        Ok(world)
    }

    /// What admission would make of a document that this user applied.
    pub async fn admit(&self, world: &World, document: &Document) -> anyhow::Result<Admitted> {
        let kind = document.kind();
        let may_patch_nodes = kind == "DaemonSet" && self.client.may("patch", NODES.all()).await?;
        scene::admit(world, kind, &document.value, may_patch_nodes)
            .map_err(|error| document.error("", error))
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
    pub fn mention_missing_rights(&self) {
        if self.missing_rights.is_empty() {
            return;
        }
        let value = if self.sees_all(Kind::Node) {
            "viewer.pods"
        } else {
            "viewer.enabled"
        };
        eprintln!(
            "Note: this is only what you may see. You lack the right to {}.",
            self.missing_rights.join(", ")
        );
        if !self.sees_all(Kind::Node) || !self.sees_all(Kind::Pod) {
            eprintln!("An admin can show you more with the chart value {value}.");
        }
    }
}
