# Generated from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          The latest 200 pods of a namespace that were preempted or evicted, for up to 90
          days. Condo writes it, under the name condo.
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
                      description: "What it was on that node: `owner`, `spot` or `regular`."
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
                      description: That node's pool, or `unclaimed`. Absent for a shared node.
                      nullable: true
                      type: string
                    ranSeconds:
                      description: How long it had been on the node by then.
                      format: int64
                      type: integer
                    reason:
                      description: "`Preempted`, or the reason in its notice."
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
                minimum: 0.0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: DepartureReport
        type: object
    served: true
    storage: true
