# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          How one pool was used in one UTC month. Condo writes it, and keeps it for 25
          months.
        properties:
          spec:
            description: How one pool was used in one month.
            properties:
              countedUntil:
                description: Everything before this instant has been counted, and nothing after it.
                format: date-time
                nullable: true
                type: string
              days:
                additionalProperties:
                  description: "Resource-hours: a core, byte or card for one hour. A resource for parts of cards has their number, and they count as cards too."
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
                      description: What spot pods had run up by the time that they were preempted or evicted.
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
                      description: >-
                        What was online, open to all guests and not held by the pool's own group,
                        whether or not anybody took it.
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
                      description: What owners requested, with the spot pods of the pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    waited:
                      description: >-
                        The hours from their creation to their start, summed over the owners' and spot
                        pods that started.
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
                  description: "Resource-hours: a core, byte or card for one hour. A resource for parts of cards has their number, and they count as cards too."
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
                      description: What spot pods had run up by the time that they were preempted or evicted.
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
                      description: >-
                        What was online, open to all guests and not held by the pool's own group,
                        whether or not anybody took it.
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
                      description: What owners requested, with the spot pods of the pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    waited:
                      description: >-
                        The hours from their creation to their start, summed over the owners' and spot
                        pods that started.
                      format: double
                      type: number
                  type: object
                description: >-
                  The same for the pods of each group. If there are very many, the smallest are
                  summed as `(other)`.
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
                  description: "Resource-hours: a core, byte or card for one hour. A resource for parts of cards has their number, and they count as cards too."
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
                      description: What spot pods had run up by the time that they were preempted or evicted.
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
                      description: >-
                        What was online, open to all guests and not held by the pool's own group,
                        whether or not anybody took it.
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
                      description: What owners requested, with the spot pods of the pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    waited:
                      description: >-
                        The hours from their creation to their start, summed over the owners' and spot
                        pods that started.
                      format: double
                      type: number
                  type: object
                description: The same for the GPUs of each model. Past 16, the rest are `(other)`.
                type: object
              month:
                default: ""
                description: As `YYYY-MM`.
                type: string
              namespaces:
                additionalProperties:
                  description: "Resource-hours: a core, byte or card for one hour. A resource for parts of cards has their number, and they count as cards too."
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
                      description: What spot pods had run up by the time that they were preempted or evicted.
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
                      description: >-
                        What was online, open to all guests and not held by the pool's own group,
                        whether or not anybody took it.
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
                      description: What owners requested, with the spot pods of the pool's own group.
                      type: object
                    preemptions:
                      description: How many spot pods had to give way to another pod.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    waited:
                      description: >-
                        The hours from their creation to their start, summed over the owners' and spot
                        pods that started.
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
                description: >-
                  The offered GPU hours of each day, by model and resource. Shares are weighted
                  by these.
                type: object
              offeredFrom:
                description: When `offered` began to be counted. For the time before, it has what was lent.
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
                    description: What spot pods had run up by the time that they were preempted or evicted.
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
                    description: >-
                      What was online, open to all guests and not held by the pool's own group,
                      whether or not anybody took it.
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
                    description: What owners requested, with the spot pods of the pool's own group.
                    type: object
                  preemptions:
                    description: How many spot pods had to give way to another pod.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  waited:
                    description: >-
                      The hours from their creation to their start, summed over the owners' and spot
                      pods that started.
                    format: double
                    type: number
                type: object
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
        title: UsageReport
        type: object
    served: true
    storage: true
