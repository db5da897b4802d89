// Prints how long a page takes to draw, from its whole schedule down to single blocks. For bench/show/run.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [path, executablePath] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
await page.goto(pathToFileURL(path).href);
const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });

async function cpuMilliseconds() {
  const { metrics } = await session.send("Performance.getMetrics");
  return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
}

async function pan(frames) {
  for (let frame = 0; frame < frames; frame++) {
    const key = frame % 2 === 0 ? "ArrowRight" : "ArrowLeft";
    document.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey: true }));
    await new Promise(requestAnimationFrame);
  }
}

const times = [];
await page.keyboard.press("0");
for (let zoom = 0; zoom < 16; zoom++) {
  await page.evaluate(pan, 2);
  const before = await cpuMilliseconds();
  await page.evaluate(pan, 10);
  times.push(Math.round(((await cpuMilliseconds()) - before) / 10));
  await page.keyboard.press("+");
}
console.log(`main-thread CPU ms for a frame while panning, at each zoom level: ${times.join(" ")}`);
await browser.close();
