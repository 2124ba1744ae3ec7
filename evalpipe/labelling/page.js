// The page shows only what the server has confirmed, and takes HTML from nowhere but its renderer of cases.

const TITLES = { sample: "Labelling", adjudication: "Adjudicating", review: "Reviewing", notes: "Taking notes" };
const LETTERS = "abcdefghiklmopqrtvwxyz";
const SCROLLS = { ArrowDown: 0.2, ArrowUp: -0.2, PageDown: 0.9, PageUp: -0.9, End: 1e4, Home: -1e4 };
const SLOW_MS = 2000;
const DOUBLE_TAP_MS = 400;

const byId = (id) => document.getElementById(id);
let sheet = null;
// Each screen is a question about an output; in a review, the judges' verdicts follow its last question.
let screens = [];
let at = 0;
let shownOutput = null;
// The last answer that was sent and not confirmed. The server may have stored it all the same.
let unconfirmed = null;
let lastTap = -Infinity;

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
const noteOn = ({ output, dimension = null }) =>
  sheet.notes.find((one) => one.id === output.id && one.dimension === dimension);
const isQuestion = (screen) => Boolean(screen.dimension) || sheet.purpose === "notes";
const isOpen = (screen) =>
  isQuestion(screen) && (screen.dimension ? !answerTo(screen) || answerTo(screen).contested : !noteOn(screen));
const isSkipped = (screen) => (screen.dimension ? answerTo(screen).label : noteOn(screen).mark) === null;
const placeOf = ({ id, dimension }) => screens.findIndex((one) => one.output.id === id && one.dimension === dimension);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const tell = (problem) => Object.assign(byId("problem"), { hidden: !problem, textContent: problem });

function go(place) {
  at = Math.max(0, Math.min(place, screens.length));
  render();
}

function goOn() {
  const places = [screens.findIndex((screen, place) => place > at && isOpen(screen)), screens.findIndex(isOpen)];
  go(places.find((place) => place >= 0) ?? screens.length);
}

