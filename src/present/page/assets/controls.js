import { spotFacts } from "./facts.js";
import { byId, element } from "./text.js";

const zoomStep = 1.6;

/** `pointer` is {clientX, clientY}, or null to hide the tooltip. */
function updateTooltip(chart, pointer) {
  const spot = pointer && chart.spotAt(pointer);
  const facts = spot && spotFacts(spot);
  const tooltip = byId("tooltip");
  tooltip.hidden = !facts;
  chart.canvas.classList.toggle("over-block", spot?.block >= 0);
  if (!facts) return;
  tooltip.replaceChildren(...facts.map((fact) => element("div", fact)));
  Object.assign(tooltip.style, { left: 0, top: 0 });
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  const left = beside(pointer.clientX, tooltip.offsetWidth, innerWidth);
  Object.assign(tooltip.style, { left, top: beside(pointer.clientY, tooltip.offsetHeight, innerHeight) });
}

function listenToPointer(chart) {
  const { canvas, viewport } = chart;
  let press = null;
  let hover = null;
  const setHover = (pointer) => updateTooltip(chart, (hover = pointer));
  // Keys, the wheel and scrolling move the chart under a pointer that stands still.
  chart.onPaint = () => updateTooltip(chart, hover);
  addEventListener("scroll", chart.onPaint);
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    press = { x: event.clientX, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!press) return setHover(event);
    if (!press.dragged && Math.abs(event.clientX - press.x) < 4) return;
    viewport.pan(press.x - event.clientX);
    press = { x: event.clientX, dragged: true };
    setHover(null);
    chart.repaint();
  });
  canvas.addEventListener("pointerup", (event) => {
    const spot = chart.spotAt(event);
    if (press && !press.dragged) chart.select(spot?.row.lane, spot?.block);
    press = null;
  });
  canvas.addEventListener("pointercancel", () => (press = null));
  canvas.addEventListener("pointerleave", () => setHover(null));
}

function listenToWheel(chart) {
  const { box, canvas, viewport } = chart;
  const onWheel = (event) => {
    const spot = chart.spotAt(event);
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    // Where there are rows to scroll to, a plain wheel does that.
    const tall = box.scrollHeight > Math.min(box.clientHeight, 0.8 * innerHeight);
    if (!spot || (!sideways && !event.ctrlKey && !event.metaKey && tall)) return;
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
    if (sideways) viewport.pan((event.deltaX || event.deltaY) * pixels);
    else viewport.zoom(Math.exp((-event.deltaY * pixels) / 250), spot.time);
    chart.repaint();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

/** Moves the selection along its device or across devices. With none, takes the first block in view. */
function moveSelection(chart, along, across) {
  const lanes = chart.schedules.flatMap((schedule) => schedule.lanes).filter(({ blocks }) => blocks.length > 0);
  if (!chart.selection) return chart.goTo(lanes[0], lanes[0]?.near(chart.viewport.from));
  const { schedule, lane, block } = chart.selection;
  if (along) return chart.goTo(lane, lane.blocks[lane.blocks.indexOf(block) + along]);
  const next = lanes[lanes.indexOf(lane) + across];
  chart.goTo(next, next?.near((schedule.start(block) + schedule.end(block)) / 2));
}

function goToCause(chart) {
  if (!chart.selection) return;
  const { schedule, block } = chart.selection;
  const cause = schedule.blocks.cause[block];
  if (cause >= 0) chart.goTo(schedule.laneOf(schedule.blocks.op[cause]), cause);
}

/** Around the selection if it is in view, else around the middle. */
function zoomBy(chart, factor) {
  const { viewport, selection } = chart;
  const start = selection?.schedule.start(selection.block);
  viewport.zoom(factor, start >= viewport.from && start <= viewport.to ? start : (viewport.from + viewport.to) / 2);
}

/** Makes a button switch something, and returns the action that presses it. */
function toggle(id, on, apply) {
  const set = (value) => {
    on = value;
    byId(id).setAttribute("aria-pressed", on);
    apply(on);
  };
  set(on);
  return () => set(!on);
}

export function addControls(chart, { criticalPath, memory }) {
  const { viewport } = chart;
  const buttons = {
    "zoom-in": () => zoomBy(chart, zoomStep),
    "zoom-out": () => zoomBy(chart, 1 / zoomStep),
    fit: () => viewport.fit(),
    critical: toggle("critical", criticalPath, (on) => {
      chart.criticalPath = on;
      chart.select(null, -1);
    }),
    memory: toggle("memory", memory, (on) => chart.showMemory(on)),
    dark: toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches, (on) => {
      document.documentElement.classList.toggle("dark", on);
    }),
  };
  const keys = {
    "+": buttons["zoom-in"],
    "=": buttons["zoom-in"],
    "-": buttons["zoom-out"],
    0: buttons.fit,
    c: buttons.critical,
    m: buttons.memory,
    t: buttons.dark,
    w: () => goToCause(chart),
    "/": () => {
      byId("finder").focus();
      byId("finder").select();
    },
    Home: () => viewport.scrollTo(0),
    End: () => viewport.scrollTo(1),
    Escape: () => chart.select(null, -1),
    ArrowLeft: ({ shiftKey }) => (shiftKey ? viewport.pan(-120) : moveSelection(chart, -1, 0)),
    ArrowRight: ({ shiftKey }) => (shiftKey ? viewport.pan(120) : moveSelection(chart, 1, 0)),
    ArrowUp: () => moveSelection(chart, 0, -1),
    ArrowDown: () => moveSelection(chart, 0, 1),
  };

  for (const [id, action] of Object.entries(buttons)) {
    byId(id).addEventListener("click", () => {
      action();
      chart.repaint();
    });
  }
  document.addEventListener("keydown", (event) => {
    const scrollsPage = !chart.selection && event.target !== chart.box && /^Arrow(Up|Down)$/.test(event.key);
    if (!Object.hasOwn(keys, event.key) || scrollsPage || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
    chart.repaint();
  });
  byId("position").addEventListener("input", ({ target }) => {
    viewport.scrollTo(target.valueAsNumber);
    chart.repaint();
  });
  listenToPointer(chart);
  listenToWheel(chart);
}
