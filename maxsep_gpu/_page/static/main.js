// The row on the screen, and what each key and button does.

import { Chooser } from "./chooser.js";
import { openRename, openSave, openSearch } from "./dialogs.js";
import { byId, counted, element, moveByArrows, number, quoted, rowButton, say, showEach } from "./dom.js";
import { showPanel } from "./panel.js";
import { ask, Refusal } from "./server.js";

const POLL_MILLISECONDS = 1000;
const LONG_TEXT = 280; // characters, past which a text is set in smaller type

const chooser = new Chooser(answer);
let view = null; // the server's last word on the labelling
let measures = { curve: [], shares: [], confusions: [] };
let visit = null; // rows that are shown in place of the next one: {rows, index, title, card}
let isBusy = false;

const shownCard = () => visit?.card ?? view?.card;

/** Run one action at a time. A key that is pressed meanwhile is dropped, since its row has not been seen. */
async function act(action) {
  if (isBusy) return;
  isBusy = true;
  try {
    say(byId("notice"), "");
    await action();
    show();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!error.stopsWork) say(byId("notice"), error.message, true);
  } finally {
    isBusy = false;
  }
}

// Actions

function open() {
  return act(async () => {
    view = await ask("open", {});
    visit = null;
    byId("problem").close();
  });
}

function answer(label) {
  if (!shownCard()) return;
  act(async () => {
    const typed = byId("class").value;
    chooser.close(); // at once, so that what is typed next belongs to the next row
    try {
      view = await ask("answer", { row: shownCard().row, label });
    } catch (refusal) {
      byId("class").value = typed;
      if (typed) chooser.list();
      throw refusal;
    }
    if (visit) await visitRow(visit.index + 1);
  });
}

function skip() {
  if (!shownCard()) return;
  act(async () => {
    if (visit) await visitRow(visit.index + 1);
    else view = await ask("skip", { row: view.card.row });
  });
}

function undo() {
  act(async () => {
    view = await ask("undo", {});
    const { row, message } = view.undone;
    say(byId("notice"), message);
    if (visit?.rows.includes(row)) await visitRow(visit.rows.indexOf(row));
    else if (row === null || row === view.card?.row) visit = null;
    else await startVisit([row], 0, "The answer that you undid");
  });
}

function startVisit(rows, index, title) {
  visit = { rows, title };
  chooser.close();
  return visitRow(index);
}

async function visitRow(index) {
  if (index < visit.rows.length) visit = { ...visit, index, card: await ask(`rows/${visit.rows[index]}`) };
  else visit = null;
}

function reviewSuspects() {
  act(async () => {
    const { rows } = await ask("suspects");
    if (rows.length) await startVisit(rows, 0, "The other rows contradict this label");
    else say(byId("notice"), "There are no suspects: the latest model contradicts none of your labels.");
  });
}

function rename() {
  if (!view.classes.length) return say(byId("notice"), "There are no classes to rename yet.");
  openRename(view, (renamed) => act(() => ([view, visit] = [renamed, null])));
}

const leave = () => act(() => (visit = null));
const search = () => openSearch((...found) => act(() => startVisit(...found)));
const listClasses = () => shownCard() && chooser.list();
const answerNone = () => answer(view.none);
const help = () => byId("help").showModal();
const scrollText = (pages) => byId("text").scrollBy(0, 0.85 * pages * byId("text").clientHeight);

// Showing

function show() {
  const card = shownCard();
  document.title = `${view.sheet} · maxsep label`;
  byId("sheet").textContent = view.sheet;
  byId("count").textContent = `${number(view.labelled)} of ${counted(view.rows, "row")} labelled`;
  byId("work").hidden = !card;
  byId("finished").hidden = Boolean(card);
  byId("finished-title").textContent = finishedTitle();
  for (const id of ["none", "all", "skip"]) byId(id).disabled = !card;
  byId("undo").disabled = !view.can_undo;
  showRecent();
  if (card) showCard(card);
  byId("recent").scrollTop = 0;
  requestAnimationFrame(() => setTimeout(() => showPanel(view, measures))); // once the text has been painted
}

