use std::{
    env,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, bail, ensure};
use clap::{Parser, Subcommand};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{
    Component, NAMESPACE, Options, Sandbox, Versions,
    control::{self, Control},
    demo, sample_site,
    stage::Stage,
};
use crate::board::{Audience, Board};

/// A throwaway Kubernetes cluster with Condo installed.
///
/// etcd, the API server, the scheduler and the controller manager are real; kubelets are simulated.
/// It needs no root and no Docker, and never reads your kubeconfig. The binaries are fetched once
/// from conda-forge, unless CONDO_SANDBOX_BIN names a folder that has them.
#[derive(Debug, Parser)]
#[command(name = "condo-sandbox", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Watch a lab's machine get dedicated, lent out and taken back
    Demo {
        /// Then add more labs and a made-up past, and serve the cluster and its board until Ctrl-C
        #[arg(long)]
        keep: bool,
        #[command(flatten)]
        versions: Versions,
    },
    /// Start an empty cluster, print "ready", and serve until a signal
    Up {
        /// Where to put kubeconfig, sandbox.json, bin/ and logs/
        #[arg(long)]
        dir: PathBuf,
        /// A chart value, as for helm
        #[arg(long = "set", value_name = "KEY=VALUE")]
        values: Vec<String>,
        /// Feature gates for Kubernetes, such as DRAExtendedResource=true
        #[arg(long, value_name = "NAME=BOOL", value_delimiter = ',')]
        feature_gates: Vec<String>,
        #[command(flatten)]
        versions: Versions,
    },
    /// Kill one component of a running sandbox
    Stop(Part),
    /// Start a component again, and return once it runs
    Start(Part),
    /// Fetch the binaries, and print their folder
    Fetch {
        #[command(flatten)]
        versions: Versions,
    },
}

#[derive(Debug, clap::Args)]
struct Part {
    /// The component
    component: Component,
    /// The sandbox's folder
    #[arg(long)]
    dir: PathBuf,
}

#[tokio::main]
pub async fn main() -> ExitCode {
    match Box::pin(run(Cli::parse().command)).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(action: Action) -> anyhow::Result<()> {
    match action {
        Action::Demo { keep, versions } => {
            let dir = tempfile::Builder::new().prefix("condo-demo-").tempdir()?;
            let options = options(dir.path(), versions, Vec::new(), true)?;
            let mut signalled = Box::pin(signalled()?);
            let sandbox = tokio::select! {
                sandbox = demo::play(options) => sandbox?,
                () = &mut signalled => bail!("interrupted"),
            };
            if keep {
                tokio::select! {
                    served = keep_up(&sandbox) => served?,
                    () = signalled => {}
                }
            }
            Ok(())
        }
        Action::Up {
            dir,
            values,
            feature_gates,
            versions,
        } => {
            let options = Options {
                feature_gates,
                operator_flags: Vec::new(),
                ..options(&dir, versions, values, false)?
            };
            let up = async {
                let sandbox = Sandbox::start(options).await?;
                let control = Control::open(&sandbox).await?;
                println!("ready");
                control.serve(&sandbox).await
            };
            let signalled = signalled()?;
            tokio::select! {
                served = up => served,
                () = signalled => Ok(()),
            }
        }
        Action::Stop(Part { component, dir }) => control::request(&dir, "stop", component).await,
        Action::Start(Part { component, dir }) => control::request(&dir, "start", component).await,
        Action::Fetch { versions } => versions
            .fetch()
            .map(|folder| println!("{}", folder.display())),
    }
}

async fn keep_up(sandbox: &Sandbox) -> anyhow::Result<()> {
    println!(
        "\nAdding four more labs and their pods. Their past is made up, and labelled as sample data."
    );
    sample_site::populate(&Stage { sandbox }).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let audience = Audience::User {
        namespace: "chemistry".to_owned(),
    };
    let board = Board::open(sandbox.client.clone(), NAMESPACE, audience).await?;
    let (control, dir) = (Control::open(sandbox).await?, sandbox.dir().display());
    println!("The cluster stays up until Ctrl-C. To use it from another terminal:");
    println!("  export KUBECONFIG={dir}/kubeconfig PATH={dir}/bin:$PATH");
    println!("The board is at http://{}/", listener.local_addr()?);
    tokio::select! {
        served = control.serve(sandbox) => served,
        served = board.serve(listener) => served,
    }
}

fn signalled() -> anyhow::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

fn options(
    dir: &Path,
    versions: Versions,
    values: Vec<String>,
    rebuild: bool,
) -> anyhow::Result<Options> {
    let own_binaries = env::current_exe()?
        .parent()
        .context("this program has no folder")?
        .to_owned();
    let is_complete = || {
        ["condo-operator", "kubectl-condo"]
            .iter()
            .all(|name| own_binaries.join(name).is_file())
    };
    // `cargo run` builds only the program that it runs.
    if let (Some(cargo), Some(manifest)) =
        (env::var_os("CARGO"), env::var_os("CARGO_MANIFEST_PATH"))
        && env::var("CARGO_PKG_NAME").is_ok_and(|name| name == env!("CARGO_PKG_NAME"))
        && (rebuild || !is_complete())
    {
        let mut build = Command::new(cargo);
        build
            .args(["build", "--quiet", "--bins", "--manifest-path"])
            .arg(manifest);
        ensure!(
            build
                .args((!cfg!(debug_assertions)).then_some("--release"))
                .status()?
                .success(),
            "cannot build the operator"
        );
    }
    ensure!(
        is_complete(),
        "condo-operator and kubectl-condo have to be beside this program, in {}; build or install all three",
        own_binaries.display()
    );
    Ok(Options {
        dir: dir.to_owned(),
        versions,
        values,
        feature_gates: Vec::new(),
        operator_flags: Vec::new(),
        own_binaries,
        run_pods: true,
    })
}
