//! One day's jobs at a small site. Times are in the site's hours.

use fastrand::Rng;

pub const HOURS: f64 = 24.0;
pub const LABS: [&str; 4] = ["lab-1", "lab-2", "lab-3", "lab-4"];
pub const OUTSIDERS: [&str; 2] = ["outsider-1", "outsider-2"];
pub const HOG: &str = "hog";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Owner,
    LightGuest,
    Hog,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub kind: Kind,
    pub namespace: &'static str,
    pub arrival: f64,
    pub gpus: u32,
    pub hours: f64,
}

fn between(rng: &mut Rng, least: f64, most: f64) -> f64 {
    least + rng.f64() * (most - least)
}

/// The jobs that arrive by themselves, in order. The first two hours are the hog's alone.
pub fn arrivals(seed: u64) -> Vec<Job> {
    let (mut rng, mut jobs) = (Rng::with_seed(seed), Vec::new());
    let owners = LABS.map(|lab| (Kind::Owner, lab, 1.7, &[1, 1, 2, 4, 8][..], (1.0, 6.0)));
    let lenders = LABS.map(|lab| (Kind::LightGuest, lab, 3.0, &[1, 2][..], (0.5, 2.0)));
    let outsiders = OUTSIDERS.map(|name| (Kind::LightGuest, name, 3.0, &[1][..], (0.5, 2.0)));
    for (kind, namespace, mean_gap, sizes, (shortest, longest)) in
        owners.into_iter().chain(lenders).chain(outsiders)
    {
        let mut arrival = 2.0;
        loop {
            arrival -= mean_gap * (1.0 - rng.f64()).ln();
            if arrival > HOURS {
                break;
            }
            let (gpus, hours) = (
                sizes[rng.usize(..sizes.len())],
                between(&mut rng, shortest, longest),
            );
            jobs.push(Job {
                kind,
                namespace,
                arrival,
                gpus,
                hours,
            });
        }
    }
    jobs.sort_by(|a, b| a.arrival.total_cmp(&b.arrival));
    jobs
}

/// The hog has no end of these.
pub fn hog_job(rng: &mut Rng, arrival: f64) -> Job {
    Job {
        kind: Kind::Hog,
        namespace: HOG,
        arrival,
        gpus: 1,
        hours: between(rng, 2.0, 4.0),
    }
}
