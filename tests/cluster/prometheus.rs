//! A real Prometheus scrapes the operator.

use std::fs;

use kube_condo::sandbox::{Processes, fetch_packages, free_port};

use crate::lab::*;

struct Prometheus {
    url: String,
    _process: Processes,
    _folder: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(lab: &Lab) -> Self {
        let (folder, address) = (
            tempfile::tempdir().unwrap(),
            format!("127.0.0.1:{}", free_port().unwrap()),
        );
        let target = lab
            .sandbox
            .metrics_url()
            .replace("http://", "")
            .replace("/metrics", "");
        let config = json!({
            "global": {"scrape_interval": "250ms", "evaluation_interval": "1s"},
            "rule_files": [format!("{ROOT}/charts/condo/files/alerts.yaml")],
            "scrape_configs": [{"job_name": "condo", "static_configs": [{"targets": [target]}]}],
        });
        let (file, data) = (
            folder.path().join("config.yaml"),
            folder.path().join("data"),
        );
        fs::write(&file, config.to_string()).unwrap();
        let folder_of_program =
            fetch_packages("prometheus-2.34.0", &["prometheus==2.34.0".to_owned()]).unwrap();
        let process = Processes::new(folder.path().to_owned()).unwrap();
        let flags = [
            format!("--config.file={}", file.display()),
            format!("--storage.tsdb.path={}", data.display()),
            format!("--web.listen-address={address}"),
        ];
        process
            .spawn(
                "prometheus",
                &folder_of_program.join("prometheus"),
                &flags,
                &file,
            )
            .unwrap();
        let prometheus = Self {
            url: format!("http://{address}"),
            _process: process,
            _folder: folder,
        };
        until("it scrapes", || {
            prometheus.value("condo_leader") == Some(1.0)
        });
        prometheus
    }

    fn query(&self, query: &str) -> Result<Vec<Value>, ureq::Error> {
        let mut response = ureq::get(format!("{}/api/v1/query", self.url))
            .query("query", query)
            .config()
            .proxy(None)
            .build()
            .call()?;
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        Ok(items(&answer["data"]["result"]).to_vec())
    }

    fn value(&self, query: &str) -> Option<f64> {
        text(&self.query(query).ok()?.first()?["value"][1])
            .parse()
            .ok()
    }
}

fn queries(panel: &Value) -> Vec<&str> {
    let direct = items(&panel["targets"])
        .iter()
        .map(|target| text(&target["expr"]));
    direct
        .chain(items(&panel["panels"]).iter().flat_map(queries))
        .collect()
}

#[test]
fn it_meters_a_known_workload_and_answers_the_dashboard() {
    let lab = Lab::new();
    let gpus = json!({"nvidia.com/gpu": "4"});
    lab.patch(
        NODES.named("a").subresource("status"),
        json!({"status": {"capacity": gpus, "allocatable": gpus}}),
    );
    let prometheus = Prometheus::scraping(&lab);
    let with_gpus = |pod: Value, count: u8| {
        pod.container(json!({"resources": {"limits": {"nvidia.com/gpu": count}}}))
    };
    lab.launch(&with_gpus(pod("lab-a", "owner"), 1));
    lab.launch(&pod("lab-b", "owner"));

    let guest = lab.create(&with_gpus(
        pod("guest", "borrower").spot().node_name("a").cpu("2"),
        3,
    ));
    let began = Timestamp::now();
    until("the workload has run", || {
        Timestamp::now() >= began + seconds(40)
    });
    lab.delete(at(&guest));
    let expected = 3.0 * Timestamp::now().duration_since(began).as_secs_f64();
    until("it has been seen to end", || {
        prometheus.value(r#"sum(condo_pool_requested{class="spot"})"#) == Some(0.0)
    });
    let metered = prometheus.value(r#"condo_resource_seconds_total{owner="lab-a",tenant="guest",resource="nvidia.com/gpu"}"#).unwrap();
    assert!(
        (metered / expected - 1.0).abs() < 0.02,
        "{metered} GPU-seconds instead of {expected}"
    );

    // Every kind of event happens once, so that every panel has something to show.
    lab.launch(&pod("guest", "victim").spot().on("a").cpu("3"));
    lab.launch(&pod("lab-a", "preemptor").cpu("2"));
    let evicted = lab.launch(&pod("guest", "evicted").spot().on("b"));
    lab.edit(
        POOLS.at("lab-b", "gpus"),
        json!({"spot": {"policy": "Deny"}, "eviction": {"tolerationSeconds": 0}}),
    );
    lab.event(&evicted, "Evicted");
    let dashboard: Value = serde_json::from_slice(
        &fs::read(format!("{ROOT}/charts/condo/files/dashboard.json")).unwrap(),
    )
    .unwrap();
    assert!(queries(&dashboard).len() > 10);
    for query in queries(&dashboard) {
        let query = query
            .replace("$pool", ".*")
            .replace("$__range", "1h")
            .replace("$__rate_interval", "1m");
        until(&format!("there is data for {query}"), || {
            !prometheus.query(&query).unwrap().is_empty()
        });
    }
    assert_eq!(
        prometheus.query(r#"ALERTS{alertstate="firing"}"#).unwrap(),
        [] as [Value; 0]
    );
}
