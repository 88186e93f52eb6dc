// Must compile against the generated types.
import type { GameCorrected } from "./types/game.corrected.js";
import type { GameEnded } from "./types/game.ended.js";
import type { GameJudged } from "./types/game.judged.js";
import type { RankChanged } from "./types/rank.changed.js";
import type { RatingChanged } from "./types/rating.changed.js";
import type { RatingsRebuilt } from "./types/ratings.rebuilt.js";

const game = { game_id: "g1", white: "ana", black: "ben", result: "white", rated: true } as const;
export const ended: GameEnded = { ...game, half_moves: 41, clock_seconds: 300 };
export const corrected: GameCorrected = { ...game, type: "game.corrected", event_id: 7 };
// @ts-expect-error
export const mistyped: GameEnded = { ...game, result: "won" };

// Without a default, this returns on every path only if the switch is exhaustive.
export function size(event: RatingChanged | RankChanged | RatingsRebuilt | GameJudged): number {
  switch (event.type) {
    case "rating.changed":
      return event.delta;
    case "rank.changed":
      return event.new_rank ?? 0;
    case "ratings.rebuilt":
      return event.players_changed;
    case "game.judged":
      return event.class === "rated" ? event.changes[0].delta : 0;
  }
}
