apiVersion: v2
name: condo
description: Dedicates contributed nodes to their owners and lends idle time to spot pods
type: application
version: 0.1.0
appVersion: "0.1.0"
# matchConditions are stable from 1.30. The "-0" admits vendors' version suffixes.
kubeVersion: ">=1.30.0-0"
keywords: [scheduling, hpc, spot, operator]
annotations:
  artifacthub.io/license: Apache-2.0
