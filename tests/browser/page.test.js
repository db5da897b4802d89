// Drives the pages that the command writes, in headless Chromium.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const folder = mkdtempSync(join(tmpdir(), "pipeplan-browser-"));
const browser = await chromium.launch({ executablePath: process.env.PIPEPLAN_CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

function pipeplan(line, status = 0) {
  const result = spawnSync(process.env.PIPEPLAN_COMMAND, line.split(" "), { cwd: folder, encoding: "utf8" });
  assert.equal(result.status, status, result.stderr);
}

/** Records what is drawn on the canvas in the latest frame, as window.drawn. */
function spyOnCanvas() {
  const prototype = CanvasRenderingContext2D.prototype;
  const spy = (name, record) => {
    const original = prototype[name];
    prototype[name] = function (...values) {
      record(this, ...values);
      return original.apply(this, values);
    };
  };
  spy("clearRect", () => (window.drawn = { rectangles: 0, outlines: [], boxes: [], texts: [] }));
  spy("fillRect", () => window.drawn.rectangles++);
  spy("strokeRect", (context, x, y, width, height) => {
    window.drawn.outlines.push(context.strokeStyle);
    window.drawn.boxes.push({ y: y + context.getTransform().f, height, dashed: context.getLineDash().length > 0 });
  });
  spy("fillText", (context, text, x, y) => {
    const { actualBoundingBoxLeft: toLeft, actualBoundingBoxRight: toRight } = context.measureText(text);
    const faded = context.globalAlpha < 1;
    window.drawn.texts.push({ text: String(text), x, y, left: x - toLeft, right: x + toRight, faded });
  });
}

/** Opens the page that a command line writes. The test fails if the page reports an error or loads anything. */
async function open(t, line, { status, ...options } = {}) {
  pipeplan(`${line} -o page.html`, status);
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true, ...options });
  const url = pathToFileURL(join(folder, "page.html")).href;
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("request", (request) => request.url() === url || troubles.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(troubles, []);
  });
  await page.addInitScript(spyOnCanvas);
  await page.goto(url);
  return page;
}

async function drawn(page) {
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  return page.evaluate(() => window.drawn);
}

/** Where on the screen a text is drawn. */
async function placeOf(page, label) {
  const { x, y } = (await drawn(page)).texts.find(({ text }) => text === label);
  const canvas = await page.locator("canvas").boundingBox();
  return [canvas.x + x, canvas.y + y];
}

async function litBlocks(page) {
  const { texts } = await drawn(page);
  return texts.filter(({ text, faded }) => text.includes("#") && !faded).map(({ text }) => text);
}

async function range(page) {
  await drawn(page);
  return (await page.textContent("#range")).split(" to ").map(Number);
}

/** The texts, of the page or of its canvas, that reach past the screen's sides or past a box that clips them. */
async function cutOffTexts(page) {
  const { texts } = await drawn(page);
  const { width } = await page.locator("canvas").boundingBox();
  const inPage = await page.evaluate(() => {
    const cut = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const text = document.createRange();
      text.selectNode(walker.currentNode);
      const { left, right } = text.getBoundingClientRect();
      for (let node = walker.currentNode.parentElement; node && right > left; node = node.parentElement) {
        if (node !== document.body && getComputedStyle(node).overflowX === "visible") continue;
        const box = node.getBoundingClientRect();
        if (left < box.left - 1 || right > box.right + 1) cut.push(walker.currentNode.data);
      }
    }
    return cut;
  });
  return [...inPage, ...texts.filter(({ left, right }) => left < -1 || right > width + 1).map(({ text }) => text)];
}

/** Expects the time axis, the selected block and all that is said of it to be on the screen. */
async function assertSelectionInView(page) {
  const { outlines, boxes } = await drawn(page);
  const [chart, details] = [await page.locator("#chart").boundingBox(), await page.locator("#details").boundingBox()];
  assert.ok(chart.y > -1, "the axis is above the screen");
  assert.ok(details.y + details.height <= page.viewportSize().height + 1, "the text is below the screen");
  assert.ok(await page.$eval("#details", (node) => node.scrollHeight <= node.clientHeight), "the text is cut");
  const { y, height } = boxes[outlines.lastIndexOf("#5b3cc4")];
  assert.ok(y >= 24 && y + height <= Math.min(chart.height, details.y - chart.y), "the block is hidden");
}

async function goTo(page, name) {
  await page.fill("#finder", name);
  await page.keyboard.press("Enter");
  return (await page.textContent("#details span")).trim();
}

