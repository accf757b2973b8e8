// One clip plays at a time. It is fetched first, since an <audio> element cannot send the token.

import { request } from "./api.js";
import { onPress } from "./dom.js";

const audio = new Audio();
let pressed = null;

export const isPlaying = () => pressed !== null;

function stop() {
  audio.pause();
  URL.revokeObjectURL(audio.src);
  if (pressed) pressed.textContent = "Play";
  pressed = null;
}

audio.addEventListener("ended", stop);
audio.addEventListener("error", stop);

export function playOnPress(button, path) {
  onPress(button, async () => {
    if (pressed === button) return stop();
    const clip = await request("GET", path);
    stop();
    audio.src = URL.createObjectURL(clip);
    await audio.play();
    pressed = button;
    button.textContent = "Stop";
  });
}
