# Every field of a pool. All are optional.
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata:
  name: simulation
  namespace: chemistry
spec:
  # Claims only some of the granted nodes. Set this or nodeNames, not both.
  nodeSelector:
    matchLabels:
      kubernetes.io/arch: amd64
  # nodeNames: [chem-1, chem-2]

  # Also evicts, after notice, other people's pods that were there first.
  effect: NoExecute

  # The grant's limits.keys has to allow these keys. A spot pod must tolerate the taint by itself.
  taints:
    - key: example.org/infiniband
      value: "true"
      effect: NoSchedule
  labels:
    example.org/fabric: infiniband

  # Pods in vision count as owners here if they have the label kubecondo.io/pool: chemistry.simulation.
  memberNamespaces: [vision]
  # So do those in namespaces with this label. The pool label may also be on the Namespace, for all its pods.
  memberSelector:
    matchLabels:
      example.org/lab: chemistry

  placement:
    affinity: Overflow
    podSelector:
      matchLabels:
        workload: simulation
    strategy: BinPack
    qos: Require
    # The site's own taints, for pods that are confined to the pool.
    tolerations:
      - key: nvidia.com/gpu
        operator: Exists
        effect: NoSchedule

  # Members' pods give way to the lab's own. This needs the chart value ownerClasses.enabled.
  priority:
    default: normal
    memberMax: low

  spot:
    policy: Allow
    maxRunSeconds: 14400
    # Who may borrow it. By default everybody may.
    namespaceSelector:
      matchExpressions:
        - {key: example.org/external, operator: DoesNotExist}

  reservations:
    - name: paper-deadline
      start: "2030-05-01T00:00:00Z"
      end: "2030-05-08T00:00:00Z"
    - name: lab-course
      weekly:
        days: [Tue, Thu]
        from: "09:00"
        to: "13:00"
        timeZone: America/New_York
    - name: new-fans
      start: "2030-06-03T08:00:00Z"
      end: "2030-06-03T12:00:00Z"
      nodeNames: [chem-2]

  eviction:
    tolerationSeconds: 600
    disruptionBudgetSeconds: 900
    bystanders: Yield
