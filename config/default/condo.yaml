# Generated from charts/condo. Do not edit.
---
# Source: condo/templates/quota.yaml
# GKE admits a pod of a system priority class only in a namespace that has a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  hard:
    pods: "999"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-cluster-critical"]
---
# Source: condo/templates/pdb.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  maxUnavailable: 1
  # A replica that is not ready serves nobody, and should not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: condo
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
---
# Source: condo/templates/secret.yaml
# Empty, so that every render is the same and no upgrade replaces the CA. The operator or cert-manager fills it.
apiVersion: v1
kind: Secret
metadata:
  name: condo-tls
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
type: Opaque
---
# Source: condo/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
data:
  settings.yaml: |
    systemNamespaces: ["openshift-*"]
    admission:
      mode: Enforce
    spotPriority: -100
    maxGracePeriodSeconds: 120
    releaseDelaySeconds: 60
    ownerClasses: {"enabled":false}
    queue: {"enabled":false}
    earnedSpot: {"days":30,"enabled":false,"minRunSeconds":600,"weights":{}}
    usage: {"intervalSeconds":300,"modelLabels":["nvidia.com/gpu.product","amd.com/gpu.product-name","beta.amd.com/gpu.product-name"]}
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: capacityreports.kubecondo.io
spec:
  group: kubecondo.io
  names:
    kind: CapacityReport
    plural: capacityreports
    singular: capacityreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.changed
      name: Changed
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What a guest could get now, and each group's share. Condo writes
          it, under the name cluster, at most every 10 s.
        properties:
          spec:
            description: What a guest could get now.
            properties:
              borrowing:
                additionalProperties:
                  additionalProperties:
                    format: double
                    type: number
                  type: object
                description: What each group's pods have now as guests on other machines,
                  in cards, or in cores for pods without GPUs.
                type: object
              changed:
                description: When its figures last changed.
                format: date-time
                nullable: true
                type: string
              offers:
                default: []
                description: One for each pool and GPU model. If there are very many,
                  those with the least free are left out.
                items:
                  description: The nodes of one pool that have one model of GPU.
                  properties:
                    cards:
                      description: The same for its GPUs in cards, unless it has one
                        resource of whole cards.
                      nullable: true
                      properties:
                        allocatable:
                          default: 0
                          description: On all its nodes.
                          format: double
                          type: number
                        free:
                          default: 0
                          description: What a guest that also needs a core and 4 GiB
                            would get now.
                          format: double
                          type: number
                        mostOnOneNode:
                          default: 0
                          description: The most that is free on any one of them.
                          format: double
                          type: number
                      type: object
                    maintenance:
                      description: The maintenance of its nodes that is on or to come.
                      items:
                        description: A time at which nodes are out of service.
                        properties:
                          end:
                            description: The first instant after it, in RFC 3339.
                            format: date-time
                            type: string
                          name:
                            description: A name, unique in its grant. Owners and guests
                              see it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          nodeNames:
                            description: Only these nodes. By default it is for all.
                            items:
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          start:
                            description: Its first instant, in RFC 3339.
                            format: date-time
                            type: string
                        required:
                        - end
                        - name
                        - start
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .end
                          message: end must be after start
                          rule: self.start < self.end
                      type: array
                    maxRunSeconds:
                      description: How long one guest may stay.
                      format: int64
                      nullable: true
                      type: integer
                    model:
                      default: ""
                      description: Empty for nodes without GPUs.
                      type: string
                    modelLabel:
                      description: The node label that has the model as its value,
                        if there is one.
                      nullable: true
                      type: string
                    nodes:
                      default: 0
                      description: How many nodes these are.
                      format: uint
                      minimum: 0
                      type: integer
                    open:
                      default: false
                      description: Whether the pool takes guests now.
                      type: boolean
                    pool:
                      default: ""
                      description: The pool's id, `unclaimed`, or `shared` for the
                        nodes that are in no grant.
                      type: string
                    preemptionsThisWeek:
                      default: 0
                      description: How many guests had to give way on the whole pool,
                        today and in the six days before.
                      format: uint32
                      minimum: 0
                      type: integer
                    requiredTolerations:
                      description: The taints that a guest has to tolerate by itself.
                      items:
                        type: string
                      type: array
                    resources:
                      additionalProperties:
                        description: How much of one resource an offer has.
                        properties:
                          allocatable:
                            default: 0
                            description: On all its nodes.
                            format: double
                            type: number
                          free:
                            default: 0
                            description: What a guest that also needs a core and 4
                              GiB would get now.
                            format: double
                            type: number
                          mostOnOneNode:
                            default: 0
                            description: The most that is free on any one of them.
                            format: double
                            type: number
                        type: object
                      default: {}
                      description: 'For each resource: what is `allocatable`, what
                        is `free` for a guest now, and the most of that on one node,
                        `mostOnOneNode`.'
                      type: object
                    restricted:
                      default: false
                      description: Whether the pool lends only to some namespaces.
                      type: boolean
                    until:
                      description: When `open` next changes, if a change is planned.
                      format: date-time
                      nullable: true
                      type: string
                  type: object
                type: array
              queues:
                description: How many pods wait in each line of the queue.
                items:
                  description: How many pods wait in one line. It names no pod and
                    no user.
                  properties:
                    groups:
                      additionalProperties:
                        format: uint
                        minimum: 0
                        type: integer
                      default: {}
                      description: The number of pods, by their group.
                      type: object
                    pool:
                      default: ""
                      description: The pool's id, `guests` or `shared`.
                      type: string
                  type: object
                type: array
              settings:
                default:
                  base: {}
                  days: 0
                  earnedSpot: false
                  maxGracePeriodSeconds: 0
                  ownerClasses: false
                  weights: {}
                description: The chart's settings that matter to a guest.
                properties:
                  base:
                    additionalProperties:
                      format: double
                      type: number
                    default: {}
                    description: The share of a group that has offered nothing.
                    type: object
                  days:
                    default: 0
                    description: How many days of lending count towards a share.
                    format: uint16
                    maximum: 65535
                    minimum: 0
                    type: integer
                  earnedSpot:
                    default: false
                    description: Whether groups have shares.
                    type: boolean
                  maxGracePeriodSeconds:
                    default: 0
                    description: The longest grace period that a guest gets.
                    format: uint32
                    minimum: 0
                    type: integer
                  ownerClasses:
                    default: false
                    description: Whether owner classes are on.
                    type: boolean
                  weights:
                    additionalProperties:
                      format: double
                      type: number
                    default: {}
                    description: What an hour of each GPU model counts for. The default
                      is 1.
                    type: object
                type: object
              sharedNodes:
                description: How full the first 500 nodes that are in no grant are,
                  without their `groups`.
                items:
                  description: What the pods on one node request.
                  properties:
                    groups:
                      description: The same, with up to 6 entries.
                      items:
                        description: The pods of one group that are of one class.
                        properties:
                          class:
                            default: other
                            description: '`other` is system pods and bystanders.'
                            enum:
                            - owner
                            - spot
                            - other
                            type: string
                          group:
                            default: ""
                            description: The group's name.
                            type: string
                          pods:
                            default: 0
                            description: How many pods these are.
                            format: uint
                            minimum: 0
                            type: integer
                          requests:
                            additionalProperties:
                              format: double
                              type: number
                            description: What they request, by resource.
                            type: object
                        type: object
                      type: array
                    model:
                      description: The model of its GPUs.
                      type: string
                    name:
                      default: ""
                      description: The node's name.
                      type: string
                    pods:
                      default: 0
                      description: How many pods it has.
                      format: uint
                      minimum: 0
                      type: integer
                    resources:
                      additionalProperties:
                        description: How one resource is divided, in cores, bytes
                          or devices.
                        properties:
                          allocatable:
                            default: 0
                            format: double
                            type: number
                          free:
                            default: 0
                            format: double
                            type: number
                          other:
                            default: 0
                            format: double
                            type: number
                          owner:
                            default: 0
                            format: double
                            type: number
                          spot:
                            default: 0
                            format: double
                            type: number
                        type: object
                      default: {}
                      description: As for the whole pool.
                      type: object
                    state:
                      default: ""
                      description: '`ready`, `cordoned` or `offline`.'
                      type: string
                  type: object
                type: array
              shares:
                additionalProperties:
                  description: How much a group may borrow ahead of other guests.
                  properties:
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      default: {}
                      description: What it has offered to guests, weighted and averaged.
                      type: object
                    share:
                      additionalProperties:
                        format: double
                        type: number
                      default: {}
                      description: That, plus the base.
                      type: object
                    used:
                      additionalProperties:
                        format: double
                        type: number
                      default: {}
                      description: What its guests request now, apart from those on
                        its own pools. A guest with GPUs counts by those alone.
                      type: object
                  type: object
                description: 'With `earnedSpot` on: for each group that has offered
                  or borrows, the `lent`, `share` and `used` amounts of GPUs and cores.'
                type: object
              unclaimed:
                description: Who is on the unclaimed nodes, like a pool's `status.usage`
                  but without `changed` and `notices`.
                nullable: true
                properties:
                  cards:
                    description: The same for its GPUs in cards, unless it has one
                      resource of whole cards.
                    nullable: true
                    properties:
                      allocatable:
                        default: 0
                        format: double
                        type: number
                      free:
                        default: 0
                        format: double
                        type: number
                      other:
                        default: 0
                        format: double
                        type: number
                      owner:
                        default: 0
                        format: double
                        type: number
                      spot:
                        default: 0
                        format: double
                        type: number
                    type: object
                  changed:
                    description: When these figures last changed.
                    format: date-time
                    nullable: true
                    type: string
                  groups:
                    description: What the pods of each group request, the largest
                      first. Past 50 entries, the rest are `(other)`.
                    items:
                      description: The pods of one group that are of one class.
                      properties:
                        class:
                          default: other
                          description: '`other` is system pods and bystanders.'
                          enum:
                          - owner
                          - spot
                          - other
                          type: string
                        group:
                          default: ""
                          description: The group's name.
                          type: string
                        pods:
                          default: 0
                          description: How many pods these are.
                          format: uint
                          minimum: 0
                          type: integer
                        requests:
                          additionalProperties:
                            format: double
                            type: number
                          description: What they request, by resource.
                          type: object
                      type: object
                    type: array
                  nodeCount:
                    default: 0
                    description: How many nodes the figures cover.
                    format: uint
                    minimum: 0
                    type: integer
                  nodes:
                    description: Up to 100 nodes. Those that are offline or cordoned
                      come first.
                    items:
                      description: What the pods on one node request.
                      properties:
                        groups:
                          description: The same, with up to 6 entries.
                          items:
                            description: The pods of one group that are of one class.
                            properties:
                              class:
                                default: other
                                description: '`other` is system pods and bystanders.'
                                enum:
                                - owner
                                - spot
                                - other
                                type: string
                              group:
                                default: ""
                                description: The group's name.
                                type: string
                              pods:
                                default: 0
                                description: How many pods these are.
                                format: uint
                                minimum: 0
                                type: integer
                              requests:
                                additionalProperties:
                                  format: double
                                  type: number
                                description: What they request, by resource.
                                type: object
                            type: object
                          type: array
                        model:
                          description: The model of its GPUs.
                          type: string
                        name:
                          default: ""
                          description: The node's name.
                          type: string
                        pods:
                          default: 0
                          description: How many pods it has.
                          format: uint
                          minimum: 0
                          type: integer
                        resources:
                          additionalProperties:
                            description: How one resource is divided, in cores, bytes
                              or devices.
                            properties:
                              allocatable:
                                default: 0
                                format: double
                                type: number
                              free:
                                default: 0
                                format: double
                                type: number
                              other:
                                default: 0
                                format: double
                                type: number
                              owner:
                                default: 0
                                format: double
                                type: number
                              spot:
                                default: 0
                                format: double
                                type: number
                            type: object
                          default: {}
                          description: As for the whole pool.
                          type: object
                        state:
                          default: ""
                          description: '`ready`, `cordoned` or `offline`.'
                          type: string
                      type: object
                    type: array
                  noticeCount:
                    default: 0
                    description: How many pods are under notice.
                    format: uint
                    minimum: 0
                    type: integer
                  notices:
                    description: The first 100 of them to leave.
                    items:
                      description: A pod that has been told when it has to leave.
                      properties:
                        deadline:
                          description: When it is deleted.
                          format: date-time
                          type: string
                        node:
                          description: The node that it is on.
                          type: string
                        pod:
                          description: As `namespace/name`.
                          type: string
                        reason:
                          description: The reason in its notice.
                          type: string
                      required:
                      - deadline
                      - node
                      - pod
                      - reason
                      type: object
                    type: array
                  resources:
                    additionalProperties:
                      description: How one resource is divided, in cores, bytes or
                        devices.
                      properties:
                        allocatable:
                          default: 0
                          format: double
                          type: number
                        free:
                          default: 0
                          format: double
                          type: number
                        other:
                          default: 0
                          format: double
                          type: number
                        owner:
                          default: 0
                          format: double
                          type: number
                        spot:
                          default: 0
                          format: double
                          type: number
                      type: object
                    description: 'For each resource: what is `allocatable` and `free`,
                      and what `owner`, `spot` and `other` pods request.'
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: CapacityReport
        type: object
    served: true
    storage: true
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: dedicatednodepools.kubecondo.io
spec:
  group: kubecondo.io
  names:
    categories:
    - condo
    kind: DedicatedNodePool
    plural: dedicatednodepools
    shortNames:
    - dnp
    singular: dedicatednodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.effect
      name: Effect
      type: string
    - jsonPath: .status.nodeCount
      name: Nodes
      type: integer
    - jsonPath: .status.readyNodeCount
      name: Online
      type: integer
    - jsonPath: .status.conditions[?(@.type=="SpotAvailable")].reason
      name: Spot
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A namespace's claim on nodes that a NodeGrant gives it. Its pods
          are steered there, and idle time is lent to spot pods.
        properties:
          spec:
            default: {}
            description: Which granted nodes the pool claims, and on what terms it
              lends them.
            properties:
              effect:
                default: NoSchedule
                description: '`NoSchedule` keeps new pods of others off. `NoExecute`
                  also evicts those that are there, after notice. `PreferNoSchedule`
                  only discourages them.'
                enum:
                - NoSchedule
                - NoExecute
                - PreferNoSchedule
                type: string
              eviction:
                default:
                  bystanders: Stay
                  disruptionBudgetSeconds: 600
                  tolerationSeconds: 300
                description: How pods that have to go are removed.
                properties:
                  bystanders:
                    default: Stay
                    description: With `Yield`, a regular pod that is in a waiting
                      owner's way is evicted after notice. The grant has to allow
                      `NoExecute`.
                    enum:
                    - Stay
                    - Yield
                    type: string
                  disruptionBudgetSeconds:
                    default: 600
                    description: How many more seconds a PodDisruptionBudget may keep
                      a pod that is not spot.
                    format: uint32
                    maximum: 31622400
                    minimum: 0
                    type: integer
                  tolerationSeconds:
                    default: 300
                    description: 'Notice, in seconds: how long a pod is still tolerated
                      once it has to go.'
                    format: uint32
                    maximum: 31622400
                    minimum: 0
                    type: integer
                type: object
              labels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Extra node labels.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: each key must be a label key, such as team or example.org/team
                  rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                - message: keys under kubernetes.io, k8s.io and kubecondo.io are reserved;
                    use a prefix of your own, such as example.org/
                  rule: self.all(k, !k.matches('^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/'))
              memberNamespaces:
                description: Other namespaces whose pods may ask for this pool, with
                  the label `kubecondo.io/pool` on the pod or on the Namespace.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
              memberSelector:
                description: More members, by the labels of their namespaces.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: One requirement of a label selector.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to `values`.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 5000
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must have exactly these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as team or example.org/team
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-validations:
                - message: an empty selector would make every namespace a member;
                    add matchLabels or matchExpressions
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              nodeNames:
                description: Narrows the claim to these nodes. By default a pool claims
                  every node granted to its namespace.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 5000
                minItems: 1
                nullable: true
                type: array
              nodeSelector:
                description: Narrows the claim to nodes with these labels. Labels
                  that Condo wrote are ignored.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: One requirement of a label selector.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to `values`.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 5000
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must have exactly these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as team or example.org/team
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              placement:
                default:
                  affinity: Required
                  qos: Warn
                  strategy: Default
                description: How owners' pods are steered onto the pool.
                properties:
                  affinity:
                    default: Required
                    description: Whether owners must, should or merely may run on
                      the pool. With `Overflow` a pod takes the pool if that has room,
                      or else a shared node if its quota has room, or else whichever
                      comes first.
                    enum:
                    - Required
                    - Preferred
                    - None
                    - Overflow
                    type: string
                  podSelector:
                    description: Which of the namespace's pods are steered. By default
                      all are.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: One requirement of a label selector.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: How the label relates to `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for `In` and `NotIn`.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 5000
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a label key, such as team or example.org/team
                          rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                  qos:
                    default: Warn
                    description: '`Warn` about owners that can use more memory than
                      they request, `Require` the Guaranteed class, or `Ignore` it.'
                    enum:
                    - Warn
                    - Require
                    - Ignore
                    type: string
                  strategy:
                    default: Default
                    description: Whether the scheduler should spread owners over the
                      nodes or fill one after another. Zones are balanced first.
                    enum:
                    - Default
                    - Spread
                    - BinPack
                    type: string
                  tolerations:
                    description: Tolerations of the site's own taints, for pods that
                      are confined to the pool.
                    items:
                      description: A toleration of one of the site's own taints.
                      properties:
                        effect:
                          description: The effect to tolerate. By default all are.
                          enum:
                          - NoSchedule
                          - NoExecute
                          - PreferNoSchedule
                          - null
                          nullable: true
                          type: string
                        key:
                          description: The taint's key. It may not be one of Condo's
                            or Kubernetes' own.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: keys under kubernetes.io, k8s.io and kubecondo.io
                              cannot be tolerated for a whole pool; name one of the
                              site's own taints, such as nvidia.com/gpu
                            rule: '!self.matches(''^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/'')'
                        operator:
                          default: Equal
                          description: '`Exists` tolerates any value.'
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          description: The value that `Equal` tolerates.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - key
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .value
                        message: Exists takes no value; remove the value, or write
                          Equal
                        rule: '!has(self.operator) || self.operator != ''Exists''
                          || !has(self.value) || self.value == '''''
                    maxItems: 16
                    type: array
                type: object
              priority:
                default:
                  default: normal
                  memberMax: normal
                description: How owners' pods rank among themselves.
                properties:
                  default:
                    default: normal
                    description: The tier of a pod without the label `kubecondo.io/priority`.
                    enum:
                    - low
                    - normal
                    - high
                    type: string
                  memberMax:
                    default: normal
                    description: The highest tier that a member's pod may have.
                    enum:
                    - low
                    - normal
                    - high
                    type: string
                type: object
              queue:
                description: How owners' pods wait for the pool.
                properties:
                  enabled:
                    default: true
                    description: With `false`, `Required` pods that are in no gang
                      go straight to the scheduler, where an autoscaler sees them.
                    type: boolean
                  holdAfterSeconds:
                    default: 14400
                    description: How long a pod waits before nodes may be held for
                      it.
                    format: uint32
                    maximum: 31622400
                    minimum: 0
                    type: integer
                  maxRunSeconds:
                    description: Sets or lowers the `activeDeadlineSeconds` of owners'
                      pods on the pool. By default there is no limit.
                    format: uint32
                    maximum: 31622400
                    minimum: 1
                    nullable: true
                    type: integer
                type: object
              reservations:
                description: Times without spot pods.
                items:
                  description: 'A time without spot pods: once, or every week.'
                  properties:
                    end:
                      description: The first instant that is no longer reserved, in
                        RFC 3339.
                      format: date-time
                      nullable: true
                      type: string
                    name:
                      description: A name, unique in the pool. Guests see it in their
                        notice.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeNames:
                      description: Closes only these nodes. By default the whole pool
                        closes.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    start:
                      description: The first reserved instant, in RFC 3339.
                      format: date-time
                      nullable: true
                      type: string
                    weekly:
                      description: Hours that recur, instead of `start` and `end`.
                      nullable: true
                      properties:
                        days:
                          description: The days on which the hours begin.
                          items:
                            description: A day of the week.
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          minItems: 1
                          type: array
                        from:
                          description: The first reserved minute, as `"HH:MM"`.
                          maxLength: 5
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        timeZone:
                          default: UTC
                          description: An IANA time zone, such as `America/New_York`.
                          maxLength: 64
                          minLength: 1
                          type: string
                        to:
                          description: The first free minute, as `"HH:MM"`. At or
                            before `from`, it is on the next day.
                          maxLength: 5
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                      required:
                      - days
                      - from
                      - to
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either both start and end, or weekly
                    rule: 'has(self.weekly) ? !has(self.start) && !has(self.end) :
                      has(self.start) && has(self.end)'
                  - fieldPath: .end
                    message: end must be after start
                    rule: '!has(self.start) || !has(self.end) || self.start < self.end'
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              spot:
                default:
                  policy: Allow
                description: Whether, and for how long, idle time is lent.
                properties:
                  maxRunSeconds:
                    description: How long one spot pod may stay, in seconds from its
                      binding. By default there is no limit.
                    format: uint32
                    maximum: 31622400
                    minimum: 1
                    nullable: true
                    type: integer
                  namespaceSelector:
                    description: Which namespaces may borrow the pool, by their labels.
                      By default all may, and the pool's own group always may.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: One requirement of a label selector.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: How the label relates to `values`.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for `In` and `NotIn`.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 5000
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that must have exactly these values.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a label key, such as team or example.org/team
                          rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                  policy:
                    default: Allow
                    description: '`Deny` keeps spot pods off, and evicts those that
                      are there after notice.'
                    enum:
                    - Allow
                    - Deny
                    type: string
                type: object
              taints:
                description: Extra taints. Owners get the tolerations; spot pods must
                  bring their own.
                items:
                  description: An extra taint.
                  properties:
                    effect:
                      description: The effect. `NoExecute` stands as `NoSchedule`
                        until every pod on the node tolerates it.
                      enum:
                      - NoSchedule
                      - NoExecute
                      - PreferNoSchedule
                      type: string
                    key:
                      description: The key. The grant's `limits.keys` has to allow
                        it.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: keys under kubernetes.io, k8s.io and kubecondo.io
                          are reserved; use a prefix of your own, such as example.org/
                        rule: '!self.matches(''^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/'')'
                    value:
                      description: The value, if any.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: taints with one key must have one value
                  rule: 'self.all(a, self.all(b, a.key != b.key || (has(a.value) ?
                    has(b.value) && a.value == b.value : !has(b.value))))'
            type: object
            x-kubernetes-validations:
            - message: set at most one of nodeNames and nodeSelector
              rule: '!(has(self.nodeNames) && has(self.nodeSelector))'
          status:
            default:
              observedGeneration: -1
            description: What a pool holds, and what stands in its way. Lists of nodes
              and pods are cut to 100 entries.
            nullable: true
            properties:
              absentMembers:
                description: Namespaces in `memberNamespaces` that do not exist.
                items:
                  type: string
                type: array
              allocatable:
                additionalProperties:
                  type: string
                description: The allocatable resources of the pool's nodes, summed.
                type: object
              blockers:
                description: System and DaemonSet pods that hold a NoExecute taint
                  back, because it would evict them.
                items:
                  description: A pod that holds a NoExecute taint back.
                  properties:
                    name:
                      description: The pod's name.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    node:
                      description: The node that it runs on.
                      type: string
                    taint:
                      description: The taint that it would have to tolerate, without
                        a time limit.
                      type: string
                  required:
                  - name
                  - namespace
                  - node
                  - taint
                  type: object
                type: array
              conditions:
                description: '`Ready`, `SpotAvailable`, `GuestsPreemptible`, `WithinLimits`,
                  `MarksApplied`, with owner classes `TiersAvailable`, and with a
                  NoExecute taint `Drained`.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              daemonSetMembers:
                description: Namespaces that, as members, have had a DaemonSet that
                  names the pool. Once one is no member, its DaemonSets' pods are
                  kept off.
                items:
                  type: string
                type: array
              effect:
                description: The effect of its taint, after its grants' limits.
                enum:
                - NoSchedule
                - NoExecute
                - PreferNoSchedule
                - null
                nullable: true
                type: string
              failedGpus:
                description: GPUs that its nodes have, and cannot hand out.
                items:
                  description: The difference between a node's capacity of GPUs and
                    what is allocatable.
                  properties:
                    count:
                      description: How many of that have failed.
                      format: uint
                      minimum: 0
                      type: integer
                    node:
                      description: The node's name.
                      type: string
                    resource:
                      description: Such as `nvidia.com/gpu`.
                      type: string
                  required:
                  - count
                  - node
                  - resource
                  type: object
                type: array
              groupNamespaces:
                description: Members whose Namespace asks for the pool, and whose
                  new pods are steered.
                items:
                  type: string
                type: array
              id:
                description: 'The pool''s id: the value of its taint and label.'
                type: string
              keptOff:
                description: System pods and DaemonSets that the pool's taints keep
                  off.
                items:
                  description: A system pod or DaemonSet that does not tolerate a
                    pool's taint.
                  properties:
                    kind:
                      description: '`DaemonSet` or `Pod`.'
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    taint:
                      description: The taint that it would have to tolerate.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - taint
                  type: object
                type: array
              maintenance:
                description: The first 10 times of maintenance on its nodes that are
                  on or to come.
                items:
                  description: A time at which nodes are out of service.
                  properties:
                    end:
                      description: The first instant after it, in RFC 3339.
                      format: date-time
                      type: string
                    name:
                      description: A name, unique in its grant. Owners and guests
                        see it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeNames:
                      description: Only these nodes. By default it is for all.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    start:
                      description: Its first instant, in RFC 3339.
                      format: date-time
                      type: string
                  required:
                  - end
                  - name
                  - start
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: end must be after start
                    rule: self.start < self.end
                type: array
              nodeCount:
                default: 0
                description: How many nodes the pool holds.
                format: uint
                minimum: 0
                type: integer
              nodes:
                description: The nodes that the pool holds.
                items:
                  type: string
                type: array
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              preemptibleAgents:
                description: Node agents on the pool's nodes that a pod of the tier
                  `high` could preempt.
                items:
                  description: A DaemonSet or system pod whose priority is below that
                    of the tier `high`.
                  properties:
                    kind:
                      description: '`DaemonSet` or `Pod`.'
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  type: object
                type: array
              readyNodeCount:
                default: 0
                description: How many of them are Ready.
                format: uint
                minimum: 0
                type: integer
              spot:
                description: Whether spot pods may come, and until when.
                nullable: true
                properties:
                  closedNodes:
                    description: 'While the pool is open: the nodes that a reservation
                      of their own or a maintenance has closed. At most 100 are listed.'
                    items:
                      type: string
                    type: array
                  open:
                    description: Whether new spot pods may be scheduled here now.
                    type: boolean
                  remainingPods:
                    description: 'While the pool or some of its nodes are closed:
                      how many spot pods have yet to leave them.'
                    format: uint
                    minimum: 0
                    nullable: true
                    type: integer
                  requiredTolerations:
                    description: Extra taints that a spot pod has to tolerate by itself.
                    items:
                      type: string
                    type: array
                  reservationLimit:
                    description: How much of its reservations counts, if its grants
                      limit that.
                    nullable: true
                    properties:
                      hoursPerWeek:
                        description: Only the first so many hours of each week count.
                        format: uint32
                        minimum: 0
                        type: integer
                      leadSeconds:
                        description: What each reservation costs beyond its length,
                          for a long notice.
                        format: int64
                        type: integer
                    required:
                    - hoursPerWeek
                    - leadSeconds
                    type: object
                  restricted:
                    description: Whether it lends only to some namespaces.
                    type: boolean
                  until:
                    description: When `open` next changes. Absent if no change is
                      planned.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - open
                type: object
              unavailableNodes:
                description: Nodes that the pool wants but does not hold.
                items:
                  description: A node that a pool wants but does not hold.
                  properties:
                    message:
                      description: The same in words, with the remedy.
                      type: string
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: Why the pool does not hold it.
                      enum:
                      - NotFound
                      - NotGranted
                      - HeldByAnotherPool
                      - ControlPlane
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
              usage:
                description: What the pods on its nodes request. It is written on
                  a change, at most every 5 s, and at once when its nodes change.
                nullable: true
                properties:
                  cards:
                    description: The same for its GPUs in cards, unless it has one
                      resource of whole cards.
                    nullable: true
                    properties:
                      allocatable:
                        default: 0
                        format: double
                        type: number
                      free:
                        default: 0
                        format: double
                        type: number
                      other:
                        default: 0
                        format: double
                        type: number
                      owner:
                        default: 0
                        format: double
                        type: number
                      spot:
                        default: 0
                        format: double
                        type: number
                    type: object
                  changed:
                    description: When these figures last changed.
                    format: date-time
                    nullable: true
                    type: string
                  groups:
                    description: What the pods of each group request, the largest
                      first. Past 50 entries, the rest are `(other)`.
                    items:
                      description: The pods of one group that are of one class.
                      properties:
                        class:
                          default: other
                          description: '`other` is system pods and bystanders.'
                          enum:
                          - owner
                          - spot
                          - other
                          type: string
                        group:
                          default: ""
                          description: The group's name.
                          type: string
                        pods:
                          default: 0
                          description: How many pods these are.
                          format: uint
                          minimum: 0
                          type: integer
                        requests:
                          additionalProperties:
                            format: double
                            type: number
                          description: What they request, by resource.
                          type: object
                      type: object
                    type: array
                  nodeCount:
                    default: 0
                    description: How many nodes the figures cover.
                    format: uint
                    minimum: 0
                    type: integer
                  nodes:
                    description: Up to 100 nodes. Those that are offline or cordoned
                      come first.
                    items:
                      description: What the pods on one node request.
                      properties:
                        groups:
                          description: The same, with up to 6 entries.
                          items:
                            description: The pods of one group that are of one class.
                            properties:
                              class:
                                default: other
                                description: '`other` is system pods and bystanders.'
                                enum:
                                - owner
                                - spot
                                - other
                                type: string
                              group:
                                default: ""
                                description: The group's name.
                                type: string
                              pods:
                                default: 0
                                description: How many pods these are.
                                format: uint
                                minimum: 0
                                type: integer
                              requests:
                                additionalProperties:
                                  format: double
                                  type: number
                                description: What they request, by resource.
                                type: object
                            type: object
                          type: array
                        model:
                          description: The model of its GPUs.
                          type: string
                        name:
                          default: ""
                          description: The node's name.
                          type: string
                        pods:
                          default: 0
                          description: How many pods it has.
                          format: uint
                          minimum: 0
                          type: integer
                        resources:
                          additionalProperties:
                            description: How one resource is divided, in cores, bytes
                              or devices.
                            properties:
                              allocatable:
                                default: 0
                                format: double
                                type: number
                              free:
                                default: 0
                                format: double
                                type: number
                              other:
                                default: 0
                                format: double
                                type: number
                              owner:
                                default: 0
                                format: double
                                type: number
                              spot:
                                default: 0
                                format: double
                                type: number
                            type: object
                          default: {}
                          description: As for the whole pool.
                          type: object
                        state:
                          default: ""
                          description: '`ready`, `cordoned` or `offline`.'
                          type: string
                      type: object
                    type: array
                  noticeCount:
                    default: 0
                    description: How many pods are under notice.
                    format: uint
                    minimum: 0
                    type: integer
                  notices:
                    description: The first 100 of them to leave.
                    items:
                      description: A pod that has been told when it has to leave.
                      properties:
                        deadline:
                          description: When it is deleted.
                          format: date-time
                          type: string
                        node:
                          description: The node that it is on.
                          type: string
                        pod:
                          description: As `namespace/name`.
                          type: string
                        reason:
                          description: The reason in its notice.
                          type: string
                      required:
                      - deadline
                      - node
                      - pod
                      - reason
                      type: object
                    type: array
                  resources:
                    additionalProperties:
                      description: How one resource is divided, in cores, bytes or
                        devices.
                      properties:
                        allocatable:
                          default: 0
                          format: double
                          type: number
                        free:
                          default: 0
                          format: double
                          type: number
                        other:
                          default: 0
                          format: double
                          type: number
                        owner:
                          default: 0
                          format: double
                          type: number
                        spot:
                          default: 0
                          format: double
                          type: number
                      type: object
                    description: 'For each resource: what is `allocatable` and `free`,
                      and what `owner`, `spot` and `other` pods request.'
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              waiting:
                description: The owners' pods that have no node yet.
                nullable: true
                properties:
                  count:
                    description: How many there are.
                    format: uint
                    minimum: 0
                    type: integer
                  pods:
                    description: The oldest five.
                    items:
                      description: An owner's pod that waits for a node.
                      properties:
                        message:
                          description: The same in words.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        reason:
                          description: Why it waits.
                          enum:
                          - NeverFits
                          - Gated
                          - MakingRoom
                          - Unschedulable
                          - NoScheduler
                          - NeverPreempts
                          - Queued
                          type: string
                        since:
                          description: When it was created.
                          format: date-time
                          type: string
                      required:
                      - message
                      - name
                      - namespace
                      - reason
                      - since
                      type: object
                    type: array
                required:
                - count
                type: object
            type: object
        title: DedicatedNodePool
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be a DNS label: at most 63 characters, and
            no dot'
          rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: departurereports.kubecondo.io
spec:
  group: kubecondo.io
  names:
    kind: DepartureReport
    plural: departurereports
    singular: departurereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.departures[0].time
      name: Latest
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The latest 200 pods of a namespace that were preempted or evicted,
          for up to 90 days. Condo writes it, under the name condo.
        properties:
          spec:
            description: The pods of one namespace that lost their place.
            properties:
              departures:
                default: []
                description: The newest first.
                items:
                  description: A pod that lost its place.
                  properties:
                    class:
                      description: 'What it was on that node: `owner`, `spot` or `regular`.'
                      nullable: true
                      type: string
                    gaveWayTo:
                      description: The group that got its place, if that is known.
                      nullable: true
                      type: string
                    node:
                      description: The node that it had to leave.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    pool:
                      description: That node's pool, or `unclaimed`. Absent for a
                        shared node.
                      nullable: true
                      type: string
                    ranSeconds:
                      description: How long it had been on the node by then.
                      format: int64
                      type: integer
                    reason:
                      description: '`Preempted`, or the reason in its notice.'
                      type: string
                    time:
                      description: When it was told to stop.
                      format: date-time
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                    workload:
                      description: What controlled it, such as `Job/sweep`.
                      nullable: true
                      type: string
                  required:
                  - node
                  - pod
                  - ranSeconds
                  - reason
                  - time
                  - uid
                  type: object
                type: array
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: DepartureReport
        type: object
    served: true
    storage: true
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: nodegrants.kubecondo.io
spec:
  group: kubecondo.io
  names:
    categories:
    - condo
    kind: NodeGrant
    plural: nodegrants
    singular: nodegrant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .status.nodeCount
      name: Nodes
      type: integer
    - jsonPath: .status.claimedNodeCount
      name: Claimed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Confirmed")].status
      name: Confirmed
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An admin's decision to set nodes aside. They are tainted, and
          the named namespaces may claim them with a DedicatedNodePool.
        properties:
          spec:
            description: Which nodes are set aside, and who may claim them.
            properties:
              limits:
                default:
                  effects:
                  - NoSchedule
                  - NoExecute
                  maxPriority: normal
                  minTolerationSeconds: 0
                description: What a pool may do with the nodes.
                properties:
                  effects:
                    default:
                    - NoSchedule
                    - NoExecute
                    description: The effects that a pool may use. `PreferNoSchedule`
                      lets regular pods on, so it has to be listed.
                    items:
                      description: The effect of a taint.
                      enum:
                      - NoSchedule
                      - NoExecute
                      - PreferNoSchedule
                      type: string
                    maxItems: 3
                    minItems: 1
                    type: array
                  keys:
                    description: Extra label and taint keys that a pool may set. A
                      trailing `*` makes a prefix.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_./]*[*]?$
                      type: string
                    maxItems: 256
                    type: array
                  lending:
                    description: 'Makes lending a condition of the grant. A pool may
                      then have neither `spot.policy: Deny` nor a `spot.namespaceSelector`.'
                    nullable: true
                    properties:
                      maxReservedHoursPerWeek:
                        description: For how many hours of a week, from Monday in
                          UTC, a node may be reserved. By default there is no limit.
                        format: uint32
                        maximum: 168
                        minimum: 0
                        nullable: true
                        type: integer
                      minRunSeconds:
                        default: 0
                        description: The shortest `spot.maxRunSeconds` that a pool
                          may set.
                        format: uint32
                        maximum: 31622400
                        minimum: 0
                        type: integer
                    type: object
                  maxPriority:
                    default: normal
                    description: The highest tier that a pool's pods may have. `high`
                      can preempt node agents that have no PriorityClass.
                    enum:
                    - low
                    - normal
                    - high
                    type: string
                  minTolerationSeconds:
                    default: 0
                    description: The least notice that a pool may give, in seconds.
                    format: uint32
                    maximum: 31622400
                    minimum: 0
                    type: integer
                type: object
              maintenance:
                description: Times at which nodes are out of service. Guests leave
                  as for a reservation, the queue starts nothing there, and owners
                  are told.
                items:
                  description: A time at which nodes are out of service.
                  properties:
                    end:
                      description: The first instant after it, in RFC 3339.
                      format: date-time
                      type: string
                    name:
                      description: A name, unique in its grant. Owners and guests
                        see it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeNames:
                      description: Only these nodes. By default it is for all.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    start:
                      description: Its first instant, in RFC 3339.
                      format: date-time
                      type: string
                  required:
                  - end
                  - name
                  - start
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: end must be after start
                    rule: self.start < self.end
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              namespaces:
                description: The namespaces that may claim the nodes. With none, the
                  nodes run spot pods only.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
              nodeNames:
                description: The nodes, present or future, by name. Set this or `nodeSelector`.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 5000
                minItems: 1
                nullable: true
                type: array
              nodeSelector:
                description: The nodes, by their labels. Labels that Condo wrote are
                  ignored.
                nullable: true
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: One requirement of a label selector.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to `values`.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 5000
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must have exactly these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as team or example.org/team
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-validations:
                - message: an empty selector would grant every node; add matchLabels
                    or matchExpressions
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
            type: object
            x-kubernetes-validations:
            - message: set exactly one of nodeNames and nodeSelector
              rule: has(self.nodeNames) != has(self.nodeSelector)
          status:
            default:
              observedGeneration: -1
            description: Which nodes a grant covers, and who holds them.
            nullable: true
            properties:
              claimedNodeCount:
                default: 0
                description: How many of them a pool holds.
                format: uint
                minimum: 0
                type: integer
              conditions:
                description: '`Ready`, `Confirmed` and, with a selector, `SelectorProtected`.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeCount:
                default: 0
                description: How many present nodes the grant covers. Control-plane
                  nodes never count.
                format: uint
                minimum: 0
                type: integer
              nodes:
                description: The first 100 of them.
                items:
                  description: A node that a grant covers.
                  properties:
                    name:
                      description: The node's name.
                      type: string
                    pool:
                      description: The id of the pool that holds it, or `unclaimed`.
                      type: string
                  required:
                  - name
                  - pool
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: NodeGrant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: queuereports.kubecondo.io
spec:
  group: kubecondo.io
  names:
    kind: QueueReport
    plural: queuereports
    singular: queuereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .spec.pods
      name: Pods
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Who waits for a pool, or as a guest. Condo writes one into each
          namespace that may see the line, for as long as anybody waits.
        properties:
          spec:
            description: One line of the queue, as one namespace may see it.
            properties:
              entries:
                description: A pool's first 200 workloads, and up to 200 more of this
                  namespace. Of the other lines, only this namespace's.
                items:
                  description: The waiting pods of one workload.
                  properties:
                    message:
                      description: The same in a sentence.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    nodes:
                      description: Up to 20 of the nodes that are held or being cleared
                        for it.
                      items:
                        type: string
                      type: array
                    pods:
                      description: How many of its pods wait.
                      format: uint
                      minimum: 0
                      type: integer
                    position:
                      description: Its place in the line, from 1.
                      format: uint
                      minimum: 0
                      type: integer
                    reason:
                      description: Why it waits, in one word.
                      type: string
                    requests:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the first of them requests, in cores, bytes
                        or devices.
                      type: object
                    since:
                      description: When that pod was created.
                      format: date-time
                      type: string
                    startsBy:
                      description: When it will have started if nobody goes ahead
                        of it. Absent unless time limits tell.
                      format: date-time
                      nullable: true
                      type: string
                    user:
                      description: Whose turn it takes.
                      type: string
                    workload:
                      description: Such as `Job/sweep`, `Pod/notebook` or `Gang/training`.
                      type: string
                  required:
                  - message
                  - namespace
                  - pods
                  - position
                  - reason
                  - requests
                  - since
                  - user
                  - workload
                  type: object
                type: array
              maintenance:
                description: 'While anybody waits for a pool: the maintenance of its
                  nodes that is on or to come.'
                items:
                  description: A time at which nodes are out of service.
                  properties:
                    end:
                      description: The first instant after it, in RFC 3339.
                      format: date-time
                      type: string
                    name:
                      description: A name, unique in its grant. Owners and guests
                        see it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeNames:
                      description: Only these nodes. By default it is for all.
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    start:
                      description: Its first instant, in RFC 3339.
                      format: date-time
                      type: string
                  required:
                  - end
                  - name
                  - start
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: end must be after start
                    rule: self.start < self.end
                type: array
              pods:
                default: 0
                description: How many pods wait in the whole line.
                format: uint
                minimum: 0
                type: integer
              pool:
                default: ""
                description: The pool's id, `guests`, or `shared` for gangs that have
                  no pool.
                type: string
              recentUse:
                description: 'In the pool''s own namespace: what its users have had
                  of it, which decides their order.'
                nullable: true
                properties:
                  time:
                    description: When the figures were true.
                    format: date-time
                    type: string
                  users:
                    additionalProperties:
                      format: double
                      type: number
                    description: By user, for the 2,000 who have had the most.
                    type: object
                required:
                - time
                - users
                type: object
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: QueueReport
        type: object
    served: true
    storage: true
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: usagereports.kubecondo.io
spec:
  group: kubecondo.io
  names:
    kind: UsageReport
    plural: usagereports
    singular: usagereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .spec.month
      name: Month
      type: string
    - jsonPath: .spec.countedUntil
      name: Counted until
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How one pool was used in one UTC month. Condo writes it, and
          keeps it for 25 months.
        properties:
          spec:
            description: How one pool was used in one month.
            properties:
              countedUntil:
                description: Everything before this instant has been counted, and
                  nothing after it.
                format: date-time
                nullable: true
                type: string
              days:
                additionalProperties:
                  description: 'Resource-hours: a core, byte or card for one hour.
                    A resource for parts of cards has their number, and they count
                    as cards too.'
                  properties:
                    allocatable:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the pool's nodes had, by resource.
                      type: object
                    cutShort:
                      additionalProperties:
                        format: double
                        type: number
                      description: What spot pods had run up by the time that they
                        were preempted or evicted.
                      type: object
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      description: What other groups' spot pods requested.
                      type: object
                    offered:
                      additionalProperties:
                        format: double
                        type: number
                      description: What was online, open to all guests and not held
                        by the pool's own group, whether or not anybody took it.
                      type: object
                    other:
                      additionalProperties:
                        format: double
                        type: number
                      description: What system pods and bystanders requested.
                      type: object
                    owner:
                      additionalProperties:
                        format: double
                        type: number
                      description: What owners requested, with the spot pods of the
                        pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0
                      type: integer
                    waited:
                      description: The hours from their creation to their start, summed
                        over the owners' and spot pods that started.
                      format: double
                      type: number
                  type: object
                description: The same fields for each UTC day, as `YYYY-MM-DD`.
                type: object
              group:
                default: ""
                description: The pool's namespace. Empty for unclaimed nodes.
                type: string
              groups:
                additionalProperties:
                  description: 'Resource-hours: a core, byte or card for one hour.
                    A resource for parts of cards has their number, and they count
                    as cards too.'
                  properties:
                    allocatable:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the pool's nodes had, by resource.
                      type: object
                    cutShort:
                      additionalProperties:
                        format: double
                        type: number
                      description: What spot pods had run up by the time that they
                        were preempted or evicted.
                      type: object
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      description: What other groups' spot pods requested.
                      type: object
                    offered:
                      additionalProperties:
                        format: double
                        type: number
                      description: What was online, open to all guests and not held
                        by the pool's own group, whether or not anybody took it.
                      type: object
                    other:
                      additionalProperties:
                        format: double
                        type: number
                      description: What system pods and bystanders requested.
                      type: object
                    owner:
                      additionalProperties:
                        format: double
                        type: number
                      description: What owners requested, with the spot pods of the
                        pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0
                      type: integer
                    waited:
                      description: The hours from their creation to their start, summed
                        over the owners' and spot pods that started.
                      format: double
                      type: number
                  type: object
                description: The same for the pods of each group. If there are very
                  many, the smallest are summed as `(other)`.
                type: object
              lentByModel:
                additionalProperties:
                  additionalProperties:
                    additionalProperties:
                      format: double
                      type: number
                    type: object
                  type: object
                description: The same for the lent hours.
                type: object
              models:
                additionalProperties:
                  description: 'Resource-hours: a core, byte or card for one hour.
                    A resource for parts of cards has their number, and they count
                    as cards too.'
                  properties:
                    allocatable:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the pool's nodes had, by resource.
                      type: object
                    cutShort:
                      additionalProperties:
                        format: double
                        type: number
                      description: What spot pods had run up by the time that they
                        were preempted or evicted.
                      type: object
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      description: What other groups' spot pods requested.
                      type: object
                    offered:
                      additionalProperties:
                        format: double
                        type: number
                      description: What was online, open to all guests and not held
                        by the pool's own group, whether or not anybody took it.
                      type: object
                    other:
                      additionalProperties:
                        format: double
                        type: number
                      description: What system pods and bystanders requested.
                      type: object
                    owner:
                      additionalProperties:
                        format: double
                        type: number
                      description: What owners requested, with the spot pods of the
                        pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0
                      type: integer
                    waited:
                      description: The hours from their creation to their start, summed
                        over the owners' and spot pods that started.
                      format: double
                      type: number
                  type: object
                description: The same for the GPUs of each model. Past 16, the rest
                  are `(other)`.
                type: object
              month:
                default: ""
                description: As `YYYY-MM`.
                type: string
              namespaces:
                additionalProperties:
                  description: 'Resource-hours: a core, byte or card for one hour.
                    A resource for parts of cards has their number, and they count
                    as cards too.'
                  properties:
                    allocatable:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the pool's nodes had, by resource.
                      type: object
                    cutShort:
                      additionalProperties:
                        format: double
                        type: number
                      description: What spot pods had run up by the time that they
                        were preempted or evicted.
                      type: object
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      description: What other groups' spot pods requested.
                      type: object
                    offered:
                      additionalProperties:
                        format: double
                        type: number
                      description: What was online, open to all guests and not held
                        by the pool's own group, whether or not anybody took it.
                      type: object
                    other:
                      additionalProperties:
                        format: double
                        type: number
                      description: What system pods and bystanders requested.
                      type: object
                    owner:
                      additionalProperties:
                        format: double
                        type: number
                      description: What owners requested, with the spot pods of the
                        pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0
                      type: integer
                    waited:
                      description: The hours from their creation to their start, summed
                        over the owners' and spot pods that started.
                      format: double
                      type: number
                  type: object
                description: The same for the pods of each namespace, likewise.
                type: object
              offeredByModel:
                additionalProperties:
                  additionalProperties:
                    additionalProperties:
                      format: double
                      type: number
                    type: object
                  type: object
                description: The offered GPU hours of each day, by model and resource.
                  Shares are weighted by these.
                type: object
              offeredFrom:
                description: When `offered` began to be counted. For the time before,
                  it has what was lent.
                format: date-time
                nullable: true
                type: string
              pool:
                default: ""
                description: The pool's id, or `unclaimed`.
                type: string
              total:
                default: {}
                description: The whole month.
                properties:
                  allocatable:
                    additionalProperties:
                      format: double
                      type: number
                    description: What the pool's nodes had, by resource.
                    type: object
                  cutShort:
                    additionalProperties:
                      format: double
                      type: number
                    description: What spot pods had run up by the time that they were
                      preempted or evicted.
                    type: object
                  lent:
                    additionalProperties:
                      format: double
                      type: number
                    description: What other groups' spot pods requested.
                    type: object
                  offered:
                    additionalProperties:
                      format: double
                      type: number
                    description: What was online, open to all guests and not held
                      by the pool's own group, whether or not anybody took it.
                    type: object
                  other:
                    additionalProperties:
                      format: double
                      type: number
                    description: What system pods and bystanders requested.
                    type: object
                  owner:
                    additionalProperties:
                      format: double
                      type: number
                    description: What owners requested, with the spot pods of the
                      pool's own group.
                    type: object
                  preemptions:
                    description: How many spot pods had to give way to another pod.
                    format: uint32
                    minimum: 0
                    type: integer
                  waited:
                    description: The hours from their creation to their start, summed
                      over the owners' and spot pods that started.
                    format: double
                    type: number
                type: object
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: UsageReport
        type: object
    served: true
    storage: true
---
# Source: condo/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: condo
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: condo
    app.kubernetes.io/version: 0.1.0
  name: userreports.kubecondo.io
spec:
  group: kubecondo.io
  names:
    kind: UserReport
    plural: userreports
    singular: userreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.countedUntil
      name: Counted until
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What each user of a group had of granted nodes in one UTC month.
          Condo writes it into the group's namespace, and keeps it for 25 months.
        properties:
          spec:
            description: What each user of one group had in one month.
            properties:
              countedUntil:
                description: Everything before this instant has been counted, and
                  nothing after it.
                format: date-time
                nullable: true
                type: string
              users:
                additionalProperties:
                  description: 'Resource-hours: a core, byte or card for one hour.
                    A resource for parts of cards has their number, and they count
                    as cards too.'
                  properties:
                    allocatable:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the pool's nodes had, by resource.
                      type: object
                    cutShort:
                      additionalProperties:
                        format: double
                        type: number
                      description: What spot pods had run up by the time that they
                        were preempted or evicted.
                      type: object
                    lent:
                      additionalProperties:
                        format: double
                        type: number
                      description: What other groups' spot pods requested.
                      type: object
                    offered:
                      additionalProperties:
                        format: double
                        type: number
                      description: What was online, open to all guests and not held
                        by the pool's own group, whether or not anybody took it.
                      type: object
                    other:
                      additionalProperties:
                        format: double
                        type: number
                      description: What system pods and bystanders requested.
                      type: object
                    owner:
                      additionalProperties:
                        format: double
                        type: number
                      description: What owners requested, with the spot pods of the
                        pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0
                      type: integer
                    waited:
                      description: The hours from their creation to their start, summed
                        over the owners' and spot pods that started.
                      format: double
                      type: number
                  type: object
                description: By user, with the fields of a UsageReport's `total`.
                  If there are very many, the smallest are summed as `(other)`.
                type: object
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: UserReport
        type: object
    served: true
    storage: true
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, nodegrants]
    verbs: [list, watch]
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools/status, nodegrants/status]
    verbs: [patch]
  - apiGroups: [kubecondo.io]
    resources: [usagereports, userreports, departurereports]
    verbs: [get, list, create, update, delete]
  - apiGroups: [kubecondo.io]
    resources: [capacityreports]
    verbs: [get, list, watch, create, update]
  - apiGroups: [kubecondo.io]
    resources: [queuereports]
    verbs: [list, create, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # A pod's deadline is kept in a condition, where its author cannot edit it.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Pools pick members by their labels, and a Namespace can ask for a pool.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # A pod is not steered to a pool from which its volume cannot be reached.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  # A gang stays whole in the queue while one of its pods lacks a claim.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  # A Job knows how many of a gang's pods are done, even once they have been deleted.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  # A workload's template does not yet have the default requests and limits that its pods will get.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # Overflow pods on shared nodes are charged to a quota by a second one, which holds what they leave of it.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch, create]
  # A class's value is immutable, so a wrong one has to be made again.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [spot-low-priority, condo-spot-earned, condo-owner, condo-owner-high, condo-owner-low]
    verbs: [delete]
  # To ask whether a DaemonSet's author may patch nodes.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [condo]
    verbs: [list, watch, patch]
---
# Source: condo/templates/rbac-researcher.yaml
# Whoever may run workloads in a namespace may claim the nodes that were granted to it. Grants stay with admins.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: condo/templates/rbac-researcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: condo-researcher-view
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubecondo.io]
    resources: [dedicatednodepools, departurereports, queuereports, userreports]
    verbs: [get, list, watch]
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: condo
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [condo]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [condo-tls]
    verbs: [list, watch, create, patch]
  # A POST has no name yet when it is authorized.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [condo]
    verbs: [get, update]
---
# Source: condo/templates/rbac-operator.yaml
# Before a NoExecute taint, the operator waits for the controller manager to renew its Lease: one that has stalled
# has not seen the pods' new tolerations, and would delete them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"
---
# Source: condo/templates/rbac-operator.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: condo-controller-manager-lease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: condo-controller-manager-lease
subjects:
  - kind: ServiceAccount
    name: condo
    namespace: "condo-system"
---
# Source: condo/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  selector:
    app.kubernetes.io/name: condo
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
---
# Source: condo/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: condo
  namespace: "condo-system"
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: condo
  # A replica goes only once its successor answers admission from a warm cache.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: condo
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: condo
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: condo
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      # No runAsUser: the image names a user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "condo:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --webhook-address=:9443
            - --metrics-address=:8080
            - --log-format=json
            - --log-level=info
          env:
            - name: GLIBC_TUNABLES
              value: "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=131072"
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: webhook
              containerPort: 9443
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
          # Patient, because a restart costs a new list of every pod in the cluster.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
      affinity:
        # A contributor has root on a granted node, and could take the operator's token there. The taint is not
        # enough, since it may be PreferNoSchedule. A node that has just joined has only the second label.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: node-restriction.kubernetes.io/condo-pool
                    operator: DoesNotExist
                  - key: kubecondo.io/granted
                    operator: DoesNotExist
        # Only preferred, or a rolling update would stall on a cluster with no node to spare.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: condo
---
# Source: condo/templates/webhooks-mutating.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
  annotations:
    admissions.enforcer/disabled: "true"
# The three pod entries exclude each other, so a pod costs one call at most. Their order matters, because an entry's
# condition sees the patches of those before it.
webhooks:
  # Pods that ask something of Condo, or could reach somebody else's nodes: the only new pods that wait for the operator.
  - name: pod-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-guard
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          ((has(object.spec.tolerations) && size(object.spec.tolerations) > 1000 ||
            has(object.spec.affinity) &&
            size(object.spec.affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])) +
            size(object.spec.affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])) > 1000)
          ? (!(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))) &&
          {'': true}['a pod may have at most 1,000 tolerations and 1,000 node affinity terms; remove some']) ||
          (has(object.spec.priorityClassName) && object.spec.priorityClassName in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned'])
          : (has(object.spec.priorityClassName) && object.spec.priorityClassName in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned']) ||
          ((has(object.spec.priorityClassName) && object.spec.priorityClassName in ['spot-low-priority', 'condo-spot-earned']) ||
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            has(object.spec.nodeName) ||
            (has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'kubecondo.io/pool', 'kubecondo.io/closed'])) && !(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))) &&
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(object.spec.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.'))) ||
            ((has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            (has(object.spec.nodeName) || object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])) &&
            !(!has(object.spec.nodeName) && (request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username == 'system:kube-controller-manager') && (object.spec.?hostNetwork.orValue(false) || object.spec.?priorityClassName.orValue('').startsWith('system-')))) &&
            !authorizer.group('').resource('nodes').check('patch').allowed())))
  # Pods that would get past a taint without naming it, and that the cluster may need to start.
  - name: pod-asks.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-asks
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          (((has(object.spec.nodeName) || object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])) ||
          (has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace))))) &&
          !(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))) ||
          ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) && object.spec.?tolerations.orValue([]).exists(t,
            t.?key.orValue('') == 'kubecondo.io/pool' && has(t.value) && !t.value.startsWith(request.namespace + '.')) &&
            (request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))))) &&
          !((has(object.spec.priorityClassName) && object.spec.priorityClassName in ['spot-low-priority', 'condo-spot-earned']) ||
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            has(object.spec.nodeName) ||
            (has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'kubecondo.io/pool', 'kubecondo.io/closed'])) && !(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))) &&
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(object.spec.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.'))) ||
            ((has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            (has(object.spec.nodeName) || object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])) &&
            !(!has(object.spec.nodeName) && (request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username == 'system:kube-controller-manager') && (object.spec.?hostNetwork.orValue(false) || object.spec.?priorityClassName.orValue('').startsWith('system-')))) &&
            !authorizer.group('').resource('nodes').check('patch').allowed())) &&
          !(has(object.spec.priorityClassName) && object.spec.priorityClassName in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned'])
  # Owners' other pods. The operator keeps a namespaceSelector here that lists the groups' namespaces, and any that is
  # near its limit on memory. Until it first runs there is none, so the condition is what spares the system namespaces.
  - name: pod-owner.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /pod-owner
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(has(object.spec.priorityClassName) && object.spec.priorityClassName in ['condo-owner', 'condo-owner-high', 'condo-owner-low', 'condo-spot-earned']) &&
          !(request.namespace in ["kube-system","condo-system"]) &&
          !((has(object.spec.priorityClassName) && object.spec.priorityClassName in ['spot-low-priority', 'condo-spot-earned']) ||
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            has(object.spec.nodeName) ||
            (has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'kubecondo.io/pool', 'kubecondo.io/closed'])) && !(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))) &&
            (((has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || has(object.metadata.labels) && (
            'kubecondo.io/spot' in object.metadata.labels ||
            'kubecondo.io/pool' in object.metadata.labels ||
            'kubecondo.io/affinity' in object.metadata.labels ||
            'kubecondo.io/priority' in object.metadata.labels ||
            'kubecondo.io/gang' in object.metadata.labels ||
            'kubecondo.io/gang-size' in object.metadata.labels)) ||
            object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(object.spec.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.'))) ||
            (has(object.spec.affinity) && object.spec.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            (has(object.spec.nodeName) || object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])))) &&
          !(request.userInfo.username.startsWith('system:node:') ||
            ((request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']) &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false))))
  # Does for a new Job what the entry workloads does. It also names the user of its pods, and has them requeued.
  - name: jobs.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /jobs
    reinvocationPolicy: Never
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [jobs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          true
  # Taints a granted node as it registers, before the scheduler can use it.
  - name: node-join.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /node-join
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]
---
# Source: condo/templates/webhooks-validating.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: condo
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  # Tolerations can be added to a live pod.
  - name: update-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /update-guard
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          (size(object.spec.?tolerations.orValue([])) > 100
            ? object.spec.tolerations != oldObject.spec.?tolerations.orValue([])
            : object.spec.?tolerations.orValue([]).exists(t,
            (t.?key.orValue('') == '' || t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(object.spec.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.'))) &&
            !(t in oldObject.spec.?tolerations.orValue([])))) &&
          !(request.userInfo.username == 'system:serviceaccount:condo-system:condo')
  # The scheduler cannot preempt a guest that has been padded to the store's limit.
  - name: update-size.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /update-size
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          (has(object.spec.priorityClassName) && object.spec.priorityClassName in ['spot-low-priority', 'condo-spot-earned']) &&
          !(request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username == 'system:kube-controller-manager') &&
          !(request.userInfo.username == 'system:serviceaccount:condo-system:condo')
  # The pod-guard of the pods that can pass unchecked.
  - name: workload-guard.kubecondo.io
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /workload-guard
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
      - apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(request.userInfo.username in [
            'system:serviceaccount:kube-system:deployment-controller',
            'system:serviceaccount:kube-system:cronjob-controller',
            'system:kube-controller-manager']) &&
          (request.operation == 'CREATE' || (request.kind.kind == 'CronJob'
            ? object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template
            : object.spec.?template != oldObject.spec.?template)) &&
          ([(has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec : object.spec).?template.?spec.orValue({})].exists(s,
            request.kind.kind == 'DaemonSet'
            ? (has(s.nodeName) || s.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])) ||
            (has(s.affinity) && s.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            s.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(s.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.')))
            : !has(s.nodeName) && (s.?hostNetwork.orValue(false) || s.?priorityClassName.orValue('').startsWith('system-')) && (has(s.nodeName) || s.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule']))) &&
            !authorizer.group('').resource('nodes').check('patch').allowed())
  # Shows a template's faults at kubectl apply. What a controller is told about its pods reaches nobody.
  - name: workloads.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /workloads
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
      - apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(request.userInfo.username in [
            'system:serviceaccount:kube-system:deployment-controller',
            'system:serviceaccount:kube-system:cronjob-controller',
            'system:kube-controller-manager']) &&
          !(request.kind.kind == 'Job' && request.operation == 'CREATE') &&
          ((request.operation == 'CREATE' || (request.kind.kind == 'CronJob'
            ? object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template
            : object.spec.?template != oldObject.spec.?template))
          ? !([(has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec : object.spec).?template.?spec.orValue({})].exists(s,
            request.kind.kind == 'DaemonSet'
            ? (has(s.nodeName) || s.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule'])) ||
            (has(s.affinity) && s.affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([]).exists(r,
            r.?topologyKey.orValue('') != 'kubernetes.io/hostname' &&
            (has(r.namespaceSelector) || r.?namespaces.orValue([]).exists(n, n != request.namespace)))) ||
            s.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['kubecondo.io/pool', 'kubecondo.io/closed'] &&
            (has(s.priorityClassName) || !(t.?operator.orValue('') in ['', 'Equal']) || !t.?value.orValue('').startsWith(request.namespace + '.')))
            : !has(s.nodeName) && (s.?hostNetwork.orValue(false) || s.?priorityClassName.orValue('').startsWith('system-')) && (has(s.nodeName) || s.?tolerations.orValue([]).exists(t, t.?key.orValue('') == '' && t.?effect.orValue('') in ['', 'NoSchedule']))) &&
            !authorizer.group('').resource('nodes').check('patch').allowed())
          : (request.operation == 'UPDATE' && object.metadata.?labels[?'kubecondo.io/spot'].hasValue() &&
            !oldObject.metadata.?labels[?'kubecondo.io/spot'].hasValue()))
  # What a schema cannot know, such as a grant's limits. The controller clamps a pool that gets past.
  - name: resources.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /resources
    rules:
      - apiGroups: [kubecondo.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [dedicatednodepools, nodegrants]
  # Claims count towards their namespace's limit on memory. Those that Kubernetes makes for a pod make no call.
  - name: claims.kubecondo.io
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "condo-system"
        name: condo
        path: /claims
    rules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [resourceclaims, resourceclaimtemplates]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
    matchConditions:
      - name: wanted
        expression: |-
          !request.namespace.startsWith("openshift-") &&
          !(request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || request.userInfo.username == 'system:kube-controller-manager') &&
          request.userInfo.username != 'system:kube-scheduler'
---
# Source: condo/templates/daemon-pod-policy.yaml
# Anybody can write an owner reference, or have a DaemonSet adopt a pod. So Condo knows the pods that a DaemonSet really
# made by its controller's label, together with the term that ties a pod to one node. Nobody else may give a pod both.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-daemon-pods
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
    objectSelector:
      matchExpressions:
        - {key: pod-template-generation, operator: Exists}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
  matchConditions:
    - name: wanted
      expression: |-
        !request.namespace.startsWith("openshift-") &&
        !(request.userInfo.username in ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager'])
  variables:
    - name: marked
      expression: |-
        [object, oldObject].map(pod, pod != null && dyn(pod).metadata.?labels[?'pod-template-generation'].hasValue() &&
        dyn(pod).spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).exists(term, has(term.matchFields)))
  validations:
    - expression: "!variables.marked[0] || variables.marked[1] || authorizer.group('').resource('nodes').check('patch').allowed()"
      message: this pod would pass for one that a DaemonSet made; remove the label pod-template-generation
      reason: Forbidden
---
# Source: condo/templates/qos-policy.yaml
# A pod's QoS class is known only after every webhook has changed it. So Condo labels the pods of a pool that has
# qos: Require, and the API server judges them here.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-qos
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    objectSelector:
      matchExpressions:
        - {key: kubecondo.io/guaranteed-for, operator: Exists}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: unpinned
      expression: |-
        (variables.spec.containers + variables.spec.?initContainers.orValue([])).filter(c, !['cpu', 'memory'].all(r,
        c.?resources.?limits[?r].hasValue() && c.?resources.?limits[?r] == c.?resources.?requests[?r]))
  validations:
    - expression: object.status.qosClass == 'Guaranteed'
      messageExpression: |-
        'pool ' + object.metadata.labels['kubecondo.io/guaranteed-for'] + ' requires the Guaranteed QoS class; give ' +
        (has(variables.spec.resources) || size(variables.unpinned) == 0
        ? "the pod's spec.resources" : 'container ' + variables.unpinned[0].name) +
        ' a memory limit and a cpu limit, and requests equal to them'
      message: the pod's pool requires the Guaranteed QoS class; give it memory and cpu limits, and requests equal to them
      reason: Forbidden
---
# Source: condo/templates/queue-policy.yaml
# The API server guards the queue itself, so that it holds in an outage. Warn does not lift this: a pod with an owner
# class that lost its gate would get past its quota.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-queue
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
  matchConditions:
    - name: wanted
      expression: |-
        !request.namespace.startsWith("openshift-") &&
        !(request.userInfo.username == 'system:serviceaccount:condo-system:condo')
  variables:
    - name: wasQueued
      expression: "(has(oldObject.spec.schedulingGates) && oldObject.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue'))"
    - name: byAdmin
      expression: "authorizer.group('').resource('nodes').check('patch').allowed()"
  validations:
    - expression: "!variables.wasQueued || (has(object.spec.schedulingGates) && object.spec.schedulingGates.exists(g, g.name == 'kubecondo.io/queue')) || variables.byAdmin"
      message: "Condo removes the scheduling gate kubecondo.io/queue when it is the pod's turn; see: kubectl condo queue"
      reason: Forbidden
    - expression: |-
        (variables.wasQueued || oldObject.metadata.?annotations[?'kubecondo.io/queued-as'].hasValue()
        ? ['kubecondo.io/user', 'kubecondo.io/queued-as'] : ['kubecondo.io/queued-as']).all(key,
        object.metadata.?annotations[?key].orValue('') == oldObject.metadata.?annotations[?key].orValue('')) || variables.byAdmin
      message: the annotations kubecondo.io/user and kubecondo.io/queued-as are for Condo to write; leave them as they are
      reason: Forbidden
    - expression: |-
        variables.wasQueued || ['kubecondo.io/gang', 'kubecondo.io/gang-size'].all(key,
        object.metadata.?labels[?key].orValue('') == oldObject.metadata.?labels[?key].orValue('')) || variables.byAdmin
      message: a pod's gang can change only while the pod waits in the queue; make a new pod with these labels
      reason: Forbidden
---
# Source: condo/templates/queue-policy.yaml
# A controller passes on whatever user its template names, so a person may name only themselves there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-users
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
      - apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
  matchConditions:
    - name: wanted
      expression: |-
        !request.namespace.startsWith("openshift-") &&
        (!request.userInfo.username.startsWith('system:'))
  variables:
    - name: named
      expression: |-
        [object, oldObject].map(one, one == null ? '' :
        (request.kind.kind == 'CronJob' ? dyn(one).spec.jobTemplate.spec : dyn(one).spec).?template.?metadata.?annotations[?'kubecondo.io/user'].orValue(''))
  validations:
    - expression: variables.named[0] in ['', request.userInfo.username, variables.named[1]]
      message: the template's annotation kubecondo.io/user names somebody else; remove it, or write the name that kubectl auth whoami shows
      reason: Forbidden
---
# Source: condo/templates/size-policy.yaml
# The API server applies the limits on a template's size itself, so they hold in an outage.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: condo-size
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
      - apiGroups: [apps.openshift.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","condo-system"]
  matchConditions:
    - name: wanted
      expression: |-
        !request.namespace.startsWith("openshift-") &&
        (request.operation == 'CREATE' || (request.kind.kind == 'CronJob'
          ? object.spec.jobTemplate.spec.template != oldObject.spec.jobTemplate.spec.template
          : object.spec.?template != oldObject.spec.?template))
  variables:
    - name: pod
      expression: "request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template.spec : dyn(object).spec.template.spec"
  validations:
    - expression: |-
        !(has(variables.pod.tolerations) && size(variables.pod.tolerations) > 1000 ||
          has(variables.pod.affinity) &&
          size(variables.pod.affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])) +
          size(variables.pod.affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.orValue([])) > 1000)
      message: a pod may have at most 1,000 tolerations and 1,000 node affinity terms; remove some
      reason: Forbidden
---
# Source: condo/templates/daemon-pod-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-daemon-pods
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: condo-daemon-pods
  validationActions: [Deny]
---
# Source: condo/templates/qos-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-qos
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: condo-qos
  validationActions: [Deny]
---
# Source: condo/templates/queue-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-queue
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: condo-queue
  validationActions: [Deny]
---
# Source: condo/templates/queue-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-users
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: condo-users
  validationActions: [Deny]
---
# Source: condo/templates/size-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: condo-size
  labels:
    app.kubernetes.io/name: condo
    app.kubernetes.io/instance: "condo"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
spec:
  policyName: condo-size
  validationActions: [Deny]
