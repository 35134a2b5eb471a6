//! `kubectl condo grant`, `create` and `taint`

use anyhow::{bail, ensure};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    connection::Connection,
    syntax::dns_name,
    syntax::{self, TaintEdit},
    writer::Writer,
};
use crate::{
    api::{self, Effect},
    model::text::behind,
};

const TIERS: [&str; 3] = ["low", "normal", "high"];

#[derive(Debug, clap::Args)]
struct Nodes {
    /// Nodes by name, separated by commas
    #[arg(long, value_delimiter = ',', conflicts_with = "selector")]
    nodes: Vec<String>,
    /// Nodes by label, as for kubectl
    #[arg(short = 'l', long, value_parser = syntax::selector)]
    selector: Option<Value>,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo grant vision --nodes gpu-1,gpu-2 --namespaces vision
  kubectl condo grant external -l '!node-restriction.kubernetes.io/site'
  kubectl condo grant vision --nodes gpu-1 --namespaces vision --dry-run -o yaml")]
pub struct Grant {
    /// The grant's name
    #[arg(value_parser = dns_name)]
    name: String,
    #[command(flatten)]
    nodes: Nodes,
    /// Who may claim the nodes; with none, they run spot pods only
    #[arg(long, value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The effects that a pool may use [default: NoSchedule,NoExecute]
    #[arg(long, value_delimiter = ',', value_parser = syntax::effect)]
    effects: Vec<Effect>,
    /// Extra label and taint keys that a pool may set; a trailing * makes a prefix
    #[arg(long, value_delimiter = ',')]
    keys: Vec<String>,
    /// The least notice that a pool may give, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    min_notice: Option<SignedDuration>,
    /// The highest tier that a pool's pods may have [default: normal]
    #[arg(long, value_name = "TIER", value_parser = TIERS)]
    max_priority: Option<String>,
    /// Make lending a condition, and let each guest stay at least this long, such as 4h
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    min_run: Option<SignedDuration>,
    /// Make lending a condition, with at most this many reserved hours a week
    #[arg(long, value_name = "HOURS")]
    max_reserved_hours: Option<u32>,
    #[command(flatten)]
    writer: Writer,
}

impl Grant {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        ensure!(
            !self.nodes.nodes.is_empty() || self.nodes.selector.is_some(),
            "say which nodes, with --nodes or --selector"
        );
        let spec = json!({
            "nodeNames": self.nodes.nodes,
            "nodeSelector": self.nodes.selector,
            "namespaces": self.namespaces,
            "limits": {"effects": self.effects, "keys": self.keys, "minTolerationSeconds": seconds(self.min_notice), "maxPriority": self.max_priority,
                "lending": {"minRunSeconds": seconds(self.min_run), "maxReservedHoursPerWeek": self.max_reserved_hours}},
        });
        self.writer
            .create(connection, "NodeGrant", json!({"name": self.name}), spec)
            .await
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo create gpus -n vision
  kubectl condo create gpus --affinity Overflow --member-selector lab=vision --toleration nvidia.com/gpu
  kubectl condo create gpus --nodes gpu-1 --max-run 12h --notice 10m --members students
  kubectl condo create gpus -n vision --taint gpu=enabled:NoSchedule --dry-run -o yaml")]
pub struct Create {
    /// The pool's name
    #[arg(value_parser = pool_name)]
    name: String,
    #[command(flatten)]
    nodes: Nodes,
    /// NoSchedule, NoExecute or PreferNoSchedule [default: NoSchedule]
    #[arg(long, value_parser = syntax::effect)]
    effect: Option<Effect>,
    /// An extra taint; may be repeated
    #[arg(long = "taint", value_name = "KEY[=VALUE]:EFFECT", value_parser = syntax::taint)]
    taints: Vec<api::Taint>,
    /// An extra node label; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = syntax::label)]
    labels: Vec<(String, String)>,
    /// Other namespaces that may ask for the pool
    #[arg(long, value_delimiter = ',')]
    members: Vec<String>,
    /// More members, by the labels of their namespaces
    #[arg(long, value_name = "SELECTOR", value_parser = syntax::selector)]
    member_selector: Option<Value>,
    /// A taint of the site's that confined pods tolerate; may be repeated
    #[arg(long = "toleration", value_name = "KEY[=VALUE][:EFFECT]", value_parser = syntax::toleration)]
    tolerations: Vec<api::Toleration>,
    /// The tier of pods that ask for none [default: normal]
    #[arg(long, value_name = "TIER", value_parser = TIERS)]
    priority: Option<String>,
    /// The highest tier that a member's pod may have [default: normal]
    #[arg(long, value_name = "TIER", value_parser = TIERS)]
    member_max_priority: Option<String>,
    /// How strongly owners are drawn to the pool
    #[arg(long, value_parser = ["Required", "Overflow", "Preferred", "None"])]
    affinity: Option<String>,
    /// How owners are distributed over its nodes
    #[arg(long, value_parser = ["Default", "Spread", "BinPack"])]
    strategy: Option<String>,
    /// Whether idle time is lent
    #[arg(long, value_parser = ["Allow", "Deny"])]
    spot: Option<String>,
    /// Who may borrow the pool, by the labels of their namespaces
    #[arg(long, value_name = "SELECTOR", value_parser = syntax::selector)]
    spot_selector: Option<Value>,
    /// How long one spot pod may stay, such as 12h
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    max_run: Option<SignedDuration>,
    /// The notice that a pod gets before it is evicted [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    notice: Option<SignedDuration>,
    #[command(flatten)]
    writer: Writer,
}

fn pool_name(text: &str) -> Result<String, &'static str> {
    if text.contains('.') || text.len() > 63 {
        return Err(
            "a pool's name has at most 63 characters and no dot; give its namespace with -n",
        );
    }
    dns_name(text)
}

impl Create {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let spec = json!({
            "nodeNames": self.nodes.nodes,
            "nodeSelector": self.nodes.selector,
            "effect": self.effect,
            "taints": self.taints,
            "labels": Value::from_iter(self.labels),
            "memberNamespaces": self.members,
            "placement": {"affinity": self.affinity, "strategy": self.strategy, "tolerations": self.tolerations},
            "memberSelector": self.member_selector,
            "priority": {"default": self.priority, "memberMax": self.member_max_priority},
            "spot": {"policy": self.spot, "maxRunSeconds": seconds(self.max_run), "namespaceSelector": self.spot_selector},
            "eviction": {"tolerationSeconds": seconds(self.notice)},
        });
        let metadata = json!({"name": self.name, "namespace": connection.namespace()});
        self.writer
            .create(connection, "DedicatedNodePool", metadata, spec)
            .await
    }
}

