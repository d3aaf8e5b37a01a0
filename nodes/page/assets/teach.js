// Teaching: type a tag, speak, and keep or redo what was caught.

import { clip } from "./clip.js";
import { $, ask, attempt, button, counted, el, fill, listed, sentence, splitTags } from "./dom.js";
import { guardChanges, on, refresh, state } from "./state.js";

const ENOUGH_TAKES = 3;
let waiting = null; // the request for the next utterance

const show = (...parts) => (fill($("lesson"), ...parts), guardChanges());
const actions = (...buttons) => el("div.actions", {}, buttons);

function finish(...message) {
  show(message.length > 0 && el("p", {}, message));
  $("tags").focus();
  $("tags").select();
}

export async function teach(tags) {
  waiting?.abort.abort();
  const mine = (waiting = { id: crypto.randomUUID(), abort: new AbortController(), tags });
  mine.prompt = el("p.prompt.pill", {}, "One moment…");
  show(el("div.bar", {}, mine.prompt, button("", "Cancel", cancel)));
  try {
    const reply = await ask("teach", { id: mine.id, tags }, mine.abort.signal);
    await refresh();
    if (waiting === mine) review(reply);
  } catch (error) {
    if (!mine.abort.signal.aborted) show(el("p.notice.bad", {}, error.message));
  } finally {
    if (waiting === mine) waiting = null;
  }
}

function cancel() {
  if (!waiting) return;
  waiting.abort.abort();
  finish();
}

function review({ episodes: [episode], tags, warnings }) {
  const takes = Math.min(...tags.map((tag) => state.brain?.words.find((word) => word.tag === tag)?.examples ?? 1));
  const advice = takes < ENOUGH_TAKES ? ` ${ENOUGH_TAKES} work better.` : "";
  const erase = async () => (await ask("forget", { episode }), await refresh());
  const keep = button(".primary", "Keep", () => finish("Kept. ", listed(tags), ` has ${counted(takes, "example")}.${advice}`));
  show(
    el("p", {}, "It caught this for ", el("b", {}, listed(tags)), ":"),
    state.brain && clip(episode, tags),
    warnings.map((warning) => el("p.notice", {}, sentence(warning))),
    actions(
      keep,
      button(".changes", "Redo", attempt(async () => (await erase(), $("listen").focus(), teach(tags)))),
      button(".changes.danger", "Discard", attempt(async () => (await erase(), finish("Discarded.")))),
    ),
  );
  if ($("teach").contains(document.activeElement) || document.activeElement === document.body) keep.focus();
}

async function upload(files, tags) {
  const problems = [];
  for (const [n, file] of files.entries()) {
    show(el("p", {}, `Reading file ${n + 1} of ${files.length}…`));
    await ask(`upload?${new URLSearchParams({ tags: tags.join(" ") })}`, file).catch((error) => {
      problems.push(el("p.notice.bad", {}, el("bdi", {}, file.name), `: ${error.message}`));
    });
  }
  const added = files.length - problems.length;
  show(added > 0 && el("p", {}, `Added ${counted(added, "example")} of `, listed(tags), ". It learns them in its next sleep, in a moment."), problems);
}

on("reply", ({ id, state: stage }) => {
  if (id !== waiting?.id || stage !== "listening" || waiting.prompted) return;
  waiting.prompted = true;
  waiting.prompt.classList.add("good");
  fill(waiting.prompt, waiting.tags[0] === "-" ? "Make the sound now" : ["Now say ", el("b", {}, listed(waiting.tags))]);
});
on("undone", () => waiting || show());

$("teach-form").onsubmit = (event) => {
  event.preventDefault();
  teach(splitTags($("tags").value));
};
$("choose").onclick = () => $("teach-form").reportValidity() && $("files").click();
$("files").onchange = () => {
  upload([...$("files").files], splitTags($("tags").value));
  $("files").value = "";
};
addEventListener("keydown", (event) => event.key === "Escape" && cancel());
