import { Lane } from "./lane.js";
import { shortNumber } from "./text.js";

/** [first, last] for each run of neighbouring devices. */
function deviceRuns(devices) {
  const runs = [];
  for (const device of devices) {
    if (runs.at(-1)?.[1] === device - 1) runs.at(-1)[1] = device;
    else runs.push([device, device]);
  }
  return runs;
}

/** One timeline of the page's data. A block is an index into the columns of `blocks`. */
export class Schedule {
  constructor(data) {
    Object.assign(this, data);
    for (const op of this.ops) op.runs = deviceRuns(op.devices);
    const byDevice = this.devices.map(() => []);
    this.blocks.op.forEach((op, block) => {
      for (const device of this.ops[op].devices) byDevice[device].push(block);
    });
    this.lanes = byDevice.map((blocks, device) => new Lane(this, device, blocks));
    for (const stall of this.stalls) this.lanes[stall.device].stall = stall;
    /** Where time ends on the page: the starts of blocks that never run are only for layout. */
    this.axisEnd = this.stalls.length > 0 ? Math.min(this.window[1], this.makespan) : this.window[1];
    this.trackByBlock = new Map(this.tracks);
    this.critical = new Set(this.criticalPath);
    this.bundleLast = new Map(this.bundles);
    // Within a bundle, each block's cause is the one before it.
    this.joined = new Set();
    for (const [first, last] of this.bundles) {
      for (let block = last; block > first; block = this.blocks.cause[block]) this.joined.add(block);
    }
    this.errors = this.faults.filter(({ severity }) => severity === "error");
    this.usesMemory = this.ops.some((op) => op.memory !== 0);
  }

  op(block) {
    return this.ops[this.blocks.op[block]];
  }

  start(block) {
    return this.blocks.start[block];
  }

  duration(block) {
    const op = this.op(block);
    return op.durations?.[this.blocks.microbatch[block]] ?? op.duration;
  }

  /** What the block adds to the memory of each of its devices. */
  memory(block) {
    const op = this.op(block);
    return op.memories?.[this.blocks.microbatch[block]] ?? op.memory;
  }

  end(block) {
    return this.start(block) + this.duration(block);
  }

  /** The end of a block that is given as {op, microbatch, start}. */
  endOf({ op, microbatch, start }) {
    return start + (this.ops[op].durations?.[microbatch] ?? this.ops[op].duration);
  }

  /** Whether a block that is given as {op, microbatch, start} never runs. */
  isStuck({ start }) {
    return this.stalls.length > 0 && start > this.makespan;
  }

  label(block) {
    return `${this.op(block).name}#${this.blocks.microbatch[block]}`;
  }

  /** `span` is as for shortNumber. */
  timeText(time, span) {
    return `${shortNumber(time, span)} ${this.timeUnit}`.trim();
  }

  /** The block that is given as {op, microbatch}, or -1. */
  find({ op, microbatch }) {
    return this.blocks.op.findIndex((other, block) => other === op && this.blocks.microbatch[block] === microbatch);
  }

  /** The lane of an op's first device. */
  laneOf(op) {
    return this.lanes[this.ops[op].devices[0]];
  }

  /** Whether the page has any of the stretch of time. */
  touches(from, to) {
    return from < this.window[1] && to > this.window[0];
  }

  /** The blocks of the same micro-batch, as a map from op to block. */
  siblings(block) {
    const { microbatch, op } = this.blocks;
    const siblings = new Map();
    microbatch.forEach((number, other) => {
      if (number === microbatch[block]) siblings.set(op[other], other);
    });
    return siblings;
  }
}
