// Building elements, and asking the server. Text only ever becomes text nodes, so a tag cannot be markup.

export const $ = (id) => document.getElementById(id);

export function el(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (classes, label, onclick, more) => el(`button${classes}`, { type: "button", onclick, ...more }, label);
export const nameOf = (tag) => (tag === "-" ? "none of my words" : tag);
/** Isolated, so that a right-to-left tag does not reorder what stands around it. */
export const tagged = (tag) => el("bdi", {}, nameOf(tag));
export const listed = (tags) => tags.map((tag, n) => [n ? ", " : "", tagged(tag)]);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const decibels = (value) => `${Math.round(value)}\u00a0dB`.replace("-", "−");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const facts = (list, pairs) => fill(list, pairs.filter(Boolean).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
export const unpack = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** GET without a body, POST with one. Throws an Error whose message is meant for the user. */
export async function ask(path, body, signal) {
  const sent = body === undefined ? {} : { method: "POST", body: body instanceof FormData ? body : JSON.stringify(body) };
  const response = await fetch(path, { ...sent, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("Acorns is not answering.");
  });
  const answer = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (!response.ok) throw new Error(sentence(answer.error));
  return answer;
}

/** The tags that typed text stands for: words with spaces between them are one phrase, and commas part tags. */
export const tagsOf = (text) => ask("meaning", text);
export const formOf = (files) => files.reduce((form, file) => (form.append("file", file), form), new FormData());
export const socketTo = (path) => new WebSocket(new URL(path, location.href.replace(/^http/, "ws").split("#")[0]));

let fading;

export function toast(message, action) {
  const box = $("toast");
  const fade = () => (box.matches(":hover, :focus-within") ? (fading = setTimeout(fade, 2000)) : fill(box));
  fill(box, message && el("span", {}, message), action);
  clearTimeout(fading);
  fading = setTimeout(fade, 8000);
}

// By the second click of a double click, another button may have moved under the pointer.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button.changes, button.danger, #undo, #toast button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

/** A handler that shows its failure, and that a second click cannot start again meanwhile. */
export function attempt(work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message);
    } finally {
      busy = false;
    }
  };
}

/** A one-line form that takes the place of some buttons until it is sent or left with Escape. */
export function inlineForm(place, { label, value = "", verb }, submit) {
  const opener = document.activeElement;
  const input = el("input", { value, dir: "auto", required: true, ariaLabel: label, placeholder: label, spellcheck: false });
  const leave = () => (form.replaceWith(place), opener.focus());
  const form = el("form.field", {}, input, el("button.primary", {}, verb), button("", "Cancel", leave));
  form.onsubmit = attempt(async () => (await submit(input.value), form.isConnected && leave()));
  form.addEventListener("keydown", (event) => event.key === "Escape" && (event.stopPropagation(), leave()));
  input.setAttribute("list", "known");
  input.autocapitalize = "none";
  place.replaceWith(form);
  input.focus();
  input.select();
}
