//! The programs that make up a sandbox, and their flags.

use clap::ValueEnum;

use super::{NAMESPACE, layout::Layout};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Component {
    Operator,
    ControllerManager,
    Scheduler,
    Apiserver,
    #[value(skip)]
    Etcd,
}

impl Component {
    pub fn name(self) -> &'static str {
        self.program()
            .trim_start_matches("kube-")
            .trim_start_matches("condo-")
    }

    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Operator => "condo-operator",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Apiserver => "kube-apiserver",
            Self::Etcd => "etcd",
        }
    }

    pub(super) fn flags(self, layout: &Layout) -> Vec<String> {
        let file = |flag: &str, name: &str| {
            format!("--{flag}={}", layout.path("state").join(name).display())
        };
        let (etcd, peer) = (loopback(layout.etcd_port), loopback(layout.etcd_peer_port));
        let (fixed, varying) = match self {
            Self::Etcd => (
                "--unsafe-no-fsync --logger=zap --log-level=warn --quota-backend-bytes=8000000000",
                vec![
                    file("data-dir", "etcd"),
                    format!("--listen-client-urls={etcd}"),
                    format!("--advertise-client-urls={etcd}"),
                    format!("--listen-peer-urls={peer}"),
                    format!("--initial-advertise-peer-urls={peer}"),
                    format!("--initial-cluster=default={peer}"),
                ],
            ),
            // Without the ServiceAccount plugin, a pod need not wait for its namespace's account.
            Self::Apiserver => (
                "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
                 --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
                 --disable-admission-plugins=ServiceAccount --allow-privileged \
                 --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://kubernetes.default.svc",
                vec![
                    format!("--etcd-servers={etcd}"),
                    format!("--secure-port={}", layout.api_port),
                    file("tls-cert-file", "apiserver.crt"),
                    file("tls-private-key-file", "apiserver.key"),
                    file("token-auth-file", "tokens.csv"),
                    file("service-account-signing-key-file", "accounts.key"),
                    file("service-account-key-file", "accounts.pub"),
                ],
            ),
            // Simulated kubelets send no heartbeats, so none is expected.
            Self::ControllerManager => (
                "--use-service-account-credentials --node-monitor-grace-period=8760h --node-startup-grace-period=8760h",
                vec![
                    file("root-ca-file", "ca.crt"),
                    file("service-account-private-key-file", "accounts.key"),
                    file("flex-volume-plugin-dir", "flex"),
                ],
            ),
            Self::Scheduler => ("", Vec::new()),
            Self::Operator => (
                "--identity=sandbox",
                operator_flags(layout.webhook_port, layout.metrics_port),
            ),
        };
        let mut flags: Vec<_> = fixed
            .split_whitespace()
            .map(str::to_owned)
            .chain(varying)
            .collect();
        if self.is_elected() {
            // With so long a Lease they sit out a pause or an API server restart, instead of exiting.
            let shared = "--secure-port=0 --kube-api-qps=500 --kube-api-burst=500 \
                          --leader-elect-lease-duration=24h --leader-elect-renew-deadline=23h";
            flags.extend(shared.split_whitespace().map(str::to_owned));
            flags.push(file("kubeconfig", &format!("{}.kubeconfig", self.name())));
        }
        flags
    }

    /// Whether it holds a Lease in `kube-system` under its program's name.
    pub(super) fn is_elected(self) -> bool {
        matches!(self, Self::ControllerManager | Self::Scheduler)
    }
}

pub(super) fn operator_flags(webhook_port: u16, metrics_port: u16) -> Vec<String> {
    vec![
        format!("--namespace={NAMESPACE}"),
        format!("--webhook-address=127.0.0.1:{webhook_port}"),
        format!("--metrics-address=127.0.0.1:{metrics_port}"),
        "--tls-name=127.0.0.1".to_owned(),
        "--drain-seconds=0".to_owned(),
    ]
}

pub(super) fn loopback(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}
