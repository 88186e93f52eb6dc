# Make the database with postgresql.sql. Push the image to your registry and name it below. Then:
#   kubectl create secret generic rating-worker --from-env-file=worker.env
#   kubectl apply -f kubernetes.yaml
# worker.env sets RATING_REDIS_URL for the user `worker` of users.acl, and RATING_DATABASE_URL for
# the role `rating_ops`.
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
          image: rating-worker:0.3.0
          args: [run, --ruleset, petteia, --keep-days, "30", --http, "0.0.0.0:9464"]
          # Named one by one, so that the pod does not start without a database.
          env:
            - name: RATING_REDIS_URL
              valueFrom: {secretKeyRef: {name: rating-worker, key: RATING_REDIS_URL}}
            - name: RATING_DATABASE_URL
              valueFrom: {secretKeyRef: {name: rating-worker, key: RATING_DATABASE_URL}}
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
            # Healing works in files there, and so do import, verify and compare under `kubectl exec`.
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
