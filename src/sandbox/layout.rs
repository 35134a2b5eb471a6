//! The sandbox's folder: credentials, kubeconfigs, the chart and links to the programs.

use std::{
    fmt::Write as _,
    fs::{self, DirBuilder, File},
    io::Write as _,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use include_dir::{Dir, include_dir};
use jiff::Timestamp;
use rcgen::KeyPair;
use serde_json::json;

use super::processes::free_port;
use crate::{model::digest, operator::certificates::Certificates};

static CHART: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/charts/condo");

const MARKER: &str = "sandbox.lock";

/// Each kubeconfig's file, user and group.
const IDENTITIES: [(&str, &str, &str); 3] = [
    ("kubeconfig", "admin", "system:masters"),
    (
        "state/controller-manager.kubeconfig",
        "system:kube-controller-manager",
        "",
    ),
    ("state/scheduler.kubeconfig", "system:kube-scheduler", ""),
];

pub struct Layout {
    pub dir: PathBuf,
    pub etcd_port: u16,
    pub etcd_peer_port: u16,
    pub api_port: u16,
    pub webhook_port: u16,
    pub metrics_port: u16,
    ca: String,
    _lock: File,
}

impl Layout {
    pub fn create(dir: &Path, programs: &[PathBuf]) -> anyhow::Result<Self> {
        let dir = std::path::absolute(dir)?;
        let lock = claim(&dir)?;
        let tls = Certificates::default()
            .renewed("127.0.0.1", Timestamp::now())?
            .context("no certificate was made")?;
        let layout = Self {
            dir,
            etcd_port: free_port()?,
            etcd_peer_port: free_port()?,
            api_port: free_port()?,
            webhook_port: free_port()?,
            metrics_port: free_port()?,
            ca: tls.ca,
            _lock: lock,
        };
        let signer = KeyPair::generate()?;
        layout.write("state/ca.crt", &layout.ca)?;
        layout.write("state/apiserver.crt", &tls.certificate)?;
        layout.write("state/apiserver.key", &tls.key)?;
        layout.write("state/accounts.key", &signer.serialize_pem())?;
        layout.write("state/accounts.pub", &signer.public_key_pem())?;
        let mut tokens = String::new();
        for (file, user, group) in IDENTITIES {
            let token = secret()?;
            let group = if group.is_empty() {
                String::new()
            } else {
                format!(",{group}")
            };
            writeln!(tokens, "{token},{user},{user}{group}")?;
            layout.write_kubeconfig(file, &token)?;
        }
        layout.write("state/tokens.csv", &tokens)?;
        CHART.extract(layout.path("chart"))?;
        for program in programs {
            symlink(
                program,
                layout
                    .path("bin")
                    .join(program.file_name().unwrap_or_default()),
            )?;
        }
        Ok(layout)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Only the user can read it, and no reader sees half of it.
    pub fn write(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let draft = self.path(&format!("{name}.new"));
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(text.as_bytes())?;
        Ok(fs::rename(draft, self.path(name))?)
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str) -> anyhow::Result<()> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {
                "server": format!("https://127.0.0.1:{}", self.api_port),
                "certificate-authority-data": STANDARD.encode(&self.ca),
            }}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        });
        self.write(name, &format!("{config:#}\n"))
    }
}

/// Random text, taken from a new key.
pub fn secret() -> anyhow::Result<String> {
    Ok(digest(&KeyPair::generate()?.serialize_pem(), 48))
}

/// Takes a folder that is new, holds nothing in our way, or holds a sandbox that has ended.
fn claim(dir: &Path) -> anyhow::Result<File> {
    const FOLDERS: [&str; 4] = ["state", "logs", "bin", "chart"];
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let in_the_way = FOLDERS
        .into_iter()
        .chain(["kubeconfig", "sandbox.json"])
        .find(|name| dir.join(name).exists());
    if let Some(name) = in_the_way {
        ensure!(
            dir.join(MARKER).exists(),
            "{} has a {name} that no sandbox made; pick another folder",
            dir.display()
        );
    }
    let lock = File::create(dir.join(MARKER))?;
    ensure!(
        lock.try_lock().is_ok(),
        "a sandbox is running in {}; end it, or pick another folder",
        dir.display()
    );
    for folder in FOLDERS.map(|name| dir.join(name)) {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        DirBuilder::new().mode(0o700).create(folder)?;
    }
    Ok(lock)
}
