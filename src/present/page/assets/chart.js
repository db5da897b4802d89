import { blockFacts } from "./facts.js";
import { axisHeight, Layout } from "./layout.js";
import { paintBadges, paintFaults, paintRepetend, paintSelection } from "./paint_marks.js";
import { captionLines, chartFont, paintAxis, paintBlocks, paintIdle, paintLabels } from "./paint_rows.js";
import { paintMemory, peakText } from "./paint_rows.js";
import { byId, element, exact, onWidth } from "./text.js";
import { Viewport } from "./viewport.js";

/** The timelines on one canvas. The canvas is only as tall as its scrolling box, however many rows there are. */
export class Chart {
  box = byId("chart");
  canvas = this.box.querySelector("canvas");
  /** Null, or {schedule, lane, block, siblings}. */
  selection = null;
  criticalPath = false;
  /** Called after each frame, when other blocks may be under the pointer. */
  onPaint = () => {};
  #withMemory = false;
  #pending = false;

  constructor(schedules) {
    this.schedules = schedules;
    this.axisEnd = Math.max(...schedules.map(({ axisEnd }) => axisEnd));
    this.viewport = new Viewport(schedules);
    this.box.addEventListener("scroll", () => this.repaint());
    new ResizeObserver(() => this.repaint()).observe(this.box);
    onWidth(document.body, () => this.#layOut());
  }

  showMemory(shown) {
    this.#withMemory = shown;
    this.#layOut();
  }

  #layOut() {
    const context = this.canvas.getContext("2d");
    context.font = chartFont(12);
    const lanes = this.schedules.flatMap((schedule) => schedule.lanes);
    const widest = (text) => lanes.reduce((most, lane) => Math.max(most, context.measureText(text(lane)).width), 28);
    this.margins = [widest(({ label }) => label) + 12, (this.#withMemory ? widest(peakText) : 0) + 14];
    // Room is left for a scroll bar, which the new height may bring.
    const captionOf = (schedule) => captionLines(context, schedule, this.margins[0], this.box.offsetWidth - 18);
    this.layout = new Layout(this.schedules, this.#withMemory, captionOf);
    byId("rows").style.height = `${this.layout.height}px`;
  }

  /** What is under a pointer: {row, time, block}, or null. */
  spotAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, y] = [clientX - left, clientY - top];
    const [row] = this.layout.between(y + this.box.scrollTop, y + this.box.scrollTop);
    if (!row || y < axisHeight || x < this.viewport.left || x > this.viewport.right) return null;
    const time = this.viewport.time(x);
    const track = Math.floor(((y + this.box.scrollTop - row.top) / row.height) * row.schedule.trackCount);
    return { row, time, block: row.kind === "blocks" ? row.lane.at(time, track) : -1 };
  }

  /** Selects a lane's block, or nothing when there is no such block. */
  select(lane, block) {
    const schedule = lane?.schedule;
    this.selection = block >= 0 ? { schedule, lane, block, siblings: schedule.siblings(block) } : null;
    this.tell(this.selection ? blockFacts(schedule, lane, block) : []);
    if (this.selection) this.#scrollToRow(lane, 0);
  }

  /** Puts a heading and sentences under the chart. */
  tell(facts) {
    byId("details").replaceChildren(...facts.map((fact) => element("span", `${fact} `)));
    // A page that is scrolled past the axis comes back to it.
    if (facts.length > 0 && this.box.getBoundingClientRect().top < 0) this.box.scrollIntoView();
    this.repaint();
  }

  /** Selects a lane's block, if there is one, and brings it into view. */
  goTo(lane, block) {
    if (!(block >= 0)) return;
    this.select(lane, block);
    this.viewport.reveal(lane.schedule.start(block), lane.schedule.end(block));
    this.showLanes(lane, lane);
  }

  /** Scrolls the rows and the page to the lanes from `first` to `last`, or to as many as there is room for. */
  showLanes(first, last) {
    this.#scrollToRow(last, 34);
    this.#scrollToRow(first, 34);
    byId("timelines").scrollIntoView({ block: "nearest" });
    this.repaint();
  }

  #scrollToRow(lane, roomAbove) {
    const { top, height } = this.layout.blockRow(lane.schedule, lane.device);
    const lowest = Math.max(this.box.scrollTop, top + height + 4 - this.box.clientHeight);
    this.box.scrollTop = Math.min(top - axisHeight - roomAbove, lowest);
  }

  /** Paints once before the next frame, however often it is asked. */
  repaint() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.#paint();
    });
  }

  /** Null when all blocks are shown alike. */
  #highlight() {
    if (!this.selection) return this.criticalPath ? (schedule, block) => schedule.critical.has(block) : null;
    const { schedule: chosen, block: selected } = this.selection;
    const microbatch = chosen.blocks.microbatch[selected];
    const cause = chosen.blocks.cause[selected];
    return (schedule, block) =>
      schedule.blocks.microbatch[block] === microbatch || (schedule === chosen && block === cause);
  }

  #startFrame(width, height) {
    const { canvas, viewport, layout } = this;
    canvas.style.height = `${height}px`;
    const [columns, lines] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== columns || canvas.height !== lines) [canvas.width, canvas.height] = [columns, lines];
    [viewport.left, viewport.right] = [this.margins[0], Math.max(this.margins[0] + 40, width - this.margins[1])];
    const context = canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    context.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    const names = ["paper", "ink", "muted", "hairline", "idle", "memory", "accent", "alarm"];
    const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    return { context, viewport, layout, colours, density: devicePixelRatio, isLit: this.#highlight() };
  }

  #paint() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.box;
    const frame = this.#startFrame(width, height);
    const { context, viewport } = frame;
    const rows = this.layout.between(scrollTop, scrollTop + height);
    const blockRows = rows.filter((row) => row.kind === "blocks");

    context.save();
    context.translate(0, -scrollTop);
    for (const row of rows) paintLabels(frame, row);
    context.save();
    context.beginPath();
    context.rect(viewport.left, scrollTop, viewport.right - viewport.left, height);
    context.clip();
    for (const row of blockRows) paintIdle(frame, row);
    for (const row of blockRows) paintBlocks(frame, row, row === blockRows[0]);
    for (const row of rows.filter(({ kind }) => kind === "memory")) paintMemory(frame, row);
    for (const schedule of this.schedules) {
      paintRepetend(frame, schedule);
      paintFaults(frame, schedule);
    }
    if (this.selection) paintSelection(frame, this.selection);
    context.restore();
    for (const schedule of this.schedules) paintBadges(frame, schedule);
    context.restore();
    paintAxis(frame, width, this.axisEnd);
    this.#showRange(frame);
    this.onPaint();
  }

  /** The scroll bar and the words under the chart. */
  #showRange({ viewport, showsShares }) {
    const { first, last, from, to, length } = viewport;
    const rounded = (time) => exact(Number(time.toFixed(Math.min(6, Math.max(0, 3 - Math.ceil(Math.log10(length)))))));
    const interval = [from, to].map((time) => rounded(Math.min(time, this.axisEnd))).join(" to ");
    byId("range").textContent = `${interval} ${this.schedules[0].timeUnit}`.trim();
    byId("shares").hidden = !showsShares;
    const bar = byId("position");
    const room = last - first - length;
    bar.disabled = room <= (last - first) * 1e-9;
    bar.value = bar.disabled ? 0 : (from - first) / room;
    bar.style.setProperty("--thumb", `max(16px, ${(100 * length) / (last - first)}%)`);
    Object.assign(bar.parentElement.style, { marginLeft: `${this.margins[0]}px`, marginRight: `${this.margins[1]}px` });
  }
}
