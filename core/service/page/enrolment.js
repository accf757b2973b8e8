// Adding a voice, from the microphone or from files.

import { request, speakerPath } from "./api.js";
import { $, act, onPress, setText, showNotice } from "./dom.js";
import { streamMicrophone, toWav } from "./microphone.js";

const LONGEST_SECONDS = 120;
const SILENT_SECONDS = 5;
const FORCE = "?force=true";

const tell = (text, options) => showNotice($("#enrol-notice"), text, options);
let take = null;
// Kept until the service confirms them, so that nobody has to read the text twice.
let unsaved = [];

export function addSpeechFor(name) {
  $("#name").value = name;
  $("#record").focus();
}

async function save({ force = false } = {}) {
  if (!$("#enrol-form").reportValidity()) return;
  const path = `${speakerPath($("#name").value)}?force=${force}`;
  const [notes, refused] = [[], []];
  let enrolment = null;
  $("#unsaved").hidden = true;
  tell("Saving…", { good: true });
  for (const recording of unsaved) {
    try {
      enrolment = await request("POST", path, recording);
      notes.push(...enrolment.warnings);
    } catch (error) {
      refused.push(recording);
      notes.push(`${recording.name ?? "The recording"} was not saved: ${error.message}`);
    }
  }
  unsaved = refused;
  $("#unsaved").hidden = !refused.length;
  $("#insist").hidden = !notes.some((note) => note.includes(FORCE)); // only where the service offers it
  if (enrolment) {
    const advice = enrolment.enough ? "Press Listen to try it." : "More speech would help.";
    notes.unshift(`${enrolment.name} is enrolled, with ${Math.round(enrolment.total_seconds)} s of speech. ${advice}`);
  }
  tell(notes.join("\n").replaceAll(FORCE, `“${$("#insist").textContent}”`), { good: Boolean(enrolment) && notes.length === 1 });
  if (refused.length || !enrolment?.enough) return;
  $("#name").value = "";
  $("#listen").focus();
}

function showTake() {
  $("#reading").hidden = $("#discard").hidden = !take;
  $("#choose").hidden = Boolean(take);
  $("#unsaved").hidden = Boolean(take) || !unsaved.length;
  $("#record").textContent = take ? "Save" : "Record";
}

function showReading({ seconds, wanted_seconds, enough }) {
  const silent = !seconds && take.seconds > SILENT_SECONDS;
  $("#meter").value = seconds / wanted_seconds;
  setText($("#heard"), `${Math.floor(seconds)} s of speech`);
  setText($("#advice"), enough ? "That is enough: press Save." : silent ? "No speech yet: move closer." : "Keep going…");
}

async function record() {
  tell("");
  const mine = { chunks: [], seconds: 0 };
  mine.stream = await streamMicrophone("meter", {
    onChunk(chunk) {
      mine.chunks.push(chunk);
      mine.seconds += chunk.length / mine.stream.sampleRate;
      if (mine.seconds > LONGEST_SECONDS) mine.stream.stop();
    },
    onMessage: (reading) => take === mine && showReading(reading),
    onStop: (fault) => take === mine && tell(`${fault ?? "The recording has stopped."} Save it or discard it.`),
  });
  take = mine;
  showTake();
  showReading({ seconds: 0, wanted_seconds: 1, enough: false });
  $("#enrol-form").scrollIntoView({ block: "nearest" });
}

function endTake() {
  const { stream, chunks } = take;
  take = null;
  stream.stop();
  showTake();
  tell("");
  return toWav(chunks, stream.sampleRate);
}

function saveNew(recordings) {
  unsaved = recordings;
  return save();
}

$("#enrol-form").addEventListener("submit", (event) => {
  event.preventDefault();
  act($("#record"), () => (take ? saveNew([endTake()]) : record()), tell);
});
$("#discard").addEventListener("click", () => {
  endTake();
  $("#record").focus();
});
$("#choose").addEventListener("click", () => {
  // Files that were chosen while others are being saved would be dropped.
  if (!$("#record").ariaDisabled && $("#enrol-form").reportValidity()) $("#files").click();
});
$("#files").addEventListener("change", () => {
  const files = [...$("#files").files];
  $("#files").value = "";
  act($("#record"), () => saveNew(files), tell);
});
onPress($("#retry"), save, tell);
onPress($("#insist"), () => save({ force: true }), tell);
