import { boxOf, chartFont, paintText, paintTextWithin } from "./paint_rows.js";

// What is drawn over the blocks: the repetend, faults, and the selection.

/** The boxes of a block that is given as {op, microbatch, start}, as those of faults are. */
function boxesOf(frame, schedule, block) {
  return schedule.ops[block.op].runs.map((run) => boxOf(frame, schedule, run, block.start, schedule.endOf(block)));
}

const placed = (schedule, block) => ({
  op: schedule.blocks.op[block],
  microbatch: schedule.blocks.microbatch[block],
  start: schedule.start(block),
});

function outline({ context }, boxes, colour, lineWidth, dashes = []) {
  Object.assign(context, { strokeStyle: colour, lineWidth });
  context.setLineDash(dashes);
  for (const { x, y, width, height } of boxes) context.strokeRect(x, y, width, height);
  context.setLineDash([]);
}

/** Bows to its left by `bow` pixels, so that two arrows between the same blocks stay apart. */
function paintArrow({ context }, [x1, y1], [x2, y2], colour, bow = 0) {
  const length = Math.hypot(x2 - x1, y2 - y1);
  if (length < 8) return;
  const bend = [(x1 + x2) / 2 + ((y2 - y1) * bow) / length, (y1 + y2) / 2 - ((x2 - x1) * bow) / length];
  const angle = Math.atan2(y2 - bend[1], x2 - bend[0]);
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5 });
  context.beginPath();
  context.moveTo(x1, y1);
  context.quadraticCurveTo(...bend, x2, y2);
  context.stroke();
  context.beginPath();
  context.moveTo(x2, y2);
  for (const turn of [-0.45, 0.45]) context.lineTo(x2 - 8 * Math.cos(angle + turn), y2 - 8 * Math.sin(angle + turn));
  context.fill();
}

/** From the end of one block to the start of another, as level as their rows allow. */
function paintDependency(frame, schedule, input, block, colour) {
  const [from, to] = [input, block].map((one) => boxesOf(frame, schedule, placed(schedule, one))[0]);
  const level = (box, other) => {
    const margin = frame.layout.blockRow(schedule, 0).height / 2 - 1;
    return Math.max(box.y + margin, Math.min(other.y + other.height / 2, box.y + box.height - margin));
  };
  const tail = [frame.viewport.x(schedule.end(input)) - Math.min(4, from.width / 4), level(from, to)];
  paintArrow(
    frame,
    tail,
    [frame.viewport.x(schedule.start(block)) + Math.min(4, to.width / 4), level(to, from)],
    colour,
  );
}

export function paintSelection(frame, { schedule, block, siblings }) {
  const { colours } = frame;
  for (const sibling of siblings.values()) {
    const { inputs, stage } = schedule.op(sibling);
    // A backward needs its own forward, but that goes without saying when its gradient comes from elsewhere.
    const elsewhere = inputs.filter((op) => schedule.ops[op].stage !== stage);
    for (const input of (elsewhere.length > 0 ? elsewhere : inputs).filter((op) => siblings.has(op))) {
      paintDependency(frame, schedule, siblings.get(input), sibling, colours.muted);
    }
  }
  const cause = schedule.blocks.cause[block];
  if (cause >= 0) {
    outline(frame, boxesOf(frame, schedule, placed(schedule, cause)), colours.accent, 2, [4, 3]);
    paintDependency(frame, schedule, cause, block, colours.accent);
  }
  outline(frame, boxesOf(frame, schedule, placed(schedule, block)), colours.accent, 3);
}

export function paintRepetend(frame, schedule) {
  if (!schedule.repetend || schedule.caption) return;
  const { x, y, width } = boxOf(frame, schedule, [0, 0], ...schedule.repetend);
  if (width <= 0) return;
  const { left, right } = frame.viewport;
  paintTextWithin(frame, "repetend", x + width / 2, y - 12, frame.colours.muted, [left, right], chartFont(11));
  frame.context.fillRect(x, y - 5, Math.max(1, width), 2);
}

function paintCycle(frame, schedule, cycle) {
  const boxes = cycle.map((block) => boxesOf(frame, schedule, block)[0]);
  boxes.forEach((from, index) => {
    const to = boxes[(index + 1) % boxes.length];
    // Straight between the sides that face each other. In one column they bow: down on the right, up on the left.
    const side = (box, other, right) => [
      box.x + (right ? box.width : 0),
      box.y + box.height * (0.5 + 0.35 * Math.sign(other.y - box.y)),
    ];
    const rightwards = to.x >= from.x + from.width;
    const apart = rightwards || from.x >= to.x + to.width;
    const leavesRight = apart ? rightwards : to.y > from.y;
    paintArrow(
      frame,
      side(from, to, leavesRight),
      side(to, from, apart !== leavesRight),
      frame.colours.alarm,
      apart ? 0 : 26,
    );
  });
}

function paintBadge(frame, schedule, { time, device }, number) {
  const { context, viewport, layout, colours } = frame;
  const [x, y] = [viewport.x(time), layout.blockRow(schedule, device).top + 2];
  if (x < viewport.left || x > viewport.right) return;
  const half = Math.max(8, 2 + 3.5 * String(number).length);
  context.fillStyle = colours.alarm;
  context.beginPath();
  context.roundRect(x - half, y - 8, 2 * half, 16, 8);
  context.fill();
  paintText(frame, number, x, y + 1, colours.paper, "center", chartFont(10, "bold"));
}

function paintStuckBlock(frame, schedule, block, isCulprit) {
  const [box] = boxesOf(frame, schedule, block);
  if (box.width <= 0) return;
  const color = isCulprit ? frame.colours.alarm : frame.colours.muted;
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2 + 1];
  const inset = { ...box, y: box.y + 2, width: Math.max(1, box.width - 3), height: box.height - 4 };
  outline(frame, [inset], color, isCulprit ? 2 : 1, [4, 3]);
  const labels = [`${schedule.ops[block.op].name}#${block.microbatch}`, String(block.microbatch)];
  const label = labels.find((text) => box.width > 6 * text.length + 4);
  if (label) paintText(frame, label, x - 1.5, y, color, "center", chartFont(11));
}

export function paintFaults(frame, schedule) {
  const { context, viewport, layout, colours } = frame;
  const getKey = ({ op, start }) => `${op} ${start}`;
  const culprits = new Set(schedule.errors.flatMap(({ blocks }) => blocks.map(getKey)));
  for (const block of schedule.stuck) paintStuckBlock(frame, schedule, block, culprits.has(getKey(block)));
  context.fillStyle = colours.alarm;
  for (const { device, time } of schedule.stalls) {
    const { top, height } = layout.blockRow(schedule, device);
    context.fillRect(viewport.x(time) - 1, top, 3, height);
  }
  for (const { rule, blocks } of schedule.errors) {
    for (const block of blocks) {
      if (!schedule.isStuck(block)) outline(frame, boxesOf(frame, schedule, block), colours.alarm, 2);
    }
    if (rule === "deadlock") paintCycle(frame, schedule, blocks);
  }
}

/** Each error's number in the list under the chart. */
export function paintBadges(frame, schedule) {
  schedule.errors.forEach((fault, index) => {
    if (fault.time !== undefined) paintBadge(frame, schedule, fault, index + 1);
  });
}
