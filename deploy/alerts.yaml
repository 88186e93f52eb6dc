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
        for: 5m
        labels: {severity: page}
        annotations:
          summary: >-
            The workers of {{ $labels.realm }} wait for Redis or for the database,
            or are taking long to heal Redis.
          runbook: docs/runbook.md#ratings-have-stopped
      - alert: RatingLagging
        expr: max by (realm) (rating_lag_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Games in {{ $labels.realm }} wait over a minute to be rated.
          runbook: docs/runbook.md#ratings-have-stopped
      # `rating_problem` is read from Redis, so a new worker shows what an earlier one found.
      - alert: RatingBothStoresLost
        expr: max by (realm) (rating_problem{kind=~"emptied|rolled_back"}) > 0
        labels: {severity: page}
        annotations:
          summary: >-
            Redis and the database have both lost games of {{ $labels.realm }}.
            Bring an archive back.
          runbook: docs/runbook.md#redis-and-the-database-are-both-gone

      - alert: RatingErasureUnannounced
        expr: max by (realm) (rating_problem{kind="erasure_unannounced"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: A consumer of {{ $labels.realm }} may have missed player.erased.
          runbook: docs/erase.md#if-redis-loses-the-notice

      - alert: RatingWebhookFailing
        expr: max by (realm) (rating_problem{kind="delivery"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A webhook of {{ $labels.realm }} is down, slow or refusing.
          runbook: docs/runbook.md#a-service-wants-webhooks

      - alert: RatingBackfillUnfinished
        expr: max by (realm) (rating_problem{kind="backfill_unfinished"}) > 0
        for: 20m
        labels: {severity: ticket}
        annotations:
          summary: Old games of {{ $labels.realm }} wait for their place.
          runbook: docs/runbook.md#old-games-turn-up-after-going-live

      - alert: RatingEntriesLost
        # increase() cannot see what a counter held at its first scrape, and `unless` can.
        expr: >-
          max by (realm) (
            rating_problem{kind=~"entries_lost|log_recreated"} > 0
            or increase(rating_lost_entries_total[15m]) > 0
            or increase(rating_log_restarts_total[15m]) > 0
            or (rating_lost_entries_total > 0 unless rating_lost_entries_total offset 15m)
            or (rating_log_restarts_total > 0 unless rating_log_restarts_total offset 15m)
          )
        labels: {severity: page}
        annotations:
          summary: Entries left the log of {{ $labels.realm }} unread. Resend those games.
          runbook: docs/runbook.md#entries-were-lost
      - alert: RatingDatabaseLacksHistory
        expr: max by (realm) (rating_problem{kind="unarchived"}) > 0
        labels: {severity: page}
        annotations:
          summary: >-
            The database of {{ $labels.realm }} lacks old entries, so Redis cannot be healed from it.
            Hand it an archive.
          runbook: docs/runbook.md#the-database-lacks-entries

      - alert: RatingTrimmingHeldBack
        expr: max by (realm) (rating_problem{kind=~"log_group|changes_group"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: >-
            A consumer group keeps a stream of {{ $labels.realm }} from being trimmed.
            Start its consumer, or remove it.
          runbook: docs/runbook.md#a-consumer-group-was-forgotten
      - alert: RatingStagedKeysLeft
        expr: max by (realm) (rating_problem{kind="staged_keys"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: >-
            A killed replay or restore of {{ $labels.realm }} has left keys that take up memory.
            Run it again.
          runbook: docs/runbook.md#a-replay-was-killed
      - alert: RatingIdsAhead
        expr: max by (realm) (rating_problem{kind="ids_ahead"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: The log of {{ $labels.realm }} has ids from the future. Give XADD the id *.
          runbook: docs/runbook.md#the-logs-ids-are-ahead-of-the-time
      - alert: RatingPoolsFull
        expr: max by (realm) (rating_problem{kind="pools_full"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: All pools of {{ $labels.realm }} are in use, so a new kind of game is rejected.
          runbook: docs/runbook.md#no-pool-is-left
      - alert: RatingEntriesRejected
        expr: >-
          max by (realm) (
            rating_rejecting > 0
            or increase(rating_dead_letters_total[15m]) > 0
            or (rating_dead_letters_total > 0 unless rating_dead_letters_total offset 15m)
          )
        labels: {severity: ticket}
        annotations:
          summary: The game server of {{ $labels.realm }} sends entries that cannot be applied.
          runbook: docs/runbook.md#entries-are-rejected
