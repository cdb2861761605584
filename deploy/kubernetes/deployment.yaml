# An always-on job. It needs the ConfigMap sales, with the key job.yaml:
#   kubectl create configmap sales --from-file=job.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sales
spec:
  # A job has one run at a time. Two would be safe, but would keep taking over from each other.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app.kubernetes.io/name: ingest, app.kubernetes.io/instance: sales}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingest, app.kubernetes.io/instance: sales}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Time to finish a batch. A kill after that is safe too.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ingest
          image: ingest:dev
          args: [run, /etc/ingest/job.yaml, --listen, "0.0.0.0:9464"]
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache}
          envFrom:
            - secretRef: {name: sales, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # memory_limit defaults to 80% of this limit.
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/ingest, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/cache/ingest}
      volumes:
        - {name: job, configMap: {name: sales}}
        - {name: tmp, emptyDir: {}}
        # The default state_dir. It is a cache, and needs up to twice the state in the checkpoint.
        - {name: state, emptyDir: {}}
