groups:
  - name: rating-worker
    rules:
      - alert: RatingWorkersGone
        # With several realms, copy this rule for each, with {realm="..."}.
        expr: absent(rating_ready)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker is running.
          runbook: docs/runbook.md#ratings-have-stopped
      - alert: RatingRedisFailing
        expr: max by (realm) (rating_ready) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Redis is down, or refuses the workers of {{ $labels.realm }}.
          runbook: docs/runbook.md#ratings-have-stopped
      - alert: RatingLagging
        expr: max by (realm) (rating_lag_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Games in {{ $labels.realm }} wait over a minute to be rated.
          runbook: docs/runbook.md#ratings-have-stopped
      - alert: RatingEntriesLost
        expr: >-
          sum by (realm) (increase(rating_lost_entries_total[15m]))
          + sum by (realm) (increase(rating_log_restarts_total[15m])) > 0
        labels: {severity: page}
        annotations:
          summary: Entries left the log of {{ $labels.realm }} unread.
          runbook: docs/runbook.md#entries-were-lost
      - alert: RatingEntriesRejected
        expr: sum by (realm) (increase(rating_dead_letters_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: The game server of {{ $labels.realm }} sends entries that cannot be applied.
          runbook: docs/runbook.md#entries-are-rejected
