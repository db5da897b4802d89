/** The stretch of time in view, and where on the canvas it is. It never leaves the schedules' own. */
export class Viewport {
  left = 0;
  right = 1;

  constructor(schedules) {
    this.first = Math.min(...schedules.map(({ window }) => window[0]));
    this.last = Math.max(...schedules.map(({ window }) => window[1]));
    const durations = schedules.flatMap(({ ops }) => ops.flatMap((op) => op.durations ?? op.duration));
    this.shortest = durations.reduce((left, right) => Math.min(left, right));
    this.fit();
  }

  get length() {
    return this.to - this.from;
  }

  /** Pixels for each unit of time. */
  get scale() {
    return (this.right - this.left) / this.length;
  }

  x(time) {
    return this.left + (time - this.from) * this.scale;
  }

  time(x) {
    return this.from + (x - this.left) / this.scale;
  }

  #bounded(length) {
    // Below a trillionth of the whole, doubles could no longer tell pixels apart.
    return Math.min(this.last - this.first, Math.max(length, 4 * this.shortest, this.last * 1e-12));
  }

  show(from, length) {
    const bounded = this.#bounded(length);
    this.from = Math.max(this.first, Math.min(from, this.last - bounded));
    this.to = this.from + bounded;
  }

  fit() {
    this.show(this.first, Infinity);
  }

  /** The moment `anchor` stays where it is. */
  zoom(factor, anchor) {
    const length = this.#bounded(this.length / factor);
    this.show(anchor - ((anchor - this.from) / this.length) * length, length);
  }

  /** From 0 for the start to 1 for the end. */
  scrollTo(fraction) {
    this.show(this.first + fraction * (this.last - this.first - this.length), this.length);
  }

  pan(pixels) {
    this.show(this.from + pixels / this.scale, this.length);
  }

  /** Shows the stretch with some room on either side. */
  frame(from, to) {
    const length = this.#bounded(3 * (to - from));
    this.show((from + to - length) / 2, length);
  }

  /** Pans, and zooms in or out if need be, until the whole interval is visible and at least 4 pixels wide. */
  reveal(from, to) {
    if (to - from > this.length / 2) return this.frame(from, to);
    const length = (to - from) * this.scale < 4 ? 40 * (to - from) : this.length;
    if (length !== this.length || from < this.from || to > this.to) this.show((from + to - length) / 2, length);
  }
}
