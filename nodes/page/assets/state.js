// What the views share: the news from the bus, the agent's status, and the brain's words.

import { $, ask, attempt, button, el, fill, sentence, socketTo, toast } from "./dom.js";

export const state = { online: false, status: { nodes: [] }, brain: null, brainProblem: "", microphone: null };
const listeners = new Map();

export const on = (type, listener) => listeners.set(type, [...(listeners.get(type) ?? []), listener]);
export const emit = (type, news) => listeners.get(type)?.forEach((listener) => listener(news));
export const canChange = () => state.online && state.status.nodes.length > 0 && !state.status.replay;
export const knownTags = () => state.brain?.words.map((word) => word.tag).filter((tag) => tag !== "-") ?? [];

/** Disables what would change the brain, while that cannot be done. */
export function guardChanges() {
  for (const control of document.querySelectorAll(".changes")) control.disabled = !canChange();
}

let loading = Promise.resolve();
let queued = false;

/** However often it is called, one request runs and at most one waits. */
export function refresh() {
  if (!queued) loading = loading.then(load);
  queued = true;
  return loading;
}

async function load() {
  queued = false;
  try {
    const brain = await ask("words");
    if (JSON.stringify(brain) === JSON.stringify(state.brain)) return;
    const before = knownTags().join(" ");
    state.brain = brain;
    if (knownTags().join(" ") !== before) fill($("known"), knownTags().map((value) => el("option", { value })));
  } catch (error) {
    if (state.online) Object.assign(state, { brain: null, brainProblem: error.message });
  }
  emit("brain");
  guardChanges();
}

/** What the brain holds of these episodes, by their ids; nothing if that cannot be told. */
export const held = async (episodes) => episodes.length > 0 && state.brain && ask("held", episodes).catch(() => null);

/** A handler that takes back this one change, or says why it cannot. */
export const undoing = (id) => attempt(async () => {
  await ask("undo", { id }).finally(refresh);
  toast("Undone.");
  emit("undone", id);
});

/** Makes a change, and offers to take it back. */
export async function change(action, body, message) {
  const reply = await ask(action, body);
  await refresh();
  const undoable = reply.undo && (action !== "feedback" || body.episode || reply.added);
  toast([message, reply.warnings.map((warning) => ` ${sentence(warning)}`)], undoable && button("", "Undo", undoing(reply.undo_id)));
  return reply;
}

export function connect() {
  const socket = socketTo("live");
  socket.onopen = () => (state.online = true);
  socket.onmessage = ({ data }) => JSON.parse(data).forEach((news) => emit(news.type, news));
  socket.onclose = () => {
    state.online = false;
    emit("status", { nodes: [], replay: state.status.replay });
    setTimeout(connect, 2000);
  };
}

on("status", (status) => {
  const dialogue = ({ nodes }) => nodes.find((node) => node.name === "dialogue")?.pid;
  const [moved, before] = [status.brain !== state.status.brain, dialogue(state.status)];
  state.status = status;
  if (before && before !== dialogue(status)) emit("gone"); // and with it, all that it had in memory
  if (status.brain && (moved || !state.brain)) refresh();
  if (moved && !status.brain && !status.replay) {
    Object.assign(state, { brain: null, brainProblem: "" });
    emit("brain");
  }
});
on("lesson", () => state.status.brain && refresh());
on("slept", refresh);
on("reply", (reply) => reply.changed && refresh());
