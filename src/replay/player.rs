//! Jumps from one event to the next, and carries out what the operator decides there.

use std::{cmp::Reverse, collections::BinaryHeap};

use ahash::HashMap;
use itertools::{Itertools, chain};
use jiff::{SignedDuration, Timestamp};

use super::{
    History, Options, Outcome, Policy,
    backlog::{Backlog, Likeness, likeness},
    offers::Offers,
    outcome::Tally,
    stage::{Stage, job_of},
};
use crate::{
    index::Kind,
    model::{Disruption, Invalid, Name, ObjectKey},
    policy::{
        Step, after, plan_pod,
        queue::{PastUse, QueueMemory, QueuePlan, Start, Wait, plan_queue},
    },
};

/// Any midnight will do.
const START: Timestamp = Timestamp::constant(1_000 * 86_400, 0);
const SINCE_CHECKPOINT: i64 = 300;
/// Rounds take time, as on a cluster. Otherwise plans that undo one another would stop the clock for good.
const ROUNDS_A_SECOND: u32 = 100;

/// A job that has pods.
struct Attempt {
    pods: Vec<ObjectKey>,
    gpus_each: u32,
    /// The seconds of work that it has yet to do.
    left: i64,
    is_first: bool,
    run: Option<Run>,
}

#[derive(Clone, Copy)]
struct Run {
    since: i64,
    is_guest: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// The job's run ends, unless it has been cut short.
    End(usize),
    /// A notice has run out.
    Deadline(ObjectKey),
}

struct Player<'a> {
    history: &'a History,
    options: Options,
    stage: Stage<'a>,
    backlog: Backlog,
    offers: Offers,
    past: PastUse,
    memory: QueueMemory,
    attempts: HashMap<usize, Attempt>,
    events: BinaryHeap<Reverse<(i64, Event)>>,
    /// When the planner wants its next round.
    wake: Option<i64>,
    tally: Tally<'a>,
    /// The seconds since the first submission.
    clock: i64,
    /// How many rounds this second has had.
    rounds: u32,
}

fn time_of(clock: i64) -> Timestamp {
    after(START, SignedDuration::from_secs(clock))
}

/// Rounded up.
fn clock_of(time: Timestamp) -> i64 {
    time.as_second() + i64::from(time.subsec_nanosecond() > 0) - START.as_second()
}

/// `progress` is told how many more jobs have ended.
pub fn play(
    history: &History,
    policy: Policy,
    options: Options,
    progress: impl Fn(u64),
) -> Result<Outcome, Invalid> {
    let stage = Stage::new(history, policy, START)?;
    let mut player = Player {
        history,
        options,
        offers: Offers::new(
            history,
            stage.world.rules.settings.earned_spot.clone(),
            START,
        ),
        stage,
        backlog: Backlog::default(),
        past: PastUse::default(),
        memory: QueueMemory::default(),
        attempts: HashMap::default(),
        events: BinaryHeap::new(),
        wake: None,
        tally: Tally::new(history),
        clock: 0,
        rounds: 0,
    };
    let mut arrivals = history.jobs.iter().enumerate().peekable();
    while let Some(clock) = chain!(
        arrivals.peek().map(|(_, job)| job.submit),
        player.events.peek().map(|Reverse((time, _))| *time),
        player.wake
    )
    .min()
    {
        progress(player.advance(clock));
        while let Some((number, job)) = arrivals.next_if(|(_, job)| job.submit <= clock) {
            player.backlog.push(likeness(job), number);
            player.reveal(likeness(job), options.shown);
        }
        player.round()?;
    }
    Ok(player.tally.finish(policy))
}

