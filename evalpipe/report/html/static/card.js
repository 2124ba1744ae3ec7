// One item: its input, both outputs side by side, and what was said of each.
// Its HTML comes from the renderer of items alone, which has escaped it. Any other text becomes a text node.

const rubric = new Map(Object.entries(data.rubric));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

const rendered = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;
const folded = (title, ...children) => element("details", "", element("summary", "", title), children);
const nameOf = (role) => `${data.names[role]} (${role})`;
const titleOf = ({ dimension, against }) => (against === "floor" ? `${dimension}, against the floor` : dimension);

/** Outside the rubric a score is 1 or 0: a classifier is right or wrong, and a request in shadow succeeds or fails. */
function scoreInWords(dimension, score) {
  if (score === null) return "missing";
  if (rubric.has(dimension)) return score.toFixed(2);
  return (dimension === "cost" ? ["wrong", "right"] : ["failed", "succeeded"])[score];
}

function side(role, output) {
  if (!output) return element("div", role, element("h4", "", nameOf(role)), element("p", "quiet", "No output is stored."));
  const figures = [
    output.repeats > 1 && `repeat ${output.repeat} of ${output.repeats}`,
    output.latency_ms >= 1 && `${Math.round(output.latency_ms).toLocaleString("en")} ms`,
    output.cost_usd !== null && `$${Number(output.cost_usd.toPrecision(3))}`,
  ];
  return element("div", role, element("h4", "", [nameOf(role), ...figures].filter(Boolean).join(" · ")), rendered(output.html));
}

/** Says where the score that counted comes from, if the labels beside it are not the whole of that. */
function origin(item, role, scores, counted) {
  if (counted === null || !scores.length) return null;
  // A repeat of the candidate's is judged only if another system has one to compare it with.
  const repeatsOf = (one) => outputOf(item, one)?.repeats ?? 1;
  const repeats = Math.min(repeatsOf(role), Math.max(...Object.keys(data.outputs).filter((one) => one !== "candidate").map(repeatsOf)));
  if (repeats > 1) return `That is repeat ${outputOf(item, role).repeat}. The mean over its ${repeats} repeats is`;
  if (scores.every((score) => score === counted)) return null;
  return scores.length > 1 ? "The panel's score is" : "The score that counted is";
}

function opinion(item, role, dimension, counted) {
  const anchors = new Map(rubric.get(dimension)?.anchors);
  const own = judgments.filter((one) => one.role === role && one.dimension === dimension && one.labels[item.place]);
  const said = own.map(({ judge, labels }) => {
    const [, label, score, reason] = labels[item.place];
    return [
      element("p", "", own.length > 1 && `${judge}: `, element("b", "", label ?? "No label"), " ", anchors.get(label)),
      reason && element("p", "quiet", reason),
    ];
  });
  const source = origin(item, role, own.map(({ labels }) => labels[item.place][2]), counted);
  return element(
    "div",
    "",
    element("small", "whose", nameOf(role)),
    said.length ? said : element("p", "", element("b", "", scoreInWords(dimension, counted))),
    source && element("p", "", `${source} ${scoreInWords(dimension, counted)}.`),
  );
}

function judged(item, pair) {
  const { dimension, against, before, after, change } = pair;
  const sides = [opinion(item, against, dimension, before), opinion(item, "candidate", dimension, after)];
  return [
    element("h4", "", titleOf(pair), rubric.has(dimension) && ` · ${rubric.get(dimension).question}`),
    element("div", `sides judged ${change < 0 ? "fell" : change > 0 ? "rose" : ""}`, sides),
  ];
}

function movement(pair) {
  const [tone, sign] = pair.change === null ? ["doubt", "?"] : pair.change < 0 ? ["bad", "▼"] : ["good", "▲"];
  const scores = [pair.before, pair.after].map((score) => scoreInWords(pair.dimension, score));
  return element("span", `badge ${tone}`, `${sign} ${pair.dimension} ${scores.join(" → ")}`);
}

function card(item, chosen, against) {
  const all = pairsOf(item, comparisons.filter((one) => one.against === against));
  const moved = all.filter((pair) => pair.change !== 0).sort((one, other) => one.change - other.change);
  const open = chosen.length === 1 ? all.filter((pair) => pair.key === chosen[0].key) : moved;
  const rest = all.filter((pair) => !open.includes(pair));
  const sides = [against, "candidate"].map((role) => side(role, outputOf(item, role)));
  markDifferences(...sides);
  const about = [
    item.mistakeCost !== null && `a mistake costs ${item.mistakeCost.toLocaleString("en", { maximumSignificantDigits: 6 })}`,
    item.weight !== null && `${Number((item.weight * 100).toPrecision(2))}% of traffic`,
    item.request !== null && `request ${item.request}`,
    `item ${item.id}`,
  ];
  const group = ["adversarial", "case"].includes(item.subset) ? item.subset : [item.stratum, ...item.pooled].join(" · ");
  const reserve = item.subset === "reserve" && element("span", "badge plain", "reserve");
  const title = element("h3", "moved", group, reserve, moved.map(movement));
  return element(
    "article",
    "",
    element("div", "top", title, element("small", "", about.filter(Boolean).join(" · "))),
    rendered(item.html),
    element("div", "sides", sides),
    item.failures.map(({ check, detail }) =>
      element("p", "", element("span", `badge ${data.blocking.includes(check) ? "bad" : "doubt"}`, check), " ", detail),
    ),
    open.map((pair) => judged(item, pair)),
    rest.length > 0 && folded(`Other dimensions: ${rest.length}`, rest.map((pair) => judged(item, pair))),
  );
}
