# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          What a guest could get now, and each group's share. Condo writes it, under the
          name cluster, at most every 10 s.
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
                description: >-
                  What each group's pods have now as guests on other machines, in cards, or in
                  cores for pods without GPUs.
                type: object
              changed:
                description: When its figures last changed.
                format: date-time
                nullable: true
                type: string
              offers:
                default: []
                description: >-
                  One for each pool and GPU model. If there are very many, those with the least
                  free are left out.
                items:
                  description: The nodes of one pool that have one model of GPU.
                  properties:
                    cards:
                      description: The same for its GPUs in cards, unless it has one resource of whole cards.
                      nullable: true
                      properties:
                        allocatable:
                          default: 0.0
                          description: On all its nodes.
                          format: double
                          type: number
                        free:
                          default: 0.0
                          description: What a guest that also needs a core and 4 GiB would get now.
                          format: double
                          type: number
                        mostOnOneNode:
                          default: 0.0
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
                      description: The node label that has the model as its value, if there is one.
                      nullable: true
                      type: string
                    nodes:
                      default: 0
                      description: How many nodes these are.
                      format: uint
                      minimum: 0.0
                      type: integer
                    open:
                      default: false
                      description: Whether the pool takes guests now.
                      type: boolean
                    pool:
                      default: ""
                      description: The pool's id, `unclaimed`, or `shared` for the nodes that are in no grant.
                      type: string
                    preemptionsThisWeek:
                      default: 0
                      description: >-
                        How many guests had to give way on the whole pool, today and in the six days
                        before.
                      format: uint32
                      minimum: 0.0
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
                            default: 0.0
                            description: On all its nodes.
                            format: double
                            type: number
                          free:
                            default: 0.0
                            description: What a guest that also needs a core and 4 GiB would get now.
                            format: double
                            type: number
                          mostOnOneNode:
                            default: 0.0
                            description: The most that is free on any one of them.
                            format: double
                            type: number
                        type: object
                      default: {}
                      description: "For each resource: what is `allocatable`, what is `free` for a guest now, and the most of that on one node, `mostOnOneNode`."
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
                  description: How many pods wait in one line. It names no pod and no user.
                  properties:
                    groups:
                      additionalProperties:
                        format: uint
                        minimum: 0.0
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
                    maximum: 65535.0
                    minimum: 0.0
                    type: integer
                  earnedSpot:
                    default: false
                    description: Whether groups have shares.
                    type: boolean
                  maxGracePeriodSeconds:
                    default: 0
                    description: The longest grace period that a guest gets.
                    format: uint32
                    minimum: 0.0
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
                    description: What an hour of each GPU model counts for. The default is 1.
                    type: object
                type: object
              sharedNodes:
                description: How full the first 500 nodes that are in no grant are, without their `groups`.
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
                      description: >-
                        What its guests request now, apart from those on its own pools. A guest with
                        GPUs counts by those alone.
                      type: object
                  type: object
                description: "With `earnedSpot` on: for each group that has offered or borrows, the `lent`, `share` and `used` amounts of GPUs and cores."
                type: object
              unclaimed:
                description: >-
                  Who is on the unclaimed nodes, like a pool's `status.usage` but without
                  `changed` and `notices`.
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
              version:
                default: 0
                description: The format, which is 1.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: CapacityReport
        type: object
    served: true
    storage: true
