import { axisHeight, captionLineHeight } from "./layout.js";
import { exact, memoryText, roundValues, wrapText } from "./text.js";

// Each function draws on a frame: {context, viewport, layout, colours, density, isLit}.
// `isLit` is null when no block is faded.

export const chartFont = (size, weight = "") => `${weight} ${size}px system-ui, Helvetica, Arial, sans-serif`;
const fadedAlpha = 0.2;
/** To the screen's own pixels, so that neighbouring rectangles leave no seam. */
const snap = ({ density }, x) => Math.round(x * density) / density;

export function paintText({ context }, text, x, y, colour, align, font = chartFont(12)) {
  Object.assign(context, { fillStyle: colour, textAlign: align, font });
  context.fillText(text, x, y);
}

/** Centred on `x`, but moved as far as it takes to lie between `left` and `right`. */
export function paintTextWithin(frame, text, x, y, colour, [left, right], font = chartFont(12)) {
  frame.context.font = font;
  const half = frame.context.measureText(text).width / 2;
  paintText(frame, text, Math.max(left + half, Math.min(x, right - half)), y, colour, "center", font);
}

/** The rectangle for a stretch of time on a run of devices, cut a little outside the view. */
export function boxOf({ viewport, layout }, schedule, [first, last], from, to) {
  const { top, height } = layout.blockRow(schedule, first);
  const within = (time) => Math.max(viewport.left - 4, Math.min(viewport.x(time), viewport.right + 4));
  return { x: within(from), y: top + 1, width: within(to) - within(from), height: height * (last - first + 1) - 2 };
}

function paintBlock(frame, schedule, block, run) {
  const { context } = frame;
  const op = schedule.op(block);
  const box = boxOf(frame, schedule, run, schedule.start(block), schedule.end(block));
  const track = schedule.trackByBlock.get(block);
  const height = track === undefined ? box.height : box.height / schedule.trackCount;
  const { x, width } = box;
  const y = box.y + (track ?? 0) * height;
  const gap = width > 4 ? 1 : 0;
  context.globalAlpha = !frame.isLit || frame.isLit(schedule, block) ? 1 : fadedAlpha;
  context.fillStyle = op.fill;
  context.fillRect(snap(frame, x), y, Math.max(snap(frame, x + width) - snap(frame, x) - gap, 0.5), height);
  if (height < 9 || width < (schedule.blocks.microbatch.at(-1) < 10 ? 9 : 15)) return;
  const labels = [schedule.label(block), String(schedule.blocks.microbatch[block])];
  const label = labels.find((text, index) => text.length * 7 + (index === 0 ? 20 : 2) <= width);
  context.fillStyle = context.globalAlpha < 1 ? frame.colours.ink : op.dark ? "#fff" : "#1f2328";
  if (label) context.fillText(label, x + width / 2, y + height / 2 + 1);
}

function paintBundle(frame, schedule, block, run) {
  const box = boxOf(frame, schedule, run, schedule.start(block), schedule.end(schedule.bundleLast.get(block)));
  if (box.width > 8) frame.context.strokeRect(box.x + 1, box.y + 0.5, box.width - 2, box.height - 1);
}

function paintEachBlock(frame, { schedule, lane }, first, last, isTopRow) {
  const { context } = frame;
  Object.assign(context, { font: chartFont(11), textAlign: "center", strokeStyle: frame.colours.ink, lineWidth: 1 });
  const bundles = [];
  // The start of a bundle may lie just out of view.
  for (const block of lane.blocks.slice(Math.max(0, first - 2), last)) {
    // A block on neighbouring devices is drawn once, from the first of their rows that is in view. One that overlaps
    // another has only a track of each row.
    const run = schedule.trackByBlock.has(block)
      ? [lane.device, lane.device]
      : schedule.op(block).runs.find(([, end]) => end >= lane.device);
    if (run[0] !== lane.device && !isTopRow) continue;
    paintBlock(frame, schedule, block, run);
    if (schedule.bundleLast.has(block)) bundles.push([block, run]);
  }
  context.globalAlpha = frame.isLit ? fadedAlpha : 1;
  for (const [block, run] of bundles) paintBundle(frame, schedule, block, run);
}