// 0.F#0 0.F#1 . . . 0.B#0 . 0.B#1 on device 0, with a makespan of 10.
pipeplan("generate 1f1b --devices 2 --microbatches 2 --comm-delay 0.5 -o small.json");

test("hovering tells a block's facts, and why a device is idle", async (t) => {
  const page = await open(t, "show small.json");
  const [x, y] = await placeOf(page, "0.B#0");
  await page.mouse.move(x, y);
  const facts = await page.innerText("#tooltip");
  assert.match(facts, /^0\.B#0\nThe backward of stage 0 for micro-batch 0, on device 0\.\nRuns from 5 to 7\./);
  assert.match(facts, /\nIts duration is 2\.\n/);
  assert.match(facts, /Waited for the result of 1\.B#0, which took 0\.5 to arrive\./);
  await page.mouse.move(x - 250, y);
  assert.match(await page.innerText("#tooltip"), /^Idle for 3\nFrom 2 to 5\.\nThen 0\.B#0\./);
});

test("the tooltip follows the chart when a key moves it under the pointer", async (t) => {
  const page = await open(t, "show small.json");
  await page.mouse.move(...(await placeOf(page, "0.F#1")));
  const getHeadingAfter = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    await drawn(page);
    return page.textContent("#tooltip > :first-child");
  };
  assert.equal(await getHeadingAfter(), "0.F#1");
  assert.equal(await getHeadingAfter("+", "+", "Home"), "0.F#0");
  assert.equal(await getHeadingAfter("End"), "0.B#0");
  await page.mouse.move(5, 5);
  await getHeadingAfter("0");
  assert.ok(await page.isHidden("#tooltip"));
});

test("a click lights the block's micro-batch and what it waited for", async (t) => {
  const page = await open(t, "show small.json");
  assert.equal((await litBlocks(page)).length, 8);
  await page.mouse.click(...(await placeOf(page, "1.F#1")));
  assert.deepEqual(await litBlocks(page), ["0.F#1", "0.B#1", "1.B#0", "1.F#1", "1.B#1"]);
  assert.match(await page.textContent("#details"), /Waited for 1\.B#0 to leave its device/);
  await page.keyboard.press("Escape");
  assert.equal((await litBlocks(page)).length, 8);
});

test("the critical path and memory can be switched", async (t) => {
  const page = await open(t, "show small.json --critical-path");
  assert.deepEqual(await litBlocks(page), ["0.F#0", "0.B#1", "1.F#0", "1.B#0", "1.F#1", "1.B#1"]);
  await page.click("#critical");
  assert.equal((await litBlocks(page)).length, 8);
  const showsMemory = async () => (await drawn(page)).texts.some(({ text }) => text === "Memory");
  assert.ok(await showsMemory());
  await page.click("#memory");
  assert.ok(!(await showsMemory()));
});

test("the wheel zooms around the pointer, and dragging pans within the schedule", async (t) => {
  const page = await open(t, "show small.json");
  assert.deepEqual(await range(page), [0, 10]);
  const [x, y] = await placeOf(page, "0.B#0");
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, -150);
  await page.waitForFunction(() => document.getElementById("range").textContent !== "0 to 10");
  const [from, to] = await range(page);
  assert.ok(from > 0 && to < 10);
  assert.ok(Math.abs((await placeOf(page, "0.B#0"))[0] - x) < 2);
  await page.mouse.down();
  await page.mouse.move(1270, y, { steps: 3 });
  await page.mouse.up();
  assert.ok((await range(page))[0] < from);
  assert.equal(await page.textContent("#details"), "");
  await page.click("#fit");
  assert.deepEqual(await range(page), [0, 10]);
});

test("the keyboard walks the blocks and follows the waits", async (t) => {
  const page = await open(t, "show small.json");
  const walk = [
    ["ArrowRight", "0.F#0"],
    ["ArrowRight", "0.F#1"],
    ["ArrowRight", "0.B#0"],
    ["w", "1.B#0"],
    ["ArrowLeft", "1.F#0"],
    ["ArrowUp", "0.B#0"],
  ];
  for (const [key, block] of walk) {
    await page.keyboard.press(key);
    assert.equal((await page.textContent("#details span")).trim(), block);
  }
  await page.keyboard.press("+");
  assert.notDeepEqual(await range(page), [0, 10]);
  await page.keyboard.press("0");
  assert.deepEqual(await range(page), [0, 10]);
});

test("colours follow the system until they are switched", async (t) => {
  const page = await open(t, "show small.json", { colorScheme: "dark" });
  const cornerRed = async () => {
    await drawn(page);
    return page.evaluate(() => document.querySelector("canvas").getContext("2d").getImageData(1, 1, 1, 1).data[0]);
  };
  assert.ok((await cornerRed()) < 50);
  await page.keyboard.press("t");
  assert.equal(await cornerRed(), 255);
});

test("a window keeps the memory that was taken before it", async (t) => {
  const page = await open(t, "show small.json --window 5:9");
  assert.deepEqual(await range(page), [5, 9]);
  await page.mouse.move(...(await placeOf(page, "0.B#0")));
  assert.match(await page.innerText("#tooltip"), /Frees 1 of memory, after which device 0 holds 1\./);
});

test("a window's peaks are those of the whole, and it does not guess at what is outside it", async (t) => {
  pipeplan("generate 1f1b --devices 8 --microbatches 32 --comm-delay 0.25 -o eight.json");
  const page = await open(t, "show eight.json --window 115:200");
  const { texts } = await drawn(page);
  const peaks = texts.slice(texts.findIndex(({ text }) => text === "peak")).filter(({ text }) => /^\d$/.test(text));
  assert.deepEqual(peaks.slice(0, 8).map(({ text }) => Number(text)), [8, 7, 6, 5, 4, 3, 2, 1]);

  const early = await open(t, "show small.json --window 0:4");
  const [x, y] = await placeOf(early, "0.F#1");
  await early.mouse.move(x + 400, y);
  assert.match(await early.innerText("#tooltip"), /^Idle for at least 2\nFrom 2 to 4, in this window\./);
});

test("times have a few digits", async (t) => {
  pipeplan("generate 1f1b --devices 2 --microbatches 2 --forward 18.522134 --comm-delay 0.123456 -o fine.json");
  const page = await open(t, "show fine.json");
  await goTo(page, "1.F#0");
  assert.match(await page.textContent("#details"), /Runs from 18\.65 to 37\.17\..* took 0\.1235 to arrive/);
  assert.doesNotMatch(await page.innerText("body"), /\.\d{5}/);
});

test("a block is found by its name, ours or PyTorch's", async (t) => {
  pipeplan("generate zb-h1 --devices 4 --microbatches 500 -o split.json");
  const page = await open(t, "show split.json");
  await page.keyboard.press("/");
  await page.keyboard.type("2.w#400");
  await page.keyboard.press("Enter");
  assert.equal((await page.textContent("#details span")).trim(), "2.W#400");
  assert.ok((await range(page))[0] > 1000);
  assert.equal(await page.getAttribute("#dark", "aria-pressed"), "false");
  await page.keyboard.press("w");
  assert.notEqual((await page.textContent("#details span")).trim(), "2.W#400");
  assert.equal(await goTo(page, "3F7"), "3.F#7");
  assert.equal(await goTo(page, "1B7"), "1.I#7");
  assert.equal(await goTo(page, "1.F#500"), "No block 1.F#500 is drawn.");
});

test("going to a block zooms in or out until all of it can be seen", async (t) => {
  pipeplan("generate 1f1b --devices 2 --microbatches 8 --forward 0.01 --backward 10 -o uneven.json");
  const page = await open(t, "show uneven.json");
  await goTo(page, "1F0");
  assert.deepEqual(await range(page), [0, 0.4]);
  await goTo(page, "1B3");
  assert.deepEqual((await range(page)).map(Math.round), [20, 50]);
});

test("long device names stay distinct", async (t) => {
  const devices = [0, 1].map((index) => ({ name: `training-cluster-east-node-17/cuda:${index}` }));
  const stages = devices.map((_, index) => ({ devices: [index], forward: 1, backward: 2 }));
  writeFileSync(join(folder, "names.json"), JSON.stringify({ devices, stages, microbatches: 2 }));
  pipeplan("generate 1f1b --workload names.json -o long-names.json");
  const { texts } = await drawn(await open(t, "show long-names.json"));
  const labels = new Set(texts.map(({ text }) => text).filter((text) => text.includes("…")));
  assert.deepEqual([...labels], ["training-c…e-17/cuda:0", "training-c…e-17/cuda:1"]);
});

test("both copies of a repeated cell are drawn, and a stall tells its reason", async (t) => {
  writeFileSync(join(folder, "repeated.csv"), "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B0\n");
  const page = await open(t, "show repeated.csv", { status: 1 });
  assert.equal((await litBlocks(page)).join(" "), "0.F#0 0.F#1 0.B#0 1.F#0 1.B#0 1.F#1 1.B#0 0.B#1");
  await page.mouse.move(...(await placeOf(page, "0.B#1")));
  const reason = "rank 0 stops at 0B1, which needs 1B1, but no row has it";
  assert.equal(await page.innerText("#tooltip"), `0.B#1 never runs\n${reason}.`);
  assert.deepEqual(await page.locator("#summary dd").allTextContents(), [reason, "1 block"]);
});

test("blocks that start together can each be seen and hovered", async (t) => {
  const file = JSON.parse(readFileSync(join(folder, "small.json")));
  file.blocks.find(({ op, microbatch }) => op === "0.F" && microbatch === 1).start = 0;
  writeFileSync(join(folder, "together.json"), JSON.stringify(file));
  const page = await open(t, "show together.json", { status: 1 });
  for (const name of ["0.F#0", "0.F#1"]) {
    await page.mouse.move(...(await placeOf(page, name)));
    assert.equal(await page.textContent("#tooltip > :first-child"), name);
  }
});

test("a fault's button zooms to its blocks", async (t) => {
  pipeplan("generate 1f1b --devices 4 --microbatches 100 -o moved.json");
  const file = JSON.parse(readFileSync(join(folder, "moved.json")));
  const moved = file.blocks.find(({ op, microbatch }) => op === "2.F" && microbatch === 70);
  moved.start -= 1;
  writeFileSync(join(folder, "moved.json"), JSON.stringify(file));
  const page = await open(t, "show moved.json", { status: 1 });
  await page.click("#fit");
  await page.click("#faults button:text('collision')");
  const [from, to] = await range(page);
  assert.ok(from < moved.start && to > moved.start + 1 && to - from < 12, `${from} to ${to}`);
  assert.ok((await litBlocks(page)).includes("2.F#70"));
  assert.match(await page.textContent("#details"), /^collision: line 1, column \d+: /);

  const before = await open(t, "show moved.json --window 0:20", { status: 1 });
  assert.ok(await before.isDisabled("#faults button:text('collision')"));
});

test("a warning is listed with its place, and the file stays valid", async (t) => {
  writeFileSync(join(folder, "blank.csv"), "0F0,0B0\n\n1F0,1B0\n");
  const page = await open(t, "show blank.csv");
  assert.match(await page.textContent("#headline"), /makespan 6 .* 1 warning$/);
  assert.match(await page.textContent("#faults"), /^portabilitywarning: line 2, column 1: /);
});

test("nothing is cut off on a narrow screen", async (t) => {
  const stage = { forward: 1852.213456, backward_input: 1900.5, backward_weight: 1700.25, memory: "5.43GiB" };
  const devices = [0, 1, 2, 3].map((device) => ({ name: `node17.rack4/cuda:${device}`, static_memory: "40GiB" }));
  const stages = devices.map((_, device) => ({ name: `model.decoder.layers.${device}`, devices: [device], ...stage }));
  const workload = { devices, stages, microbatches: 8, memory_limit: "64GiB", time_unit: "ms" };
  writeFileSync(join(folder, "sized.json"), JSON.stringify(workload));
  const longName = `${"a_very_long_name_".repeat(4)}.json`;
  pipeplan(`generate zb-h1 --workload sized.json -o ${longName}`);
  pipeplan("generate 1f1b --workload sized.json -o short.json");
  const pages = [
    ["compare --devices 4 --microbatches 8 --memory-limit 4 --effort 1", 0, "which does not fit"],
    ["compare --workload sized.json --effort 1", 0, "which does not fit"],
    [`compare ${longName} short.json`, 0, longName],
    [`show ${longName}`, 0, "61.72 GiB of 64 GiB"],
    ["show short.json --memory-limit 50GiB", 1, "61.72 GiB of 50 GiB"],
  ];
  for (const [line, status, words] of pages) {
    const page = await open(t, line, { status, viewport: { width: 390, height: 3000 } });
    await goTo(page, "1F1");
    await page.$eval("#commands", (node) => (node.open = true));
    const cells = await page.locator("td:not(:empty)").count();
    for (const width of [390, 600, 1100]) {
      await page.setViewportSize({ width, height: 3000 });
      assert.deepEqual(await cutOffTexts(page), [], `${line} at ${width}`);
      assert.equal(await page.locator("td:not(:empty):visible").count(), cells);
      const painted = (await drawn(page)).texts.map(({ text }) => text).join("");
      assert.ok(painted.replaceAll(" ", "").includes(words.replaceAll(" ", "")), `${line} at ${width}`);
    }
  }
});

test("on a small laptop, the axis and the selected block's text stay in view", async (t) => {
  pipeplan("generate 1f1b --devices 32 --microbatches 32 -o tall.json");
  for (const line of ["show tall.json", "compare --devices 8 --microbatches 8 --effort 1"]) {
    const page = await open(t, line, { viewport: { width: 1366, height: 650 } });
    await goTo(page, "7F3");
    await assertSelectionInView(page);
    await page.focus("#chart");
    for (let step = 0; step < 24; step++) await page.keyboard.press("ArrowDown");
    await assertSelectionInView(page);
  }
  const page = await open(t, "show tall.json", { viewport: { width: 1366, height: 650 } });
  const { height, y } = await page.locator("#chart").boundingBox();
  await page.mouse.wheel(0, 150);
  await page.waitForFunction(() => scrollY === 150);
  await page.mouse.click(700, y + height - 150 - 8);
  await assertSelectionInView(page);
});

test("names stay text", async (t) => {
  const name = '</script><img src=x onerror="console.error(1)">';
  const workload = { devices: [{ name }], time_unit: name, stages: [{ name, devices: [0], forward: 1, backward: 2 }] };
  writeFileSync(join(folder, "workload.json"), JSON.stringify(workload));
  pipeplan("generate 1f1b --workload workload.json --microbatches 1 -o named.json");
  const page = await open(t, "show named.json");
  await page.mouse.click(...(await placeOf(page, `${name}.B#0`)));
  assert.ok((await page.textContent("#details")).startsWith(`${name}.B#0`));
  assert.equal(await page.locator("img").count(), 0);
});

test("a deadlock is listed, and its cycle drawn", async (t) => {
  writeFileSync(join(folder, "stuck.csv"), "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n");
  const page = await open(t, "show stuck.csv", { status: 1 });
  assert.match(await page.textContent("#faults"), /^deadlock/);
  assert.ok((await drawn(page)).outlines.filter((colour) => colour === "#d1112e").length >= 2);
  await page.mouse.move(...(await placeOf(page, "0.B#0")));
  assert.match(await page.innerText("#tooltip"), /^0\.B#0 never runs\nrank 0 waits at 0B0 for 1B0, .*\ndeadlock: /);
});

test("a file that deadlocks on its sends is drawn only as far as it runs", async (t) => {
  const rows = [
    "0F0,0RECV_B0,0B0,0SEND_F0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0WAIT_SEND_F0",
    "1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1WAIT_SEND_B0",
  ];
  writeFileSync(join(folder, "late.csv"), `${rows.join("\n")}\n`);
  const page = await open(t, "show late.csv", { status: 1 });
  assert.equal(await page.textContent("#headline"), "2 devices · 1 micro-batch · invalid: 1 error");
  assert.equal((await drawn(page)).boxes.filter(({ dashed }) => dashed).length, 3);
  assert.equal(await goTo(page, "0F0"), "0.F#0");
  assert.equal(await goTo(page, "1F0"), "1.F#0 never runs");
});

test("at 100,000 blocks, the work of a frame is bounded by the pixels", async (t) => {
  pipeplan("generate 1f1b --devices 8 --microbatches 6250 -o long.json");
  const page = await open(t, "show long.json");
  const [, opening] = await range(page);
  assert.ok(opening < 200, "it opens where blocks can be read");
  await page.keyboard.press("End");
  assert.equal((await range(page))[1], 3 * (6250 + 7));
  await page.locator("#position").fill("0");
  assert.deepEqual(await range(page), [0, opening]);
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("0");
  for (let step = 0; step < 16; step++) {
    const { rectangles } = await drawn(page);
    assert.ok(rectangles > 50 && rectangles < 4 * 8 * 1280, `${rectangles} rectangles at step ${step}`);
    await page.keyboard.press("+");
  }
  assert.ok((await litBlocks(page)).includes("0.F#0"));
});

test("a comparison stacks its timelines on one axis, and plots them", async (t) => {
  pipeplan("generate 1f1b --devices 4 --microbatches 8 -o lean.json");
  pipeplan("generate gpipe --devices 4 --microbatches 8 --comm-delay 1 -o slow.json");
  const page = await open(t, "compare slow.json lean.json --memory-limit 4");
  assert.deepEqual(await page.locator("td:first-child").allTextContents(), ["lean.json", "slow.json"]);
  assert.deepEqual(await page.locator("td:last-child").allTextContents(), ["yes", "no: device 0 needs 8, limit 4"]);
  assert.deepEqual(await range(page), [0, 39]);
  assert.ok((await placeOf(page, "lean.json"))[1] < (await placeOf(page, "slow.json"))[1]);
  const fits = await page.locator("#scatter circle.fits").boundingBox();
  const other = await page.locator("#scatter circle:not(.fits)").boundingBox();
  assert.ok(fits.x < other.x && fits.y > other.y);
});
