# Three machines and two labs for the sandbox, to follow the manual's first pages on. Do not apply this to a real cluster.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
      labels: {kubernetes.io/hostname: gpu-1, nvidia.com/gpu.product: NVIDIA-L40S}
    status:
      capacity: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: shared-1
      labels: {kubernetes.io/hostname: shared-1, nvidia.com/gpu.product: NVIDIA-L40S}
    status:
      capacity: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: shared-2
      labels: {kubernetes.io/hostname: shared-2, nvidia.com/gpu.product: NVIDIA-L40S}
    status:
      capacity: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}
  - {apiVersion: v1, kind: Namespace, metadata: {name: vision}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: chemistry}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: gpus, namespace: vision}
    spec:
      hard: {requests.nvidia.com/gpu: "2"}
