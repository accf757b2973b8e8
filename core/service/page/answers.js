// Recent answers: play one, ask why, and say who it really was.

import { request } from "./api.js";
import { $, drawFace, element, fromTemplate, onPress, percent, setText, syncList, toast, verdict } from "./dom.js";
import { explanation } from "./explanation.js";
import { playOnPress } from "./player.js";

const MOST_CHIPS = 8;
const SOURCES = { upload: "upload", stream: "live", wyoming: "voice assistant" };

let shown = 4;

async function correct(id, name) {
  const answer = await request("PUT", `answers/${id}/speaker`, { name });
  toast([`Saved as ${answer.corrected_to}'s voice.`, ...answer.warnings].join(" "));
}

function create({ id }) {
  const item = fromTemplate("answer");
  playOnPress($(".play", item), `answers/${id}/audio`);
  onPress($(".why", item), async () => {
    const reasons = $(".reasons", item);
    if (!reasons.children.length) reasons.append(...explanation(await request("GET", `answers/${id}`)));
    reasons.hidden = !reasons.hidden;
    $(".why", item).ariaExpanded = String(!reasons.hidden);
  });
  onPress($(".other", item), async () => {
    const name = prompt("Who was it?");
    if (name?.trim()) await correct(id, name);
  });
  onPress($(".undo", item), async () => {
    await request("DELETE", `answers/${id}/speaker`);
    $(".other", item).focus();
    toast("The correction is taken back.");
  });
  return item;
}

function createChip(id, name) {
  const chip = element("button", { className: "chip" }, name);
  onPress(chip, () => correct(id, name));
  return chip;
}

function update(item, answer, names) {
  const { corrected_to: corrected, speaker, confidence, candidates } = answer;
  const said = corrected ? `corrected; earmark said “${verdict(answer)}”` : speaker && `${percent(confidence)} sure`;
  const facts = [said, new Date(answer.time).toLocaleTimeString(), SOURCES[answer.source]];
  drawFace($(".face", item), corrected ?? speaker);
  setText($(".name", item), corrected ?? verdict(answer));
  setText($(".facts", item), facts.filter(Boolean).join(" · "));
  $(".undo", item).hidden = !corrected;
  syncList(
    $(".chips", item),
    names.length <= MOST_CHIPS ? names : candidates.map((candidate) => candidate.name),
    (name) => name,
    (name) => createChip(answer.id, name),
    (chip, name) => (chip.ariaPressed = String(name === corrected)),
  );
}

export function showAnswers(answers, names) {
  // New answers do not push away the one that is being looked at.
  const inUse = $("#answers > li:focus-within")?.key;
  const visible = answers.filter((answer, index) => index < shown || answer.id === inUse);
  syncList($("#answers"), visible, (answer) => answer.id, create, (item, answer) => update(item, answer, names));
  $("#older").hidden = answers.length <= shown;
  $("#forget").hidden = !answers.length;
}

onPress($("#older"), () => (shown += 10));
onPress($("#forget"), async () => {
  await request("DELETE", "answers");
  $("#recent-title").focus();
});
