//! The operator's view of the API, through a kubeconfig.
