apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: unspool-agent
  labels:
    app.kubernetes.io/name: unspool-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: unspool-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: unspool-agent
    spec:
      # Names come from the node's files, so the agent has no rights in the cluster.
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: true
      # Lets the kubelet probe an agent that listens on loopback, where no other pod can pull stacks.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kubernetes.io/arch
                    operator: In
                    values: [amd64, arm64]
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: unspool
          args:
            - agent
            - --max-size=256M
          env:
            - name: UNSPOOL_HOST_ROOT
              value: /proc/1/root
            - name: UNSPOOL_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # The kernel takes SYS_ADMIN for PERFMON, but some releases of CRI-O's default seccomp
              # profile do not. docs/requirements.md says what each is for.
              add: [SYS_ADMIN, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]
            seccompProfile:
              type: RuntimeDefault
            # The default policies let a container look only at processes like itself.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              # Far more than it uses, so that it keeps up when the node is saturated.
              cpu: 100m
              memory: 128Mi
            limits:
              cpu: "1"
              memory: 512Mi
          startupProbe:
            httpGet: &health
              host: 127.0.0.1
              port: 7071
              path: /healthz
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: *health
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - name: spool
              mountPath: /var/lib/unspool
      volumes:
        # On the node, so that waiting pushes outlive the pod.
        - name: spool
          hostPath:
            path: /var/lib/unspool
            type: DirectoryOrCreate
