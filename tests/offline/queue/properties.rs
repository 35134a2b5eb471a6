//! What holds of the planner whatever comes and goes.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::{
    overflow::{quota, remainder},
    *,
};

const QUOTA: u32 = 5;

#[derive(Clone, Debug)]
enum Event {
    Submit {
        user: usize,
        kind: usize,
        gpus: u32,
        gang: usize,
    },
    End(usize),
    /// A new leader, which knows only what is stored.
    Restart,
    Round,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let submit = (
        0..3_usize,
        0..7_usize,
        1..=4_u32,
        prop::sample::select(vec![1, 1, 1, 2, 3]),
    );
    let event = prop_oneof![
        4 => submit.prop_map(|(user, kind, gpus, gang)| Event::Submit { user, kind, gpus, gang }),
        2 => any::<usize>().prop_map(Event::End),
        1 => Just(Event::Restart),
        4 => Just(Event::Round),
    ];
    prop::collection::vec(event, 1..50)
}

fn site() -> Site {
    let mut site = Site::new(&[4, 4, 4], json!({"queue": {"holdAfterSeconds": 20}}));
    site.add_lab("other", 4);
    site.put(machine("shared", 8));
    site.put(quota(QUOTA, 0));
    site
}

fn submit(site: &mut Site, serial: usize, event: &Event) {
    let Event::Submit {
        user,
        kind,
        gpus,
        gang,
    } = *event
    else {
        return;
    };
    for index in 0..gang {
        let name = format!("p{serial}-{index}");
        let pod = match kind {
            0 => guest(&name, gpus)
                .terms(json!([{"matchExpressions": [one_of(HOSTNAME, &["a", "b", "c"])]}])),
            6 => borrower(&name, gpus).terms(
                json!([{"matchExpressions": [one_of(HOSTNAME, &["a", "b", "c", "other"])]}]),
            ),
            1 => owner(&name, gpus).tier("low"),
            2 | 3 => owner(&name, gpus).label("kubecondo.io/affinity", "overflow"),
            _ => owner(&name, gpus),
        };
        site.submit_as(
            ["ada", "bo", "cy"][user],
            &pod.gang(&format!("p{serial}"), gang),
        );
    }
}

fn gpus_on(site: &Site, node: &str) -> usize {
    site.world
        .pods
        .on(&node.into())
        .map(|pod| pod.spec.requests.get(NVIDIA_GPU).as_count())
        .sum()
}

fn running(site: &Site) -> Vec<String> {
    let bound = site.world.pods.all().filter(|pod| pod.node.is_some());
    bound
        .map(|pod| pod.key.name.to_string())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// A round, and what has to hold after each.
fn checked_round(site: &mut Site) -> bool {
    let is_busy = site.round();
    for node in ["a", "b", "c", "other"] {
        assert!(
            gpus_on(site, node) <= 4,
            "room on {node} was promised twice"
        );
    }
    let overflowed = u32::try_from(gpus_on(site, "shared")).unwrap();
    assert!(
        overflowed + remainder(site).unwrap_or(QUOTA) <= QUOTA,
        "the quota could be passed"
    );
    let mut gangs = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in site.world.pods.all().filter(|pod| pod.spec.gang.is_some()) {
        gangs
            .entry(pod.labels.get("kubecondo.io/gang"))
            .or_default()
            .insert(
                pod.node
                    .as_ref()
                    .map(|node| (node == "shared", node == "other")),
            );
    }
    assert!(
        gangs.values().all(|places| places.len() == 1),
        "a gang is split: {gangs:?}"
    );
    is_busy
}

fn play(site: &mut Site, events: &[Event]) {
    for (serial, event) in events.iter().enumerate() {
        submit(site, serial, event);
        match event {
            Event::End(index) => {
                let names = running(site);
                names
                    .get(index % names.len().max(1))
                    .into_iter()
                    .for_each(|name| site.end(name));
            }
            Event::Restart => site.memory = QueueMemory::default(),
            Event::Round => drop(checked_round(site)),
            Event::Submit { .. } => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_room_is_promised_twice_gangs_are_whole_the_quota_holds_and_everybody_starts(events in events()) {
        let mut site = site();
        play(&mut site, &events);
        for _ in 0..400 {
            site.pass(10);
            while checked_round(&mut site) {}
            let Some(name) = running(&site).pop() else { break };
            site.end(&name);
        }
        prop_assert_eq!(site.world.pods.all().count(), 0, "{:?}", site.plan.lines);
    }

    #[test]
    fn whoever_pods_leave_for_is_released(events in events()) {
        let (mut site, mut served) = (site(), BTreeSet::new());
        play(&mut site, &events);
        loop {
            let rooms = ["a", "b", "c"].map(|node| site.world.rooms_on(node).to_vec()).concat();
            served.extend(rooms.into_iter().filter(|room| !room.leaving.is_empty()).map(|room| room.owner.name.to_string()));
            site.memory = QueueMemory::default();
            site.memory.succeeded.extend(site.plan.uncounted.iter().map(|gang| (gang.clone(), 0)));
            if !checked_round(&mut site) {
                break;
            }
        }
        prop_assert!(served.iter().all(|name| site.started.contains(name)), "{served:?} {:?}", site.started);
    }

    #[test]
    fn the_first_in_line_starts_although_small_pods_never_stop_coming(events in events(), gang in 1..=3_usize) {
        let mut site = site();
        play(&mut site, &events);
        submit(&mut site, 999, &Event::Submit { user: 0, kind: 4, gpus: 4, gang });
        let starts = (0..600).any(|serial| {
            let waiting = site.world.pods.pending().filter(|pod| pod.key.name.starts_with("small")).count();
            if waiting < 3 {
                site.submit_as(["bo", "cy"][serial % 2], &owner(&format!("small-{serial}"), 1));
            }
            site.pass(60);
            while checked_round(&mut site) {}
            let has_started = site.node_of("p999-0").is_some();
            if let Some(oldest) = running(&site).into_iter().min_by_key(|name| site.named(name).bound) {
                site.end(&oldest);
            }
            has_started
        });
        prop_assert!(starts);
    }
}