fn seconds(duration: Option<SignedDuration>) -> Option<i64> {
    duration.map(|duration| duration.as_secs())
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo taint gpus gpu=enabled:NoSchedule
  kubectl condo taint gpus gpu:NoSchedule-    # remove one
  kubectl condo taint gpus gpu-               # remove all with this key")]
pub struct Taint {
    /// The pool, by its name or id
    #[arg(value_parser = dns_name)]
    pool: String,
    /// KEY[=VALUE]:EFFECT to add, with a trailing - to remove
    #[arg(required = true, value_name = "TAINT", value_parser = syntax::taint_edit)]
    edits: Vec<TaintEdit>,
    /// Replace the value of a taint that has the same key
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    writer: Writer,
}

impl Taint {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let edit = |spec: &mut api::DedicatedNodePoolSpec| {
            self.edits
                .iter()
                .try_for_each(|edit| self.apply(edit, &mut spec.taints))?;
            let adds = self
                .edits
                .iter()
                .any(|edit| matches!(edit, TaintEdit::Add(_)));
            Ok(if adds { "tainted" } else { "untainted" }.to_owned())
        };
        let (session, pool) = connection.open_at(&self.pool)?;
        self.writer.edit_pool(&session, pool, edit).await
    }

    fn apply(&self, edit: &TaintEdit, taints: &mut Vec<api::Taint>) -> anyhow::Result<()> {
        match edit {
            TaintEdit::Add(taint) => {
                for existing in taints
                    .iter_mut()
                    .filter(|existing| existing.key == taint.key && existing.value != taint.value)
                {
                    ensure!(
                        self.overwrite,
                        "pool {} has the taint {} with the value {:?}; pass --overwrite to change it",
                        self.pool,
                        existing.key,
                        existing.value
                    );
                    existing.value.clone_from(&taint.value);
                }
                if !taints.contains(taint) {
                    taints.push(taint.clone());
                }
            }
            TaintEdit::Remove { key, effect } => {
                let is_meant = |existing: &mut api::Taint| {
                    existing.key == *key && effect.is_none_or(|effect| existing.effect == effect)
                };
                if taints.extract_if(.., is_meant).count() == 0 {
                    let effect = behind(":", *effect);
                    bail!("pool {} has no such taint: {key}{effect}", self.pool);
                }
            }
        }
        Ok(())
    }
}
