import { exact, memoryText, shortNumber } from "./text.js";

// What the tooltip and the line under the chart say: a heading, then sentences.

function devicesText(schedule, { runs }) {
  const name = (device) => schedule.devices[device].name;
  return runs.map(([first, last]) => (first === last ? name(first) : `${name(first)} to ${name(last)}`)).join(", ");
}

function waitText(schedule, block) {
  const cause = schedule.blocks.cause[block];
  const delay = schedule.blocks.delay[block];
  if (cause < 0) return cause === -1 ? "Waited for nothing." : "Waited for a block outside this window.";
  if (schedule.joined.has(block)) return `Follows ${schedule.label(cause)} in one bundle.`;
  const arrival = schedule.end(cause) + Math.max(0, delay);
  const late = exact(schedule.start(block) - arrival);
  const reason = delay < 0 ? `${schedule.label(cause)} to leave its device` : `the result of ${schedule.label(cause)}`;
  const transfer = delay > 0 ? `, which took ${schedule.timeText(delay)} to arrive` : "";
  if (late < 0) return `Should have waited for ${reason}, until ${schedule.timeText(arrival, late)}.`;
  const slack = late > 0 ? `, then started ${schedule.timeText(late)} later than need be` : "";
  return `Waited for ${reason}${transfer}${slack}.`;
}

const faultText = ({ rule, severity, message }) =>
  `${rule}${severity === "error" ? "" : ` (${severity})`}: ${message}`;

function faultTexts(schedule, op, start) {
  const involved = ({ blocks }) => blocks.some((block) => block.op === op && block.start === start);
  return schedule.faults.filter(involved).map(faultText);
}

export function blockFacts(schedule, lane, block) {
  const op = schedule.op(block);
  const start = schedule.start(block);
  const held = memoryText(lane.memoryAt(start));
  const [duration, memory] = [schedule.duration(block), schedule.memory(block)];
  const change = `${memory > 0 ? "Takes" : "Frees"} ${memoryText(Math.abs(memory))}`;
  const microbatch = schedule.blocks.microbatch[block];
  return [
    schedule.label(block),
    `The ${op.kind} of stage ${op.stage} for micro-batch ${microbatch}, on ${devicesText(schedule, op)}.`,
    `Runs from ${shortNumber(start, duration)} to ${schedule.timeText(schedule.end(block), duration)}.`,
    `Its duration is ${schedule.timeText(duration)}.`,
    memory !== 0 && `${change} of memory, after which ${lane.name} holds ${held}.`,
    waitText(schedule, block),
    schedule.critical.has(block) && "On the critical path.",
    ...faultTexts(schedule, schedule.blocks.op[block], start),
  ].filter(Boolean);
}

export function stuckFacts(schedule, { op, microbatch, start }) {
  const heading = `${schedule.ops[op].name}#${microbatch} never runs`;
  return [heading, `${schedule.laneOf(op).stall.reason}.`, ...faultTexts(schedule, op, start)];
}

function idleFacts(schedule, lane, time) {
  const stuck = schedule.stuck.find(
    (block) =>
      schedule.ops[block.op].devices.includes(lane.device) && block.start <= time && time < schedule.endOf(block),
  );
  if (stuck) return stuckFacts(schedule, stuck);
  if (time >= lane.stall?.time) return [`Stalled from ${schedule.timeText(lane.stall.time)}`, `${lane.stall.reason}.`];
  if (time >= schedule.axisEnd) return null;
  const next = lane.started(time);
  const [first, last] = [schedule.window[0], schedule.axisEnd];
  const from = lane.ends[next - 1] ?? first;
  const to = lane.starts[next] ?? Math.min(last, lane.stall?.time ?? last);
  // Before the page's first block or after its last, the stretch may go on beyond the window.
  const isCut = (next === 0 && first > 0) || (next === lane.starts.length && last < schedule.makespan);
  const facts = [
    `Idle for ${isCut ? "at least " : ""}${schedule.timeText(to - from)}`,
    `From ${shortNumber(from, to - from)} to ${schedule.timeText(to, to - from)}${isCut ? ", in this window" : ""}.`,
  ];
  const block = lane.blocks[next];
  return block === undefined ? facts : [...facts, `Then ${schedule.label(block)}. ${waitText(schedule, block)}`];
}

/** For the spot under the pointer; null where there is nothing to say. */
export function spotFacts({ row: { kind, schedule, lane }, time, block }) {
  if (!lane || time >= schedule.window[1]) return null;
  if (kind === "memory")
    return [lane.name, `Holds ${memoryText(lane.memoryAt(time))}; its peak is ${memoryText(lane.peak)}.`];
  return block >= 0 ? blockFacts(schedule, lane, block) : idleFacts(schedule, lane, time);
}
