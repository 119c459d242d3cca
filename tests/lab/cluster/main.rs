//! The image and the manifests in the cluster lab.
