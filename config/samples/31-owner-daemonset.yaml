# Runs once on each node of the pool vision.gpus. Condo adds nothing to a DaemonSet's pods, so the
# template has to select the pool and tolerate its taints.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dataset-cache
  namespace: vision
spec:
  selector:
    matchLabels:
      app: dataset-cache
  template:
    metadata:
      labels:
        app: dataset-cache
    spec:
      nodeSelector:
        node-restriction.kubernetes.io/condo-pool: vision.gpus
      tolerations:
        - key: kubecondo.io/pool
          value: vision.gpus
        # The nodes carry this one while the pool is closed to spot pods.
        - key: kubecondo.io/closed
          value: vision.gpus
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "86400"]
          resources:
            requests:
              cpu: 50m
              memory: 32Mi
            limits:
              memory: 32Mi
