//! The board's copy of what the operator publishes. Pages are made from it, so that readers cost the
//! API server nothing.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::bail;
use futures::StreamExt;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use kube_runtime::watcher::Event;
use parking_lot::{Mutex, MutexGuard};
use serde::de::IgnoredAny;

use super::rights::{Audience, Rights};
use crate::{
    api::{CapacityReport, CapacityReportSpec, QueueReport, QueueReportSpec, keys::MONTH_LABEL},
    cluster::{
        self, Client, NAME, Raw, Target,
        resource::{LEASES, POOLS, QUEUE_REPORTS, USAGE_REPORTS},
    },
    model::{Earnings, Month, ObjectKey, Pool, Rule, Schedule, text},
    view::{
        freshness::{NoLeader, lack_of_leader},
        ledger::MonthDigest,
        overview::PoolView,
    },
};

const HEARTBEAT: Duration = Duration::from_secs(2);
const RIGHTS_INTERVAL: Duration = Duration::from_secs(5);
/// How long a month of the ledger is kept before it is read again.
const LEDGER_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
/// This month is read ahead only while somebody has lately looked at the board.
const ATTENTION: SignedDuration = SignedDuration::from_mins(10);

pub struct Site {
    client: Client,
    home: String,
    pub audience: Audience,

    state: Mutex<State>,
    months: Mutex<HashMap<Month, (Timestamp, Arc<MonthDigest>)>>,
    /// Months are read one at a time.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct State {
    pub pools: BTreeMap<ObjectKey, Arc<PoolEntry>>,
    pub capacity: Option<Arc<CapacityReportSpec>>,
    pub queues: BTreeMap<ObjectKey, Arc<QueueReportSpec>>,
    pub rights: Rights,
    /// The last answer of the API server before its present silence.
    pub lost_since: Option<Timestamp>,
    pub no_leader: Option<NoLeader>,
    /// For the pools, the capacity and the queues: whether the watch has caught up.
    pub is_current: [bool; 3],
    pub last_visit: Timestamp,
}

pub struct PoolEntry {
    pub view: PoolView,
    pub schedule: Schedule,
    pub group: String,
    /// The members that belong to its group.
    pub namespaces: Vec<String>,
}

