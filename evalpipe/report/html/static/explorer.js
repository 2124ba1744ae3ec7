// The dialog that lists items. Any button with data-show opens it, and its other data attributes are the settings.

const PAGE = 20;
const [explorer, settings, results, cards, more] = ["explorer", "settings", "results", "cards", "more"].map((id) =>
  document.getElementById(id),
);
const fields = settings.elements;
let listed;

function offer(field, choices) {
  for (const [value, label] of choices) field.add(new Option(label ?? value, value));
  field.hidden = choices.length === 0;
}

function showMore() {
  const next = listed.entries.slice(cards.children.length, cards.children.length + PAGE);
  cards.append(...next.map(({ item }) => card(item, listed.chosen, listed.against)));
  more.hidden = cards.children.length === listed.entries.length;
}

function refresh() {
  const chosen = Object.fromEntries(new FormData(settings));
  const { lists, ...shown } = select(chosen);
  listed = { entries: lists[chosen.show], ...shown };
  for (const count of settings.querySelectorAll("output")) {
    count.value = lists[count.dataset.count].length.toLocaleString("en");
  }
  const [count, total] = [listed.entries, lists.all].map(({ length }) => length.toLocaleString("en"));
  document.getElementById("found").textContent = `${count} of ${total} ${lists.all.length === 1 ? "item" : "items"}.`;
  fields.check.hidden = chosen.show !== "failed";
  cards.replaceChildren();
  showMore();
  results.scrollTop = 0;
}

function explore(wanted) {
  settings.reset();
  for (const [name, value] of Object.entries(wanted)) {
    const field = fields[name];
    // A group or a check whose items are all sealed is not on offer, and must list nothing rather than everything.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
    field.value = value;
  }
  refresh();
  explorer.showModal();
  results.focus({ preventScroll: true });
}

const distinct = (values) => [...new Set(values)].sort().map((value) => [value]);
offer(fields.comparison, comparisons.map((one) => [one.key, titleOf(one)]));
offer(fields.group, distinct(items.flatMap(groupsOf)));
offer(fields.check, distinct(data.failures.map(([, check]) => check)));

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("button[data-show]");
  if (opener) explore(opener.dataset);
  else if (target === explorer || target.id === "close") explorer.close();
});
settings.addEventListener("input", refresh);
settings.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
