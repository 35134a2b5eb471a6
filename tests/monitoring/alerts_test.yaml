# Run with: promtool test rules tests/monitoring/alerts_test.yaml
rule_files:
  - ../../charts/condo/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: Condo is down only once every replica is gone
    interval: 1m
    input_series:
      - series: condo_leader{pod="a"}
        values: 1x4 stale
      - series: condo_leader{pod="b"}
        values: 0x9 stale
    alert_rule_test:
      - {alertname: CondoDown, eval_time: 14m, exp_alerts: []}
      - alertname: CondoDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Condo is being scraped.
              description: If none is running, owners' new pods are not steered and new spot pods cannot borrow.
              remedy: Describe the pods of the Deployment condo and read their logs. If they are ready, check the scrape target.

  - name: a handover is quiet, and a Lease that nobody takes is not
    interval: 1m
    input_series:
      - series: condo_leader{pod="a"}
        values: 1 1 0x18
      - series: condo_leader{pod="b"}
        values: 0 0 0 1x6 0x10
    alert_rule_test:
      - {alertname: CondoNoLeader, eval_time: 3m, exp_alerts: []}
      - {alertname: CondoNoLeader, eval_time: 9m, exp_alerts: []}
      - alertname: CondoNoLeader
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Condo holds the Lease.
              description: Nodes are not marked and nobody is evicted.
              remedy: Look in the logs for why the Lease condo cannot be written; suspect RBAC or a slow API server.

  - name: one replica with one stale cache is enough
    interval: 1m
    input_series:
      - series: condo_cache_synced{pod="a", kind="pods"}
        values: 1x20
      - series: condo_cache_synced{pod="b", kind="pods"}
        values: 0x20
      - series: condo_cache_synced{pod="b", kind="nodes"}
        values: 0 0 1x18
    alert_rule_test:
      - {alertname: CondoCacheNotSynced, eval_time: 9m, exp_alerts: []}
      - alertname: CondoCacheNotSynced
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: pods}
            exp_annotations:
              summary: A replica of Condo cannot keep up its list of pods.
              description: What it knows of that kind is missing or out of date.
              remedy: Read its logs for the failing list or watch, and restore the CRD or the right that they name.

  - name: the oldest certificate in use counts
    interval: 1m
    input_series:
      - series: condo_certificate_expiry_timestamp_seconds{pod="a"}
        values: 7776000x130
      - series: condo_certificate_expiry_timestamp_seconds{pod="b"}
        values: 1818000x130 # 21 days and an hour
    alert_rule_test:
      - {alertname: CondoCertificateExpiring, eval_time: 110m, exp_alerts: []}
      - alertname: CondoCertificateExpiring
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Condo's webhook certificate has less than 21 days left.
              description: Once it expires, the API server treats Condo as down.
              remedy: Look in the logs for errors about the Secret condo-tls. With cert-manager, describe the Certificate condo.

  - name: occasional errors and idle controllers are quiet
    interval: 1m
    input_series:
      - series: condo_reconciles_total{controller="nodes"}
        values: 0+10x30
      - series: condo_reconcile_errors_total{controller="nodes"}
        values: 0+5x30
      - series: condo_reconciles_total{controller="pods"}
        values: 0+100x30
      - series: condo_reconcile_errors_total{controller="pods"}
        values: 0+1x30
      - series: condo_reconciles_total{controller="status"}
        values: 0+0x30
      - series: condo_reconcile_errors_total{controller="status"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: CondoReconcileErrors, eval_time: 10m, exp_alerts: []}
      - alertname: CondoReconcileErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, controller: nodes}
            exp_annotations:
              summary: Over a tenth of the work of Condo's nodes controller fails.
              description: It retries with a backoff, so changes take effect late or not at all.
              remedy: Read the leader's logs, which name the object and the call that failed.

  - name: a burst of repairs is quiet, and a fight is not
    interval: 1m
    input_series:
      - series: condo_drift_repairs_total{kind="node"}
        values: 0 0 500x58
      - series: condo_drift_repairs_total{kind="webhook"}
        values: 0+2x60
    alert_rule_test:
      - {alertname: CondoRepeatedDrift, eval_time: 10m, exp_alerts: []}
      - alertname: CondoRepeatedDrift
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, kind: webhook}
            exp_annotations:
              summary: Something keeps undoing Condo's webhook changes.
              description: Until each repair lands, pods may be placed wrongly.
              remedy: Find the other writer in the audit log, often a GitOps or node tool, and have it leave Condo's fields alone.

  - name: only the webhook with a slow tail is named
    interval: 1m
    input_series:
      - series: condo_admission_duration_seconds_bucket{webhook="pod-asks", le="0.01"}
        values: 0+95x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-asks", le="0.25"}
        values: 0+95x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-asks", le="1"}
        values: 0+100x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-asks", le="+Inf"}
        values: 0+100x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-owner", le="0.01"}
        values: 0+999x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-owner", le="0.25"}
        values: 0+999x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-owner", le="1"}
        values: 0+1000x30
      - series: condo_admission_duration_seconds_bucket{webhook="pod-owner", le="+Inf"}
        values: 0+1000x30
    alert_rule_test:
      - {alertname: CondoAdmissionSlow, eval_time: 10m, exp_alerts: []}
      - alertname: CondoAdmissionSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: pod-asks}
            exp_annotations:
              summary: Condo's pod-asks webhook takes over 250 ms for more than 1% of requests.
              description: The API server gives up after a few seconds, and then acts as if Condo were down.
              remedy: Check the replicas for CPU throttling and the API server for slowness. Raise resources or replicaCount.

  - name: refusals and a stray bad request are quiet
    interval: 1m
    input_series:
      - series: condo_admission_requests_total{webhook="pod-guard", result="refused"}
        values: 0+9x30
      - series: condo_admission_requests_total{webhook="pod-asks", result="invalid"}
        values: 0 1x29
      - series: condo_admission_requests_total{webhook="workloads", result="invalid"}
        values: 0+1x30
    alert_rule_test:
      - {alertname: CondoAdmissionInvalid, eval_time: 5m, exp_alerts: []}
      - alertname: CondoAdmissionInvalid
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: workloads}
            exp_annotations:
              summary: Condo's workloads webhook keeps getting requests that it cannot read.
              description: Either the API server sends something new, or another client is calling the webhook.
              remedy: Read the logs for the decoding error, and check that this Condo supports your Kubernetes version.

  - name: a class that is made again at once is quiet
    interval: 1m
    input_series:
      - series: condo_spot_priority_class_valid
        values: 1 0 1x7 0x10
    alert_rule_test:
      - {alertname: CondoSpotPriorityClassInvalid, eval_time: 7m, exp_alerts: []}
      - alertname: CondoSpotPriorityClassInvalid
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The PriorityClass spot-low-priority is missing or not below the default priority.
              description: Owners could not preempt spot pods, so new ones are refused.
              remedy: Delete the class, and Condo makes a valid one. If it stays missing, read the leader's logs.

  - name: a change of leader does not restart the clock, and a deleted pool is quiet
    interval: 1m
    input_series:
      - series: condo_pool_ready{pod="a", pool="lab-a.gpus"}
        values: 0x15 stale
      - series: condo_pool_ready{pod="b", pool="lab-a.gpus"}
        values: _x15 0x25
      - series: condo_pool_ready{pod="b", pool="lab-b.gpus"}
        values: 1x40
      - series: condo_pool_ready{pod="a", pool="lab-c.gone"}
        values: 0x10 stale
      - series: condo_pool_ready{pod="b", pool="unclaimed"}
        values: 0x40
    alert_rule_test:
      - {alertname: CondoPoolNotReady, eval_time: 29m, exp_alerts: []}
      - alertname: CondoPoolNotReady
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab-a.gpus}
            exp_annotations:
              summary: The pool lab-a.gpus is not ready.
              description: Its owners' pods may not be getting their own machines.
              remedy: Describe the pool. Its conditions give the reason, such as a missing grant or a node that another pool holds.

  - name: a pod that is briefly late is quiet
    interval: 1m
    input_series:
      - series: condo_pool_overdue_pods{pool="lab-a.gpus"}
        values: 2x10
      - series: condo_pool_overdue_pods{pool="lab-b.gpus"}
        values: 1 0x9
    alert_rule_test:
      - {alertname: CondoEvictionOverdue, eval_time: 4m, exp_alerts: []}
      - alertname: CondoEvictionOverdue
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab-a.gpus}
            exp_annotations:
              summary: Pods are still in the pool lab-a.gpus after their deadline.
              description: Their notice and any allowance for a disruption budget have run out.
              remedy: Read the leader's logs for the failing eviction or delete. Another admission webhook may be refusing it.

  - name: a block that is cleared in time is quiet
    interval: 1m
    input_series:
      - series: condo_pool_blocked_nodes{pool="lab-a.gpus"}
        values: 1x40
      - series: condo_pool_blocked_nodes{pool="lab-b.gpus"}
        values: 3x20 0x19
    alert_rule_test:
      - {alertname: CondoNoExecuteBlocked, eval_time: 29m, exp_alerts: []}
      - alertname: CondoNoExecuteBlocked
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab-a.gpus}
            exp_annotations:
              summary: A NoExecute taint of the pool lab-a.gpus is being held back.
              description: A system or DaemonSet pod does not tolerate it, so it stands as NoSchedule.
              remedy: The pool's status names the pod. Add the toleration to its workload, or keep it off those nodes.

  - name: one forced delete is quiet, and so is a restart
    interval: 1m
    input_series:
      - series: condo_forced_deletes_total{pool="lab-a.gpus"}
        values: 0x29 1+1x5 6x30
      - series: condo_forced_deletes_total{pool="lab-b.gpus"}
        values: 40x19 0x9 1x35
    alert_rule_test:
      - {alertname: CondoRepeatedForcedDeletes, eval_time: 25m, exp_alerts: []}
      - alertname: CondoRepeatedForcedDeletes
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab-a.gpus}
            exp_annotations:
              summary: Guests in the pool lab-a.gpus keep outstaying their grace period.
              description: They were deleted by force, so their processes may still hold memory or devices.
              remedy: Look on the nodes for leftover containers, and in the guests' specs for hooks or mounts that hang.

  - name: an unreadable object and an unconfirmed grant are named, and zeros are quiet
    interval: 1m
    input_series:
      - series: condo_unreadable_objects{kind="nodes"}
        values: 1x10
      - series: condo_unreadable_objects{kind="pods"}
        values: 0x10
      - series: condo_grant_unconfirmed_nodes{grant="vision"}
        values: 50x10
      - series: condo_grant_unconfirmed_nodes{grant="chemistry"}
        values: 0x10
    alert_rule_test:
      - alertname: CondoUnreadableObjects
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: nodes}
            exp_annotations:
              summary: Condo cannot read some nodes.
              description: It goes by their last good value, if there is one. Granted nodes stay tainted.
              remedy: A pool's or grant's Ready condition says what is wrong with it. For other kinds, read the logs.
      - alertname: CondoGrantUnconfirmed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, grant: vision}
            exp_annotations:
              summary: The grant vision has taken most of the shared nodes.
              description: Other people's new pods are kept off them. Until it is confirmed, only spot pods are evicted.
              remedy: If that is a mistake, correct the grant. If not, annotate it as its Confirmed condition says.

  - name: an owner that waits out a grace period is quiet
    interval: 1m
    input_series:
      - series: condo_pool_owner_behind_guests_seconds{pool="lab-a.gpus"}
        values: 0+60x20
      - series: condo_pool_owner_behind_guests_seconds{pool="lab-b.gpus"}
        values: 120x20
    alert_rule_test:
      - {alertname: CondoOwnerBehindGuests, eval_time: 9m, exp_alerts: []}
      - alertname: CondoOwnerBehindGuests
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab-a.gpus}
            exp_annotations:
              summary: An owner of the pool lab-a.gpus has waited behind guests for over ten minutes.
              description: Either the guests in its way do not leave, or Condo made room and the pod did not take it.
              remedy: Look for the Events MakingRoom and RoomMadeInVain on the pool's pending pods, and read the leader's logs.

  - name: a queue that cannot finish its work is noticed after ten minutes
    interval: 1m
    input_series:
      - series: condo_queue_stalled_seconds{pod="a"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: CondoQueueStalled, eval_time: 10m, exp_alerts: []}
      - alertname: CondoQueueStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Condo's queue has not been able to finish its work for over ten minutes.
              description: Pods whose turn has come do not start. A pool that is only full does not cause this.
              remedy: Look for the Event ReleaseFailed, and read the leader's logs. As a last resort, run kubectl condo queue --release-all.

  - name: the ledger may be 15 minutes late, and is quiet again once it is saved
    interval: 1m
    input_series:
      - series: condo_usage_overdue_seconds{pod="a"}
        values: 0+60x20 0x5
    alert_rule_test:
      - {alertname: CondoUsageNotSaved, eval_time: 15m, exp_alerts: []}
      - alertname: CondoUsageNotSaved
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Condo's ledger of usage is over 15 minutes overdue.
              description: If usage is not saved within about an hour, that of the pods that ended meanwhile is lost.
              remedy: Read the leader's logs for controller="reports", or "controller":"reports" in JSON. Those lines give the error.
      - {alertname: CondoUsageNotSaved, eval_time: 21m, exp_alerts: []}

  - name: GPUs that stay failed are counted
    interval: 1m
    input_series:
      - series: condo_pool_failed_gpus{pool="lab.gpus"}
        values: 3x40
    alert_rule_test:
      - {alertname: CondoGpusFailed, eval_time: 20m, exp_alerts: []}
      - alertname: CondoGpusFailed
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab.gpus}
            exp_annotations:
              summary: 3 GPUs of the pool lab.gpus have failed.
              description: Their nodes have them in their capacity, but the device plugin reports them as unhealthy.
              remedy: Run kubectl condo status to see the nodes, and read their device plugin's log.

  - name: a namespace that is nearly full is named
    interval: 1m
    input_series:
      - series: condo_namespace_memory_bytes{tenant="sweeps"}
        values: 40000000x10
    alert_rule_test:
      - alertname: CondoNamespaceNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: sweeps}
            exp_annotations:
              summary: Namespace sweeps is near its limit on Condo's memory, or past it.
              description: At the limit its new pods are refused, unless it is a system namespace.
              remedy: Have its users delete the pods, DaemonSets and claims that they do not need, or submit fewer at a time.
