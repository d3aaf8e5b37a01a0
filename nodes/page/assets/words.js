// The vocabulary: how well each word is known, its examples, and changes to it.

import { clip } from "./clip.js";
import { $, ask, attempt, button, counted, el, facts, fill, inlineForm, listed, nameOf, sentence, tagged, tagsOf } from "./dom.js";
import { eraseButton, insistButton } from "./findings.js";
import { change, emit, guardChanges, on, state, undoing } from "./state.js";

const MOST_LISTED = 200;
const KINDS = { teach: "Taught by voice", correct: "A correction", lesson: "From a file", scene: "From a scene", overheard: "Overheard" };
let chosen = null;
let drawn = ""; // what the chosen word's card was built from
const standingList = el("dl");

const markOf = (tag) => (Object.hasOwn(state.brain.exam?.marks ?? {}, tag) ? state.brain.exam.marks[tag] : null);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_=-]+/g, " ").toLowerCase();

function standing({ tag, examples }) {
  const mark = markOf(tag);
  if (tag === "-") return null;
  if (!mark?.tested) return el("span.pill", {}, examples < 2 ? "Needs another" : "Not tested");
  const falsely = Object.values(mark.heard_in).reduce((a, b) => a + b, 0);
  const share = mark.found / (mark.tested + falsely);
  const [tone, verdict] = share >= 0.85 ? ["good", "Known"] : share >= 0.5 ? ["warn", "Shaky"] : ["bad", "Weak"];
  return el(`span.pill.${tone}`, {}, `${verdict} · ${mark.found}/${mark.tested}`);
}

function showList() {
  const { brain } = state;
  const wanted = folded($("search").value.trim());
  const found = brain?.words.filter(({ tag }) => folded(nameOf(tag)).includes(wanted)) ?? [];
  const focused = $("words").contains(document.activeElement) && document.activeElement.value;
  const entry = (word) => {
    const label = el("span", {}, tagged(word.tag), el("small", {}, counted(word.examples, "example")));
    const choose = () => ((chosen = word.tag), show(), innerWidth <= 900 && $("word").focus());
    return el("li", {}, button("", [label, standing(word)], choose, { value: word.tag, ariaCurrent: word.tag === chosen }));
  };
  fill($("words"), found.slice(0, MOST_LISTED).map(entry));
  [...$("words").querySelectorAll("button")].find((control) => control.value === focused)?.focus();
  $("search").hidden = !wanted && found.length < 10;
  let note = found.length > MOST_LISTED ? `And ${found.length - MOST_LISTED} more: search to find them.` : "";
  if (!found.length) note = !brain ? state.brainProblem || "Waiting for the agent." : wanted ? "No word matches." : "No words yet. Teach one under Live.";
  $("words-note").textContent = note;
  Object.assign($("undo"), { hidden: !brain?.undo, textContent: `Undo ${brain?.undo}`, onclick: undoing(brain?.undo_id) });
}

function tally(counts) {
  return Object.entries(counts ?? {}).sort((a, b) => b[1] - a[1]).map(([tag, count], n) => [n ? ", " : "", tag === "-" ? "other speech" : tagged(tag), ` (${count})`]);
}

function showStanding(word) {
  const mark = markOf(word.tag);
  const [heardAs, heardIn] = [tally(mark?.heard_as), tally(mark?.heard_in)];
  const untested = word.examples < 2 ? "It takes two examples: one to learn from, and one to test." : "Not yet.";
  facts(standingList, word.tag === "-" ? [] : [
    ["Tested", mark?.tested ? `Found in ${mark.found} of ${counted(mark.tested, "example")} that it had not learned from.` : untested],
    heardAs.length && ["Mistaken for", heardAs],
    heardIn.length && ["Heard instead of", heardIn],
    word.alike.length && ["Sounds like", listed(word.alike)],
    mark?.tested && !heardAs.length && !heardIn.length && !word.alike.length && ["Confused with", "No other word."],
  ]);
  for (const note of $("word").querySelectorAll("[data-missed]")) note.hidden = !mark?.missed.includes(Number(note.dataset.missed));
}

