// Who is speaking: at this browser's microphone, or else in the latest answer to any client.

import { request } from "./api.js";
import { $, act, changed, drawFace, onPress, percent, setText, showNotice, verdict } from "./dom.js";
import { streamMicrophone } from "./microphone.js";

const LEVEL_RANGE_DB = 60;

const complain = (text) => showNotice($("#now-notice"), text);
let stream = null;
let shownAnswer = null;

function show(name, headline, detail) {
  drawFace($("#face"), name);
  setText($("#speaker"), headline);
  setText($("#certainty"), detail);
}

function showResult(result, when) {
  const sure = result.speaker ? `${percent(result.confidence)} sure · ` : "";
  show(result.speaker, verdict(result), sure + when);
}

export function showLatest(answer) {
  if ((answer?.id ?? null) === shownAnswer || $("#now").classList.contains("speaking")) return;
  shownAnswer = answer?.id ?? null;
  if (answer) showResult(answer, `last heard at ${new Date(answer.time).toLocaleTimeString()}`);
  else show(null, "Nobody yet", stream ? "Say something." : "Press Listen and say something.");
}

function onMessage(event) {
  $("#now").classList.toggle("speaking", event.event !== "ended");
  if (event.event === "began") show(null, "…", "Someone is speaking");
  else showResult(event, event.event === "guess" ? "speaking now" : "just now");
  if (event.event === "ended") changed();
}

function onChunk(chunk) {
  const power = chunk.reduce((sum, sample) => sum + sample * sample, 1) / chunk.length / 32768 ** 2;
  $("#level").value = 1 + (10 * Math.log10(power)) / LEVEL_RANGE_DB;
}

function onStop(fault) {
  stream = null;
  if ($("#now").classList.contains("speaking")) shownAnswer = undefined; // so that the last guess gives way
  $("#now").classList.remove("speaking");
  $("#listen").textContent = "Listen";
  $("#level").hidden = true;
  complain(fault);
}

async function toggle() {
  if (stream) return stream.stop();
  complain("");
  stream = await streamMicrophone("listen", { onChunk, onMessage, onStop });
  $("#listen").textContent = "Stop";
  $("#level").hidden = false;
  show(null, "Listening", "Say something.");
}

async function identifyFile() {
  const [file] = $("#probe").files;
  $("#probe").value = "";
  complain("");
  if (file) showResult(await request("POST", "identify?top=1", file), file.name);
}

onPress($("#listen"), toggle, complain);
$("#try-file").addEventListener("click", () => $("#try-file").ariaDisabled || $("#probe").click());
$("#probe").addEventListener("change", () => act($("#try-file"), identifyFile, complain));
