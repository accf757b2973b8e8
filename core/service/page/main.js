// Keeps the page in step with the service, which other clients and programs change too.

import { showAnswers } from "./answers.js";
import { request, token } from "./api.js";
import { $, setText } from "./dom.js";
import { showLatest } from "./now.js";
import { showPeople } from "./people.js";

const POLL_MILLISECONDS = 1000;

let timer;
let latest = 0;

function show(people, answers) {
  const first = $("main").hidden;
  $("main").hidden = false;
  $("main").classList.toggle("empty", !people.length && !answers.length);
  showPeople(people);
  showAnswers(answers, people.map((person) => person.name));
  showLatest(answers[0]);
  if (first && !people.length) $("#name").focus();
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  if (document.hidden) return;
  let fault = null;
  const lists = await Promise.all([request("GET", "speakers"), request("GET", "answers")]).catch((e) => void (fault = e));
  if (turn !== latest) return; // a later reply is on its way
  const signedOut = fault?.status === 401;
  $("#sign-in").hidden = !signedOut;
  $("#offline").hidden = !fault || signedOut;
  if (signedOut) {
    $("main").hidden = true;
    $("#wrong-token").hidden = !token.get();
    return $("#token").focus();
  }
  timer = setTimeout(refresh, POLL_MILLISECONDS);
  if (fault) setText($("#offline"), fault.message);
  else show(...lists);
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set($("#token").value.trim());
  refresh();
});
document.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
