//! What the chart renders.

use std::process::Command;

use kube_condo::{metrics::catalog, sandbox::Versions};
use serde_json::{Value, json};

use crate::programs::*;

const EVERYTHING: &str = "networkPolicy.enabled=true,board.enabled=true,viewer.enabled=true,viewer.pods=true,certManager.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true";

pub fn helm(version: &str, arguments: &str) -> Output {
    let folder = Versions {
        helm: version.to_owned(),
        ..Versions::default()
    }
    .fetch()
    .unwrap();
    run(
        Command::new(folder.join("helm"))
            .args(arguments.split_whitespace())
            .env("KUBECONFIG", "/dev/null")
            .current_dir(ROOT),
        b"",
    )
}

/// One of the chart's YAML or JSON files.
pub fn file(name: &str) -> Value {
    let text = std::fs::read_to_string(format!("{ROOT}/charts/condo/{name}")).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}

pub fn render(version: &str, flags: &str) -> String {
    helm(
        version,
        &format!("template condo charts/condo --namespace condo-system {flags}"),
    )
    .success()
}

#[test]
fn helm_3_and_4_lint_it_and_render_the_same_objects_every_time() {
    let flags = format!("--set {EVERYTHING}");
    let renders = ["3", "4"].map(|version| {
        helm(version, &format!("lint --strict charts/condo {flags}")).success();
        let text = render(version, &flags);
        assert_eq!(render(version, &flags), text);
        // The two sort kinds differently.
        let mut objects = serde_saphyr::from_multiple::<Value>(&text).unwrap();
        objects.sort_by_key(Value::to_string);
        objects
    });
    assert_eq!(renders[0], renders[1]);
    assert!(
        renders[0]
            .iter()
            .any(|object| object["kind"] == "PrometheusRule")
    );
}

#[test]
fn the_board_is_closed_to_all_but_named_peers_and_the_operator_can_be() {
    let rules = |values: &str| -> Value {
        let objects =
            serde_saphyr::from_multiple::<Value>(&render("4", &format!("--set {values}")));
        (objects
            .unwrap()
            .iter()
            .filter(|object| object["kind"] == "NetworkPolicy"))
        .map(|policy| {
            json!([
                policy["metadata"]["name"],
                policy["spec"]["policyTypes"],
                policy["spec"]["ingress"]
            ])
        })
        .collect()
    };
    assert_eq!(
        rules("board.enabled=true"),
        json!([["condo-board", ["Ingress"], null]])
    );
    let (peer, from) = (
        "[0].podSelector.matchLabels.app=proxy",
        json!([{"podSelector": {"matchLabels": {"app": "proxy"}}}]),
    );
    assert_eq!(
        rules(&format!(
            "board.enabled=true,board.networkPolicy.from{peer}"
        ))[0][2],
        json!([{"ports": [{"port": 8080}], "from": from}])
    );
    assert_eq!(
        rules("networkPolicy.enabled=true"),
        json!([["condo", ["Ingress"], [{"ports": [{"port": 9443}]}]]])
    );
    assert_eq!(
        rules(&format!(
            "networkPolicy.enabled=true,networkPolicy.metricsFrom{peer}"
        ))[0][2][1],
        json!({"ports": [{"port": 8080}], "from": from})
    );
}

#[test]
fn the_values_schema_is_strict() {
    for value in [
        "replicas=3",
        "admission.mode=warn",
        "spotPriority=high",
        "systemNamespaces={a'b}",
        "maxGracePeriodSeconds=0",
    ] {
        let refused = helm("4", &format!("template condo charts/condo --set {value}"));
        assert_mentions(&refused.err, &["schema"]);
    }
}

#[test]
fn alerts_and_the_dashboard_name_only_metrics_that_exist() {
    let text = ["alerts.yaml", "dashboard.json"]
        .map(|file| std::fs::read_to_string(format!("{ROOT}/charts/condo/files/{file}")).unwrap())
        .concat();
    let names = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("condo_"));
    for name in names {
        let is_it = |metric: &catalog::Metric| {
            name.strip_prefix(metric.name)
                .is_some_and(|rest| ["", "_bucket", "_sum", "_count"].contains(&rest))
        };
        assert!(catalog::ALL.iter().any(is_it), "{name}");
    }
}

#[test]
fn values_that_lack_a_default_are_refused_with_the_remedy() {
    for version in ["3", "4"] {
        for value in ["releaseDelaySeconds", "ownerClasses"] {
            let refused = helm(
                version,
                &format!("template condo charts/condo --set {value}=null"),
            );
            assert_mentions(&refused.err, &[value, "--reset-then-reuse-values"]);
        }
    }
}
