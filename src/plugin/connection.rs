//! Connects to the cluster, as kubectl would.

use std::path::PathBuf;

use anyhow::Context;
use jiff::SignedDuration;
use kube::client::{ClientBuilder, ConfigExt};
use tower::buffer::BufferLayer;

use super::{
    kubeconfig,
    syntax::{self, dns_name},
};
use crate::cluster::Client;

const QUEUED_REQUESTS: usize = 64;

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
    /// How long to wait for each answer; 0 means the default of 15s
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<SignedDuration>,
    /// The namespace that Condo is installed in
    #[arg(long, global = true, env = "CONDO_NAMESPACE", default_value = "condo-system", value_name = "NAMESPACE", value_parser = dns_name)]
    pub condo_namespace: String,
}

/// As for kubectl, a bare number is in seconds.
fn timeout(text: &str) -> Result<SignedDuration, String> {
    match text.parse::<u32>() {
        Ok(seconds) => Ok(SignedDuration::from_secs(seconds.into())),
        Err(_) => syntax::duration(text),
    }
}

impl Connection {
    fn config(&self) -> anyhow::Result<kube::Config> {
        let mut config = kubeconfig::load(self.kubeconfig.as_deref(), self.context.as_deref())?;
        if self.user.is_some() {
            config.auth_info.impersonate.clone_from(&self.user);
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        Ok(config)
    }

    /// The namespace, even where there is no cluster.
    pub fn namespace(&self) -> String {
        match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => self
                .config()
                .map_or_else(|_| "default".to_owned(), |config| config.default_namespace),
        }
    }

    /// Its default namespace is the context's.
    pub fn client(&self) -> anyhow::Result<Client> {
        let config = self
            .config()
            .context("cannot find a cluster; set KUBECONFIG, or pass --kubeconfig or --context")?;
        let mut config = Client::tuned(config);
        // The plugin evicts nobody, so to it a 429 can only be throttling. This also retries 503 and 504.
        config.default_retry = true;
        // Left to itself, kube runs a credential plugin three times, and each may open a browser.
        let credentials = config
            .auth_info
            .exec
            .as_ref()
            .map(|_| config.auth_layer())
            .transpose()?;
        let inner = match credentials.flatten() {
            Some(layer) => {
                config.auth_info.exec = None;
                let shared =
                    ClientBuilder::try_from(config)?.with_layer(&BufferLayer::new(QUEUED_REQUESTS));
                shared.with_layer(&layer).build()
            }
            None => config.try_into()?,
        };
        let client = Client::around(inner).with_large_pages();
        let timeout = self.request_timeout.filter(SignedDuration::is_positive);
        Ok(timeout.map_or(client.clone(), |timeout| {
            client.with_deadline(timeout.unsigned_abs())
        }))
    }
}
