// One item: its input, both outputs side by side, and what was said of each. Users' text only ever becomes text nodes.

const rubric = new Map(Object.entries(data.rubric));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

function block(...children) {
  const made = element("pre", "", children);
  made.dir = "auto";
  return made;
}

const folded = (title, ...children) => element("details", "", element("summary", "", title), children);
const foldedText = (title, text) => text !== null && folded(title, block(text));
const nameOf = (role) => `${data.names[role]} (${role})`;
const titleOf = ({ dimension, against }) => (against === "floor" ? `${dimension}, against the floor` : dimension);

/** A dimension that is not in the rubric is a classifier's cost, whose scores are 1 for right and 0 for wrong. */
function scoreInWords(dimension, score) {
  if (score === null) return "missing";
  if (!rubric.has(dimension)) return score ? "right" : "wrong";
  return score.toFixed(2);
}

function input(item) {
  const turns = item.turns.map(([role, text]) => [element("h4", "", role ?? "Input"), block(text)]);
  return [turns.length > 1 && folded(`Earlier turns: ${turns.length - 1}`, turns.slice(0, -1)), turns.at(-1)];
}

function side(role, output, pieces) {
  if (!output) return element("div", role, element("h4", "", nameOf(role)), element("p", "quiet", "No output is stored."));
  const figures = [
    output.repeat > 1 && `repeat ${output.repeat}`,
    output.latency_ms >= 1 && `${Math.round(output.latency_ms).toLocaleString("en")} ms`,
    output.cost_usd !== null && `$${Number(output.cost_usd.toPrecision(3))}`,
  ];
  return element(
    "div",
    role,
    element("h4", "", [nameOf(role), ...figures].filter(Boolean).join(" · ")),
    output.text !== null && block(pieces.map(([text, differs]) => (differs ? element("mark", "", text) : text))),
    output.error !== null && element("p", "", element("span", "badge bad", "error"), " ", output.error),
    output.tool_calls !== null && [element("h4", "", "Tool calls"), block(output.tool_calls)],
    foldedText("Retrieved", output.context),
  );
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
  const isSettled = own.some(({ labels }) => labels[item.place][2] !== counted) && counted !== null;
  return element(
    "div",
    "",
    element("small", "whose", nameOf(role)),
    said.length ? said : element("p", "", element("b", "", scoreInWords(dimension, counted))),
    isSettled && element("p", "", `${own.length > 1 ? "The panel's score" : "The mean of its draws"} is ${scoreInWords(dimension, counted)}.`),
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
  const [before, after] = [outputOf(item, against), outputOf(item, "candidate")];
  const pieces = marked(before?.text ?? "", after?.text ?? "");
  const about = [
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
    input(item),
    element("div", "sides", side(against, before, pieces[0]), side("candidate", after, pieces[1])),
    item.failures.map(({ check, detail }) =>
      element("p", "", element("span", `badge ${data.blocking.includes(check) ? "bad" : "doubt"}`, check), " ", detail),
    ),
    open.map((pair) => judged(item, pair)),
    rest.length > 0 && folded(`Other dimensions: ${rest.length}`, rest.map((pair) => judged(item, pair))),
    foldedText("Context", item.context),
    foldedText("Reference", item.reference),
    foldedText("Attributes", item.attributes),
  );
}
