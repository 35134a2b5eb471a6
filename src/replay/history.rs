//! A site's groups, with their machines and their jobs.

use itertools::Itertools;

#[derive(Debug, Default)]
pub struct History {
    pub groups: Vec<Group>,
    /// The earliest first.
    pub jobs: Vec<Job>,
}

#[derive(Debug)]
pub struct Group {
    pub name: String,
    /// The GPUs of each of its nodes. A group that has none only borrows.
    pub nodes: Vec<u32>,
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub group: usize,
    /// Any number that tells the group's people apart.
    pub user: u32,
    /// From the history's first submission.
    pub submit: i64,
    pub duration: u32,
    pub gpus: u32,
    pub time_limit: Option<u32>,
}

/// The pods that a job is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub pods: usize,
    pub gpus_each: u32,
}

impl Group {
    pub fn gpus(&self) -> u32 {
        self.nodes.iter().sum()
    }

    pub fn is_owner(&self) -> bool {
        !self.nodes.is_empty()
    }
}

impl Shape {
    /// One pod, or else a gang of the largest whole nodes of which there are enough.
    fn on<'a>(nodes: impl IntoIterator<Item = &'a u32>, gpus: u32) -> Option<Self> {
        let mut largest_first = nodes.into_iter().sorted().rev().zip(1..);
        largest_first.find_map(|(size, count)| {
            let pods = gpus.div_ceil(*size) as usize;
            let gpus_each = gpus.min(*size);
            (pods <= count).then_some(Self { pods, gpus_each })
        })
    }
}

impl History {
    /// A job is made for its group's machines, or else for the others'. It cannot run on both at once.
    pub fn shape(&self, group: usize, gpus: u32) -> Option<Shape> {
        let others = (self.groups.iter().enumerate()).filter(|(index, _)| *index != group);
        Shape::on(&self.groups[group].nodes, gpus)
            .or_else(|| Shape::on(others.flat_map(|(_, other)| &other.nodes), gpus))
    }

    pub fn fits_at_home(&self, group: usize, gpus: u32) -> bool {
        Shape::on(&self.groups[group].nodes, gpus).is_some()
    }

    pub fn gpus(&self) -> u32 {
        self.groups.iter().map(Group::gpus).sum()
    }

    /// When the last job would end if none were delayed.
    pub fn end(&self) -> i64 {
        let ends = (self.jobs.iter()).map(|job| job.submit + i64::from(job.duration));
        ends.max().unwrap_or_default()
    }
}
