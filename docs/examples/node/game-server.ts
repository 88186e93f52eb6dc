// The part of a game server that reports a finished game and shows what it did to the ratings.
import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import type { GameEnded } from "./types/game.ended.js";
import type { GameJudged } from "./types/game.judged.js";

const LOG = "rating:{default}:events";
const ANSWERS = "rating:{default}:answers";

// The ready check needs INFO, which the Redis user `producer` may not run.
const url = process.env.RATING_REDIS_URL ?? "redis://127.0.0.1:6379";
const redis = new Redis(url, { enableReadyCheck: false });
// A blocking read holds its connection, so one of its own reads for all games.
const reader = redis.duplicate();
for (const connection of [redis, reader]) {
  connection.on("error", (error) => console.error(`Redis: ${error}`));
}
const answers = new EventEmitter();

async function readAnswers(after: string): Promise<never> {
  for (;;) {
    try {
      const reply = await reader.xread("BLOCK", 5000, "STREAMS", ANSWERS, after);
      for (const [id, [, , , data]] of reply?.[0][1] ?? []) {
        const answer: GameJudged = JSON.parse(data);
        answers.emit(`game ${answer.game_id}`, answer);
        after = id;
      }
    } catch (error) {
      console.error(`Cannot read answers: ${error}`);
      await sleep(1000);
    }
  }
}

// Resending is safe: a game counts once, and a repeat is answered with the same changes.
async function rate(game: GameEnded): Promise<GameJudged> {
  for (;;) {
    try {
      // Listen first, since the answer can come before the reply to XADD does.
      const heard = on(answers, `game ${game.game_id}`, { signal: AbortSignal.timeout(5000) });
      const logId = await redis.xadd(LOG, "*", "data", JSON.stringify({ ...game, answer: true }));
      for await (const [answer] of heard) {
        if (answer.log_id === logId) return answer;
      }
    } catch (error) {
      console.error(`Will resend ${game.game_id}: ${error}`);
      await sleep(1000);
    }
  }
}

function screen(answer: GameJudged, player: string): string {
  if (answer.outcome === "rejected") return `rejected: ${answer.error}`;
  const change = answer.changes.find((each) => each.player_id === player);
  if (!change) return `not rated: ${answer.explanation}`;
  return `${change.delta > 0 ? "+" : ""}${change.delta}`;
}

// Begin behind the newest answer. With "$", one that came before the first read would be missed.
const [newest] = await redis.xrevrange(ANSWERS, "+", "-", "COUNT", 1);
void readAnswers(newest?.[0] ?? "0");

for (const half_moves of [41, 3]) {
  const answer = await rate({
    // Choose the id when the game starts, and store it: every resend needs the same one.
    game_id: randomUUID(),
    white: "ana",
    black: "ben",
    result: "white",
    rated: true,
    half_moves,
    clock_seconds: 300,
    ended_at: new Date().toISOString(),
  });
  console.log(screen(answer, "ana"));
}
process.exit();
