// The groups that `acorns discover` found: listen to each, untick the strangers, and name it.

import { $, ask, attempt, button, clock, counted, el, fill, listed, tagsOf, toast } from "./dom.js";

const player = new Audio();
let turn = 0;

/** Plays these sayings one after another, until something else is played. */
async function play(group, buttons, clips) {
  const mine = ++turn;
  for (const clip of clips) {
    document.querySelector(".playing")?.classList.remove("playing");
    buttons[clip].classList.add("playing");
    player.src = `clips/${group.number}/${clip}`;
    const ended = new Promise((resolve) => (player.onended = resolve));
    const began = await player.play().then(() => true, () => false);
    if (began) await ended.then(() => new Promise((resolve) => setTimeout(resolve, 250)));
    if (mine !== turn) return;
    buttons[clip].classList.remove("playing");
    if (!began) return toast("Acorns is not answering.");
  }
}

function card(group) {
  const ticks = group.places.map((_, n) => el("input", { type: "checkbox", checked: !group.left_out.includes(n), ariaLabel: `Teach saying ${n + 1}` }));
  const ticked = () => ticks.flatMap((tick, n) => (tick.checked ? [n] : []));
  const buttons = group.places.map(({ audio, start }, n) =>
    button(".quiet", [`▸ ${clock(start)} `, el("bdi", {}, audio.split(/[\\/]/).pop())], () => play(group, buttons, [n]), {
      title: `${audio} at ${start.toFixed(2)} s`,
    }),
  );
  const known = el("span.chip.good");
  const show = (tags) => (fill(known, "Learned as\u00a0", listed(tags)).hidden = !tags.length);
  const label = `What group ${group.number} means`;
  const input = el("input", { dir: "auto", required: true, ariaLabel: label, placeholder: "What it means", spellcheck: false });
  input.autocapitalize = "none";
  const submit = el("button.primary", {}, "Teach");
  const form = el("form.field", {}, input, submit);
  const busy = (learning) => {
    fill(submit, learning ? "Learning…" : "Teach");
    for (const tick of ticks) tick.disabled = learning;
  };
  form.onsubmit = attempt(async () => {
    const naming = { group: group.number, tags: await tagsOf(input.value), clips: ticked() };
    busy(true);
    const { tags, episodes } = await ask("name", naming).finally(() => busy(false));
    show(tags);
    toast(["Learned ", listed(tags), ` from ${counted(episodes, "saying")}.`]);
  });
  input.value = group.tags.join(", ");
  // Once it is named, the ticks say what the brain holds.
  for (const tick of ticks) tick.onchange = () => known.hidden || form.requestSubmit();
  show(group.tags);
  const title = el("h2", {}, `Group ${group.number} `, el("small", {}, `said ${group.count} times`));
  return el(
    "li.card",
    {},
    el("div.bar", {}, title, button("", "Play all", () => play(group, buttons, ticked()))),
    el("ul.sayings", {}, buttons.map((each, n) => el("li", {}, ticks[n], each))),
    el("div.naming", {}, known, form),
  );
}

attempt(async () => {
  const { groups, total } = await ask("groups");
  const which = groups.length < total ? `The ${groups.length} largest of ${total} groups` : counted(total, "group");
  fill($("summary"), `${which}. Listen, untick any saying that does not belong, and give the rest a tag.`);
  fill($("groups"), groups.map(card));
})();
