// Lends the browser's microphone to the agent, in place of its own.

import { $, attempt, sentence, socketTo, toast } from "./dom.js";
import { emit, on, state } from "./state.js";

// The agent's ears expect sound as it is: these would change a word from one saying to the next.
const UNTOUCHED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const MOST_WAITING_BYTES = 2 ** 19; // a few seconds
const REFUSALS = {
  NotAllowedError: "The browser may not use the microphone. Allow that for this page, and try again.",
  NotFoundError: "This browser has no microphone.",
};
let release = null;

function show(label, microphone = null) {
  Object.assign($("lend"), { textContent: label, ariaPressed: Boolean(release) });
  state.microphone = microphone;
  emit("microphone");
}

function stop(reason) {
  if (!release) return;
  release();
  release = null;
  show("Use this microphone");
  if (reason) toast(reason);
}

async function lend() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: UNTOUCHED }).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? `The microphone cannot be opened: ${error.message}`);
  });
  const [track] = stream.getAudioTracks();
  const context = new AudioContext(); // at the device's own rate, which is the only one that Firefox takes
  let socket;
  release = () => {
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
    track.stop();
    context.close();
  };
  show("Opening…");
  await context.audioWorklet.addModule("tap.js");
  if (!release) return;
  const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
  context.createMediaStreamSource(stream).connect(tap).connect(context.destination); // the tap itself is silent
  socket = socketTo(`microphone?rate=${Math.round(context.sampleRate)}`);
  socket.onmessage = ({ data }) => (data === "ready" ? show("Stop this microphone", track.label || "unnamed") : stop(sentence(data)));
  socket.onclose = () => stop("The link for this microphone was lost.");
  track.onended = () => stop("This browser's microphone has gone.");
  tap.port.onmessage = ({ data }) => {
    if (socket.bufferedAmount > MOST_WAITING_BYTES) stop("The link is too slow for this microphone.");
    else if (socket.readyState === WebSocket.OPEN) socket.send(data);
  };
}

$("lend").onclick = attempt(() => (release ? stop() : lend().catch((error) => (stop(), toast(error.message)))));
on("gone", () => stop());
