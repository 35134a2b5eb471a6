# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          What each user of a group had of granted nodes in one UTC month. Condo writes
          it into the group's namespace, and keeps it for 25 months.
        properties:
          spec:
            description: What each user of one group had in one month.
            properties:
              countedUntil:
                description: Everything before this instant has been counted, and nothing after it.
                format: date-time
                nullable: true
                type: string
              users:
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
                  By user, with the fields of a UsageReport's `total`. If there are very many,
                  the smallest are summed as `(other)`.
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
        title: UserReport
        type: object
    served: true
    storage: true
