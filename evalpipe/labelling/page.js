// The page shows only what the server has confirmed, and puts users' text in text nodes alone.

const TITLES = { sample: "Labelling", adjudication: "Adjudicating", review: "Reviewing" };
const PARTS = { input: "Input", context: "Context", reference: "Reference", tool_calls: "Tool calls", output: "Output" };
const KEYS = "1234567890abcdefghiklmopqrtvwxyz";

const byId = (id) => document.getElementById(id);
let sheet = null;
// Each screen is a question about an output; in a review, the judges' verdicts follow its last question.
let screens = [];
let at = 0;
let shownOutput = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function button(key, className, onclick, ...children) {
  const made = element("button", { className, onclick }, key && element("kbd", {}, key.toUpperCase()), ...children);
  if (key) made.dataset.key = key;
  return made;
}

const answerTo = ({ output, dimension }) =>
  sheet.answers.find((one) => one.id === output.id && one.dimension === dimension);
const isOpen = (screen) => screen.dimension && !answerTo(screen);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function go(place) {
  at = Math.max(0, Math.min(place, screens.length));
  render();
}

function goOn() {
  const places = [screens.findIndex((screen, place) => place > at && isOpen(screen)), screens.findIndex(isOpen)];
  go(places.find((place) => place >= 0) ?? screens.length);
}

