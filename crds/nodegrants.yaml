# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          An admin's decision to set nodes aside. They are tainted, and the named
          namespaces may claim them with a DedicatedNodePool.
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
                    description: >-
                      The effects that a pool may use. `PreferNoSchedule` lets regular pods on, so it
                      has to be listed.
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
                    description: Extra label and taint keys that a pool may set. A trailing `*` makes a prefix.
                    items:
                      maxLength: 317
                      minLength: 1
                      pattern: ^[-A-Za-z0-9_./]*[*]?$
                      type: string
                    maxItems: 256
                    type: array
                  lending:
                    description: "Makes lending a condition of the grant. A pool may then have neither `spot.policy: Deny` nor a `spot.namespaceSelector`."
                    nullable: true
                    properties:
                      maxReservedHoursPerWeek:
                        description: >-
                          For how many hours of a week, from Monday in UTC, a node may be reserved. By
                          default there is no limit.
                        format: uint32
                        maximum: 168.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      minRunSeconds:
                        default: 0
                        description: The shortest `spot.maxRunSeconds` that a pool may set.
                        format: uint32
                        maximum: 31622400.0
                        minimum: 0.0
                        type: integer
                    type: object
                  maxPriority:
                    default: normal
                    description: >-
                      The highest tier that a pool's pods may have. `high` can preempt node agents
                      that have no PriorityClass.
                    enum:
                    - low
                    - normal
                    - high
                    type: string
                  minTolerationSeconds:
                    default: 0
                    description: The least notice that a pool may give, in seconds.
                    format: uint32
                    maximum: 31622400.0
                    minimum: 0.0
                    type: integer
                type: object
              maintenance:
                description: >-
                  Times at which nodes are out of service. Guests leave as for a reservation, the
                  queue starts nothing there, and owners are told.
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
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              namespaces:
                description: >-
                  The namespaces that may claim the nodes. With none, the nodes run spot pods
                  only.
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
                description: The nodes, by their labels. Labels that Condo wrote are ignored.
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
                - message: an empty selector would grant every node; add matchLabels or matchExpressions
                  rule: >-
                    (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                    (has(self.matchExpressions) && size(self.matchExpressions) > 0)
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
                minimum: 0.0
                type: integer
              conditions:
                description: "`Ready`, `Confirmed` and, with a selector, `SelectorProtected`."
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
              nodeCount:
                default: 0
                description: How many present nodes the grant covers. Control-plane nodes never count.
                format: uint
                minimum: 0.0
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
