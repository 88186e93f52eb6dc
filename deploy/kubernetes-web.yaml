# The pages, the API and POST /v1/events, inside the cluster. Beside kubernetes.yaml:
#   kubectl create secret generic rating-web --from-env-file=web.env
# That file sets RATING_REDIS_URL, for the user `web` of users.acl, RATING_DATABASE_URL for the role
# `rating_reader`, and the two tokens. RATING_STAFF, if it is there, opens the console.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rating-web
spec:
  replicas: 2
  selector:
    matchLabels: {app: rating-web}
  template:
    metadata:
      labels: {app: rating-web}
    spec:
      # Else a Service named "rating" would set RATING_PORT.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      # A request may wait 30 s for its answer.
      terminationGracePeriodSeconds: 40
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: web
          image: rating-worker:0.3.0
          args: [serve, --host, "0.0.0.0", --port, "8000"]
          # Named one by one, so that the pod does not start without a token.
          env:
            - name: RATING_REDIS_URL
              valueFrom: {secretKeyRef: {name: rating-web, key: RATING_REDIS_URL}}
            - name: RATING_DATABASE_URL
              valueFrom: {secretKeyRef: {name: rating-web, key: RATING_DATABASE_URL}}
            - name: RATING_READ_TOKEN
              valueFrom: {secretKeyRef: {name: rating-web, key: RATING_READ_TOKEN}}
            - name: RATING_WRITE_TOKEN
              valueFrom: {secretKeyRef: {name: rating-web, key: RATING_WRITE_TOKEN}}
            - name: RATING_STAFF
              valueFrom: {secretKeyRef: {name: rating-web, key: RATING_STAFF, optional: true}}
          # For the console's previews, when they outgrow memory.
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          ports:
            - {name: http, containerPort: 8000}
          # It needs no token and no Redis. While Redis is down, callers should get the 503.
          readinessProbe:
            httpGet: {path: /openapi.json, port: http}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: rating-web
spec:
  selector: {app: rating-web}
  ports:
    - {name: http, port: 8000, targetPort: http}
