// A stored example: its spectrogram, playback, and the stretches that the agent takes for its words.

import { ask, button, el, percent, toast, unpack } from "./dom.js";
import { BANDS, bitmap, ramp } from "./paint.js";
import { canChange, on } from "./state.js";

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
  const control = button("", "", () => play(control, path), { ariaLabel, title: "Play" });
  return control;
}

export function clip(episode, tags) {
  const canvas = el("canvas", { role: "img", ariaLabel: "Spectrogram" });
  const strip = el("div.strip", { ariaBusy: "true" }, canvas);
  load(episode, tags, strip, canvas).catch(() => {}).finally(() => (strip.ariaBusy = null)); // it may have been deleted meanwhile
  return el("div.clip", {}, playButton(`episodes/${episode}/audio`, `Play example ${episode}`), strip);
}

async function load(episode, tags, strip, canvas) {
  const { seconds, rows } = await ask(`episodes/${episode}/picture`);
  const shades = unpack(rows);
  const most = shades.reduce((a, b) => Math.max(a, b), 128);
  const shade = (x, y) => Math.min(255, shades[x * BANDS + BANDS - 1 - y] + 255 - most);
  canvas.repaint = () => bitmap(Math.max(1, shades.length / BANDS), BANDS, ramp("--ink", 1.7), shade, canvas);
  canvas.repaint();
  // One at a time: the first has to load the model, and the browser has few connections to spare.
  const heard = await (turn = turn.catch(() => {}).then(() => (strip.isConnected && tags.length ? ask(`episodes/${episode}/stretches`) : [])));
  for (const tag of tags) {
    const found = heard.filter((word) => word.tag === tag);
    for (const word of found.filter((word, n) => word.state === "committed" || n === 0)) {
      const title = `Play where it hears ${tag} (${percent(word.confidence)} sure)`;
      const hear = () => play(stretch, `episodes/${episode}/audio`, word.start - MARGIN_SECONDS, word.end - word.start + 2 * MARGIN_SECONDS);
      const stretch = button(word.state === "committed" ? ".stretch" : ".stretch.faint", "", hear, { title, ariaLabel: title });
      Object.assign(stretch.style, { left: percent(word.start / seconds), right: percent(Math.max(0, 1 - word.end / seconds)) });
      strip.append(stretch);
    }
  }
}

addEventListener("pagehide", () => playing && navigator.sendBeacon("mute", JSON.stringify({ seconds: 0 })));
on("theme", () => document.querySelectorAll(".strip canvas").forEach((canvas) => canvas.repaint?.()));
