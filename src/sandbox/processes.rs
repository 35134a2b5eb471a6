//! Child processes that cannot outlive the sandbox.

use std::{
    collections::HashMap,
    env,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::{Context, bail};
use parking_lot::Mutex;

pub struct Processes {
    logs: PathBuf,
    children: Mutex<HashMap<String, Child>>,
    /// Leads the children's process group, and kills it when its standard input closes. That
    /// happens however this process ends, even by SIGKILL.
    watchdog: Child,
}

impl Processes {
    pub fn new(logs: PathBuf) -> anyhow::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog
            .args(["-c", "trap '' HUP; read -r _; kill -s KILL 0"])
            .process_group(0);
        let watchdog = watchdog
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            logs,
            children: Mutex::default(),
            watchdog,
        })
    }

    pub fn spawn(
        &self,
        name: &str,
        program: &Path,
        arguments: &[String],
        kubeconfig: &Path,
    ) -> anyhow::Result<()> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_path(name))?;
        let mut command = Command::new(program);
        // A clean environment keeps the user's kubeconfig and proxies out.
        command
            .args(arguments)
            .env_clear()
            // It trades the control plane's memory for speed.
            .envs(env::var_os("GOGC").map(|value| ("GOGC", value)))
            .env(
                "GLIBC_TUNABLES",
                include_str!("../../charts/condo/files/glibc-tunables").trim(),
            )
            .env("KUBECONFIG", kubeconfig);
        command.process_group(self.watchdog.id().try_into()?);
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        self.children.lock().insert(name.to_owned(), child);
        Ok(())
    }

    /// The process id, while it runs.
    pub fn id(&self, name: &str) -> Option<u32> {
        let mut children = self.children.lock();
        let child = children.get_mut(name)?;
        matches!(child.try_wait(), Ok(None)).then(|| child.id())
    }

    pub fn ensure_running(&self, name: &str) -> anyhow::Result<()> {
        if self.id(name).is_none() {
            let log = fs::read_to_string(self.log_path(name)).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            bail!(
                "{name} has exited. Its log ends:\n{}",
                lines[lines.len().saturating_sub(8)..].join("\n")
            );
        }
        Ok(())
    }

    pub fn kill(&self, name: &str) {
        if let Some(child) = self.children.lock().remove(name) {
            end(child);
        }
    }

    pub fn log_path(&self, name: &str) -> PathBuf {
        self.logs.join(format!("{name}.log"))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.children
            .get_mut()
            .drain()
            .for_each(|(_, child)| end(child));
        // Waiting closes its standard input first.
        let _ = self.watchdog.wait();
    }
}

/// Both calls fail only if the child has ended already.
fn end(mut child: Child) {
    let _ = child.kill();
    let _ = child.wait();
}

/// A loopback port below the ephemeral range, so that no outgoing connection takes it while its
/// server is stopped.
pub fn free_port() -> anyhow::Result<u16> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    for _ in 0..1000 {
        let offset = std::process::id()
            .wrapping_mul(211)
            .wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed));
        let port = u16::try_from(12_000 + offset % 18_000)?;
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return Ok(port);
        }
    }
    bail!("cannot find a free loopback port")
}
