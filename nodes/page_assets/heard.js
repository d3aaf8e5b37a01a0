// What the agent made of each utterance, and the user's verdict on it.

import { $, attempt, button, clock, el, fill, inlineForm, listed, percent, splitTags, tagged } from "./dom.js";
import { change, guardChanges, on } from "./state.js";

const KEPT = 30;
const CORRECTABLE_MS = 115_000; // the agent forgets an utterance after two minutes
const slotOf = (tag) => tag.slice(0, Math.max(0, tag.lastIndexOf("=")));

function entry(response) {
  const { utterance, words, decision } = response;
  const heard = [...new Set(words.map((word) => word.tag))];
  const actions = el("div.actions");
  const said = el("div.said");
  const item = el("li", { tabIndex: -1 }, said, el("time", {}, clock(response.start)), actions);

  async function answer(tags) {
    const none = !tags.length || tags[0] === "-";
    const outcome = none ? "Marked wrong" : ["Learned as ", listed(tags)];
    const verdict = tags.length ? { tags } : { verdict: "no" };
    await change("feedback", { utterance, ...verdict }, [outcome, "."]);
    item.querySelectorAll("form, .actions, .said button").forEach((part) => part.remove());
    said.append(el("span.hint", {}, outcome));
    item.focus();
  }

  const offer = (label, tags, more) => button(".quiet.changes", label, attempt(() => answer(tags)), more);
  const chip = (word) => el("span.chip.good", {}, tagged(word.tag), el("small", {}, percent(word.confidence)));
  const meant = ({ tag }) => offer(tagged(tag), [...heard.filter((other) => !slotOf(tag) || slotOf(other) !== slotOf(tag)), tag]);
  const other = { label: "The right tags", value: heard.join(" "), verb: "Teach" };
  const correct = button(".quiet.changes", "It was…", () => inlineForm(actions, other, (text) => answer(splitTags(text))));
  const wrong = (tag) => offer(["Not ", tagged(tag)], heard.filter((kept) => kept !== tag));

  if (!response.attending) fill(said, el("span.hint", {}, "Not attending: the wake word comes first"));
  else if (decision === "unknown") fill(said, el("span.hint", {}, "Not a word it knows"));
  else fill(said, words.map(chip), decision === "unsure" && ["Did you mean ", response.candidates.slice(0, 3).map(meant), "?"]);
  if (response.origin !== "live") {
    if (decision === "unsure") fill(said, words.map(chip), "Perhaps ", el("span", {}, listed(response.candidates.slice(0, 3).map((word) => word.tag))));
    actions.remove();
    return item;
  }
  fill(
    actions,
    heard.length > 0 && offer("Right", heard),
    heard.length === 1 ? offer("Wrong", []) : heard.map(wrong),
    decision === "unsure" && !heard.length && offer("No", []),
    correct,
  );
  setTimeout(() => item.querySelectorAll("form, button").forEach((part) => (part.closest(".said") ? part.replaceWith(...part.childNodes) : part.remove())), CORRECTABLE_MS);
  return item;
}

on("response", (response) => {
  if (response.origin === "lesson") return;
  $("responses").prepend(entry(response));
  $("responses").children[KEPT]?.remove();
  guardChanges();
});
