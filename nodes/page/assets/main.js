// The frame of the page: which view shows, and the agent's state in a word.

import { $, sentence } from "./dom.js";
import { connect, emit, guardChanges, on, state } from "./state.js";
import "./scope.js";
import "./teach.js";
import "./heard.js";
import "./words.js";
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

function showLevel({ level_db, speaking = false }) {
  const level = Math.min(0, Math.max(-70, level_db));
  if (Math.abs(level - $("level").ariaValueNow) < 2 && speaking === $("level").classList.contains("speaking")) return;
  $("level").ariaValueNow = Math.round(level);
  $("level").classList.toggle("speaking", speaking);
  $("level").firstChild.style.transform = `scaleX(${1 + level / 70})`;
}

on("status", showCondition);
on("offline", showCondition);
on("level", showLevel);
addEventListener("hashchange", showView);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => emit("theme"));
showView();
guardChanges();
connect();
