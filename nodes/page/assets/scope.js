// The scrolling picture: sound, labels, and the Association Response Table with the words marked on it.

import { $, clock, counted, el, fill, percent, unpack } from "./dom.js";
import { BANDS, COLUMNS_A_SECOND, bitmap, cssValue, hues, ramp } from "./paint.js";
import { knownTags, on } from "./state.js";

const KEPT_SECONDS = 60;
const LENGTH = KEPT_SECONDS * COLUMNS_A_SECOND;
const STREAMS = 8;
const MOST_TRACKS = 200;
const FRAME_MS = 80;
const QUIET_FRAME_MS = 500; // while the picture holds no speech: drawing is most of what an open page costs
const still = matchMedia("(prefers-reduced-motion: reduce)");

/** The last minute of some rows of shades. */
class Track {
  constructor(height) {
    this.height = height;
    this.shades = new Uint8Array(LENGTH * height);
    this.columns = new Float64Array(LENGTH).fill(-1); // the column of the stream that each place holds
  }

  write(start, step, values, height = this.height, add = 0) {
    const column = (frame) => Math.round((start + frame * step) * COLUMNS_A_SECOND);
    for (let frame = 0; frame < values.length / height; frame++) {
      for (let at = column(frame); at < column(frame + 1); at++) {
        this.columns[at % LENGTH] = at;
        for (let y = 0; y < height; y++) this.shades[(at % LENGTH) * this.height + y] = values[frame * height + y] + add;
      }
    }
  }

  at(column, y) {
    return column >= 0 && this.columns[column % LENGTH] === column ? this.shades[(column % LENGTH) * this.height + y] : 0;
  }
}

let sound, labels, tracks, words, activity;
let streams = STREAMS;
let rows = [];
let newest = 0; // the second of the stream that has been heard
let edge = 0; // the second at the right of the picture
let frozen = null; // a copy of all that, while it is paused
let spoken = -Infinity; // the second at which there last was speech
let span = 8; // the seconds in the picture
let [lastFrame, due] = [0, Infinity];
let colours, timer;
const scratch = { sound: new OffscreenCanvas(1, 1), labels: new OffscreenCanvas(1, 1), table: new OffscreenCanvas(1, 1) };

function reset() {
  [sound, labels, tracks, words, activity] = [new Track(BANDS), new Track(STREAMS), new Map(), new Map(), new Map()];
  [newest, edge, spoken] = [0, 0, -Infinity];
}

function recolour() {
  colours = { ink: ramp("--ink", 1.7), heat: ramp("--heat", 1.2), hues: hues() };
  for (const name of ["well", "line", "dim", "good"]) colours[name] = cssValue(`--${name}`);
  schedule();
}

const capacity = () => (innerWidth > 720 ? 14 : 8);

function layRows() {
  const known = knownTags();
  const kept = rows.filter((tag) => known.includes(tag));
  setRows(known.length <= capacity() ? known : [...new Set([...kept, ...known])].slice(0, capacity()));
  $("shown").textContent = known.length > rows.length ? `the ${rows.length} most active of ${counted(known.length, "word")}` : "";
}

function setRows(tags) {
  if (frozen) return;
  rows = tags;
  fill($("rows"), rows.map((tag) => el("li", { title: tag, dir: "auto" }, tag)));
  $("scope").style.setProperty("--rows", Math.max(4, rows.length));
  schedule();
}

/** A tag that is not shown takes the row of the one that has mattered least of late, so that no other row moves. */
function notice(tag, strength) {
  const worth = (other) => (activity.get(other)?.strength ?? 0) * 0.5 ** ((newest - (activity.get(other)?.when ?? newest)) / 4);
  if (strength > worth(tag)) activity.set(tag, { strength, when: newest });
  if (rows.includes(tag)) return;
  const weakest = rows.reduce((least, other) => (worth(other) < worth(least) ? other : least), rows[0]);
  if (rows.length < capacity()) setRows([...rows, tag]);
  else if (strength > 1.5 * worth(weakest) + 0.1) setRows(rows.map((other) => (other === weakest ? tag : other)));
}

/** Asks for a frame, unless one is due sooner. */
function within(ms) {
  if (performance.now() + ms >= due) return;
  due = performance.now() + ms;
  clearTimeout(timer);
  timer = setTimeout(() => requestAnimationFrame(frame), ms);
}

const schedule = () => within(frozen ? 0 : Math.max(0, lastFrame + FRAME_MS - 10 - performance.now()));
const scroll = () => frozen || (spoken > edge - span ? schedule() : within(QUIET_FRAME_MS));

function frame(now) {
  due = Infinity;
  // Audio comes in blocks; the edge follows a little behind, so that it glides.
  const behind = newest - edge;
  const seconds = Math.max(0, now - lastFrame) / 1000;
  lastFrame = now;
  edge = still.matches || behind > 1.5 ? newest : Math.min(newest, edge + seconds * Math.max(0.5, behind / 0.15));
  if ($("live-view").hidden) return;
  draw(frozen ?? { sound, labels, tracks, words }, frozen ? frozen.edge + Number($("back").value) : edge);
  if (edge < newest) scroll();
}

function prepare(id) {
  const canvas = $(id);
  const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  const size = { width: Math.round(width * scale), height: Math.round(height * scale) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext("2d");
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, width, height);
  return [context, width, height];
}

