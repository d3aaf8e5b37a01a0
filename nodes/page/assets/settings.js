// The brain's settings. Each is saved as it is changed.

import { $, ask, el, fill, toast } from "./dom.js";
import { knownTags, on, refresh, state } from "./state.js";

const form = $("settings");

function show(force) {
  if ($("settings-view").hidden || !state.brain) return;
  const settings = state.brain.settings;
  for (const control of form.elements) {
    if (control === document.activeElement && force !== true) continue;
    if (control.name === "wake") fill(control, el("option", { value: "" }, "None"), knownTags().map((value) => el("option", { value }, value)));
    control[control.type === "checkbox" ? "checked" : "value"] = settings[control.name] ?? "";
  }
}

form.onsubmit = (event) => event.preventDefault();
form.onchange = async ({ target }) => {
  if (!target.reportValidity()) return;
  const value = { checkbox: target.checked, number: target.valueAsNumber }[target.type] ?? (target.value || null);
  try {
    await ask("settings", { [target.name]: value });
    await refresh();
    toast("Saved.");
  } catch (error) {
    toast(error.message);
    show(true);
  }
};
on("brain", show);
on("view", show);
