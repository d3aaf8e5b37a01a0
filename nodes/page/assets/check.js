// The check of the brain: starting it, and what it found.

import { $, ask, attempt, counted, fill, toast } from "./dom.js";
import { finding } from "./findings.js";
import { canChange, guardChanges, on, refresh, state } from "./state.js";

const SMALL_SECONDS = 180; // a brain with no more audio than this is checked without being asked
const MOST_SHOWN = 100;
let steps = null;
let triedAt = null; // the change at which a check was last started unasked
let drawn = "";

const examine = attempt(async () => (await ask("examine", {}), await refresh()));

function note({ exam, examining }, stale) {
  if (examining) return `Testing on held-out examples${steps ? `: round ${steps[0] + 1} of ${steps[1]}` : ""}…`;
  if (stale) return exam ? "The words have changed since the last check." : "A check shows how well each word is known, and what would help.";
  const rest = exam.findings.length > MOST_SHOWN ? `, of which the first ${MOST_SHOWN} are shown` : "";
  return exam.findings.length ? `${counted(exam.findings.length, "finding")}${rest}.` : "It found nothing wrong.";
}

function show() {
  const { brain } = state;
  $("check").hidden = !brain?.words.length;
  if ($("words-view").hidden || $("check").hidden) return;
  const stale = brain.exam?.change !== brain.change;
  Object.assign($("examine"), { disabled: brain.examining, hidden: !stale });
  $("exam-note").textContent = note(brain, stale);
  const findings = stale ? [] : brain.exam.findings.slice(0, MOST_SHOWN);
  if (JSON.stringify(findings) !== drawn) fill($("findings"), findings.map((found) => finding(found)));
  drawn = JSON.stringify(findings);
  guardChanges();
  if (stale && !brain.examining && brain.seconds <= SMALL_SECONDS && triedAt !== brain.change && canChange()) {
    triedAt = brain.change;
    examine();
  }
}

on("exam", (news) => {
  steps = news.steps;
  if (news.error) toast(`The check failed: ${news.error}.`);
  refresh().then(show);
});
on("brain", show);
on("view", show);
$("examine").onclick = examine;
