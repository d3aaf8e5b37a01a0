// Each node, the microphone and the brain.

import { $, ask, attempt, counted, decibels, el, facts, fill, sentence, toast } from "./dom.js";
import { knownTags, on, state } from "./state.js";

const KEPT_GAPS = 10;
let level = null;
let progress = null;

function row(node) {
  const tone = node.problem ? (node.ready || node.problem === "starting" ? "warn" : "bad") : "good";
  return el("tr", {},
    el("th", { scope: "row" }, node.name),
    el("td", {}, el(`span.pill.${tone}`, {}, node.problem || "ready")),
    el("td", {}, node.delay === null ? "–" : `${Math.max(1, Math.round(1000 * node.delay))} ms`),
    el("td", { title: `${counted(node.gaps, "gap")}, ${counted(node.rejected, "refused message")}` }, node.gaps + node.rejected),
    el("td", {}, node.restarts ?? "–"),
  );
}

function show() {
  if ($("health-view").hidden) return;
  const { status, brain } = state;
  const { nodes } = status;
  const lent = status.source === "browser";
  const capture = lent ? null : nodes.find((node) => node.name === "capture");
  const other = lent ? `a browser's microphone${state.microphone ? `: ${state.microphone}` : ""}` : status.replay ? "a replay" : "fed by another module";
  const problem = !nodes.length ? "no agent" : capture?.problem || nodes.find((node) => node.name === "frontend")?.problem;
  fill($("nodes"), nodes.map(row));
  facts($("microphone"), [
    ["State", el(`span.pill.${problem ? "warn" : "good"}`, {}, problem || "hearing")],
    nodes.length && ["Device", el("bdi", {}, capture ? capture.detail.device ?? "none yet" : other)],
    capture?.detail.route && ["Route", capture.detail.route],
    capture?.detail.rate && ["Rate", `${Number(capture.detail.rate) / 1000} kHz`],
    level && !problem && ["Level", decibels(level.level_db)],
    level && !problem && ["Room noise", decibels(level.noise_db)],
  ]);
  const practice = progress?.total ? `asleep: ${progress.stage}, ${progress.done} of ${progress.total}` : "asleep";
  facts($("brain"), status.brain ? [
    ["State", status.state === "asleep" ? practice : "awake"],
    brain && ["Holds", `${counted(knownTags().length, "word")}, ${(brain.seconds / 60).toFixed(1)} minutes of audio`],
    ["Preset", status.preset],
    ["Folder", el("bdi", {}, status.brain)],
  ] : []);
}

on("gap", ({ node, reason }) => {
  $("gaps").prepend(el("li", {}, el("time", {}, new Date().toLocaleTimeString()), sentence(`${node}: ${reason}`)));
  $("gaps").children[KEPT_GAPS]?.remove();
  if (node === "capture") toast(sentence(reason));
});
on("level", (news) => (level = news));
on("progress", (news) => (progress = news));
on("slept", () => (progress = null));
on("gone", () => (level = progress = null));
for (const type of ["status", "microphone", "view", "brain"]) on(type, show);

$("sleep").onclick = attempt(async () => {
  toast("Sleeping: it goes over all its examples, and listens meanwhile.");
  await ask("sleep", {});
  toast("It has slept.");
});
