# Node conditions and Events: the flag, the RBAC, and the admission policy that limits it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: DaemonSet, name: nodeprobe}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --node-conditions}
