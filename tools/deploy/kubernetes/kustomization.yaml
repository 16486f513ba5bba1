# Name your registry and your back end here, then: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: unspool
resources:
  - namespace.yaml
  - daemonset.yaml
images:
  - name: unspool
    newName: localhost/unspool
    newTag: 0.1.0
patches:
  - target:
      kind: DaemonSet
      name: unspool-agent
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --otlp=http://otel-collector.opentelemetry.svc:4318
