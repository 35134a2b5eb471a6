# A plain Prometheus rule file. The chart wraps it in a PrometheusRule when prometheusRule.enabled is set.
# Rules aggregate away the replica, so that a change of leader neither doubles an alert nor restarts its clock.
groups:
  - name: condo-operator
    rules:
      - alert: CondoDown
        expr: absent(condo_leader)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of Condo is being scraped.
          description: If none is running, owners' new pods are not steered and new spot pods cannot borrow.
          remedy: Describe the pods of the Deployment condo and read their logs. If they are ready, check the scrape target.

      - alert: CondoNoLeader
        expr: max(condo_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Condo holds the Lease.
          description: Nodes are not marked and nobody is evicted.
          remedy: Look in the logs for why the Lease condo cannot be written; suspect RBAC or a slow API server.

      - alert: CondoCacheNotSynced
        expr: min by (kind) (condo_cache_synced) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A replica of Condo cannot keep up its list of {{ $labels.kind }}.
          description: What it knows of that kind is missing or out of date.
          remedy: Read its logs for the failing list or watch, and restore the CRD or the right that they name.

      - alert: CondoUnreadableObjects
        expr: max by (kind) (condo_unreadable_objects) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Condo cannot read some {{ $labels.kind }}.
          description: It goes by their last good value, if there is one. Granted nodes stay tainted.
          remedy: A pool's or grant's Ready condition says what is wrong with it. For other kinds, read the logs.

      - alert: CondoNamespaceNearlyFull
        expr: max by (tenant) (condo_namespace_memory_bytes) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Namespace {{ $labels.tenant }} is near its limit on Condo's memory, or past it.
          description: At the limit its new pods are refused, unless it is a system namespace.
          remedy: Have its users delete the pods, DaemonSets and claims that they do not need, or submit fewer at a time.

      # Renewal is due with 30 days left, so by now it has been failing for nine.
      - alert: CondoCertificateExpiring
        expr: min(condo_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Condo's webhook certificate has less than 21 days left.
          description: Once it expires, the API server treats Condo as down.
          remedy: Look in the logs for errors about the Secret condo-tls. With cert-manager, describe the Certificate condo.

      - alert: CondoReconcileErrors
        expr: |-
          sum by (controller) (rate(condo_reconcile_errors_total[10m]))
            / sum by (controller) (rate(condo_reconciles_total[10m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over a tenth of the work of Condo's {{ $labels.controller }} controller fails.
          description: It retries with a backoff, so changes take effect late or not at all.
          remedy: Read the leader's logs, which name the object and the call that failed.

      - alert: CondoRepeatedDrift
        expr: sum by (kind) (increase(condo_drift_repairs_total[15m])) > 10
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Something keeps undoing Condo's {{ $labels.kind }} changes.
          description: Until each repair lands, pods may be placed wrongly.
          remedy: Find the other writer in the audit log, often a GitOps or node tool, and have it leave Condo's fields alone.

      # The metric is itself a time, so there is no further wait. A new leader counts it from zero.
      - alert: CondoUsageNotSaved
        expr: max(condo_usage_overdue_seconds) > 900
        labels:
          severity: warning
        annotations:
          summary: Condo's ledger of usage is over 15 minutes overdue.
          description: If usage is not saved within about an hour, that of the pods that ended meanwhile is lost.
          remedy: Read the leader's logs for controller="reports", or "controller":"reports" in JSON. Those lines give the error.

  - name: condo-admission
    rules:
      - alert: CondoAdmissionSlow
        expr: histogram_quantile(0.99, sum by (webhook, le) (rate(condo_admission_duration_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Condo's {{ $labels.webhook }} webhook takes over 250 ms for more than 1% of requests.
          description: The API server gives up after a few seconds, and then acts as if Condo were down.
          remedy: Check the replicas for CPU throttling and the API server for slowness. Raise resources or replicaCount.

      - alert: CondoAdmissionInvalid
        expr: sum by (webhook) (rate(condo_admission_requests_total{result="invalid"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Condo's {{ $labels.webhook }} webhook keeps getting requests that it cannot read.
          description: Either the API server sends something new, or another client is calling the webhook.
          remedy: Read the logs for the decoding error, and check that this Condo supports your Kubernetes version.

      - alert: CondoSpotPriorityClassInvalid
        expr: max(condo_spot_priority_class_valid) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The PriorityClass spot-low-priority is missing or not below the default priority.
          description: Owners could not preempt spot pods, so new ones are refused.
          remedy: Delete the class, and Condo makes a valid one. If it stays missing, read the leader's logs.

  - name: condo-pools
    rules:
      - alert: CondoPoolNotReady
        expr: max by (pool) (condo_pool_ready{pool!="unclaimed"}) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The pool {{ $labels.pool }} is not ready.
          description: Its owners' pods may not be getting their own machines.
          remedy: Describe the pool. Its conditions give the reason, such as a missing grant or a node that another pool holds.

      - alert: CondoGrantUnconfirmed
        expr: max by (grant) (condo_grant_unconfirmed_nodes) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The grant {{ $labels.grant }} has taken most of the shared nodes.
          description: Other people's new pods are kept off them. Until it is confirmed, only spot pods are evicted.
          remedy: If that is a mistake, correct the grant. If not, annotate it as its Confirmed condition says.

      - alert: CondoEvictionOverdue
        expr: max by (pool) (condo_pool_overdue_pods) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pods are still in the pool {{ $labels.pool }} after their deadline.
          description: Their notice and any allowance for a disruption budget have run out.
          remedy: Read the leader's logs for the failing eviction or delete. Another admission webhook may be refusing it.

      - alert: CondoOwnerBehindGuests
        expr: max by (pool) (condo_pool_owner_behind_guests_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An owner of the pool {{ $labels.pool }} has waited behind guests for over ten minutes.
          description: Either the guests in its way do not leave, or Condo made room and the pod did not take it.
          remedy: Look for the Events MakingRoom and RoomMadeInVain on the pool's pending pods, and read the leader's logs.

      - alert: CondoQueueStalled
        expr: max(condo_queue_stalled_seconds) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Condo's queue has not been able to finish its work for over ten minutes.
          description: Pods whose turn has come do not start. A pool that is only full does not cause this.
          remedy: Look for the Event ReleaseFailed, and read the leader's logs. As a last resort, run kubectl condo queue --release-all.

      - alert: CondoGpusFailed
        expr: max by (pool) (condo_pool_failed_gpus) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} GPUs of the pool {{ $labels.pool }} have failed."
          description: Their nodes have them in their capacity, but the device plugin reports them as unhealthy.
          remedy: Run kubectl condo status to see the nodes, and read their device plugin's log.

      - alert: CondoNoExecuteBlocked
        expr: max by (pool) (condo_pool_blocked_nodes) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A NoExecute taint of the pool {{ $labels.pool }} is being held back.
          description: A system or DaemonSet pod does not tolerate it, so it stands as NoSchedule.
          remedy: The pool's status names the pod. Add the toleration to its workload, or keep it off those nodes.

      - alert: CondoRepeatedForcedDeletes
        expr: sum by (pool) (increase(condo_forced_deletes_total[1h])) > 3
        labels:
          severity: warning
        annotations:
          summary: Guests in the pool {{ $labels.pool }} keep outstaying their grace period.
          description: They were deleted by force, so their processes may still hold memory or devices.
          remedy: Look on the nodes for leftover containers, and in the guests' specs for hooks or mounts that hang.
