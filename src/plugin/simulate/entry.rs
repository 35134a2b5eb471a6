//! One row of a file of jobs, whatever its format.

/// Times are in seconds.
pub struct Entry<'a> {
    /// What tells the job from others, if anything does. Two outputs of sacct can both have it.
    pub id: Option<[&'a str; 2]>,
    pub group: &'a str,
    pub user: &'a str,
    pub submit: f64,
    pub duration: f64,
    pub gpus: u32,
    pub time_limit: Option<f64>,
    pub still_runs: bool,
}
