// A guided session: it prompts for each take, shows what it made of it, allows a redo, and ends with a trial.

import { clip } from "./clip.js";
import { $, ask, attempt, button, counted, decibels, el, fill, listed, sentence, toast } from "./dom.js";
import { explained } from "./findings.js";
import { change, guardChanges, held, on, state } from "./state.js";

const MOST_TRIED = 5; // words
const MOST_SHOWN = 6; // takes
let session = null; // { words: [{ tags, skipped }], wanted, speaker, takes, untried }
let waiting = null; // the request for the next utterance

const takesOf = (word) => session.takes.filter((take) => take.word === word);
const say = (...parts) => (fill($("prompt"), ...parts), guardChanges());
const control = (label, work, classes = "") => button(`${classes}.changes`, label, attempt(work));
const isRunning = () => Boolean($("prompt").querySelector(".actions"));
const deed = (tags) => (tags[0] === "-" ? "make the sound" : ["say ", el("b", {}, listed(tags))]);

export async function begin(meanings, wanted, speaker) {
  await withdraw();
  session = { words: meanings.map((tags) => ({ tags })), wanted, speaker, takes: [], untried: null };
  clear();
  advance();
}

function clear() {
  for (const id of ["prompt", "trials", "takes"]) fill($(id));
}

/** Takes back the request that is waiting. Nothing of its take is left, however far that had come. */
async function withdraw() {
  const mine = waiting;
  waiting = null;
  if (mine) await ask("withdraw", { id: mine.id }).catch((error) => toast(error.message));
}

/** Ends the session. The takes that it has shown stay. */
export async function end(...message) {
  const withdrawn = withdraw();
  say(message.length > 0 && el("div.bar", {}, el("p", {}, message), button(".quiet", "Close", clear)));
  if ($("teach").contains(document.activeElement) || document.activeElement === document.body) $("tags").select();
  await withdrawn;
}

const summary = () => `Kept ${counted(session.takes.length, "take")}.`;

function offer(notice, ...buttons) {
  say(notice, el("div.actions", {}, buttons, button("", "Stop", () => end(summary()))));
  if ($("teach").contains(document.activeElement) || document.activeElement === document.body) buttons[0].focus();
}

function advance() {
  const { words, wanted } = session;
  const word = words.find((each) => !each.skipped && takesOf(each).length < wanted);
  if (word) return take(word);
  const taught = words.filter((each) => takesOf(each).length);
  session.untried ??= taught.filter((_, n) => n % Math.ceil(taught.length / MOST_TRIED) === 0);
  return session.untried.length ? trial(session.untried[0]) : end(summary());
}

/** The reply and the loudest level, or nothing if the request failed or was withdrawn. */
async function listen(request, words, skip) {
  const prompt = el("p.prompt.pill", {}, "One moment…");
  const mine = (waiting = { id: crypto.randomUUID(), prompt, words });
  const skipping = () => control("Skip", async () => (await withdraw(), skip(), advance()));
  say(prompt, el("div.meter", { ariaHidden: true }, el("i")), el("div.actions", {}, skipping(), button("", "Stop", () => end(summary()))));
  try {
    const reply = await ask("teach", { id: mine.id, ...request });
    return waiting === mine ? { ...reply, level: mine.level } : null;
  } catch (error) {
    if (waiting === mine) offer(el("p.notice.bad", {}, error.message), control("Try again", advance, ".primary"), skipping());
    return null;
  } finally {
    if (waiting === mine) waiting = null;
  }
}

async function take(word) {
  const { words, wanted, speaker } = session;
  const place = words.length > 1 ? `Word ${words.indexOf(word) + 1} of ${words.length}, take` : "Take";
  const prompt = [`${place} ${takesOf(word).length + 1} of ${wanted}: `, deed(word.tags)];
  const reply = await listen({ tags: word.tags, speaker }, prompt, () => (word.skipped = true));
  if (!reply) return;
  const item = row(word, reply);
  session.takes.push({ word, episode: reply.episodes[0], item });
  session.untried = null;
  $("takes").prepend(item);
  $("takes").children[MOST_SHOWN]?.remove();
  settle(reply.takes.filter((verdict) => verdict.aside).map((verdict) => verdict.episode));
}

function row(word, { episodes: [episode], takes, progress, warnings, level }) {
  const loudness = level && `level ${decibels(level.level_db)}, room ${decibels(level.noise_db)}`;
  const redo = control("Redo", () => redoTake(episode), ".quiet");
  redo.ariaLabel = `Redo episode ${episode}`;
  return el("li", {},
    el("div.bar", {}, el("span.hint", {}, el("b", {}, listed(word.tags)), `, episode ${episode}`, loudness && `: ${loudness}`), redo),
    state.brain && clip(episode, word.tags, takes[0]?.found ?? {}),
    progress.map((line) => el("p.hint", {}, sentence(line))),
    warnings.map((warning) => el("p.notice", {}, sentence(warning))),
  );
}

function drop(take) {
  session.takes = session.takes.filter((other) => other !== take);
  take.item.remove();
}

async function redoTake(episode) {
  await withdraw();
  const doomed = session.takes.find((each) => each.episode === episode);
  await ask("forget", { episode }).catch((error) => toast(error.message));
  doomed.word.skipped = false;
  drop(doomed);
  settle(session.disputed.filter((other) => other !== episode));
}

/** Asks about each take of this session that was set aside, and then goes on. */
function settle(episodes) {
  const [episode, ...rest] = (session.disputed = episodes.filter((n) => session.takes.some((each) => each.episode === n)));
  if (!episode) return advance();
  offer(el("p", {}, `Episode ${episode} disagrees with the other takes.`),
    control("Redo it", () => redoTake(episode), ".primary"),
    control("Keep it unused", () => settle(rest)),
    control("It is right", async () => (await ask("feedback", { episode, verdict: "yes" }), settle(rest))),
  );
}

async function trial({ tags }) {
  const reply = await listen({ tags, trial: true }, ["Now try it: ", deed(tags)], () => session.untried.shift());
  if (!reply) return;
  const { words, utterance } = reply.response;
  const correct = (right) => change("feedback", { utterance, tags: right }, ["Learned as ", listed(right), "."]);
  const why = control("Why?", async () => why.replaceWith(...explained(await ask("why", { utterance }), correct)), ".link");
  const heard = words.length ? listed(words.map((word) => word.tag)) : "no word";
  $("trials").append(el(reply.passed ? "li.notice.good" : "li.notice", {}, reply.passed ? "Right" : "Missed", ": it heard ", heard, ". ", !reply.passed && why));
  session.untried.shift();
  advance();
}

on("reply", ({ id, state: stage }) => {
  if (id !== waiting?.id || stage !== "listening" || waiting.prompt.classList.contains("good")) return;
  fill(waiting.prompt, waiting.words).classList.add("good");
});

on("level", (level) => {
  if (waiting && level.speaking && level.level_db > (waiting.level?.level_db ?? -Infinity)) waiting.level = level;
});

on("brain", async () => {
  const shown = [...(session?.takes ?? [])];
  const stored = await held(shown.map((each) => each.episode));
  for (const each of shown) if (stored && stored[each.episode]?.id !== each.episode) drop(each);
});

on("gone", () => {
  if (isRunning()) end("The agent went away, so the session has ended.");
});

addEventListener("keydown", (event) => event.key === "Escape" && isRunning() && end(summary()));
