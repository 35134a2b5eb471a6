# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          Who waits for a pool, or as a guest. Condo writes one into each namespace that
          may see the line, for as long as anybody waits.
        properties:
          spec:
            description: One line of the queue, as one namespace may see it.
            properties:
              entries:
                description: >-
                  A pool's first 200 workloads, and up to 200 more of this namespace. Of the
                  other lines, only this namespace's.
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
                      description: Up to 20 of the nodes that are held or being cleared for it.
                      items:
                        type: string
                      type: array
                    pods:
                      description: How many of its pods wait.
                      format: uint
                      minimum: 0.0
                      type: integer
                    position:
                      description: Its place in the line, from 1.
                      format: uint
                      minimum: 0.0
                      type: integer
                    reason:
                      description: Why it waits, in one word.
                      type: string
                    requests:
                      additionalProperties:
                        format: double
                        type: number
                      description: What the first of them requests, in cores, bytes or devices.
                      type: object
                    since:
                      description: When that pod was created.
                      format: date-time
                      type: string
                    startsBy:
                      description: >-
                        When it will have started if nobody goes ahead of it. Absent unless time limits
                        tell.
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
                description: "While anybody waits for a pool: the maintenance of its nodes that is on or to come."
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
              pods:
                default: 0
                description: How many pods wait in the whole line.
                format: uint
                minimum: 0.0
                type: integer
              pool:
                default: ""
                description: The pool's id, `guests`, or `shared` for gangs that have no pool.
                type: string
              recentUse:
                description: "In the pool's own namespace: what its users have had of it, which decides their order."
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
                minimum: 0.0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: QueueReport
        type: object
    served: true
    storage: true
