// What the agent made of each utterance, its questions, and the user's answers to both.

import { playButton } from "./clip.js";
import { $, ask, attempt, button, clock, counted, el, fill, formOf, inlineForm, listed, percent, tagged, tagsOf } from "./dom.js";
import { eraseButton, explained } from "./findings.js";
import { change, guardChanges, held, on } from "./state.js";

const KEPT = 30;
const CORRECTABLE_MS = 115_000; // the agent forgets an utterance after two minutes
const slotOf = (tag) => tag.slice(0, Math.max(0, tag.lastIndexOf("=")));
const hint = (...text) => el("span.hint", {}, text);
const outcomeOf = (tags) => (tags.length ? ["Learned as ", listed(tags)] : "Marked wrong");
const rows = () => [...$("responses").children];

/** Its owner may give the item `expire`, and for a correction an `episode` and `follow`. */
function row(when) {
  const [said, actions, more] = [el("div.said"), el("div.actions"), el("div.more")];
  const item = el("li", { tabIndex: -1 }, said, el("time", {}, when), actions, more);
  $("responses").prepend(item);
  $("responses").children[KEPT]?.remove();
  const offer = (...parts) => {
    const hadFocus = item.contains(document.activeElement);
    item.querySelector("form")?.replaceWith(actions);
    fill(actions, parts);
    if (hadFocus) item.focus();
    guardChanges();
  };
  return { item, said, actions, more, offer };
}

function asides({ speaker, unexplained, attending, words, decision }) {
  const seconds = unexplained.reduce((sum, [start, end]) => sum + end - start, 0);
  return [
    words.length > 0 && decision === "unsure" && hint("unsure"),
    speaker && hint("said by ", el("bdi", {}, speaker)),
    words.length > 0 && seconds > 0 && hint(`${seconds.toFixed(1)} s not understood`),
    words.length > 0 && !attending && hint("heard though it was not attending"),
  ];
}

function showResponse(response) {
  const { utterance, words, commands, decision, candidates, attending, origin, start } = response;
  const { item, said, actions, more, offer } = row(clock(start));
  const heard = [...new Set(words.map((word) => word.tag))];
  const guesses = decision === "unsure" ? [...new Set(candidates.map((word) => word.tag))].filter((tag) => !heard.includes(tag)).slice(0, 3) : [];
  const slots = heard.map(slotOf).filter(Boolean);
  const teachable = new Set(slots).size === slots.length; // a lesson has one value for each slot
  const beginnings = commands.slice(1).map((command) => command.words[0]?.start);
  let open = origin === "live";
  let right; // the tags that the brain holds for it, once it was corrected; null if it no longer does

  /** The right tags; none means that all it heard was wrong. */
  async function answer(tags) {
    const reply = await change("feedback", { utterance, ...(tags.length ? { tags } : { verdict: "no" }) }, [outcomeOf(tags), "."]);
    [open, right, item.episode] = [false, reply.tags, reply.episodes[0]];
    const culprit = ({ episode }) =>
      el("div.clip", {}, playButton(`episodes/${episode}/audio`, `Play example ${episode}`), hint(`Episode ${episode} is no longer used.`), eraseButton(episode));
    fill(more, reply.takes.slice(1).map(culprit));
    draw();
  }

  const why = attempt(async () => {
    if (more.firstChild) return fill(more);
    fill(more, hint("Listening again…"));
    const report = await ask("why", { utterance }).finally(() => fill(more));
    fill(more, explained(report, answer));
  });

  function draw() {
    const choice = (classes, label, tags, rest) => button(`${classes}.changes`, label, attempt(() => answer(tags)), rest);
    const chip = ({ tag, confidence, start: began }) => {
      const title = `Mark ${tag} wrong`;
      const wrong = open && teachable && choice("", "×", heard.filter((kept) => kept !== tag), { title, ariaLabel: title });
      const kind = right && !right.includes(tag) ? "span.chip.struck" : decision === "unsure" ? "span.chip.warn" : "span.chip.good";
      return [beginnings.includes(began) && hint("then"), el(kind, {}, tagged(tag), el("small", {}, percent(confidence)), wrong)];
    };
    const meant = (tag) => choice(".quiet", tagged(tag), [...heard.filter((other) => !slotOf(tag) || slotOf(other) !== slotOf(tag)), tag]);
    const question = open && teachable ? ["Did you mean ", guesses.map(meant), "?"] : hint("Perhaps ", listed(guesses));
    const nothing = attending ? "Not a word it knows" : "Not attending";
    fill(said, words.map(chip), guesses.length > 0 && question, !words.length && !guesses.length && hint(nothing), asides(response));
    const form = { label: "The right tags", value: heard.join(", "), verb: "Teach" };
    offer(!open ? right !== undefined && hint(right ? outcomeOf(right) : "Not learned") : [
      !teachable ? hint("To correct a command, say it alone.") : [
        heard.length > 0 ? choice(".link", "Right", heard) : guesses.length > 0 && choice(".link", "No", []),
        button(".link.changes", "It was…", () => inlineForm(actions, form, async (text) => answer(await tagsOf(text)))),
      ],
      button(".link", "Why?", why),
    ]);
  }

  item.expire = () => open && ((open = false), draw());
  item.follow = (entry) => {
    const now = entry ? Object.keys(entry.tags) : null;
    if (JSON.stringify(now) !== JSON.stringify(right)) (right = now), fill(more), draw();
  };
  draw();
  setTimeout(item.expire, CORRECTABLE_MS);
}

on("response", (response) => response.origin === "lesson" || showResponse(response));

on("question", ({ number, starts }) => {
  const { item, said, actions, offer } = row(clock(starts.at(-1) ?? 0));
  const answer = async (tags) => {
    await ask("answer", { question: number, tags });
    item.expire = null;
    offer(hint(tags.length ? outcomeOf(tags) : "It will not ask again"));
  };
  const asking = el("span", {}, el("b", {}, "What is this?"), hint(` Heard ${counted(starts.length, "time")}.`));
  fill(said, el("div.clip", {}, playButton(`questions/${number}`, "Play what it asks about"), asking));
  offer(
    button(".link.changes", "It is…", () => inlineForm(actions, { label: "Its tags", verb: "Teach" }, async (text) => answer(await tagsOf(text)))),
    button(".link.changes", "Nothing", attempt(() => answer([]))),
  );
  item.expire = () => offer();
});

on("brain", async () => {
  const corrected = rows().filter((item) => item.episode);
  const stored = await held(corrected.map((item) => item.episode));
  if (stored) for (const item of corrected) item.follow(stored[item.episode]);
});
on("gone", () => rows().forEach((item) => item.expire?.()));

$("explain").onclick = () => $("recording").click();
$("recording").onchange = attempt(async () => {
  const [file] = $("recording").files;
  $("recording").value = "";
  const { item, said, more } = row("a file");
  fill(said, el("bdi", {}, file.name));
  fill(more, hint("Listening…"));
  const report = await ask("why", formOf([file])).catch((error) => (item.remove(), Promise.reject(error)));
  fill(more, explained(report));
});