impl Player<'_> {
    fn now(&self) -> Timestamp {
        time_of(self.clock)
    }

    /// Returns how many jobs have ended.
    fn advance(&mut self, clock: i64) -> u64 {
        self.rounds = if clock == self.clock {
            self.rounds + 1
        } else {
            1
        };
        self.clock = clock;
        let (now, before) = (self.now(), self.attempts.len());
        if let Some(earnings) = self.offers.advance(now) {
            self.stage.world.put(earnings, now);
        }
        while (self.events.peek()).is_some_and(|Reverse((time, _))| *time <= clock)
            && let Some(Reverse((_, event))) = self.events.pop()
        {
            match event {
                Event::End(number) => self.end(number),
                Event::Deadline(pod) => drop(self.review(&pod)),
            }
        }
        before.saturating_sub(self.attempts.len()) as u64
    }

    fn reveal(&mut self, likeness: Likeness, count: usize) {
        while let jobs @ [_, ..] = &*self.backlog.reveal(likeness, count) {
            for &number in jobs {
                let job = &self.history.jobs[number];
                if !self.create(number, job.duration.into(), true) {
                    self.backlog.leave(likeness);
                }
            }
        }
    }

    /// Returns whether the job could run at all.
    fn create(&mut self, number: usize, left: i64, is_first: bool) -> bool {
        let submit = self.history.jobs[number].submit;
        let created = time_of(if is_first { submit } else { self.clock });
        let (pods, gpus_each) = self.stage.create(number, created);
        let could_run = !pods.is_empty();
        let attempt = Attempt {
            pods,
            gpus_each,
            left,
            is_first,
            run: None,
        };
        self.attempts.extend(could_run.then_some((number, attempt)));
        could_run
    }

    /// A plan in which no hidden job would have had a part.
    fn plan(&mut self) -> QueuePlan {
        loop {
            let (world, now) = (&self.stage.world, time_of(self.clock));
            let plan = plan_queue(world, &self.past, &mut self.memory, now);
            self.memory.forget_releases();
            let starting = plan.starts.iter().map(|start| &start.members[0].pod);
            let making_room = (plan.lines.values().flatten())
                .filter(|entry| matches!(entry.wait, Wait::MakingRoom(_)))
                .map(|entry| &entry.pods[0]);
            let mut served: Vec<_> = chain(starting, making_room)
                .map(job_of)
                .filter(|number| self.attempts[number].is_first)
                .map(|number| likeness(&self.history.jobs[number]))
                .collect();
            served.sort_unstable();
            let dry = (served.into_iter().dedup_with_count())
                .filter(|(count, likeness)| self.backlog.ran_dry(*likeness, *count))
                .collect_vec();
            if dry.is_empty() {
                return plan;
            }
            for (count, likeness) in dry {
                self.reveal(likeness, count * 3);
            }
        }
    }

    fn round(&mut self) -> Result<(), Invalid> {
        self.wake = None;
        let world = &self.stage.world;
        if world.pods.pending().next().is_none() && world.nodes_with_rooms().next().is_none() {
            return Ok(());
        }
        let (plan, now) = (self.plan(), self.now());
        let (mut wake, mut is_changed) = (plan.wake, !plan.rooms.is_empty());
        for start in &plan.starts {
            is_changed |= !self.start(start);
        }
        let hopeless = (plan.lines.values().flatten())
            .filter(|entry| matches!(entry.wait, Wait::NeverFits | Wait::FitsNowhere));
        for number in hopeless.map(|entry| job_of(&entry.pods[0])).collect_vec() {
            self.give_up(number);
            is_changed = true;
        }
        for (node, (holder, rooms)) in plan.rooms {
            self.stage
                .world
                .set_rooms(&holder, node.clone(), rooms, true);
            self.stage.mark(&node, now)?;
            self.review_node(&node);
        }
        // A round follows each change. Of a start, only how long that guest has run can change a plan.
        let world = &self.stage.world;
        if is_changed {
            wake = Some(now);
        } else if !plan.starts.is_empty() && world.pods.pending().next().is_some() {
            let least = world.rules.settings.earned_spot.min_run_seconds;
            wake = chain(wake, [after(now, SignedDuration::from_secs(least.into()))]).min();
        }
        let soonest = self.clock + i64::from(self.rounds >= ROUNDS_A_SECOND);
        self.wake = wake.map(|time| clock_of(time).max(soonest));
        Ok(())
    }

    /// Returns whether the planner had a node for each of its pods.
    fn start(&mut self, start: &Start) -> bool {
        let (number, now) = (job_of(&start.members[0].pod), self.now());
        let nodes = start.members.iter().map(|member| member.node());
        let Some(nodes) = nodes.collect::<Option<Vec<_>>>() else {
            self.give_up(number);
            return false;
        };
        for (member, node) in start.members.iter().zip(&nodes) {
            self.stage.edit(&member.pod, now, |pod| {
                (pod.node, pod.scheduling) = (Some((*node).clone()), None);
                (pod.bound, pod.has_binding_time) = (now, true);
            });
        }
        let group = self.history.jobs[number].group;
        let is_guest = self.stage.owner_of(nodes[0]) != group;
        if let Some(attempt) = self.attempts.get_mut(&number) {
            attempt.run = Some(Run {
                since: self.clock,
                is_guest,
            });
            for _ in nodes.iter().filter(|_| !is_guest) {
                self.offers.take(group, attempt.gpus_each);
            }
            (self.events).push(Reverse((self.clock + attempt.left, Event::End(number))));
            if attempt.is_first {
                self.leave_backlog(number);
            }
        }
        true
    }

    fn leave_backlog(&mut self, number: usize) {
        let likeness = likeness(&self.history.jobs[number]);
        self.backlog.leave(likeness);
        self.reveal(likeness, self.options.shown);
    }

    /// For a job that the nodes open to it could never hold.
    fn give_up(&mut self, number: usize) {
        if self.close(number).is_some_and(|attempt| attempt.is_first) {
            self.leave_backlog(number);
        }
    }

    fn end(&mut self, number: usize) {
        let is_due = |attempt: &Attempt| {
            (attempt.run).is_some_and(|run| run.since + attempt.left == self.clock)
        };
        if self.attempts.get(&number).is_some_and(is_due) {
            self.close(number);
            self.tally.note_end(number, self.clock);
        }
    }

    /// Removes a job's pods, and counts what they have had.
    fn close(&mut self, number: usize) -> Option<Attempt> {
        let (attempt, now) = (self.attempts.remove(&number)?, self.now());
        let (job, world) = (&self.history.jobs[number], &mut self.stage.world);
        for key in &attempt.pods {
            if let Some(pod) = world.pods.get(key) {
                self.past.note_end(world, pod, now);
            }
            world.apply(Kind::POD.removal(key.clone()), now);
            if attempt.run.is_some_and(|run| !run.is_guest) {
                self.offers.give_back(job.group, attempt.gpus_each);
            }
        }
        if let Some(Run { since, is_guest }) = attempt.run {
            self.tally.note_run(job, since..self.clock, is_guest);
        }
        Some(attempt)
    }

    fn review_node(&mut self, node: &Name) {
        let world = &self.stage.world;
        let is_chosen = |uid| (world.rooms_on(node).iter()).any(|room| room.leaving.contains(uid));
        let pods = (world.pods.on(node)).filter(|pod| pod.notice.is_some() || is_chosen(&pod.uid));
        for pod in pods.map(|pod| pod.key.clone()).collect_vec() {
            self.review(&pod);
        }
    }

    /// Takes the eviction clock's steps for one pod. Returns `None` if the pod has gone.
    fn review(&mut self, key: &ObjectKey) -> Option<()> {
        let now = self.now();
        loop {
            let world = &self.stage.world;
            let plan = plan_pod(world, world.pods.get(key)?, None, now);
            let notice = match plan.step {
                Some(Step::Announce(notice)) => Some(notice),
                Some(Step::Withdraw) => None,
                Some(Step::Remove(_)) => return self.displace(job_of(key)),
                _ => {
                    let event = |time| Reverse((clock_of(time), Event::Deadline(key.clone())));
                    self.events.extend(plan.wake.map(event));
                    return Some(());
                }
            };
            self.stage.edit(key, now, |pod| {
                pod.shown_deadline = (notice.as_ref()).map(|one| one.deadline.to_string().into());
                pod.notice = notice.map(Box::new);
            });
        }
    }

    /// A gang leaves whole, and its Job makes new pods at once.
    fn displace(&mut self, number: usize) -> Option<()> {
        let now = self.now();
        for key in &self.attempts.get(&number)?.pods {
            (self.stage).edit(key, now, |pod| pod.disruption = Some(Disruption::Other));
        }
        let attempt = self.close(number)?;
        let ran = self.clock - attempt.run?.since;
        let lost = if self.options.checkpoints {
            ran.min(SINCE_CHECKPOINT)
        } else {
            ran
        };
        self.tally.note_loss(&self.history.jobs[number], lost);
        self.create(number, attempt.left - ran + lost, false);
        None
    }
}
