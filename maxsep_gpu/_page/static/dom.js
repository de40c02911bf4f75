// Making elements. Strings always become text nodes, so a text or a label is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A user's text, set apart so that its direction does not disturb the words around it. */
export const isolated = (text, className = "") => element("bdi", { className }, text);
export const quoted = (text) => `“\u2068${text}\u2069”`;

export const number = new Intl.NumberFormat("en").format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function say(place, message, isRefusal = false) {
  place.textContent = message;
  place.classList.toggle("refusal", isRefusal);
}

/** Give a list the element `make(entry)` for each entry. Those that it has already stay, which saves their layout. */
export function showEach(list, entries, make) {
  const wanted = new Map(entries.map((entry) => [JSON.stringify(entry), entry]));
  const present = new Map([...list.children].map((child) => [child.shows, child]));
  for (const [shows, child] of present) if (!wanted.has(shows)) child.remove();
  [...wanted].forEach(([shows, entry], index) => {
    const child = present.get(shows) ?? Object.assign(make(entry), { shows });
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
  });
}

/** A button for a row in a list: the start of its text, and its label if it has one. */
export function rowButton({ excerpt, label }, onclick) {
  return element("button", { onclick }, isolated(excerpt, "excerpt"), isolated(label ?? "", "label"));
}

/** Let the arrow keys move through a list of buttons. Above the first one, the focus goes to `before`. */
export function moveByArrows(list, before) {
  list.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown") event.target.nextElementSibling?.focus();
    else if (event.key === "ArrowUp") (event.target.previousElementSibling ?? before).focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
