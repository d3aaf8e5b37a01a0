// The two reports: why an utterance was heard as it was, and what a check finds in the brain.

import { playButton } from "./clip.js";
import { attempt, button, el, tagged } from "./dom.js";
import { change, emit } from "./state.js";

export const eraseButton = (episode, label = "Delete") =>
  button(".quiet.changes.danger", label, attempt(() => change("forget", { episode }, "The example was deleted.")), { ariaLabel: `Delete example ${episode}` });

export const insistButton = (episode) =>
  button(".quiet.changes", "It is right", attempt(() => change("feedback", { episode, verdict: "yes" }, "It will be used.")));

function remedies({ cause, command: [verb], tags, episode }, correct) {
  if (episode !== null) return [playButton(`episodes/${episode}/audio`, `Play example ${episode}`), eraseButton(episode), cause === "take" && insistButton(episode)];
  if (verb === "settings") return el("a", { href: "#settings" }, "Settings");
  if (verb === "correct") return correct && tags.map((tag) => button(".quiet.changes", ["It was ", tagged(tag)], attempt(() => correct([tag]))));
  return tags.map((tag) => button(".quiet.changes", ["Teach ", tagged(tag)], () => emit("teach", [tag])));
}

export const finding = (found, correct) =>
  el("li.finding", {}, el("p", {}, found.text), el("p.hint", {}, found.remedy), el("div.actions.clip", {}, remedies(found, correct)));

/** Of each utterance. `correct` teaches it as some tags, if that can be done. */
export const explained = (report, correct) => report.map(({ account, findings }) =>
  el("div.why", {}, account.map((line) => el("p", {}, line)), el("ul.findings", {}, findings.map((found) => finding(found, correct)))));
