//! The queue, with the real scheduler and controllers, and with a researcher's rights.

mod borrowing;
mod gangs;
mod guard;
mod maintenance;
mod order;
mod run;
mod stranding;
mod workloads;

use kube_condo::cluster::resource::QUEUE_REPORTS;

use crate::{lab::*, plugin::plugin};

/// Pool `lab-a.gpus` holds so many nodes `n0`, `n1` and so on, each with so many GPUs. `friend` is a member.
fn site(nodes: usize, gpus: u32, spec: Value) -> Lab {
    let lab = Lab::empty();
    lab.enable_queue();
    let names: Vec<_> = (0..nodes).map(|index| format!("n{index}")).collect();
    for name in &names {
        lab.join(&gpu_node(name, gpus));
    }
    lab.create(&grant("lab-a", &[], &["lab-a"]).spec(json!({"nodeNames": names})));
    lab.ready(at(&lab.create(
        &pool("lab-a", "gpus")
            .spec(json!({"memberNamespaces": ["friend"]}))
            .spec(spec),
    )));
    until("owners are queued", || {
        lab.dry_run(&owner("probe", 0))
            .is_ok_and(|pod| is_queued(&pod))
    });
    lab
}

fn owner(name: &str, gpus: u32) -> Value {
    pod("lab-a", name).gpus(gpus)
}

/// By a labmate with a namespace of their own.
fn labmate(name: &str, gpus: u32) -> Value {
    pod("friend", name)
        .gpus(gpus)
        .label("kubecondo.io/pool", "lab-a.gpus")
}

fn job(pod: Value, pods: usize) -> Value {
    pod.into_workload("Job")
        .spec(json!({"parallelism": pods, "completions": pods}))
}

impl Lab {
    /// Waits until a workload, such as `Pod/notebook`, is in a line for this reason, and returns its entry.
    #[track_caller]
    fn waits(&self, workload: &str, reason: &str) -> Value {
        until_some(&format!("{workload} waits for the reason {reason}"), || {
            let reports = self.list(QUEUE_REPORTS.all());
            let mut entries = reports
                .iter()
                .flat_map(|report| items(&report["spec"]["entries"]));
            entries
                .find(|entry| entry["workload"] == workload && entry["reason"] == reason)
                .cloned()
        })
    }

    /// Waits until so many of a workload's pods run, whatever the others do.
    #[track_caller]
    fn running_of(&self, workload: &Value, count: usize) -> Vec<Value> {
        let selector = format!("app={}", at(workload).name);
        until_some(&format!("{count} pods of {} run", at(workload)), || {
            let pods = self.list(
                PODS.within(at(workload).namespace)
                    .labelled(&selector)
                    .filtered("status.phase=Running"),
            );
            let pods: Vec<_> = pods
                .into_iter()
                .map(|pod| pod.with(json!({"kind": "Pod"})))
                .collect();
            (pods.len() == count).then_some(pods)
        })
    }
}
