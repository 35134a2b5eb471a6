# The files are numbered in the order in which to apply them. Apply the whole folder only to a
# sandbox: on a real cluster, 11-grant-catch-all.yaml would taint every worker.
apiVersion: v1
kind: Namespace
metadata:
  name: vision
---
apiVersion: v1
kind: Namespace
metadata:
  name: chemistry