/** Where blocks are too thin to tell apart: bands that stack each colour's share of the time. Idle time stays empty. */
function paintShares(frame, { lane, top, height }, blockCount) {
  const { context, viewport } = frame;
  // Bars of many blocks each, at fixed times, so that they neither flicker nor beat against the schedule's period.
  const step = Math.max(2 / viewport.scale, Math.min(48 * (viewport.length / blockCount), 24 / viewport.scale));
  const length = 2 ** Math.ceil(Math.log2(step));
  const end = Math.min(viewport.to + length, lane.ends.at(-1));
  context.globalAlpha = frame.isLit ? fadedAlpha : 1;
  for (let from = Math.floor(viewport.from / length) * length; from < end; from += length) {
    const to = Math.min(from + length, end);
    const [before, after] = [lane.workBy(from), lane.workBy(to)];
    const [left, right] = [snap(frame, viewport.x(from)), snap(frame, viewport.x(to))];
    let y = top + height - 1;
    for (const [index, { fill }] of lane.work.entries()) {
      const share = ((after[index] - before[index]) / (to - from)) * (height - 2);
      context.fillStyle = fill;
      context.fillRect(left, (y -= share), right - left, share);
    }
  }
  frame.showsShares = true;
}

/** Over the shares, marks each pixel that has a lit block. */
function paintLitPixels(frame, { schedule, lane, top, height }, first, last) {
  const { context, viewport } = frame;
  Object.assign(context, { globalAlpha: 1, fillStyle: frame.colours.accent });
  let covered = -Infinity;
  for (let place = first; place < last; place++) {
    if (lane.starts[place] < covered || !frame.isLit(schedule, lane.blocks[place])) continue;
    const x = Math.floor(viewport.x(lane.starts[place]));
    context.fillRect(x, top + 1, 3, height - 2);
    covered = viewport.time(x + 2);
  }
}

export function paintBlocks(frame, row, isTopRow) {
  const { context, viewport } = frame;
  const { schedule, lane } = row;
  const [first, last] = lane.range(viewport.from, viewport.to);
  const shown = Math.min(viewport.to, schedule.window[1]) - viewport.from;
  if (last - first <= Math.max(64, (shown * viewport.scale) / 2)) {
    paintEachBlock(frame, row, first, last, isTopRow);
  } else {
    paintShares(frame, row, last - first);
    if (frame.isLit) paintLitPixels(frame, row, first, last);
  }
  context.globalAlpha = 1;
}

export function paintIdle(frame, { schedule, lane }) {
  const interval = [schedule.window[0], schedule.axisEnd];
  const { x, y, width, height } = boxOf(frame, schedule, [lane.device, lane.device], ...interval);
  frame.context.fillStyle = frame.colours.idle;
  frame.context.fillRect(x, y, width, height);
}

/** Steps of [x, level], one for each change of level, but merged to their highest within a pixel. */
function memorySteps(viewport, lane, end) {
  const steps = [[viewport.left, lane.memoryAt(viewport.from)]];
  for (let place = lane.started(viewport.from), last = lane.started(end); place < last; place++) {
    const x = viewport.x(lane.starts[place]);
    const step = steps.at(-1);
    if (x - step[0] < 1) step[1] = Math.max(step[1], lane.levels[place]);
    else steps.push([x, lane.levels[place]]);
  }
  return steps.filter(([, level], index) => level !== steps[index - 1]?.[1]);
}