function finishedTitle() {
  if (view.skipped) return `No row is left but the ${number(view.skipped)} that you skipped.`;
  return view.labelled < view.rows ? "Every row that the page can show is labelled." : "Every row is labelled.";
}

function showCard(card) {
  byId("work").classList.toggle("random", card.is_random);
  byId("work").classList.toggle("long-texts", view.has_long_texts);
  byId("reason").textContent = reason(card);
  byId("leave").hidden = !visit;
  byId("place").textContent = card.name;
  const text = byId("text");
  text.replaceChildren(card.text);
  if (card.cut) text.append(element("p", { className: "quiet" }, `… and ${counted(card.cut, "more character")}`));
  text.classList.toggle("long", card.text.length > LONG_TEXT);
  chooser.show(card, view.classes);
  text.scrollTop = 0;
  byId("class").focus({ preventScroll: true });
}

function reason(card) {
  if (!visit) return card.is_random ? "Drawn at random to measure the model, so nothing is suggested" : "Picked for you";
  const parts = [visit.title];
  if (visit.rows.length > 1) parts.push(`${number(visit.index + 1)} of ${number(visit.rows.length)}`);
  if (card.label !== null) parts.push(`You said ${quoted(card.label)}`);
  return parts.join(" · ");
}

function showRecent() {
  const change = (row) => act(() => startVisit([row], 0, "Changing an answer"));
  showEach(byId("recent"), view.recent, (entry) => rowButton(entry, () => change(entry.row)));
  byId("no-recent").hidden = view.recent.length > 0;
}

/** Fetch the latest measures. This also notices a stopped server or another tab before an answer is typed. */
async function poll() {
  if (view && !byId("problem").open) {
    const latest = await ask("measures").catch(() => measures);
    if (JSON.stringify(latest) !== JSON.stringify(measures)) {
      measures = latest;
      showPanel(view, measures);
    }
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

// Keys and buttons

const KEYS = {
  0: answerNone,
  " ": listClasses,
  ArrowDown: listClasses,
  ArrowUp: () => byId("recent").querySelector("button")?.focus(),
  ArrowLeft: undo,
  ArrowRight: skip,
  Escape: leave,
  PageDown: () => scrollText(1),
  PageUp: () => scrollText(-1),
  "/": search,
  "!": reviewSuspects,
  "#": rename,
  "?": help,
};
for (let digit = 1; digit <= 9; digit++) KEYS[digit] = () => shownCard() && chooser.chooseKey(digit);

function actionOf(event) {
  // Some keyboards type # or / with AltGr, which Windows reports as Ctrl and Alt together.
  if (event.metaKey || (event.ctrlKey && !event.altKey)) {
    return (chooser.isListing ? { s: openSave } : { s: openSave, z: undo })[event.key];
  }
  const belongsToBrowser = event.altKey && event.key.startsWith("Arrow");
  const pressesButton = event.key === " " && event.target.matches("button");
  const scrolls = event.target.matches("#text, .scrolling") && /^( |ArrowUp|ArrowDown|Page.*)$/.test(event.key);
  return chooser.isListing || belongsToBrowser || pressesButton || scrolls ? undefined : KEYS[event.key];
}

document.addEventListener("keydown", (event) => {
  if (!view || event.isComposing || document.querySelector("dialog[open]")) return;
  const action = actionOf(event);
  if (action) {
    event.preventDefault();
    if (!event.repeat) action(); // a key that is held down must not label row after row
  } else if (chooser.isListing && !event.target.matches("button") && chooser.press(event)) {
    event.preventDefault();
  } else if (/^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    byId("class").focus(); // the letter then lands in the field, wherever the focus was
  }
});

const BUTTONS = {
  "open-search": search,
  "open-suspects": reviewSuspects,
  "open-rename": rename,
  "open-save": openSave,
  "open-help": help,
  none: answerNone,
  all: listClasses,
  undo,
  skip,
  leave,
  resume: open,
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
byId("problem").oncancel = (event) => event.preventDefault();
moveByArrows(byId("recent"), byId("class"));

history.replaceState(null, "", location.pathname); // the cookie holds the token from here on
open().then(poll);