impl Site {
    pub async fn open(client: Client, home: &str, audience: Audience) -> anyhow::Result<Self> {
        let rights = audience.rights(&client).await?;
        let Some(pools) = audience.target(POOLS, rights.pools) else {
            bail!(
                "you may see no pools{}; name your own namespace with -n, or ask an admin for the viewer role (the chart value viewer.enabled)",
                text::behind(" in namespace ", audience.namespace())
            );
        };
        match client.cached().list::<IgnoredAny>(pools).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => {
                bail!("Condo is not installed in this cluster")
            }
            listed => drop(listed?),
        }
        Ok(Self {
            client,
            home: home.to_owned(),
            audience,
            state: Mutex::new(State {
                rights,
                last_visit: Timestamp::now(),
                ..State::default()
            }),
            months: Mutex::default(),
            reading: tokio::sync::Mutex::default(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Runs for ever.
    pub async fn follow(&self) {
        let as_allowed = async {
            loop {
                let old = self.state().rights;
                let rights = tokio::select! {
                    () = self.follow_with(old) => continue,
                    rights = self.other_rights(old) => rights,
                };
                // A watch that is open outlives the right to it, and so would its copy.
                self.months.lock().clear();
                let mut state = self.state();
                *state = State {
                    rights,
                    last_visit: state.last_visit,
                    ..State::default()
                };
            }
        };
        tokio::join!(as_allowed, self.listen_for_silence());
    }

    async fn other_rights(&self, old: Rights) -> Rights {
        loop {
            tokio::time::sleep(RIGHTS_INTERVAL).await;
            match self.audience.rights(&self.client).await {
                Ok(new) if new != old => return new,
                _ => {}
            }
        }
    }

    async fn follow_with(&self, rights: Rights) {
        let (audience, mut copy) = (&self.audience, BTreeMap::new());
        let pools = self.mirror(
            0,
            audience.target(POOLS, rights.pools),
            decode_pool,
            |state, edit| {
                edit(&mut state.pools);
            },
        );
        let decode = |raw: &Raw| {
            Some(
                serde_json::from_str::<CapacityReport>(raw.json())
                    .ok()?
                    .spec,
            )
        };
        let capacity = self.mirror(
            1,
            rights.is_viewer.then_some(Earnings::TARGET),
            decode,
            |state, edit| {
                edit(&mut copy);
                state.capacity = copy.values().next().cloned();
            },
        );
        let decode = |raw: &Raw| Some(serde_json::from_str::<QueueReport>(raw.json()).ok()?.spec);
        let queues = self.mirror(
            2,
            audience.target(QUEUE_REPORTS, rights.queues),
            decode,
            |state, edit| {
                edit(&mut state.queues);
            },
        );
        tokio::join!(pools, capacity, queues, self.read_ahead(rights));
    }

    /// `apply` is given the state, and a change to make to the watched objects in it.
    async fn mirror<T>(
        &self,
        index: usize,
        target: Option<Target<'_>>,
        decode: impl Fn(&Raw) -> Option<T>,
        mut apply: impl FnMut(&mut State, &mut dyn FnMut(&mut BTreeMap<ObjectKey, Arc<T>>)),
    ) {
        let Some(target) = target else {
            self.state().is_current[index] = true;
            return;
        };
        let (mut events, mut listed) = (self.client.watch(target), BTreeMap::new());
        while let Some(event) = events.next().await {
            let entry = |raw: &Raw| Some((raw.key(), Arc::new(decode(raw)?)));
            match event {
                Some(Event::Init) => listed.clear(),
                Some(Event::InitApply(raw)) => listed.extend(entry(&raw)),
                Some(Event::InitDone) => {
                    let mut state = self.state();
                    state.is_current[index] = true;
                    apply(&mut state, &mut |all| *all = std::mem::take(&mut listed));
                }
                Some(Event::Apply(raw)) => {
                    let mut entry = entry(&raw);
                    apply(&mut self.state(), &mut |all| all.extend(entry.take()));
                }
                Some(Event::Delete(raw)) => {
                    apply(&mut self.state(), &mut |all| drop(all.remove(&raw.key())));
                }
                // A watch that resumes says nothing until the next change, so only a new list can show that all is well.
                None => {
                    self.state().is_current[index] = false;
                    tokio::time::sleep(HEARTBEAT).await;
                    events = self.client.watch(target);
                }
            }
        }
    }

    /// A watch can be silent for a minute after its server has gone. Even a refusal shows that it is there.
    async fn listen_for_silence(&self) {
        let (client, mut answered) = (self.client.with_deadline(HEARTBEAT * 2), Timestamp::now());
        loop {
            let lease = client.get(LEASES.at(&self.home, NAME)).await;
            let is_lost = matches!(&lease, Err(error) if !error.is(StatusCode::FORBIDDEN));
            answered = if is_lost { answered } else { Timestamp::now() };
            let lease = lease.ok().flatten();
            let no_leader = lease.and_then(|lease| lack_of_leader(Some(&lease), answered));
            {
                let mut state = self.state();
                (state.lost_since, state.no_leader) = (is_lost.then_some(answered), no_leader);
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    async fn read_ahead(&self, rights: Rights) {
        loop {
            let now = Timestamp::now();
            if rights.is_viewer && now.duration_since(self.state().last_visit) < ATTENTION {
                // A page that needs the month reads it again, and shows the error.
                let _ = self.read(Month::of(now)).await;
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    pub fn has_sample_data(&self) -> bool {
        (self.months.lock().values()).any(|(_, digest)| digest.has_sample_data)
    }

    /// A copy that is being read ahead will do, and so will any copy of a month that cannot be read.
    pub async fn month(&self, month: Month) -> cluster::Result<Arc<MonthDigest>> {
        let is_lost = self.state().lost_since.is_some();
        let known = self.months.lock().get(&month).cloned();
        match known {
            Some((time, digest))
                if is_lost || Timestamp::now().duration_since(time) < LEDGER_INTERVAL * 2 =>
            {
                Ok(digest)
            }
            Some((_, digest)) => Ok(self.read(month).await.unwrap_or(digest)),
            None => self.read(month).await,
        }
    }

    async fn read(&self, month: Month) -> cluster::Result<Arc<MonthDigest>> {
        let _turn = self.reading.lock().await;
        let now = Timestamp::now();
        if let Some((time, digest)) = self.months.lock().get(&month)
            && now.duration_since(*time) < LEDGER_INTERVAL
        {
            return Ok(digest.clone());
        }
        let (mut digest, selector) = (MonthDigest::default(), format!("{MONTH_LABEL}={month}"));
        let (client, all) = (
            self.client.cached(),
            USAGE_REPORTS.all().labelled(&selector),
        );
        client.for_each(all, |report| digest.add(&report)).await?;
        let (digest, mut months) = (Arc::new(digest), self.months.lock());
        months.retain(|other, (time, _)| {
            *other == Month::of(now) || now.duration_since(*time) < LEDGER_INTERVAL
        });
        months.insert(month, (now, digest.clone()));
        Ok(digest)
    }
}

fn decode_pool(raw: &Raw) -> Option<PoolEntry> {
    let rule = serde_json::from_str::<Rule<Pool>>(raw.json()).ok()?;
    let schedule = rule.spec.as_ref().map(|pool| pool.schedule.clone());
    Some(PoolEntry {
        view: PoolView::new(&rule, Timestamp::now()),
        schedule: schedule.unwrap_or_default(),
        group: rule.meta.namespace.clone(),
        namespaces: rule.meta.pool_status().group_namespaces,
    })
}
