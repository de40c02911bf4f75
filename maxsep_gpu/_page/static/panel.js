// The side panel: the accuracy and its curve, the classes, and the confusions. The server supplies every figure.

import { byId, counted, element, isolated, number, shape, showEach } from "./dom.js";

const PLOT = { left: 36, right: 312, top: 8, bottom: 118 };

const percent = (share) => `${Math.round(100 * share)}%`;
const cell = (content, className = "") => element("td", { className }, content);

export function showPanel(view, measures) {
  showAccuracy(view, measures);
  drawCurve(measures.curve);
  showClasses(view.classes, new Map(measures.shares.map((entry) => [entry.label, entry])));
  showConfusions(measures.confusions);
}

function showAccuracy(view, { accuracy, failure }) {
  byId("accuracy").hidden = !accuracy;
  if (accuracy) {
    byId("accuracy-value").textContent = percent(accuracy.value);
    byId("accuracy-interval").textContent = `${Math.round(100 * accuracy.low)} to ${percent(accuracy.high)}`;
  }
  byId("accuracy-note").textContent = failure ?? accuracyNote(view, accuracy);
}

function accuracyNote({ classes, random }, accuracy) {
  if (accuracy) return `With its 95% interval, from ${counted(accuracy.rows, "random row")}.`;
  if (!random) return "Every fourth row is drawn at random, to measure the model. You have not labelled one yet.";
  if (classes.filter(({ count }) => count).length < 2) return "A model needs labels of two classes.";
  return "The first model is being fitted.";
}

function drawCurve(points) {
  if (points.length < 2) return byId("curve").replaceChildren();
  const last = points.at(-1);
  // The first fits are poor, so the axis follows the later ones, where the gains are small.
  const least = Math.min(...points.filter(({ labels }) => labels >= last.labels / 8).map(({ low }) => low));
  const floor = [0.8, 0.6, 0.4, 0].find((level) => level <= least);
  const x = (labels) => PLOT.left + ((PLOT.right - PLOT.left) * labels) / last.labels;
  const y = (share) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * Math.max(share - floor, 0)) / (1 - floor);
  const line = (key) => points.map((point) => `${x(point.labels)},${y(point[key])}`);
  const levels = [floor, (floor + 1) / 2, 1].flatMap((level) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(level), y2: y(level) }),
    shape("text", { x: PLOT.left - 6, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
  ]);
  byId("curve").replaceChildren(
    ...levels,
    shape("polygon", { points: [...line("high"), ...line("low").reverse()].join(" ") }),
    shape("polyline", { points: line("value").join(" ") }),
    shape("circle", { cx: x(last.labels), cy: y(last.value), r: 3.5 }),
    shape("text", { x: PLOT.left, y: PLOT.bottom + 16 }, "0"),
    shape("text", { x: PLOT.right, y: PLOT.bottom + 16, "text-anchor": "end" }, counted(last.labels, "label")),
  );
}

function showClasses(classes, shares) {
  const largest = Math.max(...[...shares.values()].map(({ share }) => share));
  const entries = [...classes].sort((a, b) => b.count - a.count).map(({ name, count }) => {
    const { share, share_low: low, share_high: high } = shares.get(name) ?? {};
    return share === undefined ? { name, count } : { name, count, share, low, high, width: share / largest };
  });
  showEach(byId("classes"), entries, classRow);
  byId("class-table").hidden = !entries.length;
  byId("no-classes").hidden = entries.length > 0;
}

function classRow({ name, count, share, low, high, width }) {
  const row = element("tr", {}, cell(isolated(name), "name"), cell(number(count)));
  if (share !== undefined) {
    const fill = element("div", {});
    fill.style.width = percent(width);
    row.title = `Between ${percent(low)} and ${percent(high)} of all rows`;
    row.append(cell(element("div", { className: "bar" }, fill)), cell(share < 0.005 ? "<1%" : percent(share)));
  }
  return row;
}

function showConfusions(confusions) {
  const rows = confusions.map(({ label, predicted, rows }) =>
    element("tr", {}, cell(isolated(label), "name"), cell(isolated(predicted), "name"), cell(number(rows))));
  byId("confusions").replaceChildren(...rows);
  byId("confusion-table").hidden = !rows.length;
  byId("no-confusions").hidden = rows.length > 0;
}
