//! An estimate of what was lent and borrowed, from a Prometheus.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderName, HeaderValue};
use jiff::SignedDuration;
use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{
    metrics::catalog::RESOURCE_SECONDS,
    plugin::output::printable,
    view::report::{NO_GROUP, Row},
};

/// Only a number goes into the query; resource names are matched here, afterwards.
pub fn query(url: &str, headers: &[String], since: SignedDuration) -> anyhow::Result<Vec<Value>> {
    let (metric, seconds) = (RESOURCE_SECONDS.name, since.as_secs());
    let query = format!(
        "sum by (owner, tenant, resource) (increase({metric}{{class=\"spot\"}}[{seconds}s]))"
    );
    let base = url.trim_end_matches('/');
    let shown = without_password(base);
    ensure!(
        base.contains("://"),
        "--prometheus has to be a URL, such as http://{shown}"
    );
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_mins(2)));
    let mut request = config
        .build()
        .new_agent()
        .get(format!("{base}/api/v1/query"))
        .query("query", query);
    if let Ok(token) = std::env::var("PROMETHEUS_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    for text in headers {
        let (name, value) = header(text)
            .context("--header: write it as NAME: VALUE, such as X-Scope-OrgID: research")?;
        request = request.header(name, value);
    }
    let mut response = request.call().map_err(|error| {
        anyhow!(
            "cannot reach Prometheus at {shown}: {}",
            error.to_string().replace(base, &shown)
        )
    })?;
    let mut answer: Value =
        serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
    for warning in answer["warnings"].as_array().into_iter().flatten() {
        eprintln!(
            "Warning: this may be only a part, since Prometheus says: {}",
            printable(warning.as_str().unwrap_or_default())
        );
    }
    match answer.pointer_mut("/data/result").map(Value::take) {
        Some(Value::Array(series)) => Ok(series),
        _ => bail!(
            "{shown} answered {}: {}",
            response.status(),
            answer["error"]
                .as_str()
                .unwrap_or("check the URL, and PROMETHEUS_TOKEN")
        ),
    }
}

fn without_password(url: &str) -> String {
    let start = url.find("://").map_or(0, |index| index + 3);
    url.rfind('@')
        .filter(|end| *end > start)
        .map_or(url.to_owned(), |end| {
            format!("{}***{}", &url[..start], &url[end..])
        })
}

/// This is not left to clap, whose error would print the value, which may be a secret.
fn header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':')?;
    name.parse().ok().zip(value.trim().parse().ok())
}

/// A group's spot pods on its own nodes are neither lent nor borrowed.
pub fn tally(series: &[Value], gpus: &[String]) -> Vec<Row> {
    let mut rows: BTreeMap<&str, Row> = BTreeMap::new();
    let mut uncounted = BTreeSet::new();
    for one in series {
        let [owner, tenant, resource] = ["owner", "tenant", "resource"]
            .map(|label| one["metric"][label].as_str().unwrap_or_default());
        let hours = one["value"][1]
            .as_str()
            .and_then(|text| text.parse::<f64>().ok())
            .unwrap_or_default()
            / 3600.0;
        let is_gpu = if gpus.is_empty() {
            resource.ends_with("/gpu")
        } else {
            gpus.iter().any(|gpu| gpu == resource)
        };
        if !is_gpu && resource.contains('/') && uncounted.insert(resource) {
            eprintln!(
                "Note: {resource} is not counted; if it is a GPU, list it in --gpu-resource."
            );
        }
        if owner == tenant || !(is_gpu || resource == "cpu") {
            continue;
        }
        let lender = rows
            .entry(if owner.is_empty() { NO_GROUP } else { owner })
            .or_default();
        *if is_gpu {
            &mut lender.gpu_hours_lent
        } else {
            &mut lender.cpu_hours_lent
        } += hours;
        let borrower = rows.entry(tenant).or_default();
        *if is_gpu {
            &mut borrower.gpu_hours_borrowed
        } else {
            &mut borrower.cpu_hours_borrowed
        } += hours;
    }
    rows.into_iter()
        .map(|(group, row)| Row {
            name: group.to_owned(),
            ..row
        })
        .collect()
}
