//! How long the plugin and the board take to answer, on the site that `scale` has loaded.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use kube_condo::{
    cluster::resource::{PODS, POOLS, USAGE_REPORTS},
    sandbox::{Component, fetch},
};
use serde_json::{Value, json};

use crate::{
    measure::*,
    support::{cluster::*, objects::*},
};

const RUNS: usize = 3;

pub fn ask(cluster: &Cluster, pods: u32) {
    let pools = until_some("every pod is in the pools' figures", || {
        let pools = cluster.list(POOLS.all());
        let groups = pools
            .iter()
            .flat_map(|pool| items(&pool["status"]["usage"]["groups"]));
        (groups
            .filter_map(|usage| usage["pods"].as_u64())
            .sum::<u64>()
            == u64::from(pods))
        .then_some(pools)
    });
    let plugin = |command: &str, input: &Value| {
        let arguments: Vec<_> = ["condo"].into_iter().chain(command.split(' ')).collect();
        timed(|| drop(cluster.kubectl(&arguments, &input.to_string()).success()))
    };
    let slowest =
        |run: &dyn Fn() -> f64| percentile(&(0..RUNS).map(|_| run()).collect::<Vec<_>>(), 100);
    for command in ["status -n lab-1", "status -A", "status -A -o json", "free"] {
        at_most(
            command,
            slowest(&|| plugin(command, &Value::Null)),
            "s",
            1.0,
        );
    }
    let confined = pod("lab-1", "p").cpu("5");
    at_most(
        "explain, of a confined pod",
        slowest(&|| plugin("explain -f -", &confined)),
        "s",
        2.0,
    );

    let drained = pool("lab-1", "gpus").spec(json!({"effect": "NoExecute"}));
    let stranding = object("kubecondo.io/v1alpha1", "NodeGrant", "", "fourth")
        .spec(json!({"nodeSelector": {"matchLabels": {"site": "lent"}}}));
    for (title, command, input) in [
        (
            "explain, of a spot pod",
            "explain -f -",
            pod("lab-1", "p").spot().cpu("5"),
        ),
        ("plan, for one pool", "plan -f -", drained),
        ("plan, stranding every owner", "plan -f -", stranding),
    ] {
        let (list, time) = (plain_list(cluster), plugin(command, &input));
        at_most(
            &format!("{title}: {time:.1} s, to {list:.1} s for a plain list"),
            time / list,
            "x",
            1.5,
        );
    }
    cluster.stop(Component::Operator);
    fill_ledger(cluster, &pools);
    board(cluster);
}

/// One request for every pod, whose answer kubectl throws away unread.
fn plain_list(cluster: &Cluster) -> f64 {
    let mut kubectl = cluster.sandbox.tool("kubectl");
    let kubectl = kubectl
        .as_std_mut()
        .args(["get", "--raw", &PODS.all().collection_path()]);
    timed(|| assert!(kubectl.stdout(Stdio::null()).status().unwrap().success()))
}

/// Gives every pool a report with 28 days and 5 groups, for this month and the last.
fn fill_ledger(cluster: &Cluster, pools: &[Value]) {
    let stored = cluster.list(USAGE_REPORTS.all());
    for report in &stored {
        cluster.delete(at(report));
    }
    let amounts = json!({"cpu": 12.345_678, "memory": 1.234_567_8e12, NVIDIA_GPU: 12.345_678});
    let hours =
        json!({"allocatable": amounts, "owner": amounts, "lent": amounts, "preemptions": 3});
    let this = Timestamp::now()
        .to_zoned(TimeZone::UTC)
        .date()
        .first_of_month();
    for first in [this, this - 1.month()] {
        let days: Value = (0..28)
            .map(|day| ((first + day.days()).to_string(), hours.clone()))
            .collect();
        let groups: Value = (0..5)
            .map(|lab| (format!("lab-{lab}"), hours.clone()))
            .collect();
        let spec = json!({"total": hours, "days": days, "groups": groups, "namespaces": groups});
        create_all(
            cluster,
            pools.iter().map(|pool| {
                lent_on(
                    first,
                    pool["metadata"]["namespace"].as_str().unwrap(),
                    "gpus",
                    1,
                )
                .spec(spec.clone())
            }),
        );
    }
}

fn board(cluster: &Cluster) {
    let mut command = cluster.sandbox.tool("kubectl-condo");
    let mut board = command
        .as_std_mut()
        .arg("board")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let address = BufReader::new(board.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let page = |path: &str| block_on(fetch(format!("{address}{path}"))).unwrap();
    let began = timed(|| {
        until("it has read the cluster", || {
            !page("lending").contains("is reading the cluster")
        });
    });
    report("the board, until it has read the cluster", began, "s");
    let last = (Timestamp::now().to_zoned(TimeZone::UTC).date() - 1.month())
        .strftime("lending?month=%Y-%m")
        .to_string();
    for path in [
        "",
        "?all=1",
        "queue",
        "pools",
        "pool?id=lab-1.gpus",
        "lending",
        "lending.csv",
        &last,
    ] {
        let times: Vec<_> = (0..RUNS).map(|_| timed(|| drop(page(path)))).collect();
        at_most(
            &format!("the board's /{path}"),
            percentile(&times, 100),
            "s",
            0.5,
        );
    }
    board.kill().unwrap();
    board.wait().unwrap();
}
