// Requests to the server, and the dialog that stops the work when answers cannot be saved.

import { byId } from "./dom.js";

const TAB = crypto.randomUUID();

// The title and the button of each problem that stops the work. The server words the rest.
const PROBLEMS = {
  stopped: ["The server has stopped", "Try again"],
  forbidden: ["This address is out of date", "Try again"],
  "other-tab": ["The page is open in another tab", "Go on in this tab"],
  "other-server": ["Another server has this sheet", "Try again"],
  changed: ["The sheet was changed elsewhere", "Load the changed sheet"],
  unreadable: ["The sheet cannot be used as it is", "Try again"],
  unwritable: ["The sheet cannot be written", "Try again"],
};

const STOPPED = "Every answer that the page moved past is in the sheet. " +
  "Run the same command again, and open the address that it prints.";

/** What the server would not do. `stopsWork` tells whether the dialog has reported it already. */
export class Refusal extends Error {
  constructor({ problem, message }) {
    super(message);
    this.problem = problem;
    this.stopsWork = problem in PROBLEMS;
  }
}

/** GET a path, or POST a body to it. */
export async function ask(path, body) {
  const headers = { "X-Tab": TAB, "Content-Type": "application/json" };
  let response, reply;
  try {
    response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    reply = await response.json();
  } catch {
    throw reported(new Refusal({ problem: "stopped", message: STOPPED }));
  }
  if (!response.ok) throw reported(new Refusal(reply));
  return reply;
}

function reported(refusal) {
  if (refusal.stopsWork) {
    [byId("problem-title").textContent, byId("resume").textContent] = PROBLEMS[refusal.problem];
    byId("problem-text").textContent = refusal.message;
    for (const dialog of document.querySelectorAll("dialog[open]:not(#problem)")) dialog.close();
    if (!byId("problem").open) byId("problem").showModal();
  }
  return refusal;
}
