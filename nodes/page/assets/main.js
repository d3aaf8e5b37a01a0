// The frame of the page: which view shows, and the agent's state in a word.

import { $, fill, listed, sentence } from "./dom.js";
import { connect, emit, guardChanges, on, state } from "./state.js";
import "./scope.js";
import "./teach.js";
import "./heard.js";
import "./words.js";
import "./check.js";
import "./microphone.js";
import "./health.js";
import "./settings.js";

function showView() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    $(`${link.hash.slice(1)}-view`).hidden = link !== current;
  }
  document.title = `${current.textContent} · acorns`;
  emit("view");
}

function condition() {
  const { nodes, replay } = state.status;
  if (!state.online && replay) return ["Replay ended", "", ""];
  if (!state.online) return ["Not connected", "bad", "Acorns has stopped, or cannot be reached. If it was started again, open its new address."];
  if (!nodes.length && replay) return ["Replay ended", "", ""];
  if (!nodes.length) return ["No agent", "warn", "No agent is running on this brain. This page will join it as soon as one starts."];
  const ill = nodes.find((node) => node.problem && node.problem !== "starting");
  if (replay) return ["Replay", "good", ""];
  if (ill?.problem.startsWith("muted by ")) return ["Muted", "warn", ""];
  if (ill?.name === "capture" && state.status.source === "browser") return ["Listening", "good", ""];
  if (ill) return ["Not hearing", "warn", sentence(ill.ready ? ill.problem : `${ill.name}: ${ill.problem}`)];
  if (nodes.some((node) => !node.ready)) return ["Starting", "warn", ""];
  return [state.status.state === "asleep" ? "Listening · asleep" : "Listening", "good", ""];
}

function showCondition() {
  const [word, tone, explanation] = condition();
  // A screen reader would repeat text that is set again.
  if ($("state").textContent !== word) $("state").textContent = word;
  if ($("banner").textContent !== explanation) $("banner").textContent = explanation;
  $("state").className = `pill ${tone}`;
  $("banner").className = tone;
  $("banner").hidden = !explanation;
  if (tone !== "good") showLevel({ level_db: -70 });
  guardChanges();
}

let drowsing, attention;

/** With a wake word: whether other words count now. */
function showAttention(status) {
  const { wake, also_wake = [] } = state.brain?.settings ?? state.status;
  const awake = state.status.awake_seconds > 0 && state.status.woken_by;
  $("attending").hidden = !wake || state.status.replay;
  if (attention !== (attention = JSON.stringify([awake, wake, also_wake]))) {
    fill($("attending"), awake ? ["Attending after ", listed([awake])] : ["Waiting for ", listed([wake ?? "", ...also_wake])]).className = awake ? "pill good" : "pill";
  }
  if (!status) return;
  clearTimeout(drowsing);
  if (awake) drowsing = setTimeout(() => showAttention(Object.assign(state.status, { awake_seconds: 0 })), 1000 * status.awake_seconds);
}

function showLevel({ level_db, speaking = false }) {
  const level = Math.min(0, Math.max(-70, level_db));
  if (Math.abs(level - $("level").ariaValueNow) < 2 && speaking === $("level").classList.contains("speaking")) return;
  $("level").ariaValueNow = Math.round(level);
  for (const meter of document.querySelectorAll(".meter")) {
    meter.classList.toggle("speaking", speaking);
    meter.firstChild.style.transform = `scaleX(${1 + level / 70})`;
  }
}

on("status", showCondition);
on("status", showAttention);
on("brain", showAttention);
on("level", showLevel);
addEventListener("hashchange", showView);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => emit("theme"));
showView();
guardChanges();
connect();
