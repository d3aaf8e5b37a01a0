// The brain's settings. Each is saved as it is changed.

import { $, ask, button, el, fill, toast } from "./dom.js";
import { guardChanges, knownTags, on, refresh, state } from "./state.js";

const FIRST_REQUIRED = 0.9;
const form = $("settings");
let drawn = "";
let saved = Promise.resolve();

const wholeSlots = () => [...new Set(knownTags().filter((tag) => tag.indexOf("=") > 0).map((tag) => tag.replace(/=.*/, "=")))];
const orAll = (chosen) => (chosen.length ? chosen : null);

/** The settings that are lists: what may be chosen, what is, what to save for a choice, and what none means. */
const LISTS = {
  wake: { none: "None", choices: knownTags, chosen: (s) => (s.wake === null ? [] : [s.wake, ...s.also_wake]), saving: ([wake = null, ...also_wake]) => ({ wake, also_wake }) },
  always: { none: "None", choices: knownTags, chosen: (s) => s.always, saving: (always) => ({ always }) },
  voices: { none: "Anyone", choices: () => state.brain.speakers, chosen: (s) => s.voices ?? [], saving: (names) => ({ voices: orAll(names) }) },
  active: { none: "All", choices: () => [...knownTags(), ...wholeSlots()], chosen: (s) => s.active ?? [], saving: (tags) => ({ active: orAll(tags) }) },
  min_confidence: {
    none: "None",
    choices: knownTags,
    chosen: (s) => Object.keys(s.min_confidence),
    saving: (tags) => ({ min_confidence: Object.fromEntries(tags.map((tag) => [tag, required().get(tag) ?? FIRST_REQUIRED])) }),
    detail: requirement,
  },
};

const required = () => new Map(Object.entries(state.brain.settings.min_confidence));

function requirement(tag) {
  const input = el("input.changes", { type: "number", min: 0, max: 1, step: "any", required: true, value: required().get(tag), ariaLabel: `Confidence required of ${tag}` });
  input.onchange = () => input.reportValidity() && save(() => ({ min_confidence: Object.fromEntries(required().set(tag, input.valueAsNumber)) }));
  return input;
}

/** `changes` is asked for once the earlier ones are saved, so that a quick second change builds on the first. */
function save(changes) {
  saved = saved.then(async () => {
    try {
      await ask("settings", changes());
      toast("Saved.");
    } catch (error) {
      toast(error.message);
    }
    await refresh();
    show(true);
  });
}

function showList(select, { none, choices, chosen, saving, detail }) {
  const now = chosen(state.brain.settings);
  const choose = (tag, wanted) => save(() => saving([...chosen(state.brain.settings).filter((other) => other !== tag), ...(wanted ? [tag] : [])]));
  const without = (tag) => button(".changes", "×", () => choose(tag, false), { ariaLabel: `Remove ${tag}` });
  fill(select.previousElementSibling, now.map((tag) => el("span.chip", {}, el("bdi", {}, tag), detail?.(tag), without(tag))));
  fill(select, el("option", { value: "" }, now.length ? "Add…" : none), choices().filter((tag) => !now.includes(tag)).map((value) => el("option", { value }, value)));
  select.onchange = () => select.value && choose(select.value, true);
}

function show(force) {
  if ($("settings-view").hidden || !state.brain) return;
  const { settings, speakers } = state.brain;
  const source = JSON.stringify([settings, speakers, knownTags()]);
  if (source === drawn && force !== true) return;
  drawn = source;
  for (const control of form.querySelectorAll("[name]")) {
    if (control.name in LISTS) showList(control, LISTS[control.name]);
    else if (control !== document.activeElement || force === true) control[control.type === "checkbox" ? "checked" : "value"] = settings[control.name] ?? "";
  }
  guardChanges();
}

form.onsubmit = (event) => event.preventDefault();
for (const input of form.querySelectorAll("input[name]")) {
  input.onchange = () => {
    const value = input.type === "checkbox" ? input.checked : input.value === "" ? null : input.valueAsNumber;
    if (input.reportValidity()) save(() => ({ [input.name]: value }));
  };
}
on("brain", show);
on("view", show);
