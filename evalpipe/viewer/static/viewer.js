// Every view works without this script, but for a link with a token. It adds the keys, and stops a double submit.

async function enter() {
  const token = location.hash.slice(1);
  if (!/^[\w-]{32}$/.test(token)) return;
  history.replaceState(null, "", location.pathname + location.search);
  const reply = await fetch("/enter", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  if (reply.ok) location.reload();
}

function follow(relation) {
  document.querySelector(`a[rel="${relation}"]`)?.click();
}

// In a list this moves to the next row, and past the last row, or on an item, to the next page.
function move(step) {
  const stops = [...document.querySelectorAll(".stop")];
  const place = stops.findIndex((stop) => stop.closest("tr").contains(document.activeElement));
  const next = stops[place < 0 ? 0 : place + step];
  if (next) next.focus();
  else follow(step > 0 ? "next" : "prev");
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  u: () => follow("up"),
  "/": () => document.querySelector("[type=search]")?.select(),
};

addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea, select, form[method=post]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});

addEventListener("submit", (event) => {
  if (event.target.method === "post") event.target.querySelector("button").disabled = true;
});
addEventListener("pageshow", () => document.querySelectorAll("button").forEach((button) => (button.disabled = false)));
addEventListener("hashchange", enter);
enter();