export function paintMemory(frame, { schedule, lane, top, height, full }) {
  const { context, viewport, colours } = frame;
  const end = Math.max(viewport.from, Math.min(viewport.to, schedule.axisEnd));
  const y = (level) => top + height - (Math.max(0, level) / full) * (height - 4);
  context.fillStyle = colours.idle;
  context.fillRect(viewport.left, y(full), viewport.x(end) - viewport.left, y(0) - y(full));
  const steps = memorySteps(viewport, lane, end);
  const paintAbove = (floor, colour) => {
    context.fillStyle = colour;
    steps.forEach(([x, level], index) => {
      const width = snap(frame, steps[index + 1]?.[0] ?? viewport.x(end)) - snap(frame, x);
      if (level > floor) context.fillRect(snap(frame, x), y(level), width, y(floor) - y(level));
    });
  };
  paintAbove(0, colours.memory);
  if (exact(lane.peak) > lane.limit) paintAbove(lane.limit, colours.alarm);
  if (!(lane.limit <= full)) return;
  context.fillStyle = colours.muted;
  for (let x = viewport.left; x < viewport.x(end); x += 8) context.fillRect(x, y(lane.limit), 4, 0.7);
}

export const peakText = ({ peak, limit }) => memoryText(peak) + (limit === undefined ? "" : ` of ${memoryText(limit)}`);

const nameFont = chartFont(13, "bold");

/** A schedule's name and caption as lines of {text, x, isName}: on one from `left` if they fit, else wrapped. */
export function captionLines(context, { name, caption }, left, width) {
  const measure = (font) => (text) => Object.assign(context, { font }).measureText(text).width;
  const [nameWidth, captionWidth] = [measure(nameFont), measure(chartFont(12))];
  const x = left + nameWidth(name) + 12;
  if (x + captionWidth(caption) <= width) return [[{ text: name, x: left, isName: true }, { text: caption, x }]];
  return [
    ...wrapText(name, width, nameWidth).map((text) => [{ text, x: 0, isName: true }]),
    ...wrapText(caption, width, captionWidth).map((text) => [{ text, x: 0 }]),
  ];
}

/** What stands beside or between the timelines. */
export function paintLabels(frame, { kind, lines, lane, top, height }) {
  const { viewport, colours } = frame;
  const middle = top + height / 2 + 1;
  if (lane) paintText(frame, lane.label, viewport.left - 8, middle, colours.ink, "right");
  if (kind === "memory") {
    const colour = exact(lane.peak) > lane.limit ? colours.alarm : colours.muted;
    paintText(frame, peakText(lane), viewport.right + 8, middle, colour, "left");
  } else if (kind === "memoryHeading") {
    paintText(frame, "Memory", viewport.left, top + 20, colours.ink, "left", chartFont(12, "bold"));
    paintText(frame, "peak", viewport.right + 8, top + 20, colours.muted, "left");
  } else if (kind === "heading") {
    lines.forEach((line, index) => {
      const y = top + 23 + index * captionLineHeight;
      for (const { text, x, isName } of line) {
        paintText(frame, text, x, y, isName ? colours.ink : colours.muted, "left", isName ? nameFont : chartFont(12));
      }
    });
  }
}

/** It stays at the top while the rows scroll under it. */
export function paintAxis(frame, width, axisEnd) {
  const { context, viewport, colours } = frame;
  context.fillStyle = colours.paper;
  context.fillRect(0, 0, width, axisHeight);
  context.fillStyle = colours.hairline;
  context.fillRect(viewport.left, axisHeight - 1, viewport.right - viewport.left, 1);
  const gap = Math.max(20, Math.min(60, (viewport.right - viewport.left) / 10));
  const room = gap + 7 * String(Math.round(viewport.to)).length;
  for (const time of roundValues(viewport.from, Math.min(viewport.to, axisEnd), room / viewport.scale)) {
    paintTextWithin(frame, time, viewport.x(time), 10, colours.muted, [0, width]);
    context.fillRect(Math.round(viewport.x(time)), axisHeight - 5, 1, 5);
  }
}
