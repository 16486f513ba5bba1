apiVersion: v1
kind: Namespace
metadata:
  name: unspool
  labels:
    # No stricter level of Pod Security admits hostPID.
    pod-security.kubernetes.io/enforce: privileged
