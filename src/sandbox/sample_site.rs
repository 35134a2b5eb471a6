//! A small site for `demo --keep`: four more labs, their pods, and a made-up past.

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::Patch;
use serde_json::{Value, json};

use super::{
    OFFLINE, condition,
    stage::{ADMIN, Stage},
};
use crate::{
    accounting::add_hours,
    api::{
        API_VERSION, Amounts, Hours, REPORT_VERSION, UsageReportSpec,
        keys::{MONTH_LABEL, POOL_LABEL, SAMPLE_LABEL, SPOT_LABEL},
    },
    cluster::resource::{NODES, POOLS},
    model::{Earnings, Month, day_of, start_of},
    policy::after,
};

const GPU: &str = "nvidia.com/gpu";
const CORES_FOR_A_GPU: u32 = 8;
const DAYS_OF_HISTORY: i32 = 45;
const DAY: SignedDuration = SignedDuration::from_hours(24);

struct Lab {
    name: &'static str,
    model: &'static str,
    nodes: u32,
    gpus_on_a_node: u32,
    /// How many pods of two GPUs it runs now.
    pods: u32,
    /// The part of its machines that it has used itself in the past.
    busyness: f64,
    borrowers: [&'static str; 2],
}

const LABS: [Lab; 4] = [
    Lab {
        name: "astro",
        model: "NVIDIA-H100-80GB-HBM3",
        nodes: 4,
        gpus_on_a_node: 8,
        pods: 5,
        busyness: 0.3,
        borrowers: ["chemistry", "robotics"],
    },
    Lab {
        name: "climate",
        model: "NVIDIA-A100-SXM4-80GB",
        nodes: 2,
        gpus_on_a_node: 4,
        pods: 1,
        busyness: 0.2,
        borrowers: ["genomics", "chemistry"],
    },
    Lab {
        name: "genomics",
        model: "NVIDIA-A100-SXM4-80GB",
        nodes: 3,
        gpus_on_a_node: 4,
        pods: 2,
        busyness: 0.5,
        borrowers: ["robotics", "chemistry"],
    },
    Lab {
        name: "robotics",
        model: "NVIDIA-L40S",
        nodes: 2,
        gpus_on_a_node: 4,
        pods: 5,
        busyness: 0.8,
        borrowers: ["chemistry", "astro"],
    },
];

/// Whose guests run now, on which pool, and how many.
const GUESTS: [(&str, &str, u32); 3] = [
    ("chemistry", "astro", 5),
    ("robotics", "astro", 2),
    ("chemistry", "genomics", 1),
];

pub async fn populate(stage: &Stage<'_>) -> anyhow::Result<()> {
    let now = Timestamp::now();
    // The reports come first, so that the operator carries on from them.
    create(stage, LABS.iter().flat_map(|lab| lab.history(now))).await?;
    create(stage, LABS.iter().flat_map(Lab::objects)).await?;
    let values = ["earnedSpot.enabled=true", "usage.intervalSeconds=30"];
    stage.sandbox.set_values(&values.map(str::to_owned)).await?;
    for lab in &LABS {
        let is_ready = |pool: &Value| {
            condition(pool, "Ready").is_some_and(|ready| ready["status"] == "True")
                && pool["status"]["readyNodeCount"] == lab.nodes
        };
        stage.until(POOLS.at(lab.name, "gpus"), is_ready).await?;
    }
    let patch = json!({"metadata": {"annotations": {OFFLINE: "true"}}});
    (stage
        .sandbox
        .client
        .patch::<Value>(NODES.named("genomics-3"), &Patch::Merge(patch)))
    .await?;
    stage
        .until(NODES.named("genomics-3"), |node| {
            node["spec"]["taints"].to_string().contains("not-ready")
        })
        .await?;
    let owners = LABS
        .iter()
        .map(|lab| deployment(lab.name, "training", lab.pods, json!({})));
    let guests = GUESTS.map(|(namespace, host, pods)| {
        deployment(
            namespace,
            &format!("sweep-on-{host}"),
            pods,
            json!({SPOT_LABEL: "true", POOL_LABEL: format!("{host}.gpus")}),
        )
    });
    create(stage, owners.chain(guests)).await?;
    stage
        .until(Earnings::TARGET, |report| {
            report["spec"]["shares"]["astro"].is_object()
        })
        .await?;
    Ok(())
}

async fn create(stage: &Stage<'_>, items: impl Iterator<Item = Value>) -> anyhow::Result<()> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items.collect::<Value>()});
    let (created, output) = stage.run(ADMIN, "create -f -", &list.to_string()).await?;
    ensure!(created, "cannot make the sample site: {output}");
    Ok(())
}

fn deployment(namespace: &str, name: &str, replicas: u32, mut labels: Value) -> Value {
    labels["app"] = name.into();
    let container = json!({"name": "main", "image": "training", "resources": {"limits": {"cpu": "8", "memory": "48Gi", GPU: 2}}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}},
    })
}

