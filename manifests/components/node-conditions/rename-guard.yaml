# Explained in kustomization.yaml.
namePrefix:
  - {kind: ClusterRoleBinding, path: metadata/labels/nodeprobe-rename-guard}
nameSuffix:
  - {kind: ClusterRoleBinding, path: metadata/labels/nodeprobe-rename-guard}
