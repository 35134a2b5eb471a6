# An owner's pod needs nothing special. Once the pool is Ready, Condo adds tolerations and affinity.
apiVersion: v1
kind: Pod
metadata:
  name: train
  namespace: vision
spec:
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "86400"]
      resources:
        requests:
          cpu: "1"
          memory: 256Mi
        # With a limit equal to its request, memory pressure does not single this pod out.
        limits:
          memory: 256Mi