function example(entry, tag) {
  const [episode, tags] = [entry.id, Object.keys(entry.tags)];
  const retag = (right) => change("feedback", { episode, tags: right }, ["It now means ", listed(right), "."]);
  const others = tags.filter((other) => other !== tag);
  const about = [`${episode}. ${KINDS[entry.kind]}`, entry.speaker && [", by ", el("bdi", {}, entry.speaker)], others.length > 0 && [", with ", listed(others)], entry.wrong.length > 0 && ["; not ", listed(entry.wrong)]];
  const form = { label: "The right tags", value: tags.join(", "), verb: "Save" };
  const actions = el("div.bar", {}, el("span.hint", {}, about),
    button(".quiet.changes", "Retag", () => inlineForm(actions, form, async (text) => retag(await tagsOf(text)))),
    eraseButton(episode),
  );
  const missed = el("p.notice", { hidden: true }, "Missed in the test.");
  missed.dataset.missed = episode;
  const doubt = entry.believed && el("p.notice", {}, "It believes that this is ", listed(entry.believed.length ? entry.believed : ["-"]), ". ",
    tags.length > 0 && button(".quiet.changes", "No, the tags are right", attempt(() => retag(tags))));
  const fault = entry.fault && el("p.notice", {}, sentence(entry.fault), " ", insistButton(episode));
  return el("li", {}, clip(episode, tag === "-" ? [] : [tag]), doubt, fault, missed, actions);
}

function showWord(word) {
  const { tag } = word;
  const list = el("ul.examples");
  const load = async () => {
    const entries = await ask(`examples?${new URLSearchParams({ tag, skip: list.children.length })}`);
    list.append(...entries.map((entry) => example(entry, tag)));
    more.hidden = list.children.length >= word.examples;
    if (list.isConnected) show();
  };
  const more = button("", "Show more", attempt(load), { hidden: true });
  const rename = async (text) => {
    const [name, another] = await tagsOf(text);
    if (another) throw new Error("A word has one name.");
    const verb = state.brain.words.some((other) => other.tag === name) ? "Merged with " : "Renamed to ";
    await change("rename", { old: tag, new: name }, [verb, tagged(name), "."]);
    chosen = name;
    show();
  };
  const head = el("div.bar", {}, el("h2", {}, tagged(tag)),
    button(".changes", "Add examples", () => emit("teach", [tag])),
    tag !== "-" && button(".changes", "Rename", () => inlineForm(head, { label: "The new name", value: tag, verb: "Save" }, rename)),
    tag !== "-" && button(".changes.danger", "Delete word", attempt(() => change("forget", { tag }, ["Deleted ", tagged(tag), "."]))),
  );
  const hint = tag === "-" ? "Sounds to ignore, false alarms and overheard speech." : "The box is the stretch that it takes for the word. Press it to hear just that.";
  const hadFocus = $("word").contains(document.activeElement);
  fill($("word"), head, standingList, el("div.foot", {}, el("h3", {}, counted(word.examples, "example")), el("p.hint", {}, hint)), list, more);
  if (hadFocus) $("word").focus();
  attempt(load)();
}

function show() {
  if ($("words-view").hidden) return;
  const words = state.brain?.words ?? [];
  const word = words.find(({ tag }) => tag === chosen) ?? words.find(({ tag }) => tag !== "-") ?? words[0];
  chosen = word?.tag;
  showList();
  $("word").hidden = !word;
  const source = JSON.stringify([word?.tag, word?.version, state.status.brain]);
  if (word && source !== drawn) showWord(word);
  drawn = source;
  if (word) showStanding(word);
  guardChanges();
}

on("brain", show);
on("view", show);
$("search").oninput = showList;
