use std::io::{IsTerminal, stderr};

use clap::{Parser, Subcommand, ValueEnum};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::cluster::NAME;
use crate::server::Address;

/// Keeps granted nodes marked, answers admission reviews, and evicts on time.
///
/// The Helm chart sets these flags. Other settings come from the ConfigMap "condo".
#[derive(Debug, Parser)]
#[command(name = "condo-operator", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub instead: Option<Instead>,
    /// The namespace of the operator's ConfigMap, Secret and Lease
    #[arg(long, env = "POD_NAMESPACE", default_value = "condo-system")]
    pub namespace: String,
    /// This replica's name in the Lease; no two running replicas may share one [default: unique]
    #[arg(long, env = "POD_NAME")]
    identity: Option<String>,
    /// Where to serve admission reviews; ":PORT" is every interface
    #[arg(long, default_value = "127.0.0.1:9443")]
    pub webhook_address: Address,
    /// Where to serve /metrics, /healthz and /readyz; ":PORT" is every interface
    #[arg(long, default_value = "127.0.0.1:8080")]
    pub metrics_address: Address,
    /// The host name or IP address at which the API server calls the webhooks [default: the Service's]
    #[arg(long)]
    tls_name: Option<String>,
    /// Leave the Secret "condo-tls" to somebody else, such as cert-manager
    #[arg(long)]
    pub external_certificates: bool,
    /// How long to keep answering after SIGTERM
    #[arg(long, default_value_t = 5)]
    pub drain_seconds: u64,
    /// How long Kubernetes' own components may take to watch again after the API server restarts; only tests should lower it
    #[arg(long, default_value_t = 120)]
    pub settle_seconds: u16,
    /// How to write logs, which go to standard error
    #[arg(long, value_enum, default_value_t = LogFormat::Json)]
    log_format: LogFormat,
    /// One of error, warn, info, debug and trace
    #[arg(long, default_value = "info")]
    log_level: Level,
    #[arg(skip = format!("condo-{}-{}", std::process::id(), jiff::Timestamp::now().as_microsecond()))]
    unique_identity: String,
}

#[derive(Debug, Subcommand)]
pub enum Instead {
    /// Serve the board, which only reads, and do nothing else
    Board {
        /// Where to serve it; ":PORT" is every interface
        #[arg(long, default_value = "127.0.0.1:8080")]
        address: Address,
    },
    /// Leave every queued pod to the scheduler, and exit; the chart runs this after an uninstall
    ReleaseAll,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl Arguments {
    pub(super) fn identity(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.unique_identity)
    }

    pub(super) fn tls_name(&self) -> String {
        self.tls_name
            .clone()
            .unwrap_or_else(|| format!("{NAME}.{}.svc", self.namespace))
    }

    pub(super) fn start_logging(&self) {
        // The libraries log each failed request, which our own errors repeat with their context.
        let mut filter = Targets::new().with_target("kube_condo", self.log_level);
        if self.log_level >= Level::DEBUG {
            filter = filter.with_default(Level::INFO);
        }
        let layer = fmt::layer().with_writer(stderr).with_target(false);
        let layer = match self.log_format {
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
            LogFormat::Text => layer.with_ansi(stderr().is_terminal()).boxed(),
        };
        tracing_subscriber::registry()
            .with(layer)
            .with(filter)
            .init();
    }
}
