// Receives the webhooks of `rating-worker deliver`. It needs no package.
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const key = Buffer.from(process.env.RATING_WEBHOOK_SECRET.replace(/^whsec_/, ""), "base64");
// A real service keeps these in its database, in the transaction that acts on the event.
const seen = new Set();

function isSigned(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": given = "" } = headers;
  const digest = createHmac("sha256", key).update(`${id}.${time}.`).update(body).digest("base64");
  const right = Buffer.from(`v1,${digest}`);
  const matches = (each) => each.length === right.length && timingSafeEqual(each, right);
  const isFresh = Math.abs(Date.now() / 1000 - time) < 300;
  return isFresh && given.split(" ").map((each) => Buffer.from(each)).some(matches);
}

const server = createServer(async (request, response) => {
  const body = await buffer(request).catch(() => "");
  if (!isSigned(request.headers, body)) return response.writeHead(401).end();
  const event = JSON.parse(body);
  if (event.type === "rating.changed" && !seen.has(event.event_id)) {
    seen.add(event.event_id);
    console.log(`${event.player_id} is now at ${event.new_rating}`);
  }
  response.writeHead(204).end();
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () => console.log("Listening"));
