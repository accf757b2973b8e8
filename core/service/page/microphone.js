// The microphone, streamed to one of the service's WebSockets.

import { openSocket } from "./api.js";
import { isPlaying } from "./player.js";

// What a browser does to clean up a call also changes the voice.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

const INSECURE = `Browsers allow the microphone only on localhost or over HTTPS, and this page came over plain HTTP \
from another machine. You can:
• record with this device's voice recorder, and use the file here;
• open the page on the machine that runs earmark, as http://localhost:${location.port || 80};
• start earmark serve with --certificate and --key.`;

const REMEDIES = {
  NotAllowedError:
    "The browser was not allowed to use the microphone. Allow it in this site's settings, at the left of the " +
    "address bar, and in the system's privacy settings. Then try again, or use a file.",
  NotFoundError: "No microphone was found. Plug one in and try again, or use a file.",
  NotReadableError: "The microphone is busy. Close the program that has it and try again, or use a file.",
};

let current = null;

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error(INSECURE);
  return navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch((error) => {
    throw new Error(REMEDIES[error.name] ?? `The microphone cannot be opened (${error.message}). Use a file.`);
  });
}

function connect(path, onMessage, onClose) {
  const socket = openSocket(path);
  let fault = "The connection to the service was lost.";
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.error) fault = message.error;
    else onMessage(message);
  };
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error(fault));
    socket.onopen = () => {
      socket.onclose = () => onClose(fault);
      resolve(socket);
    };
  });
}

/**
 * Streams until `stop` is called or another stream begins. `onChunk` gets each Int16Array, `onMessage` each reply,
 * and `onStop` is called once, with a message if something went wrong.
 */
export async function streamMicrophone(path, { onChunk, onMessage, onStop }) {
  current?.stop();
  const microphone = await openMicrophone();
  const context = new AudioContext();
  let socket;

  function release() {
    for (const track of microphone.getTracks()) track.stop();
    context.close();
  }

  function stop(fault) {
    if (current !== stream) return;
    current = null;
    release();
    if (socket.readyState === WebSocket.OPEN) socket.send("end");
    onStop(fault);
  }

  const stream = { sampleRate: context.sampleRate, stop: () => stop() };
  try {
    await context.audioWorklet.addModule("page/capture.js");
    socket = await connect(`${path}?sample_rate=${Math.round(context.sampleRate)}`, onMessage, stop);
  } catch (error) {
    release();
    throw error;
  }
  current?.stop();
  current = stream;
  const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
  capture.port.onmessage = ({ data: chunk }) => {
    if (current !== stream) return;
    if (isPlaying()) chunk.fill(0); // a replayed clip is not someone speaking
    socket.send(chunk);
    onChunk(chunk);
  };
  context.createMediaStreamSource(microphone).connect(capture).connect(context.destination);
  microphone.getTracks()[0].onended = () => stop("The microphone was disconnected.");
  return stream;
}

/** A WAV file of mono 16-bit chunks. */
export function toWav(chunks, sampleRate) {
  const size = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [u16, u32] = [Uint16Array, Uint32Array].map((type) => (...values) => new type(values));
  const format = [u32(16), u16(1, 1), u32(sampleRate, 2 * sampleRate), u16(2, 16)];
  return new Blob(["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size), ...chunks]);
}
