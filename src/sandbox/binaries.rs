//! Finds etcd, Kubernetes and Helm, and fetches pinned builds from conda-forge on first use.

use std::{
    env,
    fs::{self, File},
    io::{ErrorKind, stderr},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, bail, ensure};

const KUBERNETES: [&str; 5] = ["1.34.3", "1.33.4", "1.32.3", "1.31.4", "1.30.3"];
const HELM: [&str; 2] = ["4.2.0", "3.19.0"];
const ETCD: &str = "3.4.16";
const RATTLER: &str = "py-rattler==0.30.0";
const PROGRAMS: [&str; 6] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "helm",
];
const OWN_BINARIES: &str = "CONDO_SANDBOX_BIN";

#[derive(Clone, Debug, clap::Args)]
pub struct Versions {
    /// The Kubernetes version: 1.30 to 1.34
    #[arg(long, env = "CONDO_SANDBOX_KUBERNETES", default_value = KUBERNETES[0])]
    pub kubernetes: String,
    /// The Helm version: 3 or 4
    #[arg(long, env = "CONDO_SANDBOX_HELM", default_value = HELM[0])]
    pub helm: String,
}

impl Default for Versions {
    fn default() -> Self {
        let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.to_owned());
        Self {
            kubernetes: setting("CONDO_SANDBOX_KUBERNETES", KUBERNETES[0]),
            helm: setting("CONDO_SANDBOX_HELM", HELM[0]),
        }
    }
}

impl Versions {
    /// The folder with the programs. A fetched one has the kubelet and kube-proxy too.
    pub fn fetch(&self) -> anyhow::Result<PathBuf> {
        if let Some(folder) = env::var_os(OWN_BINARIES).filter(|folder| !folder.is_empty()) {
            let missing: Vec<_> = PROGRAMS
                .into_iter()
                .filter(|name| !Path::new(&folder).join(name).is_file())
                .collect();
            ensure!(
                missing.is_empty(),
                "{OWN_BINARIES} is {}, which lacks {}; add them, or unset it to have them fetched",
                folder.display(),
                missing.join(", ")
            );
            return Ok(std::path::absolute(folder)?);
        }
        let kubernetes = pinned("Kubernetes", &self.kubernetes, &KUBERNETES)?;
        let helm = pinned("Helm", &self.helm, &HELM)?;
        let specs = [
            format!("etcd=={ETCD}"),
            format!("kubernetes-server=={kubernetes}"),
            format!("kubernetes-client=={kubernetes}"),
            format!("kubernetes-helm=={helm}"),
        ];
        fetch_packages(&format!("kubernetes-{kubernetes}-helm-{helm}"), &specs).with_context(|| {
            format!("cannot fetch the binaries; to use your own, set {OWN_BINARIES} to a folder with {}", PROGRAMS.join(", "))
        })
    }
}

/// Installs conda-forge packages into the user's cache, once, and returns their `bin` folder.
pub fn fetch_packages(folder: &str, specs: &[String]) -> anyhow::Result<PathBuf> {
    let cache = cache()?;
    let prefix = cache.join(folder);
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    if !prefix.join("complete").exists() {
        eprintln!(
            "Fetching {} from conda-forge into {}. This happens once.",
            specs.join(", "),
            prefix.display()
        );
        install(&cache, &prefix, specs)?;
        File::create(prefix.join("complete"))?;
    }
    Ok(prefix.join("bin"))
}

fn pinned(what: &str, wanted: &str, known: &[&'static str]) -> anyhow::Result<&'static str> {
    let wanted = wanted.trim_start_matches('v');
    let found = known
        .iter()
        .find(|version| format!("{version}.").starts_with(&format!("{wanted}.")));
    found.copied().with_context(|| {
        format!(
            "there is no {what} {wanted}; pick one of {}",
            known.join(", ")
        )
    })
}

fn cache() -> anyhow::Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = base
        .context("there is no home folder; set XDG_CACHE_HOME")?
        .join("condo");
    fs::create_dir_all(&cache)
        .with_context(|| format!("cannot create {}; set XDG_CACHE_HOME", cache.display()))?;
    Ok(cache)
}

/// Prefers micromamba, which knows the user's mirrors. Without it, its library does the same.
fn install(cache: &Path, prefix: &Path, specs: &[String]) -> anyhow::Result<()> {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args([
            "create",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix);
    if run(micromamba
        .args(specs)
        .env("MAMBA_ROOT_PREFIX", cache.join("mamba")))?
    {
        return Ok(());
    }
    let library = cache.join("python");
    let mut pip = Command::new("python3");
    pip.args([
        "-m",
        "pip",
        "install",
        "--upgrade",
        "--only-binary=:all:",
        RATTLER,
        "--target",
    ])
    .arg(&library);
    let advice = "it takes micromamba, or Python 3.10 or later with pip";
    ensure!(run(&mut pip).context(advice)?, advice);
    let mut fetch = Command::new("python3");
    fetch
        .args(["-c", include_str!("fetch.py")])
        .arg(prefix)
        .arg(cache.join("rattler"))
        .args(specs);
    run(fetch.env("PYTHONPATH", library)).map(drop)
}

/// Returns false if the program is not installed. Its progress goes to standard error.
fn run(command: &mut Command) -> anyhow::Result<bool> {
    match command.stdin(Stdio::null()).stdout(stderr()).status() {
        Ok(status) if status.success() => Ok(true),
        Ok(status) => bail!("{} failed ({status})", command.get_program().display()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.into()),
    }
}
