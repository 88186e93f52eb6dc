asyncapi: 3.0.0
info:
  title: rating-worker
  version: 0.3.0
defaultContentType: application/json
servers:
  redis:
    host: 127.0.0.1:6379
    protocol: redis
channels:
  events:
    address: rating:{hash_tag}:events
    description: The log. The payload goes in the field `data`.
    parameters:
      hash_tag:
        description: The realm, in braces.
        default: '{default}'
    messages:
      game.ended:
        name: game.ended
        payload:
          $ref: json/game.ended.json
      game.corrected:
        name: game.corrected
        payload:
          $ref: json/game.corrected.json
      game.annulled:
        name: game.annulled
        payload:
          $ref: json/game.annulled.json
      rating.set:
        name: rating.set
        payload:
          $ref: json/rating.set.json
      player.hidden:
        name: player.hidden
        payload:
          $ref: json/player.hidden.json
      ruleset.adopted:
        name: ruleset.adopted
        payload:
          $ref: json/ruleset.adopted.json
      player.renamed:
        name: player.renamed
        payload:
          $ref: json/player.renamed.json
      player.banned:
        name: player.banned
        payload:
          $ref: json/player.banned.json
      player.merged:
        name: player.merged
        payload:
          $ref: json/player.merged.json
      clock.ticked:
        name: clock.ticked
        payload:
          $ref: json/clock.ticked.json
  changes:
    address: rating:{hash_tag}:changes
    description: An entry has `type`, and the payload in `data`.
    parameters:
      hash_tag:
        description: The realm, in braces.
        default: '{default}'
    messages:
      rating.changed:
        name: rating.changed
        payload:
          $ref: json/rating.changed.json
      rank.changed:
        name: rank.changed
        payload:
          $ref: json/rank.changed.json
      ratings.rebuilt:
        name: ratings.rebuilt
        payload:
          $ref: json/ratings.rebuilt.json
      player.erased:
        name: player.erased
        payload:
          $ref: json/player.erased.json
  answers:
    address: rating:{hash_tag}:answers
    description: Entries are as in `changes`, and kept an hour.
    parameters:
      hash_tag:
        description: The realm, in braces.
        default: '{default}'
    messages:
      game.judged:
        name: game.judged
        payload:
          $ref: json/game.judged.json
  dead:
    address: rating:{hash_tag}:dead
    description: Rejected entries. The payload is the entry's fields.
    parameters:
      hash_tag:
        description: The realm, in braces.
        default: '{default}'
    messages:
      dead-letter:
        name: dead-letter
        payload:
          $ref: json/dead-letter.json
operations:
  receive_events:
    action: receive
    channel:
      $ref: '#/channels/events'
  send_changes:
    action: send
    channel:
      $ref: '#/channels/changes'
  send_answers:
    action: send
    channel:
      $ref: '#/channels/answers'
  send_dead:
    action: send
    channel:
      $ref: '#/channels/dead'
