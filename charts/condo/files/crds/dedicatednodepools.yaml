# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          A namespace's claim on nodes that a NodeGrant gives it. Its pods are steered
          there, and idle time is lent to spot pods.
        properties:
          spec:
            default: {}
            description: Which granted nodes the pool claims, and on what terms it lends them.
            properties:
              effect:
                default: NoSchedule
                description: "`NoSchedule` keeps new pods of others off. `NoExecute` also evicts those that are there, after notice. `PreferNoSchedule` only discourages them."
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
                    description: >-
                      With `Yield`, a regular pod that is in a waiting owner's way is evicted after
                      notice. The grant has to allow `NoExecute`.
                    enum:
                    - Stay
                    - Yield
                    type: string
                  disruptionBudgetSeconds:
                    default: 600
                    description: How many more seconds a PodDisruptionBudget may keep a pod that is not spot.
                    format: uint32
                    maximum: 31622400.0
                    minimum: 0.0
                    type: integer
                  tolerationSeconds:
                    default: 300
                    description: "Notice, in seconds: how long a pod is still tolerated once it has to go."
                    format: uint32
                    maximum: 31622400.0
                    minimum: 0.0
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
                  rule: >-
                    self.all(k,
                    k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                - message: >-
                    keys under kubernetes.io, k8s.io and kubecondo.io are reserved; use a prefix of
                    your own, such as example.org/
                  rule: >-
                    self.all(k,
                    !k.matches('^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/'))
              memberNamespaces:
                description: >-
                  Other namespaces whose pods may ask for this pool, with the label
                  `kubecondo.io/pool` on the pod or on the Namespace.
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
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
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
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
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
                      rule: >-
                        self.all(k,
                        k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-validations:
                - message: >-
                    an empty selector would make every namespace a member; add matchLabels or
                    matchExpressions
                  rule: >-
                    (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                    (has(self.matchExpressions) && size(self.matchExpressions) > 0)
              nodeNames:
                description: >-
                  Narrows the claim to these nodes. By default a pool claims every node granted
                  to its namespace.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 5000
                minItems: 1
                nullable: true
                type: array
              nodeSelector:
                description: >-
                  Narrows the claim to nodes with these labels. Labels that Condo wrote are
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
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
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
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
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
                      rule: >-
                        self.all(k,
                        k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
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
                    description: >-
                      Whether owners must, should or merely may run on the pool. With `Overflow` a
                      pod takes the pool if that has room, or else a shared node if its quota has room,
                      or else whichever comes first.
                    enum:
                    - Required
                    - Preferred
                    - None
                    - Overflow
                    type: string
                  podSelector:
                    description: Which of the namespace's pods are steered. By default all are.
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
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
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
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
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
                          rule: >-
                            self.all(k,
                            k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                  qos:
                    default: Warn
                    description: "`Warn` about owners that can use more memory than they request, `Require` the Guaranteed class, or `Ignore` it."
                    enum:
                    - Warn
                    - Require
                    - Ignore
                    type: string
                  strategy:
                    default: Default
                    description: >-
                      Whether the scheduler should spread owners over the nodes or fill one after
                      another. Zones are balanced first.
                    enum:
                    - Default
                    - Spread
                    - BinPack
                    type: string
                  tolerations:
                    description: Tolerations of the site's own taints, for pods that are confined to the pool.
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
                          description: The taint's key. It may not be one of Condo's or Kubernetes' own.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              keys under kubernetes.io, k8s.io and kubecondo.io cannot be tolerated for a
                              whole pool; name one of the site's own taints, such as nvidia.com/gpu
                            rule: "!self.matches('^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/')"
                        operator:
                          default: Equal
                          description: "`Exists` tolerates any value."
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
                        message: Exists takes no value; remove the value, or write Equal
                        rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''"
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
                    description: >-
                      With `false`, `Required` pods that are in no gang go straight to the scheduler,
                      where an autoscaler sees them.
                    type: boolean
                  holdAfterSeconds:
                    default: 14400
                    description: How long a pod waits before nodes may be held for it.
                    format: uint32
                    maximum: 31622400.0
                    minimum: 0.0
                    type: integer
                  maxRunSeconds:
                    description: >-
                      Sets or lowers the `activeDeadlineSeconds` of owners' pods on the pool. By
                      default there is no limit.
                    format: uint32
                    maximum: 31622400.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              reservations:
                description: Times without spot pods.
                items:
                  description: "A time without spot pods: once, or every week."
                  properties:
                    end:
                      description: The first instant that is no longer reserved, in RFC 3339.
                      format: date-time
                      nullable: true
                      type: string
                    name:
                      description: A name, unique in the pool. Guests see it in their notice.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    nodeNames:
                      description: Closes only these nodes. By default the whole pool closes.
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
                          description: The first free minute, as `"HH:MM"`. At or before `from`, it is on the next day.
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
                    rule: "has(self.weekly) ? !has(self.start) && !has(self.end) : has(self.start) && has(self.end)"
                  - fieldPath: .end
                    message: end must be after start
                    rule: "!has(self.start) || !has(self.end) || self.start < self.end"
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
                    description: >-
                      How long one spot pod may stay, in seconds from its binding. By default there
                      is no limit.
                    format: uint32
                    maximum: 31622400.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  namespaceSelector:
                    description: >-
                      Which namespaces may borrow the pool, by their labels. By default all may, and
                      the pool's own group always may.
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
                              pattern: >-
                                ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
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
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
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
                          rule: >-
                            self.all(k,
                            k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                  policy:
                    default: Allow
                    description: "`Deny` keeps spot pods off, and evicts those that are there after notice."
                    enum:
                    - Allow
                    - Deny
                    type: string
                type: object
              taints:
                description: Extra taints. Owners get the tolerations; spot pods must bring their own.
                items:
                  description: An extra taint.
                  properties:
                    effect:
                      description: >-
                        The effect. `NoExecute` stands as `NoSchedule` until every pod on the node
                        tolerates it.
                      enum:
                      - NoSchedule
                      - NoExecute
                      - PreferNoSchedule
                      type: string
                    key:
                      description: The key. The grant's `limits.keys` has to allow it.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          keys under kubernetes.io, k8s.io and kubecondo.io are reserved; use a prefix of
                          your own, such as example.org/
                        rule: "!self.matches('^([^/]*[.])?(kubernetes[.]io|k8s[.]io|kubecondo[.]io)/')"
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
                  rule: "self.all(a, self.all(b, a.key != b.key || (has(a.value) ? has(b.value) && a.value == b.value : !has(b.value))))"
            type: object
            x-kubernetes-validations:
            - message: set at most one of nodeNames and nodeSelector
              rule: "!(has(self.nodeNames) && has(self.nodeSelector))"
          status:
            default:
              observedGeneration: -1
            description: >-
              What a pool holds, and what stands in its way. Lists of nodes and pods are cut
              to 100 entries.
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
                description: >-
                  System and DaemonSet pods that hold a NoExecute taint back, because it would
                  evict them.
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
                      description: The taint that it would have to tolerate, without a time limit.
                      type: string
                  required:
                  - name
                  - namespace
                  - node
                  - taint
                  type: object
                type: array
              conditions:
                description: "`Ready`, `SpotAvailable`, `GuestsPreemptible`, `WithinLimits`, `MarksApplied`, with owner classes `TiersAvailable`, and with a NoExecute taint `Drained`."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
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
                description: >-
                  Namespaces that, as members, have had a DaemonSet that names the pool. Once one
                  is no member, its DaemonSets' pods are kept off.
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
                  description: The difference between a node's capacity of GPUs and what is allocatable.
                  properties:
                    count:
                      description: How many of that have failed.
                      format: uint
                      minimum: 0.0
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
                description: Members whose Namespace asks for the pool, and whose new pods are steered.
                items:
                  type: string
                type: array
              id:
                description: "The pool's id: the value of its taint and label."
                type: string
              keptOff:
                description: System pods and DaemonSets that the pool's taints keep off.
                items:
                  description: A system pod or DaemonSet that does not tolerate a pool's taint.
                  properties:
                    kind:
                      description: "`DaemonSet` or `Pod`."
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
                description: The first 10 times of maintenance on its nodes that are on or to come.
                items:
                  description: A time at which nodes are out of service.
                  properties:
                    end:
                      description: The first instant after it, in RFC 3339.
                      format: date-time
                      type: string
                    name:
                      description: A name, unique in its grant. Owners and guests see it.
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
                minimum: 0.0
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
                description: Node agents on the pool's nodes that a pod of the tier `high` could preempt.
                items:
                  description: A DaemonSet or system pod whose priority is below that of the tier `high`.
                  properties:
                    kind:
                      description: "`DaemonSet` or `Pod`."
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
                minimum: 0.0
                type: integer
              spot:
                description: Whether spot pods may come, and until when.
                nullable: true
                properties:
                  closedNodes:
                    description: "While the pool is open: the nodes that a reservation of their own or a maintenance has closed. At most 100 are listed."
                    items:
                      type: string
                    type: array
                  open:
                    description: Whether new spot pods may be scheduled here now.
                    type: boolean
                  remainingPods:
                    description: "While the pool or some of its nodes are closed: how many spot pods have yet to leave them."
                    format: uint
                    minimum: 0.0
                    nullable: true
                    type: integer
                  requiredTolerations:
                    description: Extra taints that a spot pod has to tolerate by itself.
                    items:
                      type: string
                    type: array
                  reservationLimit:
                    description: How much of its reservations counts, if its grants limit that.
                    nullable: true
                    properties:
                      hoursPerWeek:
                        description: Only the first so many hours of each week count.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      leadSeconds:
                        description: What each reservation costs beyond its length, for a long notice.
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
                    description: When `open` next changes. Absent if no change is planned.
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
                description: >-
                  What the pods on its nodes request. It is written on a change, at most every 5
                  s, and at once when its nodes change.
                nullable: true
                properties:
                  cards:
                    description: The same for its GPUs in cards, unless it has one resource of whole cards.
                    nullable: true
                    properties:
                      allocatable:
                        default: 0.0
                        format: double
                        type: number
                      free:
                        default: 0.0
                        format: double
                        type: number
                      other:
                        default: 0.0
                        format: double
                        type: number
                      owner:
                        default: 0.0
                        format: double
                        type: number
                      spot:
                        default: 0.0
                        format: double
                        type: number
                    type: object
                  changed:
                    description: When these figures last changed.
                    format: date-time
                    nullable: true
                    type: string
                  groups:
                    description: >-
                      What the pods of each group request, the largest first. Past 50 entries, the
                      rest are `(other)`.
                    items:
                      description: The pods of one group that are of one class.
                      properties:
                        class:
                          default: other
                          description: "`other` is system pods and bystanders."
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
                          minimum: 0.0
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
                    minimum: 0.0
                    type: integer
                  nodes:
                    description: Up to 100 nodes. Those that are offline or cordoned come first.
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
                                description: "`other` is system pods and bystanders."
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
                                minimum: 0.0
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
                          minimum: 0.0
                          type: integer
                        resources:
                          additionalProperties:
                            description: How one resource is divided, in cores, bytes or devices.
                            properties:
                              allocatable:
                                default: 0.0
                                format: double
                                type: number
                              free:
                                default: 0.0
                                format: double
                                type: number
                              other:
                                default: 0.0
                                format: double
                                type: number
                              owner:
                                default: 0.0
                                format: double
                                type: number
                              spot:
                                default: 0.0
                                format: double
                                type: number
                            type: object
                          default: {}
                          description: As for the whole pool.
                          type: object
                        state:
                          default: ""
                          description: "`ready`, `cordoned` or `offline`."
                          type: string
                      type: object
                    type: array
                  noticeCount:
                    default: 0
                    description: How many pods are under notice.
                    format: uint
                    minimum: 0.0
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
                      description: How one resource is divided, in cores, bytes or devices.
                      properties:
                        allocatable:
                          default: 0.0
                          format: double
                          type: number
                        free:
                          default: 0.0
                          format: double
                          type: number
                        other:
                          default: 0.0
                          format: double
                          type: number
                        owner:
                          default: 0.0
                          format: double
                          type: number
                        spot:
                          default: 0.0
                          format: double
                          type: number
                      type: object
                    description: "For each resource: what is `allocatable` and `free`, and what `owner`, `spot` and `other` pods request."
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
                    minimum: 0.0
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
        - message: "metadata.name must be a DNS label: at most 63 characters, and no dot"
          rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
