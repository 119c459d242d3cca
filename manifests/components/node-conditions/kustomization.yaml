# Node conditions and Events: the flag, the RBAC, and the admission policy that limits it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: DaemonSet, name: nodeprobe}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --node-conditions}
  # namePrefix and nameSuffix would rename the ServiceAccount, but not the name inside the policy, and
  # so free the agent from it. rename-guard.yaml has them lengthen this label too. It is as long as a
  # label may be, so the API server then refuses the binding.
  - target: {kind: ClusterRoleBinding, name: nodeprobe-node-conditions}
    patch: |
      - op: add
        path: /metadata/labels/nodeprobe-rename-guard
        value: remove-namePrefix-and-nameSuffix.They-void-the-admission-policy
configurations:
  - rename-guard.yaml
