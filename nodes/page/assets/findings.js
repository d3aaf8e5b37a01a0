// The two reports: why an utterance was heard as it was, and what a check finds in the brain.

import { playButton } from "./clip.js";
import { attempt, button, el, tagged } from "./dom.js";
import { change, emit } from "./state.js";

export const eraseButton = (episode, label = "Delete") =>
  button(".quiet.changes.danger", label, attempt(() => change("forget", { episode }, "The example was deleted.")), { ariaLabel: `Delete example ${episode}` });

export const insistButton = (episode) =>
  button(".quiet.changes", "It is right", attempt(() => change("feedback", { episode, verdict: "yes" }, "It will be used.")));

function remedies({ cause, command: [verb], tags, episode }) {
  if (episode !== null) return [playButton(`episodes/${episode}/audio`, `Play example ${episode}`), eraseButton(episode), cause === "take" && insistButton(episode)];
  if (verb === "settings") return el("a", { href: "#settings" }, "Settings");
  if (verb !== "teach") return null; // a correction is made in the utterance's own row
  return tags.map((tag) => button(".quiet.changes", ["Teach ", tagged(tag)], () => emit("teach", [tag])));
}

export const finding = (found) => el("li.finding", {}, el("p", {}, found.text), el("p.hint", {}, found.remedy), el("div.actions.clip", {}, remedies(found)));

export const explanation = ({ account, findings }) =>
  el("div.why", {}, account.map((line) => el("p", {}, line)), el("ul.findings", {}, findings.map(finding)));
