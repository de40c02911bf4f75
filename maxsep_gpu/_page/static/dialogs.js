// The dialogs that find rows, rename a class and save the model.

import { byId, counted, element, moveByArrows, number, quoted, rowButton, say } from "./dom.js";
import { ask } from "./server.js";

/** Open the search. `visit(rows, index, title)` is called when one of the rows that it found is chosen. */
export function openSearch(visit) {
  const [words, results] = [byId("words"), byId("results")];
  let search = Promise.resolve();

  async function find() {
    const asked = words.value;
    const found = await ask("search", { words: asked });
    if (asked !== words.value) return; // a later search has overtaken this one
    const choose = (index) => {
      byId("search").close();
      visit(found.rows.map(({ row }) => row), index, `Found by ${quoted(asked.trim())}`);
    };
    results.replaceChildren(...found.rows.map((row, index) => rowButton(row, () => choose(index))));
    say(byId("search-note"), searchNote(asked, found));
  }

  words.oninput = () => (search = find().catch((refusal) => say(byId("search-note"), refusal.message, true)));
  words.onkeydown = async (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    await search;
    if (event.key === "Enter") results.firstElementChild?.click();
    else results.firstElementChild?.focus();
  };
  byId("search").showModal();
  words.select();
  words.oninput();
}

function searchNote(asked, { rows, count, among }) {
  if (!asked.trim()) return `Search ${counted(among, "row")} for examples of a rare class.`;
  if (!count) return `None of ${counted(among, "row")} has all of these words.`;
  const shown = rows.length < count ? `, of which these are the first ${number(rows.length)}` : "";
  return `Found ${counted(count, "row")}${shown}. Press Enter to go through them.`;
}

moveByArrows(byId("results"), byId("words"));

/** Open the renaming of one of a view's classes. `done(view)` is called once the sheet has the new name. */
export function openRename({ classes, exact_labels: isExact }, done) {
  const [oldName, newName, note] = [byId("old-name"), byId("new-name"), byId("rename-note")];
  const options = () => classes.map(({ name }) => name).sort((a, b) => a.localeCompare(b))
    .map((name) => element("option", { value: name }, name));
  oldName.replaceChildren(...options());
  byId("class-names").replaceChildren(...options());

  function describe() {
    const key = (name) => (isExact ? name : name.toLowerCase());
    const typed = key(newName.value.trim());
    const target = classes.find(({ name }) => name !== oldName.value && key(name) === typed);
    const { count } = classes.find(({ name }) => name === oldName.value);
    byId("rename-submit").textContent = target ? "Merge" : "Rename";
    say(note, `${counted(count, "label")} will ${target ? `join ${quoted(target.name)}` : "change"}. You can undo this.`);
  }

  byId("rename-form").oninput = describe;
  byId("rename-form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      const view = await ask("rename", { old: oldName.value, new: newName.value });
      byId("rename").close();
      done(view);
    } catch (refusal) {
      say(note, refusal.message, true);
    }
  };
  newName.value = "";
  describe();
  byId("rename").showModal();
}

/** Open the saving of the model. A file that exists is replaced only on a second press. */
export function openSave() {
  const [name, note, submit] = [byId("model-name"), byId("save-note"), byId("save-submit")];
  let replace = false;

  function offer(replacing) {
    replace = replacing;
    submit.textContent = replace ? "Replace it" : "Save";
  }

  name.oninput = () => offer(false);
  byId("save-form").onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    say(note, "The model is being fitted to all your labels. You can close this and go on.");
    try {
      const { path, labels } = await ask("save", { name: name.value, replace });
      const message = `Saved ${path}, fitted to ${counted(labels, "label")}.`;
      say(note, `${message}\nTo use it, pass it to maxsep score as --model.`);
      say(byId("notice"), message);
      offer(false);
    } catch (refusal) {
      say(byId("save").open ? note : byId("notice"), refusal.message, true);
      offer(refusal.problem === "exists");
    }
    submit.disabled = false;
  };
  if (!submit.disabled) {
    offer(false);
    say(note, "Your labels are in the sheet already. This writes a model that is fitted to them.");
  }
  byId("save").showModal();
}
