//! What the plugin prints on a real cluster, for an admin and for a researcher.

mod edit;
mod explain;
mod plan;
mod status;

use kube_condo::{cluster::resource::CAPACITY_REPORTS, sandbox::OFFLINE};

use crate::lab::*;

pub fn plugin(lab: &Lab, command: &str, input: &str) -> Output {
    lab.kubectl(
        &["condo"]
            .into_iter()
            .chain(command.split(' '))
            .collect::<Vec<_>>(),
        input,
    )
}

fn transcript(lab: &Lab, commands: &[&str], input: &Value) -> String {
    let text: String = commands
        .iter()
        .map(|command| plugin(lab, command, &input.to_string()).transcript(command))
        .collect();
    // Whether these lines of progress are seen depends on how fast the machine is.
    let is_lasting = |line: &&str| {
        !line.starts_with("Waiting for")
            && !line.starts_with("NoExecute waits")
            && !line.starts_with("  Last change ")
    };
    let text: String = text.split_inclusive('\n').filter(is_lasting).collect();
    let times = regex::bytes::RegexBuilder::new(r"20[23]\d-\d\d-\d\dT[\d:]+Z")
        .unicode(false)
        .build()
        .unwrap();
    String::from_utf8(times.replace_all(text.as_bytes(), b"<time>").into_owned()).unwrap()
}

/// On `a`: an owner, a guest, and a bystander under notice. `b` is offline.
fn busy_lab() -> Lab {
    let lab = Lab::with_nodes();
    let bystander = lab.launch(&pod("guest", "notebook").cpu("400m").on("a"));
    lab.dedicate();
    lab.launch(&pod("lab-a", "training").cpu("1").label("app", "training"));
    lab.launch(&pod("guest", "borrower").spot().cpu("2").on("a"));
    lab.patch(NODES.named("b"), json!({}).annotate(OFFLINE, "true"));
    lab.wait(NODES.named("b"), "is tainted", |node| {
        node.to_string().contains("not-ready")
    });
    let reservation =
        json!({"name": "paper", "start": "2100-01-01T00:00:00Z", "end": "2100-01-02T00:00:00Z"});
    lab.edit(
        pool_a(),
        json!({"effect": "NoExecute", "reservations": [reservation]}),
    );
    lab.deadline(&bystander, "Dedicated");
    lab.wait(pool_a(), "has the notice", |pool| {
        pool["status"]["usage"]["noticeCount"] == 1
    });
    until("the capacity report has caught up", || {
        let report = &lab.list(CAPACITY_REPORTS.all())[0]["spec"];
        report["unclaimed"].is_null() && report["offers"].to_string().contains("2099")
    });
    lab
}
