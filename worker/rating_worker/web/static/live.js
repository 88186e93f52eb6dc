// Keeps a page current, and says so whenever it does not.
const EVERY_MS = 3000;
const PATIENCE_MS = 5000;

const live = document.getElementById("live");
const freshness = document.getElementById("freshness");
const state = freshness.querySelector("[role=status]");
const pause = freshness.querySelector("button");
let stopped = false;
let failing = false;
let pressed = false;
// These two stand in for the page that was asked for.
const isStandIn = ["error", "waiting"].includes(live.dataset.page);

// A refresh would take the reader's place away.
function whyPaused() {
  if (stopped) return "Paused.";
  if (live.contains(document.activeElement)) return "Paused while a row has focus.";
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(live, true)) {
    return "Paused while text is selected.";
  }
  return "";
}

function showState() {
  const trouble = failing ? "Refreshing fails: this may be out of date." : "";
  const text = trouble || whyPaused() || "Updates by itself.";
  if (state.textContent !== text) state.textContent = text;
  freshness.classList.toggle("failing", failing && !isStandIn);
  pause.textContent = stopped ? "Resume" : "Pause";
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  const isAnother = fresh?.dataset.page !== live.dataset.page;
  if (isStandIn && isAnother && response.ok) return location.reload();
  failing = isAnother;
  // No pause may keep "All is well" on a page when that has stopped being true.
  const isBadNews = live.querySelector(".good") && !fresh?.querySelector(".good");
  if (failing || pressed || (whyPaused() && !isBadNews)) return;
  if (fresh.innerHTML !== live.innerHTML) live.replaceChildren(...fresh.childNodes);
  freshness.querySelector("time").replaceWith(page.querySelector("#freshness time"));
}

async function keepRefreshing() {
  if (!document.hidden && !stopped) await refresh().catch(() => (failing = true));
  showState();
  setTimeout(keepRefreshing, EVERY_MS);
}

pause.hidden = false;
pause.addEventListener("click", () => {
  stopped = !stopped;
  failing = false;
  showState();
});
for (const event of ["selectionchange", "focusin", "focusout"]) {
  document.addEventListener(event, showState);
}
// A row that is replaced between a press and its release loses the click.
live.addEventListener("pointerdown", () => (pressed = true));
for (const event of ["pointerup", "pointercancel"]) {
  document.addEventListener(event, () => (pressed = false));
}
showState();
setTimeout(keepRefreshing, EVERY_MS);
