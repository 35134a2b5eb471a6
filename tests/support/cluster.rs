//! A blocking handle on a sandbox.

#![allow(dead_code, reason = "each test crate uses its own share")]

use std::{
    env, fs,
    path::Path,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use kube::api::{DeleteParams, Patch, PropagationPolicy};
use kube_condo::{
    cluster::{
        Client, Resource, Target,
        resource::{GRANTS, NODES, PODS, POOLS, USAGE_REPORTS},
    },
    sandbox::{Component, Options, Sandbox, Versions, condition, config_from, text},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{
    objects::{Build, sample},
    programs::{Output, run},
};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Later releases of Kubernetes have these on.
const DEVICE_GATES: &str = "DRAExtendedResource=true,DRAPartitionableDevices=true";
const TIMEOUT: Duration = Duration::from_secs(90);

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Polls until there is a value.
#[track_caller]
pub fn until_some<T>(what: &str, poll: impl FnMut() -> Option<T>) -> T {
    poll_for(TIMEOUT, what, poll)
}

/// How long the operator allows Kubernetes' own watches after a restart. It is longer than its
/// patience with a room, so that a test can tell the two apart. A long fault run has the real wait.
pub fn settle_seconds() -> i64 {
    if is_long_fault_run() { 120 } else { 36 }
}

pub fn is_long_fault_run() -> bool {
    env::var_os("CONDO_FAULT_SECONDS").is_some()
}

/// For what may take up to two minutes longer after a restart.
#[track_caller]
pub fn until_after_restart(what: &str, mut holds: impl FnMut() -> bool) {
    let timeout = TIMEOUT + Duration::from_mins(2);
    poll_for(timeout, what, || holds().then_some(()));
}

#[track_caller]
fn poll_for<T>(timeout: Duration, what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(began.elapsed() < timeout, "timed out waiting until {what}");
        // Asking without pause through a long wait would take the API servers' time from other tests.
        thread::sleep(
            (began.elapsed() / 8).clamp(Duration::from_millis(30), Duration::from_millis(250)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

pub fn resource(kind: &str) -> Resource {
    let (group, plural) = match kind {
        "DedicatedNodePool" => return POOLS,
        "NodeGrant" => return GRANTS,
        "UsageReport" => return USAGE_REPORTS,
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => ("apps", "s"),
        "Job" | "CronJob" => ("batch", "s"),
        "PodDisruptionBudget" => ("policy", "s"),
        "PriorityClass" => ("scheduling.k8s.io", "es"),
        "DeviceClass" => ("resource.k8s.io", "es"),
        "ResourceSlice" | "ResourceClaim" | "ResourceClaimTemplate" => ("resource.k8s.io", "s"),
        "RoleBinding" => ("rbac.authorization.k8s.io", "s"),
        "CustomResourceDefinition" => ("apiextensions.k8s.io", "s"),
        "DeploymentConfig" => ("apps.openshift.io", "s"),
        "ValidatingAdmissionPolicy" => {
            return Resource::v1(
                "admissionregistration.k8s.io",
                "validatingadmissionpolicies",
            );
        }
        "ValidatingAdmissionPolicyBinding" | "ValidatingWebhookConfiguration" => {
            ("admissionregistration.k8s.io", "s")
        }
        _ => ("", "s"),
    };
    Resource::v1(group, format!("{}{plural}", kind.to_lowercase()).leak())
}

/// Where an object is.
pub fn at(object: &Value) -> Target<'_> {
    let metadata = &object["metadata"];
    resource(text(&object["kind"])).at(text(&metadata["namespace"]), text(&metadata["name"]))
}

pub fn is(object: &Value, kind: &str, status: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == status)
}

pub async fn post(client: &Client, object: &Value) -> Result<Value, String> {
    let target = at(object);
    client
        .create(target.resource.within(target.namespace), object)
        .await
        .map_err(|error| error.reason())
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process.try_into().unwrap()).unwrap(), signal).unwrap();
}

pub struct Cluster {
    pub sandbox: Sandbox,
}

impl Cluster {
    /// Its folder stays under `target/tmp`, with the logs, until the next run.
    pub fn start(name: &str, run_pods: bool) -> Self {
        let options = Options {
            dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name),
            versions: Versions::default(),
            // Most tests should not have to wait for it.
            values: vec!["releaseDelaySeconds=0".to_owned()],
            feature_gates: Vec::from_iter(
                Versions::default()
                    .kubernetes
                    .starts_with("1.34")
                    .then(|| DEVICE_GATES.to_owned()),
            ),
            operator_flags: vec![format!("--settle-seconds={}", settle_seconds())],
            own_binaries: Path::new(env!("CARGO_BIN_EXE_condo-operator"))
                .parent()
                .unwrap()
                .to_owned(),
            run_pods,
        };
        Self {
            sandbox: block_on(Sandbox::start(options)).unwrap(),
        }
    }

    pub fn client(&self) -> &Client {
        &self.sandbox.client
    }

    pub fn client_as(&self, user: &str, groups: &[&str]) -> Client {
        block_on(async {
            let mut config = config_from(&self.sandbox.kubeconfig()).await.unwrap();
            config.auth_info.impersonate = Some(user.to_owned());
            config.auth_info.impersonate_groups =
                Some(groups.iter().map(|group| (*group).to_owned()).collect());
            Client::new(config).unwrap()
        })
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).unwrap()
    }

    pub fn try_create(&self, object: &Value) -> Result<Value, String> {
        block_on(post(self.client(), object))
    }

    /// As the user who may edit the object's namespace, and has its name.
    pub fn create_as_user(&self, object: &Value) -> Result<Value, String> {
        block_on(post(&self.client_as(at(object).namespace, &[]), object))
    }

    /// What would be stored, or the refusal.
    pub fn dry_run(&self, object: &Value) -> Result<Value, String> {
        block_on(post(&self.client().dry_run(), object))
    }

    /// Null if it is absent.
    pub fn get(&self, target: Target<'_>) -> Value {
        block_on(self.client().get(target))
            .unwrap()
            .unwrap_or_default()
    }

    pub fn list(&self, target: Target<'_>) -> Vec<Value> {
        block_on(self.client().list(target)).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, target: Target<'_>, patch: Value) -> Value {
        self.try_patch(target, patch).unwrap()
    }

    pub fn try_patch(&self, target: Target<'_>, patch: Value) -> Result<Value, String> {
        block_on(self.client().patch(target, &Patch::Merge(patch))).map_err(|error| error.reason())
    }

    pub fn add_toleration(&self, pod: &Value, toleration: &Value) -> Result<(), String> {
        let operations = json!([{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]);
        block_on(self.client().edit(at(pod), operations)).map_err(|error| error.reason())
    }

    /// At once, and without complaint if it is gone.
    pub fn delete(&self, target: Target<'_>) {
        let params = DeleteParams {
            propagation_policy: Some(PropagationPolicy::Background),
            ..DeleteParams::default()
        };
        let deleted = block_on(self.client().delete(target, &params.grace_period(0)));
        assert!(
            !deleted.is_err_and(|error| !error.is(http::StatusCode::NOT_FOUND)),
            "cannot delete {target}"
        );
    }

    #[track_caller]
    pub fn wait(&self, target: Target<'_>, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        until_some(what, || {
            let object = self.get(target);
            assert!(
                began.elapsed() < TIMEOUT * 2 / 3,
                "timed out waiting until {target} {what}: {object:#}"
            );
            holds(&object).then_some(object)
        })
    }

    #[track_caller]
    pub fn wait_renewal(&self, lease: Target<'_>) {
        let last = self.get(lease);
        self.wait(lease, "is renewed", |stored| *stored != last);
    }

    /// Waits until a pool's or grant's status is about its present spec, and has this condition.
    #[track_caller]
    pub fn wait_condition(&self, target: Target<'_>, kind: &str, reason: &str) -> Value {
        self.wait(
            target,
            &format!("has {kind} for the reason {reason}"),
            |stored| {
                stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
                    && condition(stored, kind)
                        .is_some_and(|condition| condition["reason"] == reason)
            },
        )
    }

    #[track_caller]
    pub fn ready(&self, target: Target<'_>) -> Value {
        self.wait_condition(
            target,
            "Ready",
            if target.resource == POOLS {
                "Dedicated"
            } else {
                "Marked"
            },
        )
    }

    /// Changes a pool's or grant's spec, and waits until it is Ready again.
    #[track_caller]
    pub fn edit(&self, target: Target<'_>, spec: Value) -> Value {
        self.patch(target, Value::from_iter([("spec", spec)]));
        self.ready(target)
    }

    /// Waits until an owner's pod in this namespace gets a class, once the chart has them on.
    pub fn wait_owner_classes(&self, pool: Target<'_>) {
        self.wait_condition(pool, "TiersAvailable", "Available");
        let probe =
            super::objects::pod(pool.namespace, "probe").label("kubecondo.io/affinity", "required");
        until("the API server knows the classes", || {
            self.dry_run(&probe)
                .is_ok_and(|pod| text(&pod["spec"]["priorityClassName"]).starts_with("condo-owner"))
        });
    }

    /// Creates a node, and waits until it takes pods.
    #[track_caller]
    pub fn join(&self, node: &Value) -> Value {
        self.create(node);
        self.wait(at(node), "is ready", |stored| {
            is(stored, "Ready", "True")
                && !stored["spec"]["taints"].to_string().contains("not-ready")
        })
    }

    #[track_caller]
    pub fn wait_taints(&self, node: &str, wanted: &[&str]) -> Value {
        self.wait(
            NODES.named(node),
            &format!("has the taints {wanted:?}"),
            |node| super::objects::taints(node) == wanted,
        )
    }

    /// Creates a pod, and returns it once it runs.
    #[track_caller]
    pub fn launch(&self, pod: &Value) -> Value {
        self.create(pod);
        self.running(pod)
    }

    #[track_caller]
    pub fn running(&self, pod: &Value) -> Value {
        self.wait(at(pod), "runs", |pod| pod["status"]["phase"] == "Running")
    }

    /// Waits for the scheduler's verdict: the pod's node, or `None` if none fits.
    #[track_caller]
    pub fn placement(&self, pod: &Value) -> Option<String> {
        let judged = |stored: &Value| {
            stored["spec"]["nodeName"].is_string()
                || condition(stored, "PodScheduled")
                    .is_some_and(|verdict| verdict["reason"] == "Unschedulable")
        };
        self.wait(at(pod), "has been through the scheduler", judged)["spec"]["nodeName"]
            .as_str()
            .map(str::to_owned)
    }

    /// Ends a running pod as its program would.
    pub fn finish(&self, pod: &Value) {
        self.patch(
            at(pod).subresource("status"),
            json!({"status": {"phase": "Succeeded"}}),
        );
    }

    /// Waits until a workload has this many running pods.
    #[track_caller]
    pub fn pods_of(&self, workload: &Value, count: usize) -> Vec<Value> {
        let metadata = &workload["metadata"];
        until_some(
            &format!("{} has {count} running pods", metadata["name"]),
            || {
                let mut pods = self.list(PODS.within(text(&metadata["namespace"])));
                pods.retain(|pod| pod["metadata"]["labels"]["app"] == metadata["name"]);
                for pod in &mut pods {
                    pod["kind"] = "Pod".into();
                }
                (pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running"))
                    .then_some(pods)
            },
        )
    }

    /// Waits for an Event, and returns its message.
    #[track_caller]
    pub fn event(&self, object: &Value, reason: &str) -> String {
        until_some(&format!("{} has the Event {reason}", at(object)), || {
            self.events(object, reason).pop()
        })
    }

    /// Their messages, in no order.
    pub fn events(&self, object: &Value, reason: &str) -> Vec<String> {
        let target = at(object);
        let mut selector = format!("involvedObject.name={},reason={reason}", target.name);
        // An earlier test may have had an object of the same name.
        if let Some(uid) = object["metadata"]["uid"].as_str() {
            selector = format!("{selector},involvedObject.uid={uid}");
        }
        let events = resource("Event")
            .within(target.namespace)
            .filtered(&selector);
        (self.list(events).iter())
            .map(|event| text(&event["message"]).to_owned())
            .collect()
    }

    /// Without those of the controllers in `apart`, and the certificate's check, which comes round every minute whatever happens.
    pub fn reconciles(&self, apart: &[&str]) -> f64 {
        let metrics = self.metrics();
        let count = |labels: &[&str]| sample(&metrics, "condo_reconciles_total", labels).unwrap();
        let left_out: f64 = apart.iter().map(|name| count(&[name])).sum();
        count(&[]) - count(&["webhooks"]) - left_out
    }

    pub fn metrics(&self) -> String {
        block_on(self.sandbox.metrics()).unwrap()
    }

    #[track_caller]
    pub fn wait_metric(&self, name: &str, labels: &[&str], wanted: f64) {
        let is_wanted = |value: f64| (value - wanted).abs() < 1e-9;
        until(&format!("{name}{labels:?} is {wanted}"), || {
            sample(&self.metrics(), name, labels).is_some_and(is_wanted)
        });
    }

    pub fn api_metrics(&self) -> String {
        block_on(self.client().text("/metrics")).unwrap()
    }

    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Output {
        run(
            self.sandbox.tool("kubectl").as_std_mut().args(arguments),
            input.as_bytes(),
        )
    }

    pub fn apply(&self, object: &Value) -> Output {
        self.kubectl(&["apply", "-f", "-"], &object.to_string())
    }

    pub fn stop(&self, component: Component) {
        self.sandbox.stop_component(component).unwrap();
    }

    pub fn resume(&self, component: Component) {
        block_on(self.sandbox.start_component(component)).unwrap();
    }

    pub fn signal(&self, component: Component, which: Signal) {
        signal(self.sandbox.process_id(component).unwrap(), which);
    }

    pub fn operator_log(&self) -> String {
        fs::read_to_string(self.sandbox.log_path(Component::Operator)).unwrap()
    }
}
