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

use crate::{
    api::{CapacityReport, CapacityReportSpec, keys::MONTH_LABEL},
    cluster::{
        self, Client, NAME, Raw, Target,
        resource::{CAPACITY_REPORTS, LEASES, POOLS, USAGE_REPORTS},
    },
    model::{Earnings, Month, ObjectKey, Pool, Rule, Schedule},
    view::{
        freshness::{NoLeader, lack_of_leader},
        ledger::MonthDigest,
        overview::PoolView,
    },
};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// How long a month of the ledger is kept before it is read again.
const LEDGER_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
/// This month is read ahead only while somebody has lately looked at the board.
const ATTENTION: SignedDuration = SignedDuration::from_mins(10);

pub enum Audience {
    /// One person on their own computer, with their own rights.
    User { namespace: String },
    /// Whoever a site lets through. They are shown no pod's name.
    Everybody,
}

pub struct Site {
    client: Client,
    home: String,
    pub audience: Audience,
    /// Whether it may read every pool and the reports, and not only one namespace's pools.
    pub is_viewer: bool,
    state: Mutex<State>,
    months: Mutex<HashMap<Month, (Timestamp, Arc<MonthDigest>)>>,
    /// Months are read one at a time.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct State {
    pub pools: BTreeMap<ObjectKey, Arc<PoolEntry>>,
    pub capacity: Option<Arc<CapacityReportSpec>>,
    /// The last answer of the API server before its present silence.
    pub lost_since: Option<Timestamp>,
    pub no_leader: Option<NoLeader>,
    /// For the pools and for the capacity: whether the watch has caught up.
    pub is_current: [bool; 2],
    pub last_visit: Timestamp,
}

pub struct PoolEntry {
    pub view: PoolView,
    pub schedule: Schedule,
}

impl Site {
    pub async fn open(client: Client, home: &str, audience: Audience) -> anyhow::Result<Self> {
        let is_viewer = client.may("watch", POOLS.all()).await?
            && client.may("watch", CAPACITY_REPORTS.all()).await?;
        let site = Self {
            client,
            home: home.to_owned(),
            audience,
            is_viewer,
            state: Mutex::new(State {
                is_current: [false, !is_viewer],
                last_visit: Timestamp::now(),
                ..State::default()
            }),
            months: Mutex::default(),
            reading: tokio::sync::Mutex::default(),
        };
        match site.client.cached().list::<IgnoredAny>(site.pools()).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => {
                bail!("Condo is not installed in this cluster")
            }
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                bail!("{error}; an admin can allow that with the chart value viewer.enabled")
            }
            listed => drop(listed?),
        }
        Ok(site)
    }

    fn pools(&self) -> Target<'_> {
        match &self.audience {
            Audience::User { namespace } if !self.is_viewer => POOLS.within(namespace),
            _ => POOLS.all(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Runs for ever.
    pub async fn follow(&self) {
        let pools = self.mirror(0, self.pools(), decode_pool, |state, edit| {
            edit(&mut state.pools);
        });
        let reports = async {
            let decode = |raw: &Raw| {
                let report = serde_json::from_str::<CapacityReport>(raw.json());
                Some(report.ok()?.spec)
            };
            let mut copy = BTreeMap::new();
            let target = Earnings::TARGET;
            let capacity = self.mirror(1, target, decode, |state, edit| {
                edit(&mut copy);
                state.capacity = copy.values().next().cloned();
            });
            if self.is_viewer {
                tokio::join!(capacity, self.read_ahead());
            }
        };
        tokio::join!(pools, reports, self.listen_for_silence());
    }

    /// `apply` is given the state, and a change to make to the watched objects in it.
    async fn mirror<T>(
        &self,
        index: usize,
        target: Target<'_>,
        decode: impl Fn(&Raw) -> Option<T>,
        mut apply: impl FnMut(&mut State, &mut dyn FnMut(&mut BTreeMap<ObjectKey, Arc<T>>)),
    ) {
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

    async fn read_ahead(&self) {
        loop {
            let now = Timestamp::now();
            if now.duration_since(self.state().last_visit) < ATTENTION {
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
    })
}
