# An admin sets two nodes aside for the namespace vision. They need not have joined yet.
apiVersion: kubecondo.io/v1alpha1
kind: NodeGrant
metadata:
  name: vision
spec:
  nodeNames: [gpu-1, gpu-2]
  namespaces: [vision]
