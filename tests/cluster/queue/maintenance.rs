//! `kubectl condo maintain`, and what researchers see of it.

use super::*;

#[test]
fn a_node_in_maintenance_loses_its_guests_keeps_its_owners_and_starts_nobody_until_it_ends() {
    let lab = site(1, 4, json!({"eviction": {"tolerationSeconds": 1}}));
    lab.set("viewer.enabled=true");
    let running = lab.launch(&owner("running", 1));
    let guest = lab.launch(&pod("guest", "guest").spot().gpus(1).grace(1));

    for (command, said) in [
        ("lab-a --for 1h --node other", "--node"),
        ("lab-a --from 2020-01-01T00:00:00Z --for 1h", "--for"),
        ("lab-a --end", "no maintenance"),
        ("nobody --for 1h", "no NodeGrant"),
        ("lab-a --for 1h --as lab-a", "lab-a"),
    ] {
        let refused = plugin(&lab, &format!("maintain {command}"), "");
        assert_ne!(refused.code, 0, "{command}");
        assert_mentions(&refused.err, &[said]);
    }
    let backwards =
        json!({"name": "x", "start": "2030-01-02T00:00:00Z", "end": "2030-01-01T00:00:00Z"});
    let refusal = lab.try_patch(grant_a(), json!({"spec": {"maintenance": [backwards]}}));
    assert_mentions(
        &refusal.unwrap_err(),
        &["spec.maintenance[0].end", "after start"],
    );

    plugin(&lab, "maintain lab-a --node n0 --for 24h --name fans", "").success();
    lab.wait(at(&guest), "has gone", Value::is_null);
    assert_mentions(&lab.event(&running, "Maintenance"), &["n0", "fans"]);
    let next = lab.create_as_user(&owner("next", 1)).unwrap();
    lab.waits("Pod/next", "Maintenance");
    for command in ["status", "queue", "free"] {
        until(&format!("{command} shows it"), || {
            plugin(&lab, &format!("{command} -n lab-a --as lab-a"), "")
                .out
                .contains("fans")
        });
    }
    plugin(&lab, "maintain lab-a --end", "").success();
    lab.running(&next);
    lab.assert_undisturbed(&running);
}

#[test]
fn the_report_has_each_user_and_namespace_with_their_waits_and_users_are_for_their_own_group() {
    let lab = site(1, 1, json!({}));
    lab.spoil();
    lab.set("usage.intervalSeconds=1,viewer.enabled=true");
    lab.label_namespace("friend", json!({"kubecondo.io/pool": "lab-a.gpus"}));
    let first = lab.running(&lab.create_as_user(&owner("first", 1)).unwrap());
    let second = lab.create_as_user(&labmate("second", 1)).unwrap();
    lab.waits("Pod/second", "Resources");
    // A pod's times are in whole seconds.
    let later = Timestamp::now() + seconds(1);
    until("it has waited a second", || Timestamp::now() > later);
    lab.finish(&first);
    lab.running(&second);
    let month = Timestamp::now().strftime("%Y-%m");
    for by in ["user", "namespace"] {
        until(&format!("the report by {by} has the wait"), || {
            let command = format!("report -n lab-a --as lab-a --by {by} --from {month} -o json");
            let report: Value =
                serde_json::from_str(&plugin(&lab, &command, "").success()).unwrap();
            let mut rows = items(&report[format!("{by}s")]).iter();
            rows.any(|row| {
                row[by] == "friend"
                    && ["hoursWaited", "gpuHoursUsed"]
                        .iter()
                        .all(|name| row[name].as_f64() > Some(0.0))
            })
        });
    }
    for (flags, said) in [
        ("--by user -n lab-a --as guest", "only for admins"),
        ("--from 2020-01", "--from"),
        (&format!("--from {month}-15"), "whole months"),
        (&format!("--from 2999-01 --to {month}"), "--from"),
    ] {
        assert_mentions(&plugin(&lab, &format!("report {flags}"), "").err, &[said]);
    }
}
