//! The programs inside the samples.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::programs::ROOT;

#[test]
fn the_spot_job_saves_on_sigterm_and_carries_on_from_there() {
    let text = fs::read_to_string(format!("{ROOT}/config/samples/41-spot-job.yaml")).unwrap();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let script = &documents[1]["spec"]["template"]["spec"]["containers"][0]["command"][2];
    let script = (script.as_str().unwrap().replace("/data/", "")).replace("/condo/", "");
    let volume = tempfile::tempdir().unwrap();
    fs::write(volume.path().join("evict-at"), "2030-01-07T09:05:00Z").unwrap();
    let mut step = "0".to_owned();
    for _ in 0..2 {
        let mut job = Command::new("sh")
            .args(["-c", &script])
            .current_dir(&volume)
            .env("JOB_COMPLETION_INDEX", "0")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(job.stdout.take().unwrap()).lines();
        let mut next = || lines.next().unwrap().unwrap();
        assert_eq!(next(), format!("starting at step {step}"));
        assert_eq!(next(), "eviction deadline: 2030-01-07T09:05:00Z");
        assert!(next().starts_with("saved step"));
        kill_process(Pid::from_child(&job), Signal::TERM).unwrap();
        step = next().strip_prefix("saved step ").unwrap().to_owned();
        assert_eq!(job.wait().unwrap().code(), Some(143));
    }
    assert!(step.parse::<u32>().unwrap() >= 2);
}
