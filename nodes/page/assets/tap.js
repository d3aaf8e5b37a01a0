// An audio worklet that hands on the microphone's samples in blocks.

const BLOCK_SECONDS = 0.08;

registerProcessor("tap", class extends AudioWorkletProcessor {
  samples = [];

  process([[channel = []]]) {
    this.samples.push(...channel);
    if (this.samples.length >= BLOCK_SECONDS * sampleRate) this.port.postMessage(Float32Array.from(this.samples.splice(0)));
    return true;
  }
});
