//! Runs the queue's rounds, and carries out their steps.

mod gangs;
pub mod lines;
mod quotas;

use std::{sync::Arc, time::Instant};

use futures::future::join_all;
use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::{debug, warn};

use super::{Context, Outcome, in_millis, rooms, work_queue::Lane};
use crate::{
    cluster::{Error, Result, release::WIDTH},
    index::{Delta, Kind},
    model::{Manifest, Pod},
    policy::{
        Update, World,
        queue::{Member, PastUse, QueueMemory, QueuePlan, Start, is_charged, plan_queue},
    },
};

const RETRY_MILLIS: u64 = 1000;
/// While nobody waits, changes within this time share one round.
const IDLE_MILLIS: u64 = 200;

#[derive(Default)]
pub struct State {
    memory: Mutex<QueueMemory>,
    past: Mutex<PastUse>,
    pace: Mutex<Pace>,
    /// When the waiting gangs' finished pods are next counted.
    recount: Mutex<Timestamp>,
    lines: lines::State,
    /// What owns the remainder quotas.
    installation: tokio::sync::Mutex<Option<serde_json::Value>>,
}

#[derive(Default)]
struct Pace {
    /// Whether the last round found nothing to watch over.
    is_idle: bool,
    /// Planning takes at most half of one core.
    not_before: Timestamp,
}

/// Asks for a round, unless the change could only matter to pods that wait, and none does.
fn push(cx: &Context, matters_when_idle: bool) {
    let mut pace = cx.queue.pace.lock();
    pace.is_idle &= !matters_when_idle;
    if !pace.is_idle {
        cx.rounds.push_at((), pace.not_before);
    }
}

pub fn pod_changed(cx: &Context, world: &World, old: Option<&Pod>, new: Option<&Pod>) {
    if let Some(gone) = old.filter(|old| new.is_none_or(|new| new.uid != old.uid))
        && cx
            .queue
            .past
            .lock()
            .note_end(world, gone, Timestamp::now())
            .is_some()
    {
        lines::push_use(cx);
    }
    push(
        cx,
        new.is_some_and(|pod| pod.is_queued() || is_charged(world, pod)),
    );
}

/// For any change but one to a pod.
pub fn world_changed(cx: &Context, world: &World, update: &Update) {
    use Delta::{DaemonSet, Quota, Rule, RuleStatus, Settings, Steering};
    if matches!(update.delta, Rule { .. }) && lines::has_reports(cx) {
        lines::push_use(cx);
    }
    if matches!(update.delta, RuleStatus(_) | DaemonSet(_) | Steering) {
        return;
    }
    // A node that changes hands can leave pods to be charged, or rooms to be dropped.
    let may_charge = !update.nodes.is_empty() && !world.quotas.is_empty();
    if may_charge || matches!(update.delta, Settings | Quota { is_edit: true }) {
        cx.rounds.push_at((), in_millis(IDLE_MILLIS));
    }
    push(cx, false);
}

pub async fn reconcile(cx: Arc<Context>, (): ()) -> Outcome {
    let kinds = [
        Kind::POD,
        Kind::NODE,
        Kind::POOL,
        Kind::GRANT,
        Kind::CLAIM,
        Kind::SLICE,
        Kind::QUOTA,
    ];
    cx.metrics.queues.lock().note_work(Timestamp::now());
    if !kinds.into_iter().all(|kind| cx.cache.is_synced(kind)) {
        return Ok(Some(in_millis(RETRY_MILLIS)));
    }
    // Whatever changes from here on asks for another round.
    cx.queue.pace.lock().is_idle = false;
    lines::restore(&cx).await?;
    let (mut plan, version) = cx
        .on_copy(|cx, world| (plan(cx, world), world.version()))
        .await;
    for (node, (holder, planned)) in std::mem::take(&mut plan.rooms) {
        rooms::set(&cx, &holder, node, planned, true);
    }
    let turns = Semaphore::new(WIDTH);
    let starts = join_all(plan.starts.iter().map(|start| release(&cx, &turns, start)));
    let (_, withdrawn, kept, counted) = tokio::join!(
        starts,
        withdraw(&cx, &plan),
        quotas::write(&cx, &plan.quotas),
        gangs::count(&cx, &plan.uncounted)
    );
    let outcome = withdrawn.and(kept).and(counted);
    if outcome.is_ok()
        && !plan.awaits_quota
        && !cx.queue.memory.lock().has_failures(Timestamp::now())
    {
        cx.metrics.queues.lock().note_progress();
    }
    let is_unchanged = cx.cache.read().version() == version;
    cx.queue.pace.lock().is_idle = !plan.is_active && is_unchanged;
    if !plan.is_active && !is_unchanged {
        // Not every change asks for a round, and only one that saw it all can let the queue rest.
        cx.rounds.push_at((), in_millis(IDLE_MILLIS));
    }
    lines::push(&cx, plan.lines);
    outcome.map(|recount| recount.into_iter().chain(plan.wake).min())
}

