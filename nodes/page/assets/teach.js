// What is to be taught: typed tags, a list of them, or audio files.

import { $, ask, attempt, button, counted, el, fill, formOf, listed, sentence, tagged, tagsOf } from "./dom.js";
import { begin, end } from "./session.js";
import { guardChanges, on, refresh, state, undoing } from "./state.js";

let uploaded = null; // the id of the change that the report on the last upload stands for

const speaker = () => $("speaker").value.trim();
const start = (meanings) => (report(), begin(meanings, $("count").valueAsNumber || 1, speaker()));
const report = (...parts) => (fill($("uploaded"), ...parts), guardChanges());
const complain = (error) => report(el("p.notice.bad", {}, error.message));

/** Shows how the typed text will be taken, as that is not plain where it has spaces. */
async function preview() {
  const text = $("tags").value;
  const tags = /[\s,]/.test(text.trim()) ? await tagsOf(text).catch(() => []) : [];
  if (text !== $("tags").value) return;
  fill($("meaning"), tags.length > 0 && [tags.length > 1 ? `${tags.length} tags: ` : "One tag: ", tags.map((tag) => [el("span.chip", {}, tagged(tag)), " "])]);
}

async function upload(files) {
  const tags = await tagsOf($("tags").value);
  await end();
  report(el("p", {}, `Learning from ${counted(files.length, "file")}…`));
  const query = new URLSearchParams([...tags.map((tag) => ["tag", tag]), ["speaker", speaker()]]);
  const { episodes, problems, undo_id } = await ask(`upload?${query}`, formOf(files));
  await refresh();
  uploaded = undo_id;
  report(
    episodes.length > 0 && el("div.bar", {},
      el("p", {}, `Added ${counted(episodes.length, "example")} of `, listed(tags), "."),
      button(".quiet.changes", "Undo", undoing(undo_id))),
    problems.map((problem, n) => problem && el("p.notice", {}, el("bdi", {}, files[n].name), `: ${sentence(problem)}`)),
  );
}

$("teach-form").onsubmit = attempt(() =>
  ($("list").hidden ? tagsOf($("tags").value).then((tags) => [tags]) : ask("list", $("list").value)).then(start, complain));
$("tags").oninput = preview;

function useList(many) {
  Object.assign($("list"), { hidden: !many, required: many });
  Object.assign($("tags"), { hidden: many, required: !many });
  $("choose").hidden = $("meaning").hidden = many;
  $("many").textContent = many ? "One word" : "A list of words…";
  $(many ? "list" : "tags").focus();
}

$("many").onclick = () => useList($("list").hidden);
$("choose").onclick = () => $("teach-form").reportValidity() && $("files").click();
$("files").onchange = () => {
  upload([...$("files").files]).catch(complain);
  $("files").value = "";
};

on("teach", (tags) => {
  location.hash = "live";
  useList(false);
  $("tags").value = tags.join(", ");
  preview();
  start([tags]);
});
on("undone", (id) => id === uploaded && report(el("p", {}, "The upload was undone.")));
on("brain", () => fill($("speakers"), state.brain?.speakers.map((value) => el("option", { value }))));
