# A scheduled job. It needs the ConfigMap sales, with the key job.yaml:
#   kubectl create configmap sales --from-file=job.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sales
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 3600
      # Exit 1 is tried again. Exit 2 needs a person, and after exit 3 another run has the job.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: ingest, operator: In, values: [2, 3]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: ingest, app.kubernetes.io/instance: sales}
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 60
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ingest
              image: ingest:dev
              args: [run, /etc/ingest/job.yaml, --available-now, --listen, "0.0.0.0:9464"]
              env:
                - {name: XDG_CACHE_HOME, value: /var/cache}
              envFrom:
                - secretRef: {name: sales, optional: true}
              livenessProbe:
                httpGet: {path: /healthz, port: 9464}
                timeoutSeconds: 5
                failureThreshold: 6
              resources:
                requests: {cpu: "1", memory: 1Gi}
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
            # The default state_dir. Each run fills it with what it reads; a persistent volume saves that.
            - {name: state, emptyDir: {}}
