apiVersion: v1
kind: Namespace
metadata:
  name: condo-system
  labels:
    app.kubernetes.io/name: condo
    pod-security.kubernetes.io/enforce: restricted
