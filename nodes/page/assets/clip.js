// A stored example: its spectrogram, playback, and the stretches that the agent takes for its words.

import { ask, button, el, fill, percent, toast, unpack } from "./dom.js";
import { BANDS, bitmap, ramp } from "./paint.js";
import { canChange, on, state } from "./state.js";

const MARGIN_SECONDS = 0.04;
let audio, playing;
let turn = Promise.resolve();
let muting = Promise.resolve();

/** Holds the agent's ears shut, or lets go with 0. Each waits for the last, which it replaces. */
function mute(seconds) {
  if (canChange()) muting = muting.then(() => ask("mute", { seconds }, AbortSignal.timeout(1000))).catch(() => {});
  return muting;
}

/** Plays part of a sound, or stops it if this button is playing already. */
async function play(control, path, start = 0, seconds) {
  const again = playing?.control === control;
  playing?.source.stop();
  if (playing) mute(0);
  playing = null;
  if (again) return;
  audio ??= new AudioContext();
  try {
    const buffer = await audio.decodeAudioData(await (await fetch(path)).arrayBuffer());
    const source = new AudioBufferSourceNode(audio, { buffer });
    // Else the agent would hear its own examples from the speakers, and a robot might act on them.
    await mute(Math.min(60, (seconds ?? buffer.duration) + 0.2));
    playing?.source.stop();
    playing = { control, source };
    source.onended = () => {
      control.classList.remove("playing");
      if (playing?.source === source) playing = null;
    };
    source.connect(audio.destination);
    source.start(0, Math.max(0, start), seconds);
    control.classList.add("playing");
  } catch {
    if (!playing) mute(0);
    toast("That example cannot be played.");
  }
}

export function playButton(path, ariaLabel) {
  const control = button(".play", "", () => play(control, path), { ariaLabel, title: "Play" });
  return control;
}

/** `found` gives each tag's start and end; without it, the agent listens to the example again. */
export function clip(episode, tags, found) {
  const canvas = el("canvas", { role: "img", ariaLabel: "Spectrogram" });
  const strip = el("div.strip", {}, canvas);
  const drawn = draw(episode, canvas);
  const box = async (words) => {
    const seconds = await drawn;
    fill(strip, canvas, words.map((word) => stretch(episode, word, seconds)));
  };
  // The example may have been deleted meanwhile, so failures are passed over.
  if (found) box(Object.entries(found).map(([tag, [start, end]]) => ({ tag, start, end, state: "committed" }))).catch(() => {});
  else strip.mark = () => locate(episode, tags, strip).then((words) => words && box(words)).catch(() => {});
  drawn.then(strip.mark, () => {});
  return el("div.clip", {}, playButton(`episodes/${episode}/audio`, `Play example ${episode}`), strip);
}

async function draw(episode, canvas) {
  const { seconds, rows } = await ask(`episodes/${episode}/picture`);
  const shades = unpack(rows);
  const most = shades.reduce((a, b) => Math.max(a, b), 128);
  const shade = (x, y) => Math.min(255, shades[x * BANDS + BANDS - 1 - y] + 255 - most);
  canvas.repaint = () => bitmap(Math.max(1, shades.length / BANDS), BANDS, ramp("--ink", 1.7), shade, canvas);
  canvas.repaint();
  return seconds;
}

/** Where the agent hears these tags, unless the strip is out of sight or was marked by the model that it has now. */
function locate(episode, tags, strip) {
  // One at a time: the first has to load the model, and the browser has few connections to spare.
  return (turn = turn.catch(() => {}).then(async () => {
    const lesson = `${state.brain?.generation}/${state.brain?.change}`;
    if (!strip.offsetParent || !tags.length || strip.lesson === lesson) return null;
    Object.assign(strip, { lesson, ariaBusy: "true" });
    const heard = await ask(`episodes/${episode}/stretches`).finally(() => (strip.ariaBusy = null));
    return tags.flatMap((tag) => heard.filter((word) => word.tag === tag).filter((word, n) => word.state === "committed" || n === 0));
  }));
}

function stretch(episode, { tag, start, end, confidence, state: stage }, seconds) {
  const title = `Play where it hears ${tag}${confidence ? ` (${percent(confidence)} sure)` : ""}`;
  const hear = () => play(control, `episodes/${episode}/audio`, start - MARGIN_SECONDS, end - start + 2 * MARGIN_SECONDS);
  const control = button(stage === "committed" ? ".stretch" : ".stretch.faint", "", hear, { title, ariaLabel: title });
  Object.assign(control.style, { left: percent(start / seconds), right: percent(Math.max(0, 1 - end / seconds)) });
  return control;
}

for (const type of ["brain", "view"]) on(type, () => document.querySelectorAll(".strip").forEach((strip) => strip.mark?.()));
addEventListener("pagehide", () => playing && navigator.sendBeacon("mute", JSON.stringify({ seconds: 0 })));
on("theme", () => document.querySelectorAll(".strip canvas").forEach((canvas) => canvas.repaint?.()));
