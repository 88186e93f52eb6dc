// Keeps the leaderboard and the status current, unless that would take the reader's place away.
const live = document.getElementById("live");
const inUse = () =>
  document.hidden || live.contains(document.activeElement) || !getSelection().isCollapsed;

async function refresh() {
  if (inUse()) return;
  const response = await fetch(location.href).catch(() => null);
  const text = response?.ok ? await response.text() : "";
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("live");
  live.classList.toggle("stale", !fresh);
  if (fresh && !inUse() && fresh.innerHTML !== live.innerHTML) {
    live.replaceChildren(...fresh.childNodes);
  }
}

if (live) setInterval(refresh, 3000);
