# Moves history over 30 days old to PostgreSQL. Beside kubernetes.yaml, whose archive runs at :17.
# Make the database with postgresql.sql. Then add RATING_DATABASE_URL to each secret: as `rating_ops`
# in rating-ops, and as `rating_reader` in rating-worker and rating-web. Restart those pods first.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rating-offload
spec:
  schedule: "47 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          enableServiceLinks: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: offload
              image: rating-worker:0.2.0
              args: [offload, --older-than, "30"]
              envFrom:
                - secretRef: {name: rating-ops}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
