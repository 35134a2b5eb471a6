//! How quickly input past a limit is refused.

use kube_condo::sandbox::Component;
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

pub fn run() {
    let cluster = Cluster::start("bench-limits", false);
    let pod = || pod("default", "p").tolerating(keyless());
    let term = json!({"matchExpressions": [one_of("k", &["v"])]});
    let tolerant = pod().spec(json!({"tolerations": vec![equal(POOL_TAINT, "default.x"); 40_000]}));
    let refuse = |what: &str, object: &Value| {
        let times: Vec<_> = (0..5)
            .map(|_| timed(|| assert!(cluster.dry_run(object).is_err())))
            .collect();
        at_most(
            &format!("{what}, the slowest of 5"),
            percentile(&times, 100),
            "s",
            1.0,
        );
    };
    refuse("a pod with 40,000 tolerations", &tolerant);
    refuse(
        "a Deployment with as many",
        &tolerant.clone().into_workload("Deployment"),
    );
    refuse(
        "a pod with 12,000 affinity terms",
        &pod().terms(vec![term; 12_000].into()),
    );
    refuse(
        "a pod with 250,000 arguments",
        &pod().container(json!({"args": vec![""; 250_000]})),
    );
    report("peak memory", peak_memory(&cluster), "MiB");
    cluster.stop(Component::Operator);
    refuse("the first again, in an outage", &tolerant);
}