function draw(scene, end) {
  span = Math.max(4, Math.min(10, Math.round($("table").clientWidth / 90)));
  const count = span * COLUMNS_A_SECOND;
  const first = Math.round(end * COLUMNS_A_SECOND) - count;
  const read = (track, x, y) => (track ? Track.prototype.at.call(track, first + x, y) : 0);
  for (const [id, height, palette, shade] of [
    ["sound", BANDS, colours.ink, (x, y) => read(scene.sound, x, BANDS - 1 - y)],
    ["labels", streams, colours.hues, (x, y) => read(scene.labels, x, y)],
  ]) {
    const [context, ...size] = prepare(id);
    context.imageSmoothingEnabled = id === "sound";
    context.drawImage(bitmap(count, height, palette, shade, scratch[id]), 0, 0, ...size);
  }

  const [context, width, whole] = prepare("table");
  const height = whole - 22;
  const row = height / Math.max(4, rows.length);
  const place = (second) => ((second * COLUMNS_A_SECOND - first) / count) * width;
  context.fillStyle = colours.well;
  context.fillRect(0, 0, width, height);
  if (rows.length) {
    const shown = rows.map((tag) => scene.tracks.get(tag));
    context.imageSmoothingEnabled = false;
    context.drawImage(bitmap(count, rows.length, colours.heat, (x, y) => read(shown[y], x, 0), scratch.table), 0, 0, width, row * rows.length);
  }
  Object.assign(context, { fillStyle: colours.line, font: "12px system-ui, sans-serif", textBaseline: "middle", textAlign: "center" });
  for (let n = 1; n < rows.length + (rows.length < 4); n++) context.fillRect(0, n * row - 0.5, width, 1);
  context.fillStyle = colours.dim;
  if (!rows.length) context.fillText("Each word that you teach gets a row here.", width / 2, height / 2);
  for (let second = Math.max(0, Math.ceil(end - span)); second <= end; second++) {
    context.fillRect(place(second), height, 1, 4);
    if (second % 2 === 0 && place(second) > 14 && place(second) < width - 14) context.fillText(clock(second), place(second), height + 14);
  }
  const visible = [...scene.words.values()].filter((word) => word.end > end - span && word.start < end && rows.includes(word.tag));
  for (const word of visible) mark(context, word, place(word.start), place(word.end), rows.indexOf(word.tag) * row, row);
  const lit = new Set(visible.filter((word) => word.state === "committed").map((word) => word.tag));
  [...$("rows").children].forEach((item, n) => item.classList.toggle("lit", lit.has(rows[n])));
}

function mark(context, word, left, right, top, height) {
  const sure = word.state === "committed";
  Object.assign(context, { strokeStyle: sure ? colours.good : colours.dim, fillStyle: colours.good, lineWidth: 2, textAlign: "right" });
  context.setLineDash(sure ? [] : [4, 3]);
  context.beginPath();
  context.roundRect(left, top + 2, right - left, height - 4, 4);
  context.stroke();
  if (sure && left > 36) context.fillText(percent(word.confidence), left - 5, top + height / 2 + 1);
}

on("sound", ({ start, rows: packed }) => {
  if (start < newest - 1) reset(); // another agent, or another replay
  const shades = unpack(packed);
  sound.write(start, 1 / COLUMNS_A_SECOND, shades);
  newest = start + shades.length / BANDS / COLUMNS_A_SECOND;
  scroll();
});

on("labels", (news) => {
  [streams, spoken] = [news.streams, news.start];
  labels.write(news.start, news.step, unpack(news.rows), streams, 1);
  schedule();
});
on("level", ({ speaking }) => speaking && (spoken = newest));

on("table", (news) => {
  for (const [tag, packed] of Object.entries(news.rows)) {
    const [shades, track] = [unpack(packed), tracks.get(tag) ?? new Track(1)];
    track.write(news.start, news.step, shades);
    tracks.delete(tag);
    tracks.set(tag, track);
    notice(tag, Math.max(...shades) / 255);
  }
  while (tracks.size > MOST_TRACKS) tracks.delete(tracks.keys().next().value);
  schedule();
});

on("word", (word) => {
  const key = `${word.utterance}/${word.id}`;
  if (word.state === "revoked") words.delete(key);
  else words.set(key, word), notice(word.tag, word.state === "committed" ? 4 : 2);
  for (const [old, { end }] of words) if (end < newest - KEPT_SECONDS) words.delete(old);
  schedule();
});

for (const type of ["gap", "gone"]) on(type, () => (words.forEach((word, key) => word.state === "added" && words.delete(key)), schedule()));

$("pause").onclick = () => {
  frozen = frozen ? null : structuredClone({ sound, labels, tracks, words, edge: newest });
  $("pause").textContent = frozen ? "Resume" : "Pause";
  Object.assign($("back"), { hidden: !frozen, min: -Math.ceil(Math.max(0, Math.min(newest, KEPT_SECONDS) - span)), value: 0 });
  layRows();
  schedule();
};
$("back").oninput = schedule;
new ResizeObserver(schedule).observe($("table"));
addEventListener("resize", layRows);
on("brain", layRows);
on("view", schedule);
on("theme", recolour);
reset();
recolour();
