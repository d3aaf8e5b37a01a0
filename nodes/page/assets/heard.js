// What the agent made of each utterance, its questions, and the user's answers to both.

import { playButton } from "./clip.js";
import { $, ask, attempt, button, clock, counted, el, fill, inlineForm, listed, percent, splitTags, tagged } from "./dom.js";
import { change, guardChanges, on } from "./state.js";

const KEPT = 30;
const CORRECTABLE_MS = 115_000; // the agent forgets an utterance after two minutes
const slotOf = (tag) => tag.slice(0, Math.max(0, tag.lastIndexOf("=")));
const hint = (...text) => el("span.hint", {}, text);

function row(seconds) {
  const [said, actions] = [el("div.said"), el("div.actions")];
  const item = el("li", { tabIndex: -1 }, said, el("time", {}, clock(seconds)), actions);
  $("responses").prepend(item);
  $("responses").children[KEPT]?.remove();
  const close = (...outcome) => {
    item.querySelectorAll("form, .actions").forEach((part) => part.remove());
    item.append(el("div.actions", {}, hint(outcome)));
    if (outcome.length && document.activeElement === document.body) item.focus();
  };
  return { said, actions, close };
}

function showResponse({ utterance, words, decision, candidates, attending, origin, start }) {
  const { said, actions, close } = row(start);
  const heard = [...new Set(words.map((word) => word.tag))];
  const guesses = decision === "unsure" ? [...new Set(candidates.map((word) => word.tag))].slice(0, 3) : [];
  let open = origin === "live";

  /** The right tags; none means that all it heard was wrong. */
  async function answer(tags) {
    const outcome = tags.length ? ["Learned as ", listed(tags)] : "Marked wrong";
    await change("feedback", { utterance, ...(tags.length ? { tags } : { verdict: "no" }) }, [outcome, "."]);
    open = false;
    draw(tags);
    close(outcome);
  }

  function draw(right) {
    const offer = (classes, label, tags, more) => button(`${classes}.changes`, label, attempt(() => answer(tags)), more);
    const chip = ({ tag, confidence }) => {
      const title = `Mark ${tag} wrong`;
      const wrong = open && offer("", "×", heard.filter((kept) => kept !== tag), { title, ariaLabel: title });
      return el(right && !right.includes(tag) ? "span.chip.struck" : "span.chip.good", {}, tagged(tag), el("small", {}, percent(confidence)), wrong);
    };
    const meant = (tag) => offer(".quiet", tagged(tag), [...heard.filter((other) => !slotOf(tag) || slotOf(other) !== slotOf(tag)), tag]);
    const question = open ? ["Did you mean ", guesses.map(meant), "?"] : hint("Perhaps ", listed(guesses));
    const nothing = !attending ? "Not attending: the wake word comes first" : "Not a word it knows";
    fill(said, words.map(chip), guesses.length > 0 && question, !words.length && !guesses.length && hint(nothing));
    const form = { label: "The right tags", value: heard.join(" "), verb: "Teach" };
    fill(actions, open && [
      heard.length > 0 ? offer(".link", "Right", heard) : guesses.length > 0 && offer(".link", "No", []),
      button(".link.changes", "It was…", () => inlineForm(actions, form, (text) => answer(splitTags(text)))),
    ]);
    guardChanges();
  }

  draw();
  setTimeout(() => open && ((open = false), draw(), close()), CORRECTABLE_MS);
}

on("response", (response) => response.origin === "lesson" || showResponse(response));

on("question", ({ number, starts }) => {
  const { said, actions, close } = row(starts.at(-1) ?? 0);
  const answer = async (tags) => {
    await ask("answer", { question: number, tags });
    close(tags.length ? ["Learned as ", listed(tags)] : "It will not ask again");
  };
  const asking = el("span", {}, el("b", {}, "What is this?"), hint(` Heard ${counted(starts.length, "time")}.`));
  fill(said, el("div.clip", {}, playButton(`questions/${number}`, "Play what it asks about"), asking));
  fill(actions,
    button(".link.changes", "It is…", () => inlineForm(actions, { label: "Its tags", verb: "Teach" }, (text) => answer(splitTags(text)))),
    button(".link.changes", "Nothing", attempt(() => answer([]))),
  );
  guardChanges();
});
