//! A throwaway cluster on loopback, for the demo, tests and benchmarks. Only kubelets are simulated.

mod binaries;
mod cli;
mod component;
mod control;
mod demo;
mod demo_borrow;
mod demo_queue;
mod kubelets;
mod layout;
mod processes;
mod sample_site;
mod stage;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use http::StatusCode;
use kube::{
    api::Patch,
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{process::Command, task::JoinSet};

pub use self::{
    binaries::{Versions, fetch_packages},
    cli::{Cli, main},
    component::Component,
    kubelets::{IGNORE_SIGTERM, OFFLINE, condition, text},
    processes::{Processes, free_port},
};
use self::{
    component::{loopback, operator_flags},
    layout::Layout,
};
use crate::{
    api::keys::SPOT_PRIORITY_CLASS,
    cluster::{
        Client, NAME, Resource,
        resource::{CUSTOM_RESOURCES, LEASES, PODS, PRIORITY_CLASSES},
        unless,
    },
};

pub const NAMESPACE: &str = "condo-system";
const TIMEOUT: Duration = Duration::from_mins(3);

#[derive(Clone, Debug)]
pub struct Options {
    pub dir: PathBuf,
    pub versions: Versions,
    /// Chart values, as for `helm --set`.
    pub values: Vec<String>,
    /// Kubernetes' feature gates, each as `Name=true`.
    pub feature_gates: Vec<String>,
    /// More flags for each operator.
    pub operator_flags: Vec<String>,
    /// The folder with `condo-operator` and `kubectl-condo`.
    pub own_binaries: PathBuf,
    /// Without it, bound pods stay Pending, which halves the cost of loading very many.
    pub run_pods: bool,
}

/// Dropping it ends every process.
pub struct Sandbox {
    /// An admin's.
    pub client: Client,
    processes: Processes,
    layout: Layout,
    binaries: PathBuf,
    own_binaries: PathBuf,
    kubelets: JoinSet<()>,
    /// The UID of the ServiceAccount that the operator's token is for.
    account: Mutex<Option<Value>>,
    extra_flags: Mutex<Vec<(Component, String)>>,
}

impl Sandbox {
    /// Returns once a pod that is created would be admitted by Condo, and scheduled.
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let mut sandbox = Self::start_control_plane(&options).await?;
        sandbox
            .kubelets
            .spawn(kubelets::run(sandbox.client.clone(), options.run_pods));
        tokio::try_join!(
            sandbox.start_component(Component::ControllerManager),
            sandbox.start_component(Component::Scheduler),
            sandbox.install(&options.values),
        )?;
        let edit = Resource::v1("rbac.authorization.k8s.io", "clusterroles").named("edit");
        let has_roles = async || {
            sandbox.read(edit).await["rules"]
                .to_string()
                .contains("dedicatednodepools")
        };
        sandbox
            .wait_for(Component::ControllerManager, has_roles)
            .await?;
        Ok(sandbox)
    }

    async fn start_control_plane(options: &Options) -> anyhow::Result<Self> {
        let versions = options.versions.clone();
        let binaries = tokio::task::spawn_blocking(move || versions.fetch()).await??;
        let tools = [
            binaries.join("kubectl"),
            binaries.join("helm"),
            options.own_binaries.join("kubectl-condo"),
        ];
        let layout = Layout::create(&options.dir, &tools)?;
        let sandbox = Self {
            client: Client::new(config_from(&layout.path("kubeconfig")).await?)?,
            processes: Processes::new(layout.path("logs"))?,
            layout,
            binaries,
            own_binaries: options.own_binaries.clone(),
            kubelets: JoinSet::new(),
            account: Mutex::default(),
            extra_flags: Mutex::default(),
        };
        for gates in &options.feature_gates {
            for component in [
                Component::Apiserver,
                Component::ControllerManager,
                Component::Scheduler,
            ] {
                sandbox.add_flag(component, format!("--feature-gates={gates}"));
            }
        }
        for flag in &options.operator_flags {
            sandbox.add_flag(Component::Operator, flag.clone());
        }
        sandbox.start_component(Component::Etcd).await?;
        sandbox.start_component(Component::Apiserver).await?;
        Ok(sandbox)
    }

    async fn install(&self, values: &[String]) -> anyhow::Result<()> {
        self.set_values(values).await?;
        for resource in CUSTOM_RESOURCES {
            let is_served = async || self.client.serves(resource).await.unwrap_or_default();
            self.wait_for(Component::Apiserver, is_served).await?;
        }
        self.start_component(Component::Operator).await
    }

    /// A reinstalled chart has a new ServiceAccount, and may have lost the webhook's address.
    async fn prepare_operator(&self) -> anyhow::Result<()> {
        let account = Resource::v1("", "serviceaccounts").at(NAMESPACE, NAME);
        let stored: Option<Value> = self.client.get(account).await?;
        let uid = stored.context("the chart is not installed; install it with helm first")?["metadata"]["uid"].take();
        if self.account.lock().as_ref() == Some(&uid) {
            return Ok(());
        }
        if self.account.lock().is_some() {
            self.set_values(&[]).await?;
        }
        let request = json!({"spec": {"expirationSeconds": 365 * 24 * 3600}});
        let token: Value = self
            .client
            .create(account.subresource("token"), &request)
            .await?;
        self.layout
            .write_kubeconfig("state/operator.kubeconfig", text(&token["status"]["token"]))?;
        *self.account.lock() = Some(uid);
        Ok(())
    }

    /// Adds a flag to a component's, from its next start.
    pub fn add_flag(&self, component: Component, flag: String) {
        self.extra_flags.lock().push((component, flag));
    }

    fn added_flags(&self, component: Component) -> Vec<String> {
        let all = self.extra_flags.lock();
        all.iter()
            .filter(|(other, _)| *other == component)
            .map(|(_, flag)| flag.clone())
            .collect()
    }

    /// Installs or upgrades the chart. Values that were set before stay.
    pub async fn set_values(&self, values: &[String]) -> anyhow::Result<()> {
        let mut helm = self.tool("helm");
        helm.args([
            "upgrade",
            "--install",
            "--reuse-values",
            "--create-namespace",
            "--namespace",
            NAMESPACE,
            NAME,
        ]);
        // The operator runs as a child process, so the Deployment gets no pods.
        let fixed = [
            "replicaCount=0".to_owned(),
            format!("webhook.url={}", self.webhook_url()),
        ];
        helm.arg(self.layout.path("chart")).args(
            fixed
                .iter()
                .chain(values)
                .flat_map(|value| ["--set", value]),
        );
        let output = helm.output().await.context("cannot run helm")?;
        ensure!(
            output.status.success(),
            "cannot install the chart: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }

    /// `kubectl`, `helm` or `kubectl-condo`, set up for this cluster as its admin.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.layout.path("bin").join(name));
        command
            .env_clear()
            .env("PATH", self.layout.path("bin"))
            .env("HOME", self.layout.path("state"));
        command
            .env("KUBECONFIG", self.kubeconfig())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// Returns once it runs. One that runs already is left alone.
    pub async fn start_component(&self, component: Component) -> anyhow::Result<()> {
        let lease = LEASES.at("kube-system", component.program());
        if self.process_id(component).is_none() {
            if component.is_elected() {
                // The last holder was killed, and its Lease would outlast the sandbox.
                let release = Patch::Merge(json!({"spec": {"holderIdentity": ""}}));
                unless(
                    StatusCode::NOT_FOUND,
                    self.client.change(lease, release).await,
                )?;
            }
            let flags = [component.flags(&self.layout), self.added_flags(component)].concat();
            let folder = if component == Component::Operator {
                self.prepare_operator().await?;
                &self.own_binaries
            } else {
                &self.binaries
            };
            let program = folder.join(component.program());
            self.processes.spawn(
                component.name(),
                &program,
                &flags,
                &self.operator_kubeconfig(),
            )?;
            self.describe()?;
        }
        let is_running = async || match component {
            Component::Etcd => {
                std::net::TcpStream::connect(("127.0.0.1", self.layout.etcd_port)).is_ok()
            }
            Component::Apiserver => self.client.text("/readyz").await.is_ok(),
            Component::Operator => self.is_admitting().await,
            _ => !text(&self.read(lease).await["spec"]["holderIdentity"]).is_empty(),
        };
        self.wait_for(component, is_running).await
    }

    /// Kills it, as a crash would.
    pub fn stop_component(&self, component: Component) -> anyhow::Result<()> {
        self.processes.kill(component.name());
        self.describe()
    }

    /// Starts or restarts a second operator, which stands for election. The chart's entries do not call it.
    /// Returns its process id, its metrics URL and its webhook URL.
    pub fn start_rival(&self) -> anyhow::Result<(u32, String, String)> {
        self.processes.kill("rival");
        let (webhook_port, port) = (free_port()?, free_port()?);
        let program = self.own_binaries.join(Component::Operator.program());
        let flags = [
            operator_flags(webhook_port, port),
            vec!["--identity=rival".to_owned()],
            self.added_flags(Component::Operator),
        ]
        .concat();
        self.processes
            .spawn("rival", &program, &flags, &self.operator_kubeconfig())?;
        Ok((
            self.processes.id("rival").context("it has exited")?,
            format!("{}/metrics", loopback(port)),
            format!("https://127.0.0.1:{webhook_port}"),
        ))
    }

    async fn is_admitting(&self) -> bool {
        let probe = json!({
            "metadata": {"generateName": "probe-", "labels": {"kubecondo.io/affinity": "probe"}},
            "spec": {"containers": [{"name": "main", "image": "probe"}]},
        });
        // The label is nonsense on purpose. Whatever the answer, the review is counted.
        let counted = |metrics: String| {
            let mut reviews = metrics
                .lines()
                .filter(|line| line.starts_with("condo_admission_requests_total"));
            reviews.any(|line| !line.ends_with(" 0"))
        };
        !self
            .read(PRIORITY_CLASSES.named(SPOT_PRIORITY_CLASS))
            .await
            .is_null()
            && {
                let _ = self
                    .client
                    .dry_run()
                    .create::<Value>(PODS.within("default"), &probe)
                    .await;
                self.metrics().await.is_ok_and(counted)
            }
    }

    async fn wait_for(
        &self,
        component: Component,
        is_done: impl AsyncFn() -> bool,
    ) -> anyhow::Result<()> {
        let began = Instant::now();
        while !is_done().await {
            self.processes.ensure_running(component.name())?;
            if began.elapsed() > TIMEOUT {
                bail!(
                    "{} has not come up in {TIMEOUT:?}; see {}",
                    component.name(),
                    self.log_path(component).display()
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    /// An object, or null if it is absent or cannot be read.
    pub async fn read(&self, target: crate::cluster::Target<'_>) -> Value {
        self.client
            .get(target)
            .await
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub async fn metrics(&self) -> anyhow::Result<String> {
        fetch(self.metrics_url()).await
    }

    fn describe(&self) -> anyhow::Result<()> {
        let description = json!({
            "metricsUrl": self.metrics_url(),
            "webhookUrl": format!("{}/pod-asks", self.webhook_url()),
            "operatorPid": self.process_id(Component::Operator),
        });
        self.layout
            .write("sandbox.json", &format!("{description:#}\n"))
    }

    pub fn process_id(&self, component: Component) -> Option<u32> {
        self.processes.id(component.name())
    }

    pub fn log_path(&self, component: Component) -> PathBuf {
        self.processes.log_path(component.name())
    }

    pub fn dir(&self) -> &Path {
        &self.layout.dir
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.layout.path("kubeconfig")
    }

    pub fn operator_kubeconfig(&self) -> PathBuf {
        self.layout.path("state/operator.kubeconfig")
    }

    pub fn metrics_url(&self) -> String {
        format!("{}/metrics", loopback(self.layout.metrics_port))
    }

    /// The base of each entry's URL.
    pub fn webhook_url(&self) -> String {
        format!("https://127.0.0.1:{}", self.layout.webhook_port)
    }
}

pub async fn config_from(kubeconfig: &Path) -> anyhow::Result<kube::Config> {
    let mut config = kube::Config::from_custom_kubeconfig(
        Kubeconfig::read_from(kubeconfig)?,
        &KubeConfigOptions::default(),
    )
    .await?;
    config.proxy_url = None;
    Ok(config)
}

/// Gets a page from a server on loopback.
pub async fn fetch(url: String) -> anyhow::Result<String> {
    let url: http::Uri = url.parse()?;
    let server = format!("http://{}", url.authority().context("the URL has no host")?);
    Ok(Client::new(kube::Config::new(server.parse()?))?
        .text(url.path_and_query().map_or("/", |path| path.as_str()))
        .await?)
}
