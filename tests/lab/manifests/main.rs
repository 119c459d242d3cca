//! The chart and the plain manifests, through Helm and Kustomize.
