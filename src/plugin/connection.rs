//! Finds the cluster and connects to it, as kubectl would.

use std::{env, net::IpAddr, path::PathBuf};

use anyhow::Context;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use jiff::SignedDuration;
use kube::{
    client::{ClientBuilder, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig},
};
use tower::buffer::BufferLayer;

use super::syntax::{self, dns_name};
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

/// The kubeconfig files that exist, of those that kubectl would read.
fn default_files() -> Vec<PathBuf> {
    let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let mut files: Vec<_> = match listed {
        Some(list) => env::split_paths(&list).collect(),
        None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    };
    files.retain(|file| file.exists());
    files
}

impl Connection {
    async fn config(&self) -> anyhow::Result<kube::Config> {
        let files = (self.kubeconfig.clone()).map_or_else(default_files, |file| vec![file]);
        let merge = |all: Kubeconfig, file| all.merge(Kubeconfig::read_from(file)?);
        let kubeconfig = files.into_iter().try_fold(Kubeconfig::default(), merge)?;
        // One that cannot be used is an error even in a pod, whose own account may be for another cluster.
        let is_empty = kubeconfig.clusters.is_empty()
            && kubeconfig
                .current_context
                .as_ref()
                .is_none_or(String::is_empty);
        let mut config = if is_empty && self.context.is_none() {
            kube::Config::incluster()
                .ok()
                .context("no kubeconfig names one")?
        } else {
            self.config_from(kubeconfig).await?
        };
        if self.user.is_some() {
            config.auth_info.impersonate.clone_from(&self.user);
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }
        Ok(config)
    }

    async fn config_from(&self, kubeconfig: Kubeconfig) -> anyhow::Result<kube::Config> {
        let name = self
            .context
            .as_ref()
            .or(kubeconfig.current_context.as_ref());
        let context = (kubeconfig.contexts.iter()).find(|context| Some(&context.name) == name);
        let name = context.and_then(|context| Some(&context.context.as_ref()?.cluster));
        let cluster = (kubeconfig.clusters.iter()).find(|cluster| Some(&cluster.name) == name);
        let own_proxy = cluster.and_then(|cluster| cluster.cluster.as_ref()?.proxy_url.clone());
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        // For kubectl, NO_PROXY and the exemption of this computer apply only to the environment's proxy.
        config.proxy_url = match own_proxy.filter(|url| !url.is_empty()) {
            Some(url) => Some(url.parse()?),
            None if is_exempt(
                &config.cluster_url,
                &variable("NO_PROXY").unwrap_or_default(),
            ) =>
            {
                None
            }
            None => variable("HTTPS_PROXY")
                .map(|proxy| with_scheme(&proxy))
                .transpose()?,
        };
        Ok(config)
    }

    /// The namespace, even where there is no cluster.
    pub async fn namespace(&self) -> String {
        match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => (self.config().await)
                .map_or_else(|_| "default".to_owned(), |config| config.default_namespace),
        }
    }

    /// Its default namespace is the context's.
    pub async fn client(&self) -> anyhow::Result<Client> {
        let config = (self.config().await)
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

fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_lowercase()]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

/// Whether the server is this computer, or is in the list. A domain there covers its subdomains.
fn is_exempt(server: &Uri, list: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let entries = list
        .split(',')
        .map(|entry| entry.trim().trim_end_matches(&port));
    let entries: Vec<_> = entries
        .map(|entry| {
            if entry == "*" {
                host
            } else {
                entry.trim_start_matches('*')
            }
        })
        .collect();
    let matcher = Matcher::builder()
        .all("http://proxy")
        .no(entries.join(","))
        .build();
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
        || matcher.intercept(server).is_none()
}

fn with_scheme(proxy: &str) -> Result<Uri, http::uri::InvalidUri> {
    if proxy.contains("://") {
        proxy.parse()
    } else {
        format!("http://{proxy}").parse()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, list, expected) in [
            ("k8s.example.edu", "a, example.edu", true),
            ("k8s.example.edu", "*.example.edu", true),
            ("k8s.example.edu", "ample.edu,", false),
            ("10.0.0.1", "a,*", true),
            ("10.0.0.1", "10.0.0.0/8", true),
            ("10.0.0.1", "10.0.0.1:6443", true),
            ("10.0.0.1", "10.0.0.1:443", false),
        ] {
            let server = format!("https://{server}:6443").parse().unwrap();
            assert_eq!(super::is_exempt(&server, list), expected, "{list}");
        }
    }
}
