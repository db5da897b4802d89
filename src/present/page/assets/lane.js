/** The first index in an ascending array whose value is above `value`. */
function firstAbove(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** One device's blocks, indexed so that drawing takes time for the pixels shown and not for the blocks. */
export class Lane {
  #work = null;

  constructor(schedule, device, blocks) {
    Object.assign(this, schedule.devices[device], { schedule, device, blocks });
    this.starts = Float64Array.from(blocks, (block) => schedule.start(block));
    // Blocks may collide, so it is the latest end so far that ascends.
    let latest = 0;
    this.ends = Float64Array.from(blocks, (block) => (latest = Math.max(latest, schedule.end(block))));
    let level = this.memory;
    this.levels = Float64Array.from(blocks, (block) => (level += schedule.memory(block)));
  }

  /** How many of its blocks have started by `time`. */
  started(time) {
    return firstAbove(this.starts, time);
  }

  /** The half-open range of places in `blocks` that touch the stretch of time. */
  range(from, to) {
    return [firstAbove(this.ends, from), this.started(to)];
  }

  /** The block that runs at `time`, or -1. Of several, the one on `track`. */
  at(time, track) {
    const { schedule } = this;
    const running = this.blocks.slice(...this.range(time, time)).filter((block) => schedule.end(block) > time);
    return running.findLast((block) => schedule.trackByBlock.get(block) === track) ?? running.at(-1) ?? -1;
  }

  /** The block that runs at `time`, else the next, else the last, else -1. */
  near(time) {
    return this.blocks[firstAbove(this.ends, time)] ?? this.blocks.at(-1) ?? -1;
  }

  memoryAt(time) {
    return this.levels[this.started(time) - 1] ?? this.memory;
  }

  /** For each colour, the running total of the time that its blocks take. */
  get work() {
    if (this.#work) return this.#work;
    const ops = this.blocks.map((block) => this.schedule.op(block));
    const used = new Set(ops.map((op) => op.fill));
    const fills = this.schedule.legend.flatMap((entry) => entry.fills).filter((fill) => used.has(fill));
    this.#work = fills.map((fill) => {
      let total = 0;
      const add = (block, place) => (total += ops[place].fill === fill ? this.schedule.duration(block) : 0);
      return { fill, totals: Float64Array.from(this.blocks, add) };
    });
    return this.#work;
  }

  /** How long blocks of each colour in `work` have run by `time`. */
  workBy(time) {
    const last = this.started(time) - 1;
    if (last < 0) return this.work.map(() => 0);
    const running = this.schedule.op(this.blocks[last]).fill;
    const left = Math.max(0, this.schedule.end(this.blocks[last]) - time);
    return this.work.map(({ fill, totals }) => totals[last] - (fill === running ? left : 0));
  }
}