fn plan(cx: &Context, world: &World) -> QueuePlan {
    let (began, past) = (Instant::now(), cx.queue.past.lock().clone());
    let plan = plan_queue(world, &past, &mut cx.queue.memory.lock(), Timestamp::now());
    cx.queue.pace.lock().not_before = Timestamp::now() + began.elapsed();
    cx.metrics
        .queues
        .lock()
        .note_round(&plan.lines, began.elapsed());
    for (node, room) in &plan.new_rooms {
        if let Some(holder) = world.assignment(node).holder() {
            rooms::tell(cx, world, &holder, node, room);
        }
    }
    plan
}

/// No pod of a gang loses its gate until all have their nomination.
async fn release(cx: &Context, turns: &Semaphore, start: &Start) {
    let _turn = turns.acquire().await;
    match gangs::missing_claim(cx, start).await {
        Ok(None) => {}
        Ok(Some(claim)) => {
            for member in &start.members {
                let mut memory = cx.queue.memory.lock();
                memory.note_missing_claim(&member.uid, &claim.name, Timestamp::now());
            }
            return cx.rounds.push((), Lane::Normal);
        }
        Err(error) => return put_all_back(cx, start, &start.members[0], &error),
    }
    let mut pods = Vec::new();
    for few in start.members.chunks(WIDTH) {
        let nominated = join_all(few.iter().map(|member| cx.client.nominate(member))).await;
        for (member, outcome) in few.iter().zip(nominated) {
            match outcome {
                Ok(pod) => pods.push((member, pod)),
                Err(error) => return put_all_back(cx, start, member, &error),
            }
        }
    }
    for few in pods.chunks(WIDTH) {
        join_all(
            few.iter()
                .map(|(member, pod)| ungate(cx, start, member, pod)),
        )
        .await;
    }
}

async fn ungate(cx: &Context, start: &Start, member: &Member, pod: &Manifest) {
    if let Err(error) = cx.client.ungate(member, pod).await {
        tell_of_failure(cx, member, &error);
        return put_back(cx, member, &error);
    }
    debug!(pod = %member.pod, node = member.node().map(|node| &**node), "released");
    let wait = Timestamp::now().duration_since(member.since);
    cx.metrics.queues.lock().note_wait(&start.line, wait);
}

/// Takes back the nominations that would keep room for nothing.
async fn withdraw(cx: &Context, plan: &QueuePlan) -> Result<()> {
    let mut outcomes = Vec::new();
    for few in plan.withdrawals.chunks(WIDTH) {
        outcomes.extend(
            join_all(
                few.iter()
                    .map(|(pod, uid)| cx.client.withdraw_release(pod, uid)),
            )
            .await,
        );
    }
    for few in plan.lapses.chunks(WIDTH) {
        let written = join_all(few.iter().map(|member| cx.client.nominate(member))).await;
        outcomes.extend(written.into_iter().map(|outcome| outcome.map(drop)));
    }
    outcomes
        .into_iter()
        .filter(|outcome| !outcome.as_ref().is_err_and(Error::is_outdated))
        .collect()
}

/// Whether the same write would most likely fail again.
fn is_refusal(error: &Error) -> bool {
    let refusals = [
        StatusCode::BAD_REQUEST,
        StatusCode::FORBIDDEN,
        StatusCode::UNPROCESSABLE_ENTITY,
    ];
    error.is_too_large() || refusals.into_iter().any(|status| error.is(status))
}

fn put_all_back(cx: &Context, start: &Start, failed: &Member, error: &Error) {
    tell_of_failure(cx, failed, error);
    for member in &start.members {
        put_back(cx, member, error);
    }
}

fn put_back(cx: &Context, member: &Member, error: &Error) {
    cx.queue
        .memory
        .lock()
        .note_failure(&member.uid, is_refusal(error), Timestamp::now());
    cx.rounds.push((), Lane::Normal);
}

fn tell_of_failure(cx: &Context, member: &Member, error: &Error) {
    if !error.is_outdated() {
        warn!(%error, "trying again");
    }
    let pod = cx.cache.read().pods.get(&member.pod).cloned();
    if let Some(pod) = pod.filter(|_| is_refusal(error)) {
        let message = format!(
            "It is this pod's turn, but the API server refuses to release it: {}",
            error.reason()
        );
        cx.events.warn(&*pod, "ReleaseFailed", message);
    }
}