impl Lab {
    fn objects(&self) -> Vec<Value> {
        let names: Vec<_> = (1..=self.nodes)
            .map(|number| format!("{}-{number}", self.name))
            .collect();
        let gpus = self.gpus_on_a_node;
        let capacity = json!({"cpu": gpus * CORES_FOR_A_GPU, "memory": format!("{}Gi", gpus * 64), "pods": 110, GPU: gpus});
        let nodes = names.iter().map(|name| {
            let labels = json!({"kubernetes.io/hostname": name, "nvidia.com/gpu.product": self.model});
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"capacity": capacity}})
        });
        let spec = match self.name {
            "astro" => json!({
                "spot": {"maxRunSeconds": 86_400},
                "reservations": [{"name": "survey-nights", "nodeNames": ["astro-4"], "weekly": {"days": ["Tue", "Thu"], "from": "18:00", "to": "06:00"}}],
            }),
            "climate" => json!({"spot": {"maxRunSeconds": 14_400}}),
            _ => json!({}),
        };
        // A grant comes before its nodes, so that they are tainted as they join.
        let rules = [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}}),
            json!({"apiVersion": API_VERSION, "kind": "NodeGrant", "metadata": {"name": self.name}, "spec": {"nodeNames": names, "namespaces": [self.name]}}),
            json!({"apiVersion": API_VERSION, "kind": "DedicatedNodePool", "metadata": {"namespace": self.name, "name": "gpus"}, "spec": spec}),
        ];
        rules.into_iter().chain(nodes).collect()
    }

    /// Its reports, each labelled as sample data.
    fn history(&self, now: Timestamp) -> Vec<Value> {
        let mut reports: Vec<UsageReportSpec> = Vec::new();
        for age in (0..=DAYS_OF_HISTORY).rev() {
            let start = start_of(day_of(after(now, -DAY * age)));
            let (month, end) = (Month::of(start).to_string(), after(start, DAY).min(now));
            if reports.last().is_none_or(|report| report.month != month) {
                let (pool, group) = (format!("{}.gpus", self.name), self.name.to_owned());
                reports.push(UsageReportSpec {
                    version: REPORT_VERSION,
                    pool,
                    group,
                    month,
                    ..UsageReportSpec::default()
                });
            }
            if let Some(report) = reports.last_mut() {
                self.add_day(report, start, end, age);
            }
        }
        let object = |spec: UsageReportSpec| {
            let metadata = json!({"name": format!("{}.{}", spec.pool, spec.month), "labels": {MONTH_LABEL: spec.month, SAMPLE_LABEL: "true"}});
            json!({"apiVersion": API_VERSION, "kind": "UsageReport", "metadata": metadata, "spec": spec})
        };
        reports.into_iter().map(object).collect()
    }

    fn add_day(&self, report: &mut UsageReportSpec, start: Timestamp, end: Timestamp, age: i32) {
        let whole = f64::from(self.nodes * self.gpus_on_a_node)
            * end.duration_since(start).as_secs_f64()
            / 3600.0;
        let amounts = |part: f64| {
            Amounts::from([
                (GPU.to_owned(), whole * part),
                ("cpu".to_owned(), whole * part * f64::from(CORES_FOR_A_GPU)),
            ])
        };
        let is_weekend = day_of(start).weekday().to_monday_zero_offset() >= 5;
        let wave = (f64::from(age) * 0.7 + self.busyness * 9.0).sin();
        let used = self.busyness * if is_weekend { 0.5 } else { 1.0 } + 0.08 * wave;
        let lent = (1.0 - used) * (0.65 - 0.15 * (f64::from(age) * 1.9).cos());
        let mut day = Hours {
            allocatable: amounts(1.0),
            ..Hours::default()
        };
        let guest = |part: f64| Hours {
            lent: amounts(lent * part),
            preemptions: u32::from(wave > part - self.busyness),
            ..Hours::default()
        };
        let owner = Hours {
            owner: amounts(used),
            ..Hours::default()
        };
        for (group, hours) in [
            (self.name, owner),
            (self.borrowers[0], guest(0.7)),
            (self.borrowers[1], guest(0.3)),
        ] {
            add_hours(&mut day, &hours);
            for list in [&mut report.groups, &mut report.namespaces] {
                add_hours(list.entry(group.to_owned()).or_default(), &hours);
            }
        }
        add_hours(&mut report.total, &day);
        let model = report.models.entry(self.model.to_owned()).or_default();
        add_hours(model, &day);
        for column in [&mut model.allocatable, &mut model.owner, &mut model.lent] {
            column.remove("cpu");
        }
        report.days.insert(day_of(start).to_string(), day);
        report.counted_until = Timestamp::from_second(end.as_second()).ok().map(MicroTime);
    }
}
