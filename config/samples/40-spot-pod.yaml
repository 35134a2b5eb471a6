# The label lets this pod run on any group's idle node. An owner may preempt it at any moment.
apiVersion: v1
kind: Pod
metadata:
  name: guest
  namespace: chemistry
  labels:
    kubecondo.io/spot: "true"
spec:
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "86400"]
      resources:
        requests:
          cpu: "1"
          memory: 256Mi
        limits:
          memory: 256Mi
