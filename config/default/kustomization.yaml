# Condo without Helm. condo.yaml is generated, so change it with patches in an overlay:
#
#   helm template condo charts/condo --namespace condo-system > config/default/condo.yaml
#
# No image is published: name yours under `images` in that overlay. The namespace and the system namespaces are also
# written into the webhooks' conditions, where kustomize cannot follow. To change those, render the chart again.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - condo.yaml