// A key pressed while one is being saved is dropped: it would answer a question that has not been seen.
async function send(action, body, then) {
  if (sheet && document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  let problem = null;
  try {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${location.hash.slice(1)}` };
    const response = await fetch(action, { method: "POST", headers, body: JSON.stringify(body) });
    const reply = await response.json();
    if (response.ok) {
      sheet = { ...sheet, ...reply };
      then();
    } else problem = reply.error;
  } catch {
    problem = "The server did not confirm that. Check that `evalpipe label` is running, and try again.";
  }
  Object.assign(byId("problem"), { hidden: !problem, textContent: problem });
  if (problem) byId("saved").textContent = "";
  document.body.ariaBusy = "false";
}

function begin() {
  screens = sheet.outputs.flatMap((output) => [
    ...output.asked.map((dimension) => ({ output, dimension })),
    ...(sheet.purpose === "review" ? [{ output }] : []),
  ]);
  at = -1;
  goOn();
}

function answer(label) {
  const { output, dimension } = screens[at];
  send("answer", { id: output.id, dimension, label }, () => {
    byId("saved").textContent = `Saved: ${dimension}, ${label ?? "cannot tell"}`;
    if (screens[at + 1] && !screens[at + 1].dimension) go(at + 1);
    else goOn();
  });
}

function undo() {
  const last = sheet.answers.at(-1);
  send("undo", { answer: last.answer }, () => {
    byId("saved").textContent = `Undone: ${last.dimension}, ${last.label ?? "cannot tell"}`;
    go(screens.findIndex(({ output, dimension }) => output.id === last.id && dimension === last.dimension));
  });
}

function render() {
  const questions = screens.filter((screen) => screen.dimension);
  const done = questions.filter(answerTo).length;
  const screen = screens[at];
  byId("title").replaceChildren(TITLES[sheet.purpose], element("span", {}, ` as ${sheet.rater}`));
  Object.assign(byId("progress"), { max: questions.length || 1, value: done });
  byId("count").textContent = `${done} of ${questions.length} answered`;
  for (const id of ["progress", "count"]) byId(id).hidden = !questions.length;
  byId("back").disabled = at === 0;
  byId("forward").disabled = !screen;
  byId("undo").disabled = !sheet.answers.length || sheet.answers.at(-1).final;
  byId("work").hidden = !screen;
  byId("end").hidden = Boolean(screen);
  const hadFocus = byId("panel").contains(document.activeElement);
  byId("end").replaceChildren(...(screen ? [] : ending(questions)));
  byId("panel").replaceChildren(...(!screen ? [] : screen.dimension ? question(screen) : verdicts(screen.output)));
  if (hadFocus) byId("panel").querySelector("h2")?.focus();
  if (screen && screen.output !== shownOutput) {
    byId("parts").replaceChildren(...parts(screen.output));
    byId("parts").scrollTop = 0;
  }
  shownOutput = screen?.output;
}

function parts(output) {
  const attributes = output.parts.attributes.split("\n").filter(Boolean);
  const sections = Object.entries(PARTS).filter(([name]) => output.parts[name]);
  return [
    element(
      "p",
      { className: "about" },
      element("b", {}, `Output ${sheet.outputs.indexOf(output) + 1} of ${sheet.outputs.length}`),
      ...attributes.map((line) => element("span", { dir: "auto" }, line)),
    ),
    ...sections.map(([name, title]) =>
      element("section", { className: name }, element("h2", {}, title), element("div", { dir: "auto" }, output.parts[name])),
    ),
  ];
}

function question(screen) {
  const { output, dimension } = screen;
  const { question: text, anchors } = sheet.rubric[dimension];
  const given = answerTo(screen);
  // Pressing 1 for the anchor called 0 would invite slips.
  const areDigits = anchors.every(([label]) => /^\d$/.test(label));
  const choice = (key, className, label, ...children) =>
    Object.assign(button(key, className, () => answer(label), ...children), {
      ariaPressed: String(given?.label === label),
      disabled: Boolean(given?.final),
    });
  const choices = anchors.map(([label, description], place) => {
    const votes = output.votes[dimension] && Object.hasOwn(output.votes[dimension], label) && output.votes[dimension][label];
    const name = element("span", {}, element("b", {}, label), votes && element("em", {}, counted(votes, "rater")));
    return choice(areDigits ? label : KEYS[place], "anchor", label, element("span", { dir: "auto" }, name, description));
  });
  const place = output.asked.length > 1 ? ` · ${output.asked.indexOf(dimension) + 1} of ${output.asked.length}` : "";
  return [
    element("p", { className: "dimension" }, dimension + place),
    element("h2", { dir: "auto", tabIndex: -1 }, text),
    ...choices,
    choice("s", "skip", null, "I cannot tell"),
  ];
}

function verdicts(output) {
  const said = sheet.verdicts[output.id];
  const heading = element("h2", { tabIndex: -1 }, "What the judges said");
  const next = button("n", "primary", goOn, "Next output");
  if (!said) {
    const reveal = button("j", "", () => send("reveal", { id: output.id }, render), "Show their verdicts");
    return [heading, element("p", {}, "Once you look, your answers on this output are final."), reveal, next];
  }
  const line = (who, label, reason) =>
    element("p", { className: "verdict" }, element("span", {}, who), element("b", {}, label), reason && element("q", { dir: "auto" }, reason));
  const blocks = output.asked.flatMap((dimension) => [
    element("p", { className: "dimension" }, dimension),
    line("You", answerTo({ output, dimension })?.label ?? "cannot tell"),
    ...(Object.hasOwn(said, dimension) ? said[dimension] : []).map((one) => line(`Judge ${one.judge}`, one.label, one.reason)),
  ]);
  return [heading, ...blocks, next];
}

function ending(questions) {
  const open = questions.filter(isOpen).length;
  if (open) return [element("h2", {}, `${counted(open, "question")} to go`), button("n", "primary", goOn, "Go on")];
  const skipped = questions.filter((screen) => answerTo(screen).label === null);
  const given = `${counted(questions.length - skipped.length, "label")} saved.`;
  const more = sheet.purpose === "sample" ? "Start another sheet" : "Look for more";
  return [
    element("h2", {}, questions.length ? "This sheet is done" : "Nothing is waiting for you"),
    questions.length && element("p", {}, `${given} You can close this page.`),
    skipped.length && button("", "", () => go(screens.indexOf(skipped[0])), `Go back to a skipped one (${skipped.length})`),
    button("", "", () => send("next", {}, begin), more),
  ].filter(Boolean);
}

byId("back").onclick = () => go(at - 1);
byId("forward").onclick = () => go(at + 1);
byId("undo").onclick = undo;
addEventListener("click", (event) => document.body.ariaBusy === "true" && event.stopPropagation(), { capture: true });
addEventListener("hashchange", () => location.reload());
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || !sheet) return;
  // On some keyboards the row of digits types other signs.
  const keys = [event.key, event.key.toLowerCase(), /^Digit(\d)$/.exec(event.code)?.[1]];
  const target = [...document.querySelectorAll("[data-key]")].find((one) => keys.includes(one.dataset.key));
  if (target) {
    event.preventDefault();
    target.click();
  }
});
send("sheet", {}, begin);
