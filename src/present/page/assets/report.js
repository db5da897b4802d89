import { faultFinder } from "./finder.js";
import { byId, element, onWidth } from "./text.js";

// The words around the chart.

function legendItem(styles, label) {
  const keys = styles.map((style) => {
    const key = element("i");
    Object.assign(key.style, style);
    return key;
  });
  return element("li", ...keys, label);
}

export function showLegend(schedules) {
  // Of the schedules' entries for one kind of op, the one with the most shades serves for all.
  const entries = new Map();
  for (const entry of schedules.flatMap(({ legend }) => legend)) {
    const [kind] = entry.label.split(" (");
    if (entry.fills.length > (entries.get(kind)?.fills.length ?? 0)) entries.set(kind, entry);
  }
  const items = [...entries.values()].map(({ fills, label }) => {
    return legendItem(
      fills.map((background) => ({ background })),
      label,
    );
  });
  if (schedules.some(({ bundles }) => bundles.length > 0)) items.push(legendItem([{ border: "1px solid" }], "bundle"));
  if (schedules.some(({ stuck }) => stuck.length > 0)) {
    items.push(legendItem([{ border: "1px dashed var(--muted)" }], "never runs"));
  }
  if (schedules.some(({ stalls }) => stalls.length > 0)) {
    items.push(legendItem([{ background: "var(--alarm)", width: "3px" }], "stalls"));
  }
  if (schedules.some(({ errors }) => errors.some(({ rule }) => rule === "deadlock"))) {
    items.push(legendItem([], "→ waits for"));
  }
  items.push(legendItem([{ background: "var(--idle)", border: "1px solid var(--hairline)" }], "idle"));
  byId("legend").append(...items);
}

/** The errors, numbered as on the chart, then the warnings. Each one's button zooms to it. */
export function showFaults(chart, schedule) {
  for (const fault of schedule.faults) {
    const button = element("button", fault.rule);
    const zoomToFault = faultFinder(chart, schedule, fault);
    button.disabled = !zoomToFault;
    if (zoomToFault) button.addEventListener("click", zoomToFault);
    const item = element("li", button, fault.severity === "error" ? "" : `${fault.severity}: `, fault.message);
    byId("faults").append(Object.assign(item, { className: fault.severity }));
  }
  if (schedule.unlistedFaults > 0) byId("faults").append(element("li", `and ${schedule.unlistedFaults} more`));
  document.body.classList.toggle("invalid", schedule.errors.length > 0);
}

function showTable(rows, alignment) {
  const table = byId("table");
  rows.forEach((texts, row) => {
    const cells = texts.map((text, column) => {
      const cell = element(row === 0 ? "th" : "td", text);
      cell.classList.toggle("number", alignment[column] === "r");
      cell.dataset.heading = rows[0][column];
      return cell;
    });
    table.append(element("tr", ...cells));
  });
  onWidth(document.body, () => {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
  });
}

/** The text in pieces, so that no line breaks within a flag. */
function withWholeFlags(text) {
  return text.split(/(?<= )(--?[a-z][a-z-]{0,19})(?= )/).map((piece, index) => {
    return index % 2 === 0 ? piece : Object.assign(element("span", piece), { className: "flag" });
  });
}

export function showReport({ title, headline, summary, table, alignment, commands = [] }) {
  byId("title").textContent = title;
  byId("headline").textContent = headline;
  for (const [heading, text] of summary) {
    byId("summary").append(element("dt", heading), element("dd", ...withWholeFlags(text)));
  }
  byId("commands").append(...commands.map((command) => element("p", ...withWholeFlags(command))));
  byId("commands").hidden = commands.length === 0;
  showTable(table, alignment);
}
