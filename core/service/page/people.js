// The people in the gallery, and their recordings.

import { request, speakerPath } from "./api.js";
import { $, assignColours, drawFace, element, fromTemplate, onPress, setText, syncList, toast } from "./dom.js";
import { addSpeechFor } from "./enrolment.js";
import { playOnPress } from "./player.js";

let names = [];

function createRecording(name, { id, seconds, added, source, kind }) {
  const item = fromTemplate("recording");
  const path = `${speakerPath(name)}/recordings/${id}`;
  const facts = [`${seconds.toFixed(1)} s`, added && new Date(added).toLocaleDateString(), kind === "enrolment" ? source : kind];
  $(".facts", item).textContent = facts.filter(Boolean).join(" · ");
  playOnPress($(".play", item), `${path}/audio`);
  onPress($(".remove", item), async () => {
    if (!confirm(`Erase this recording of ${name}?`)) return;
    await request("DELETE", path);
    $("summary", item.closest("details")).focus();
  });
  return item;
}

async function showRecordings(item, name) {
  const recordings = await request("GET", `${speakerPath(name)}/recordings`).catch((error) => toast(error.message));
  if (recordings) syncList($(".recordings", item), recordings, (each) => each.id, (each) => createRecording(name, each));
}

async function rename(name) {
  const wanted = prompt(`A new name for ${name}:`, name)?.trim();
  if (!wanted || wanted === name) return;
  const other = names.find((each) => each !== name && each.toLowerCase() === wanted.toLowerCase());
  if (!other) await request("PATCH", speakerPath(name), { name: wanted });
  else if (confirm(`${other} is already enrolled. Are they one person? Their recordings will be joined.`)) {
    await request("POST", `${speakerPath(name)}/merge`, { into: other });
  }
  $("#people-title").focus();
}

function create({ name }) {
  const item = fromTemplate("person");
  $(".name", item).textContent = name;
  $("details", item).addEventListener("toggle", ({ target }) => target.open && showRecordings(item, name));
  onPress($(".more", item), () => addSpeechFor(name));
  onPress($(".rename", item), () => rename(name));
  onPress($(".remove", item), async () => {
    if (!confirm(`Erase ${name} and all their recordings? This cannot be undone.`)) return;
    await request("DELETE", speakerPath(name));
    $("#people-title").focus();
  });
  return item;
}

function update(item, { name, seconds, recordings, learnt, ignored }) {
  const count = `${recordings} recording${recordings === 1 ? "" : "s"}${learnt ? `, and ${learnt} learnt` : ""}`;
  const facts = `${ignored ? "Ignored · " : ""}${seconds.toFixed(1)} s of speech in ${count}`;
  if ($("details", item).open && $(".facts", item).textContent !== facts) showRecordings(item, name);
  setText($(".facts", item), facts);
  drawFace($(".face", item), name);
}

export function showPeople(people) {
  names = people.map((person) => person.name);
  assignColours(names);
  syncList($("#people"), people, (person) => person.name, create, update);
  syncList($("#names"), names, (name) => name, (name) => element("option", { value: name }));
  $("#nobody").hidden = people.length > 0;
}
