//! A server's open connections: when each has to end, and which makes way when there are too many.

use std::{net::IpAddr, sync::Arc, time::Duration};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::{
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until},
};

/// How long a new connection has for its handshake and the headers of its first request.
const FIRST_REQUEST: Duration = Duration::from_secs(10);

/// Dropping it closes them all.
pub struct Connections {
    tasks: JoinSet<()>,
    open: Vec<(IpAddr, Activity, AbortHandle)>,
    most: usize,
}

#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

/// The order is that in which connections make way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    is_busy: bool,
    ends: Instant,
}

/// It lives while a request is being answered.
pub struct Busy(Activity);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.0.lock().is_busy = false;
    }
}

impl Activity {
    /// Gives the connection this much longer.
    pub fn begin_request(&self, time: Duration) -> Busy {
        *self.0.lock() = State {
            is_busy: true,
            ends: Instant::now() + time,
        };
        Busy(self.clone())
    }

    fn state(&self) -> State {
        *self.0.lock()
    }

    async fn run_out(self) {
        while Instant::now() < self.state().ends {
            sleep_until(self.state().ends).await;
        }
    }
}

impl Connections {
    pub fn new(most: usize) -> Self {
        Self {
            tasks: JoinSet::new(),
            open: Vec::new(),
            most,
        }
    }

    /// A newcomer is never turned away. If it were, anybody could shut out the API server or the
    /// kubelet's probes by holding every connection.
    pub async fn add<F>(&mut self, peer: IpAddr, serve: impl FnOnce(Activity) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        while self.tasks.try_join_next().is_some() {}
        self.open.retain(|(.., task)| !task.is_finished());
        if self.open.len() >= self.most {
            self.shed();
            // Its socket and buffers are free only once it has ended.
            self.tasks.join_next().await;
        }
        let activity = Activity(Arc::new(Mutex::new(State {
            is_busy: false,
            ends: Instant::now() + FIRST_REQUEST,
        })));
        let (work, limit) = (serve(activity.clone()), activity.clone().run_out());
        let task = self.tasks.spawn(async {
            tokio::select! {
                () = work => {}
                () = limit => {}
            }
        });
        self.open.push((peer, activity, task));
    }

    /// Closes the least active connection of the peer that has the most.
    fn shed(&mut self) {
        let counts = self.open.iter().map(|(peer, ..)| *peer).counts();
        let place = (self.open.iter()).position_min_by_key(|(peer, activity, _)| {
            (self.most - counts[peer], activity.state())
        });
        if let Some(place) = place {
            self.open.swap_remove(place).2.abort();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_flood_from_one_peer_costs_another_nothing() {
        let [quiet, loud] = [1, 2].map(|last| IpAddr::from([10, 0, 0, last]));
        let mut connections = Connections::new(4);
        for peer in [quiet].into_iter().chain([loud; 50]) {
            connections.add(peer, |_| pending()).await;
        }
        let peers = connections.open.iter().map(|(peer, ..)| *peer).sorted();
        assert_eq!(peers.collect_vec(), [quiet, loud, loud, loud]);
        assert_eq!(connections.tasks.len(), 4);
    }
}
