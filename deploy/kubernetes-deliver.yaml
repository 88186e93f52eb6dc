# Pushes changes to one webhook. Beside kubernetes.yaml:
#   kubectl create secret generic rating-deliver --from-env-file=deliver.env
# That file sets RATING_REDIS_URL, for the user `deliver` of users.acl, RATING_WEBHOOK_URL and
# RATING_WEBHOOK_SECRET. For another receiver, copy this with another name and group.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rating-deliver
spec:
  # A second would only stand by.
  replicas: 1
  selector:
    matchLabels: {app: rating-deliver}
  template:
    metadata:
      labels: {app: rating-deliver}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: deliver
          image: rating-worker:0.3.0
          args: [deliver, --group, webhook]
          envFrom:
            - secretRef: {name: rating-deliver}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