// A key pressed while one is being saved is dropped: it would answer a question that has not been seen.
async function send(action, body) {
  if (sheet && document.body.ariaBusy === "true") return false;
  document.body.ariaBusy = "true";
  const slow = setTimeout(() => tell("Waiting for the server, which has not answered yet…"), SLOW_MS);
  const signal = AbortSignal.timeout(["sheet", "next", "open"].includes(action) ? 120_000 : 15_000);
  let problem = null;
  try {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${location.hash.slice(1)}` };
    const response = await fetch(action, { method: "POST", headers, body: JSON.stringify(body), signal });
    const reply = await response.json();
    if (response.ok) sheet = { ...sheet, ...reply };
    else problem = reply.error;
  } catch {
    problem = "The server did not confirm that. Check that `evalpipe label` is running, and try again.";
  }
  clearTimeout(slow);
  tell(problem);
  if (problem) byId("saved").textContent = "";
  document.body.ariaBusy = "false";
  return !problem;
}

function listScreens() {
  screens = sheet.outputs.flatMap((output) => [
    ...output.asked.map((dimension) => ({ output, dimension })),
    ...(["review", "notes"].includes(sheet.purpose) ? [{ output }] : []),
  ]);
}

async function begin(action, body = {}) {
  if (!(await send(action, body))) return;
  listScreens();
  at = -1;
  goOn();
}

// What has been typed is saved before the rater leaves the question, in whatever way.
async function keepNote() {
  const screen = screens[at];
  const note = byId("note")?.value ?? "";
  if (!byId("note") || note === byId("note").defaultValue) return true;
  const about = { id: screen.output.id, dimension: screen.dimension, mark: noteOn(screen)?.mark };
  if (!(await send("note", { ...about, note }))) return false;
  byId("note").value = byId("note").defaultValue = noteOn(screen).note;
  byId("saved").textContent = "Saved: your note";
  return true;
}

async function answer(label) {
  if (!(await keepNote())) return;
  const { output, dimension } = screens[at];
  if (!unconfirmed || placeOf(unconfirmed) !== at) {
    const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
    unconfirmed = { id: output.id, dimension, answer: bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("") };
  }
  const given = Object.assign(unconfirmed, { label });
  if (!(await send("answer", given))) return void (byId("undo").disabled = false);
  unconfirmed = null;
  byId("saved").textContent = `Saved: ${dimension}, ${label ?? "cannot tell"}`;
  // An adjudicator's questions follow the raters' answers, and so may have changed.
  listScreens();
  at = placeOf(given);
  if (screens[at + 1] && !screens[at + 1].dimension) go(at + 1);
  else goOn();
}

async function mark(given) {
  if (!(await send("note", { id: screens[at].output.id, mark: given, note: byId("note").value }))) return;
  byId("saved").textContent = `Saved: ${given ?? "cannot tell"}`;
  goOn();
}

async function undo() {
  const last = unconfirmed ?? sheet.answers.at(-1);
  if (!((await keepNote()) && (await send("undo", { answer: last.answer })))) return;
  unconfirmed = null;
  byId("saved").textContent = `Undone: ${last.dimension}, ${last.label ?? "cannot tell"}`;
  go(placeOf(last));
}

function render() {
  const questions = screens.filter(isQuestion);
  const done = questions.length - questions.filter(isOpen).length;
  const screen = screens[at];
  byId("title").replaceChildren(TITLES[sheet.purpose], element("span", {}, ` as ${sheet.rater}`));
  Object.assign(byId("progress"), { max: questions.length || 1, value: done });
  byId("count").textContent = `${done} of ${questions.length} answered`;
  for (const id of ["progress", "count"]) byId(id).hidden = !questions.length;
  byId("sheets").hidden = sheet.sheets.length < 2;
  byId("sheets").replaceChildren(
    ...sheet.sheets.map((value, place) => element("option", { value, selected: value === sheet.sheet }, `Sheet ${place + 1}`)),
  );
  byId("back").disabled = at === 0;
  byId("forward").disabled = !screen;
  byId("undo").hidden = sheet.purpose === "notes";
  byId("undo").disabled = !unconfirmed && (!sheet.answers.length || sheet.answers.at(-1).final);
  byId("work").hidden = !screen;
  byId("end").hidden = Boolean(screen);
  const hadFocus = byId("panel").contains(document.activeElement);
  const panel = screen?.dimension ? question : sheet.purpose === "notes" ? marking : verdicts;
  byId("end").replaceChildren(...(screen ? [] : ending(questions)));
  byId("panel").replaceChildren(...(screen ? panel(screen).filter(Boolean) : []));
  if (hadFocus) byId("panel").querySelector("h2")?.focus();
  if (screen && screen.output.id !== shownOutput) showCase(screen.output);
  shownOutput = screen?.output.id;
}

function showCase(output) {
  const place = element("p", { className: "about" }, `Output ${sheet.outputs.indexOf(output) + 1} of ${sheet.outputs.length}`);
  byId("parts").innerHTML = output.html;
  byId("parts").prepend(place);
  byId("parts").scrollTop = 0;
  byId("parts").querySelector(".judged-output").scrollIntoView({ block: "nearest" });
}

// Pressing 1 for the anchor called 0 would invite slips. So among numbers a digit gives only the anchor of that name.
function keysOf(labels) {
  if (!labels.some((label) => /^[-+]?\d/.test(label))) return [...`1234567890${LETTERS}`];
  const digits = labels.map((label) => /^\d(?![.,]?\d)/.exec(label)?.[0]);
  const letters = [...LETTERS];
  return digits.map((digit) => (digit && digits.indexOf(digit) === digits.lastIndexOf(digit) ? digit : letters.shift()));
}

function noteField(screen, title, onEnter) {
  const field = element("textarea", { id: "note", rows: 2, maxLength: 2000, dir: "auto" }, noteOn(screen)?.note);
  field.onkeydown = (event) => {
    if (event.key === "Escape") field.blur();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) onEnter();
  };
  return element("label", { className: "note" }, title, field);
}

function marking(screen) {
  const given = noteOn(screen)?.mark;
  const bad = () => (byId("note").value.trim() ? mark("bad") : byId("note").focus());
  const choice = (key, name, title, onclick) =>
    Object.assign(button(key, "anchor", onclick, element("b", {}, title)), { ariaPressed: String(given === name) });
  return [
    element("h2", { tabIndex: -1 }, "Is this output good or bad?"),
    choice("1", "bad", "Bad", bad),
    choice("2", "good", "Good", () => mark("good")),
    noteField(screen, "What is wrong with it? Enter saves it as bad.", () => mark("bad")),
    button("s", "skip", () => mark(null), "I cannot tell"),
  ];
}

function question(screen) {
  const { output, dimension } = screen;
  const { question: text, anchors } = sheet.rubric[dimension];
  const given = answerTo(screen);
  const keys = keysOf(anchors.map(([label]) => label));
  const choice = (key, className, label, ...children) =>
    Object.assign(button(key, className, () => answer(label), ...children), {
      ariaPressed: String(given?.label === label),
      disabled: Boolean(given?.final),
    });
  const choices = anchors.map(([label, description], place) => {
    const votes = output.votes[dimension] && Object.hasOwn(output.votes[dimension], label) && output.votes[dimension][label];
    const name = element("span", {}, element("b", {}, label), votes && element("em", {}, counted(votes, "rater")));
    return choice(keys[place], "anchor", label, element("span", { dir: "auto" }, name, description));
  });
  const place = output.asked.length > 1 ? ` · ${output.asked.indexOf(dimension) + 1} of ${output.asked.length}` : "";
  const field = noteField(screen, "Your note. Enter saves it.", async () => (await keepNote()) && byId("note").blur());
  const opener = button("n", "skip", () => openNote(true), "Leave a note");
  const openNote = (focus) => {
    [opener.hidden, field.hidden] = [true, false];
    if (focus) byId("note").focus();
  };
  field.hidden = true;
  if (noteOn(screen)?.note) openNote(false);
  return [
    element("p", { className: "dimension" }, dimension + place),
    element("h2", { dir: "auto", tabIndex: -1 }, text),
    given?.contested &&
      element("p", { className: "contested" }, `You answered ${given.label} here, and ${output.in_file[dimension]} in your file. Choose the one that counts.`),
    given?.final && element("p", {}, "This answer is final, since you have seen the judges' verdicts."),
    ...choices,
    element("div", { className: "aside" }, choice("s", "skip", null, "I cannot tell"), opener),
    field,
  ];
}

function verdicts({ output }) {
  const said = sheet.verdicts[output.id];
  const heading = element("h2", { tabIndex: -1 }, "What the judges said");
  const next = button("n", "primary", goOn, "Next output");
  if (!said) {
    const reveal = button("j", "", async () => (await send("reveal", { id: output.id })) && render(), "Show their verdicts");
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
  const skipped = questions.filter(isSkipped);
  const given = `${counted(questions.length - skipped.length, sheet.purpose === "notes" ? "mark" : "label")} saved.`;
  const more = ["sample", "notes"].includes(sheet.purpose) ? "Start another sheet" : "Look for more";
  return [
    element("h2", {}, questions.length ? "This sheet is done" : "Nothing is waiting for you"),
    questions.length && element("p", {}, `${given} You can close this page.`),
    skipped.length && button("", "", () => go(screens.indexOf(skipped[0])), `Go back to a skipped one (${skipped.length})`),
    button("", "", () => begin("next"), more),
  ].filter(Boolean);
}

// A part of the case may scroll inside it. Going down, the parts come first, and going up they come last.
function scrollCase(pages) {
  const scrolls = (box) =>
    box.checkVisibility() && /auto|scroll/.test(getComputedStyle(box).overflowY) && box.scrollHeight > box.clientHeight;
  const boxes = [...byId("parts").querySelectorAll("*"), byId("parts")].filter(scrolls);
  for (const box of pages > 0 ? boxes : boxes.reverse()) {
    const before = box.scrollTop;
    box.scrollTop += pages * box.clientHeight;
    if (box.scrollTop !== before && Math.abs(pages) < 1) return;
  }
}

// The second half of a double click or a double tap would land on a question that has not been seen.
function isUnmeant(event) {
  if (document.body.ariaBusy === "true") return true;
  if (!event.target.closest("#panel button, #end button, #undo")) return false;
  if (event.pointerType !== "touch") return event.detail > 1;
  const since = event.timeStamp - lastTap;
  lastTap = event.timeStamp;
  return since < DOUBLE_TAP_MS;
}

byId("back").onclick = async () => (await keepNote()) && go(at - 1);
byId("forward").onclick = async () => (await keepNote()) && go(at + 1);
byId("undo").onclick = undo;
byId("sheets").onchange = async ({ target }) => {
  if (await keepNote()) await begin("open", { sheet: target.value });
  target.value = sheet.sheet;
  target.blur();
};
addEventListener("click", (event) => isUnmeant(event) && event.stopPropagation(), { capture: true });
addEventListener("hashchange", () => location.reload());
addEventListener("beforeunload", (event) => byId("note")?.value !== byId("note")?.defaultValue && event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !sheet || event.target.matches("textarea, select")) return;
  if (Object.hasOwn(SCROLLS, event.key)) {
    event.preventDefault();
    return scrollCase(SCROLLS[event.key]);
  }
  // On some keyboards the row of digits types other signs.
  const keys = [event.key, event.key.toLowerCase(), /^Digit(\d)$/.exec(event.code)?.[1]];
  const target = [...document.querySelectorAll("[data-key]")].find((one) => keys.includes(one.dataset.key));
  if (target && !event.repeat) {
    event.preventDefault();
    target.click();
  }
});
begin("sheet");
