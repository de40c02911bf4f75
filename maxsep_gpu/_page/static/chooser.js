// Choosing a class for the row: on the number keys, or by typing a part of its name.

import { byId, counted, element, isolated } from "./dom.js";

const field = byId("class");
const list = byId("matches");

/** A name without its case, its accents and the marks between its words. */
const plain = (name) => name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** How well a name fits what was typed, from 0 for the very name, or -1 if it does not fit. */
function rank(name, typed) {
  const words = typed.split(" ");
  return [
    name === typed,
    name.startsWith(typed),
    words.every((word) => ` ${name}`.includes(` ${word}`)),
    words.every((word) => name.includes(word)),
  ].indexOf(true);
}

export class Chooser {
  #choose;
  #card = null;
  #classes = [];
  #matches = [];
  #selected = 0;

  constructor(choose) {
    this.#choose = choose;
    field.addEventListener("input", () => (field.value ? this.list() : this.close()));
  }

  get isListing() {
    return !list.hidden;
  }

  show(card, classes) {
    this.#card = card;
    this.#classes = classes;
    field.placeholder = classes.length ? "Type to find a class, or to make a new one" : "Type the name of a class";
    const buttons = card.keys.map((name, index) => this.#keyButton(name, index));
    const hint = "There are no classes yet. Type a name for the class of this text, and press Enter.";
    byId("keys").replaceChildren(...(buttons.length ? buttons : [element("p", { className: "quiet" }, hint)]));
    if (field.value) this.list();
  }

  /** List the classes that fit what was typed, and last the new class that it would make. */
  list() {
    const typed = field.value.trim();
    const ranked = this.#classes.map((entry) => ({ ...entry, rank: rank(plain(entry.name), plain(typed)) }));
    this.#matches = ranked.filter((entry) => entry.rank >= 0);
    this.#matches.sort((a, b) => a.rank - b.rank || (b.name === typed) - (a.name === typed) || a.name.localeCompare(b.name));
    if (typed && this.#matches[0]?.rank !== 0) this.#matches.push({ name: typed, isNew: true });
    list.replaceChildren(...this.#matches.map((entry, index) => this.#option(entry, index)));
    this.#setListing(true);
    this.#select(0);
    field.focus();
  }

  close() {
    field.value = "";
    field.removeAttribute("aria-activedescendant");
    this.#setListing(false);
  }

  chooseKey(digit) {
    const name = this.#card.keys[digit - 1];
    if (name !== undefined) this.#choose(name);
  }

  /** Act on a key that is pressed while the classes are listed, and tell whether it had a meaning. */
  press({ key, shiftKey, repeat }) {
    if (key === "ArrowDown") this.#select(this.#selected + 1);
    else if (key === "ArrowUp") this.#select(this.#selected - 1);
    else if (key === "Escape") this.close();
    else if (key === "Enter") {
      const name = shiftKey ? field.value.trim() : this.#matches[this.#selected]?.name;
      if (name && !repeat) this.#choose(name);
    } else return false;
    return true;
  }

  #setListing(isListing) {
    list.hidden = !isListing;
    byId("keys").hidden = isListing;
    field.ariaExpanded = isListing;
  }

  #select(index) {
    const options = [...list.children];
    if (!options.length) return;
    this.#selected = (index + options.length) % options.length;
    options.forEach((option, place) => (option.ariaSelected = place === this.#selected));
    field.setAttribute("aria-activedescendant", options[this.#selected].id);
    options[this.#selected].scrollIntoView({ block: "nearest" });
  }

  #keyButton(name, index) {
    const className = index === 0 && this.#card.suggests ? "likeliest" : "";
    const button = element("button", { className, onclick: () => this.#choose(name) });
    button.append(element("kbd", {}, index + 1), isolated(name));
    if (name === this.#card.label) button.append(element("small", {}, "yours"));
    return button;
  }

  #option({ name, count, isNew }, index) {
    const note = element("span", { className: "quiet" }, isNew ? "Make a new class" : counted(count, "label"));
    const properties = { id: `match-${index}`, role: "option", onclick: () => this.#choose(name) };
    return element("li", properties, isolated(name), note);
  }
}
