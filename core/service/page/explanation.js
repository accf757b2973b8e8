// Why an answer was given: first in a household's words, then what `identify --explain` shows.

import { element, percent } from "./dom.js";

const paragraph = (text) => element("p", {}, text);
const section = (title, rows) => (rows.length ? [element("h3", {}, title), ...rows] : []);

function bar(label, share, figure = percent(share)) {
  const gauge = element("progress", { value: share, ariaHidden: "true" });
  return element("div", { className: "bar" }, element("span", {}, label), gauge, element("span", {}, figure));
}

function decision({ speaker, reason, confidence, candidates: [best], threshold }) {
  if (!best) return "Nobody was enrolled at the time.";
  const needed = `A name needs more than ${percent(threshold)}.`;
  if (speaker) return `The voice matched ${speaker} at ${percent(confidence)}. ${needed}`;
  if (reason === "unknown voice") return `The nearest was ${best.name}, at ${percent(confidence)}. ${needed}`;
  return `The voice matched ${best.name}, who is set to be ignored.`;
}

export function explanation(answer) {
  const { candidates, conditions, gate, votes, rules = [] } = answer;
  if (!candidates.length) return [paragraph(decision(answer))];
  const noise = conditions.noise ? ` (rules: ${conditions.noise})` : "";
  const groups = Object.entries(gate).map(([group, probability]) => bar(group, probability));
  const members = Object.entries(votes).map(([member, { best, weight }]) =>
    bar(`${member}: ${best ?? "not asked"}`, weight, weight.toFixed(2)),
  );
  const fired = rules.map(({ snr_db, seconds, strength, weights }) => {
    const condition = `If SNR is ${snr_db} and length is ${seconds}`;
    const consequents = Object.entries(weights).map(([output, term]) => `${output} is ${term}`);
    return paragraph(`${strength.toFixed(2)} · ${condition}, then ${consequents.join(", ")}.`);
  });
  return [
    paragraph(decision(answer)),
    paragraph(`It heard ${conditions.seconds.toFixed(1)} s of speech at ${Math.round(conditions.snr_db)} dB SNR${noise}.`),
    ...section("Candidates", candidates.map(({ name, probability }) => bar(name, probability))),
    ...section("Each model's choice and weight", members),
    ...section("Gate", groups),
    ...section("Rules that set the weights", fired),
  ];
}
