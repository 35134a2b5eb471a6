//! Finds the cluster, and the proxy to reach it through, as kubectl would.

use std::{
    env,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{Cluster, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::{CertificateDer, pem::PemObject};

pub fn load(file: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Config> {
    let mut kubeconfig = Kubeconfig::default();
    for file in file.map_or_else(default_files, |file| vec![file.to_owned()]) {
        kubeconfig = kubeconfig.merge(read(&file)?)?;
    }
    let current = (kubeconfig.current_context.as_deref()).filter(|name| !name.is_empty());
    match context.or(current) {
        Some(name) => config_of(&kubeconfig, name),
        // One that cannot be used is an error even in a pod, whose own account may be for another cluster.
        None => (kube::Config::incluster().ok())
            .filter(|_| kubeconfig.clusters.is_empty())
            .context("no kubeconfig has a current context"),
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

/// The parser's own message quotes the lines around a mistake, which may hold a token or a key.
fn read(file: &Path) -> anyhow::Result<Kubeconfig> {
    Kubeconfig::read_from(file).map_err(|error| match error {
        KubeconfigError::Parse(error) => anyhow!(
            "{}:{}: this is not a valid kubeconfig; check the spelling and indentation there",
            file.display(),
            error.location().map_or(1, |location| location.line())
        ),
        other => other.into(),
    })
}

/// kube's own loader fails on a `NO_PROXY` that kubectl accepts, such as one that ends in a comma.
fn config_of(kubeconfig: &Kubeconfig, name: &str) -> anyhow::Result<kube::Config> {
    let context = (kubeconfig.contexts.iter().find(|named| named.name == name))
        .and_then(|named| named.context.as_ref())
        .with_context(|| format!("the kubeconfig has no context {name}"))?;
    let cluster = (kubeconfig.clusters.iter())
        .find(|named| named.name == context.cluster)
        .and_then(|named| named.cluster.as_ref())
        .with_context(|| format!("the kubeconfig has no cluster {}", context.cluster))?;
    let server = (cluster.server.as_deref().and_then(|url| url.parse().ok()))
        .with_context(|| format!("the cluster {} has no valid server", context.cluster))?;
    let loaded = ExecAuthCluster::try_from(cluster)?;
    let mut config = kube::Config::new(server);
    if let Some(pem) = &loaded.certificate_authority_data {
        let certificates =
            CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec()));
        let certificates = certificates.collect::<Result<_, _>>();
        config.root_cert =
            Some(certificates.context("cannot read the cluster's certificate authority")?);
    }
    config.proxy_url =
        proxy(cluster, &config.cluster_url).context("the proxy's URL is not valid")?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if let Some(namespace) = context.namespace.as_ref().filter(|name| !name.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    config.auth_info = (kubeconfig.auth_infos.iter())
        .find(|named| Some(&named.name) == context.user.as_ref())
        .and_then(|named| named.auth_info.clone())
        .unwrap_or_default();
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.cluster = plugin.provide_cluster_info.then_some(loaded);
    }
    Ok(config)
}

/// For kubectl, `NO_PROXY` and the exemption of this computer apply only to the environment's proxy.
fn proxy(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>, http::uri::InvalidUri> {
    match cluster.proxy_url.as_ref().filter(|url| !url.is_empty()) {
        Some(url) => url.parse().map(Some),
        None if is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => Ok(None),
        None => variable("HTTPS_PROXY")
            .map(|url| with_scheme(&url))
            .transpose(),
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
