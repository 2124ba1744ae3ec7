// The open and the reserve items, and which of them a choice of settings lists. The page's scripts are joined into one module.

const data = JSON.parse(document.getElementById("data").textContent);

const byPlace = (rows) => {
  const found = [];
  for (const row of rows) found[row[0]] = row;
  return found;
};
const comparisons = data.comparisons.map(({ against, dimension, pairs, out_of_turn }) => ({
  key: `${against}:${dimension}`,
  against,
  dimension,
  pairs: byPlace(pairs),
  outOfTurn: new Set(out_of_turn),
}));
const judgments = data.judgments.map((one) => ({ ...one, labels: byPlace(one.labels) }));
const items = data.items.map((item, place) => ({ ...item, place, failures: [], mistakeCost: null }));
for (const [place, cost] of data.mistake_costs) items[place].mistakeCost = cost;
for (const [place, check, detail] of data.failures) items[place].failures.push({ check, detail });

const outputOf = (item, role) => data.outputs[role][item.place];
const slicesOf = new Map(Object.entries(data.slices));

/** The groups that this item is in. A pooled value has no cell, and is one only if a reason names it. */
const groupsOf = (item) =>
  item.subset === "adversarial"
    ? ["adversarial"]
    : item.subset === "case"
      ? ["cases"]
      : ["overall", item.stratum, ...(slicesOf.get(item.stratum) ?? []), ...item.pooled];

/** The item's pairs in these comparisons. A missing score makes the change null, never zero. */
function pairsOf(item, chosen) {
  return chosen.flatMap((comparison) => {
    if (!comparison.pairs[item.place]) return [];
    const [, before, after] = comparison.pairs[item.place];
    return [{ ...comparison, before, after, change: before === null || after === null ? null : after - before }];
  });
}

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#34;": '"', "&#39;": "'" };

/** The text in the renderer's HTML, without its headings. Parsing thousands of items would take too long. */
const textIn = (html) =>
  html
    .replace(/<\/?(?:strong|em|u|s|code)>/g, "")
    .replace(/<summary>[^<]*|<div class="title">[^<]*|<[^>]*>/g, " ")
    .replace(/&[^;]+;/g, (entity) => ENTITIES[entity]);

/** Upper case makes one letter of i and ı, and of ß and ss. Lower case does not. */
const caseless = (text) => text.toUpperCase().normalize().replaceAll("İ", "I").replace(/\s+/g, " ");

function searchable(item) {
  const shown = [item, ...Object.keys(data.outputs).flatMap((role) => outputOf(item, role) ?? [])];
  const said = judgments.flatMap(({ labels }) => labels[item.place]?.[3] ?? []);
  const failures = item.failures.flatMap(Object.values);
  const texts = shown.map(({ html }) => textIn(html));
  return caseless([item.id, item.request, item.stratum, ...texts, ...said, ...failures].join(" "));
}

function outputsDiffer(item, against) {
  const [before, after] = [outputOf(item, against), outputOf(item, "candidate")];
  return Boolean(before && after) && before.digest !== after.digest;
}

/** The items that each filter would list under the other settings, and the chosen filter's in order. */
function select({ show, comparison, check, group, order, search }) {
  const chosen = comparisons.filter(({ key, against }) => (comparison ? key === comparison : against === "baseline"));
  const against = chosen[0]?.against ?? "baseline";
  const wanted = caseless(search.trim());
  const lists = { worse: [], worst: [], better: [], different: [], missing: [], failed: [], all: [] };
  const fallen = new Set(
    data.falls
      .filter((falls) => chosen.some(({ key }) => key === `${falls.against}:${falls.dimension}`))
      .flatMap((falls) => falls.items.map((fall) => fall.item_id)),
  );
  for (const item of items) {
    if (group && !groupsOf(item).includes(group)) continue;
    // A cell leaves out the pairs that were judged only to follow up a smaller group, and so does its list.
    const isOfCell = group && !item.pooled.includes(group);
    const counted = chosen.filter(({ pairs, outOfTurn }) => pairs[item.place] && !(isOfCell && outOfTurn.has(item.place)));
    if (comparison && !counted.length) continue;
    if (wanted && !(item.searchable ??= searchable(item)).includes(wanted)) continue;
    const entry = { item, fall: 0, rise: 0, missing: !outputOf(item, "candidate") };
    for (const { pairs } of counted) {
      const pair = pairs[item.place];
      if (pair.includes(null)) entry.missing = true;
      else entry[pair[2] < pair[1] ? "fall" : "rise"] += Math.abs(pair[2] - pair[1]);
    }
    if (entry.fall) lists.worse.push(entry);
    if (fallen.has(item.id)) lists.worst.push(entry);
    if (entry.rise) lists.better.push(entry);
    if (outputsDiffer(item, against)) lists.different.push(entry);
    if (entry.missing) lists.missing.push(entry);
    if (item.failures.some((one) => !check || one.check === check)) lists.failed.push(entry);
    lists.all.push(entry);
  }
  const rank = (entry) => {
    if (order) return outputOf(entry.item, "candidate")?.[order] ?? -1;
    if (show === "failed") return entry.item.failures.filter((one) => data.blocking.includes(one.check)).length;
    return (show === "better" ? entry.rise : entry.fall) * (entry.item.mistakeCost ?? 1);
  };
  lists[show].sort((one, other) => rank(other) - rank(one) || other.item.weight - one.item.weight);
  return { lists, chosen, against };
}
