//! Histories whose outcome can be worked out by hand, and what holds for any.

use kube_condo::replay::{Group, History, Job, Options, Outcome, Policy, play};
use proptest::prelude::*;

use crate::fixture::seeded;

const HOUR: u32 = 3600;

/// Each group has so many nodes of 8 GPUs. A job is its group, submission, duration and GPUs.
fn history(nodes: &[usize], jobs: &[(usize, u32, u32, u32)]) -> History {
    let group = |(index, count): (usize, &usize)| Group {
        name: index.to_string(),
        nodes: vec![8; *count],
    };
    let job = |&(group, submit, duration, gpus): &(_, u32, _, _)| Job {
        group,
        user: 0,
        submit: submit.into(),
        duration,
        gpus,
        time_limit: None,
    };
    History {
        groups: nodes.iter().enumerate().map(group).collect(),
        jobs: jobs.iter().map(job).collect(),
    }
}

fn outcome(history: &History, policy: Policy) -> Outcome {
    play(history, policy, Options::default(), |_| ()).unwrap()
}

/// Each group's mean delay, in whole seconds.
fn delays(outcome: &Outcome) -> Vec<String> {
    let means = outcome.groups.iter().map(|one| one.delays.mean_delay_hours);
    means
        .map(|mean| mean.map_or("-".to_owned(), |hours| format!("{:.0}", hours * 3600.0)))
        .collect()
}

#[test]
fn a_job_waits_at_home_unless_it_borrows() {
    let two = history(&[1, 1], &[(0, 0, HOUR, 8), (0, 0, HOUR, 8)]);
    let [alone, lend, borrow] = Policy::ALL.map(|policy| outcome(&two, policy));
    assert_eq!(
        [&alone, &lend, &borrow].map(delays),
        [["1800", "-"], ["1800", "-"], ["0", "-"]]
    );
    assert_eq!(alone.owners.p99_delay_hours, Some(1.0));
    assert_eq!(format!("{} {}", alone.gpus_busy, borrow.gpus_busy), "0.5 1");
}

#[test]
fn a_displaced_guest_starts_again_or_loses_five_minutes_and_the_owner_does_not_wait() {
    let history = history(&[1, 0], &[(1, 0, 2 * HOUR, 8), (0, HOUR, HOUR, 8)]);
    assert_eq!(outcome(&history, Policy::Alone).guests.unfinished, 1);
    let afresh = outcome(&history, Policy::Lend);
    assert_eq!(delays(&afresh), ["0", "7200"]);
    assert_eq!(format!("{:.3}", afresh.work_lost), "0.333");
    let options = Options {
        checkpoints: true,
        ..Options::default()
    };
    let resumed = play(&history, Policy::Lend, options, |_| ()).unwrap();
    assert_eq!(delays(&resumed), ["0", "3900"]);
    assert_eq!(format!("{:.3}", resumed.work_lost), "0.040");
}

#[test]
fn a_gang_starts_and_leaves_whole() {
    let history = history(&[2, 0], &[(1, 0, 2 * HOUR, 12), (0, HOUR, HOUR, 1)]);
    assert_eq!(delays(&outcome(&history, Policy::Lend)), ["0", "7200"]);
}

#[test]
fn a_job_too_large_for_its_lab_runs_only_by_borrowing_and_one_too_large_for_all_blocks_nothing() {
    let jobs = [
        (0, 0, HOUR, 4000),
        (0, 0, HOUR, 24),
        (0, 0, HOUR, 16),
        (0, 1, HOUR, 8),
    ];
    let history = history(&[1, 2], &jobs);
    let outcomes = Policy::ALL.map(|policy| outcome(&history, policy));
    assert_eq!(
        outcomes.each_ref().map(|one| one.owners.unfinished),
        [3, 3, 2]
    );
    assert!(outcomes.iter().all(|one| delays(one) == ["0", "-"]));
}

#[test]
fn a_labmate_passes_a_flood() {
    let mut jobs = vec![(0, 0, HOUR, 8); 10];
    jobs.push((0, 60, HOUR, 4));
    let mut history = history(&[1], &jobs);
    history.jobs[10].user = 1;
    let labmate = outcome(&history, Policy::Alone).sizes[0].delays;
    assert_eq!(labmate.mean_delay_hours, Some(59.0 / 60.0));
}

#[test]
fn a_large_job_gets_its_hold_and_a_short_one_with_a_limit_fills_in() {
    // Two-hour jobs overlap, so that the node is never empty of itself.
    let mut jobs: Vec<_> = (0..20).map(|hour| (0, hour * HOUR, 2 * HOUR, 1)).collect();
    jobs.insert(1, (0, 1, HOUR, 8));
    jobs.insert(6, (0, 5 * HOUR, HOUR / 2, 2));
    let mut history = history(&[1], &jobs);
    for job in &mut history.jobs {
        job.time_limit = Some(job.duration);
    }
    let sizes = outcome(&history, Policy::Alone).sizes;
    assert_eq!(sizes[1].delays.mean_delay_hours, Some(0.0));
    assert_eq!(
        sizes[2].delays.mean_delay_hours,
        Some((6.0 * 3600.0 - 1.0) / 3600.0)
    );
}

#[test]
fn a_lab_that_has_offered_displaces_a_hog_after_its_notice() {
    let later = 31 * 24 * HOUR;
    let mut jobs = vec![(2, 0, 1, 1)];
    jobs.extend([(1, later, 9 * HOUR, 8)]);
    jobs.extend([(2, later, 9 * HOUR, 1); 8]);
    jobs.push((1, later + HOUR, HOUR, 4));
    let borrow = outcome(&history(&[1, 1, 0], &jobs), Policy::Borrow);
    let seconds = borrow.sizes[0].delays.mean_delay_hours.unwrap() * 3600.0;
    assert!((300.0..305.0).contains(&seconds), "{seconds}");
}

fn any_history() -> impl Strategy<Value = History> {
    let job = (
        0..3_usize,
        0..40_u32,
        1..30_u32,
        prop::sample::select(&[1, 1, 1, 2, 8, 16][..]),
        0..2_u32,
    );
    prop::collection::vec(job, 1..70).prop_map(|mut jobs| {
        jobs.sort_by_key(|job| job.1);
        let plain = (jobs.iter())
            .map(|&(group, at, length, gpus, _)| (group, at * 600, length * 601, gpus));
        let mut history = history(&[2, 2, 0], &plain.collect::<Vec<_>>());
        for (job, (.., user)) in history.jobs.iter_mut().zip(jobs) {
            job.user = user;
        }
        history
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_job_ends_and_hiding_the_backlog_changes_nothing(history in any_history()) {
        let outcomes = Policy::ALL.map(|policy| outcome(&history, policy));
        for one in &outcomes {
            let options = Options { shown: usize::MAX, ..Options::default() };
            prop_assert_eq!(one, &play(&history, one.name, options, |_| ()).unwrap());
            prop_assert_eq!(one.owners.unfinished, 0);
            prop_assert!(one.name == Policy::Alone || one.guests.unfinished == 0);
            prop_assert!((0.0..=1.0).contains(&one.gpus_busy) && (0.0..1.0).contains(&one.work_lost));
        }
    }
}
