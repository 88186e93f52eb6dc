# Push the image to your registry and name it below. Then make the secret, and apply this file:
#   kubectl create secret generic rating-worker --from-env-file=worker.env
#   kubectl create secret generic rating-ops --from-env-file=ops.env
# Each of those files sets RATING_REDIS_URL, for the users `worker` and `ops` of users.acl.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rating-worker
spec:
  # One works, and the other stands by.
  replicas: 2
  selector:
    matchLabels: {app: rating-worker}
  template:
    metadata:
      labels: {app: rating-worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Else a Service named "rating" would set RATING_PORT.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: rating-worker:0.2.0
          args: [run, --ruleset, petteia, --http, "0.0.0.0:9464"]
          envFrom:
            - secretRef: {name: rating-worker}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          volumeMounts:
            # For commands run with `kubectl exec`: import, verify and compare work in files there.
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rating-archive
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rating-archive
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          enableServiceLinks: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001}
          containers:
            - name: archive
              image: rating-worker:0.2.0
              args: [archive, /archive, --trim]
              envFrom:
                - secretRef: {name: rating-ops}
              volumeMounts:
                - {name: archive, mountPath: /archive}
                - {name: tmp, mountPath: /tmp}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - name: archive
              persistentVolumeClaim: {claimName: rating-archive}
            - {name: tmp, emptyDir: {}}
