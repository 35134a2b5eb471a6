# What people might apply.
apiVersion: v1
kind: Pod
metadata:
  name: spot-by-label
  namespace: guest
  labels:
    kubecondo.io/spot: "true"
spec:
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: spot-by-class
  namespace: lab-a
spec:
  priorityClassName: spot-low-priority
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: owner
  namespace: lab-a
spec:
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: regular
  namespace: guest
spec:
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: thief
  namespace: guest
spec:
  tolerations: [{key: kubecondo.io/pool, value: lab-a.gpus, effect: NoSchedule}]
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: neighbour
  namespace: lab-a
spec:
  tolerations: [{key: kubecondo.io/pool, value: lab-b.gpus}]
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: greedy
  namespace: lab-a
spec:
  tolerations: [{key: kubecondo.io/pool, operator: Exists}]
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: explicit-spot
  namespace: guest
spec:
  priorityClassName: spot-low-priority
  tolerations: [{key: kubecondo.io/pool, operator: Exists}]
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: explicit-owner
  namespace: lab-a
spec:
  tolerations: [{key: kubecondo.io/pool, value: lab-a.gpus}]
  containers: [{name: main, image: app}]
---
apiVersion: v1
kind: Pod
metadata:
  name: tolerates-all
  namespace: guest
spec:
  tolerations: [{operator: Exists}]
  containers: [{name: main, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinned
  namespace: guest
spec:
  selector:
    matchLabels: {app: pinned}
  template:
    metadata:
      labels: {app: pinned}
    spec:
      nodeName: a
      containers: [{name: main, image: app}]
---
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata: {name: open-house, namespace: lab-a}
spec:
  effect: PreferNoSchedule
