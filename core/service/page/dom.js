// What the parts of the page share. Names reach the document only through textContent, so they stay text.

export const $ = (selector, within = document) => within.querySelector(selector);

export const fromTemplate = (id) => $(`#${id}`).content.firstElementChild.cloneNode(true);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Unchanged text is left alone, so that a selection survives and a screen reader does not repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Makes a list's children match `items`. Those that stay are not rebuilt, so they keep the focus. */
export function syncList(list, items, keyOf, create, update = () => {}) {
  const keys = new Set(items.map(keyOf));
  for (const child of [...list.children]) if (!keys.has(child.key)) child.remove();
  const existing = new Map([...list.children].map((child) => [child.key, child]));
  items.forEach((item, index) => {
    const child = existing.get(keyOf(item)) ?? Object.assign(create(item), { key: keyOf(item) });
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    update(child, item);
  });
}

const GOLDEN_ANGLE = 137.5; // keeps any number of hues apart
let hues = new Map();

export function assignColours(names) {
  hues = new Map(names.map((name, index) => [name, 165 + index * GOLDEN_ANGLE]));
}

/** A name's initial, on its colour. */
export function drawFace(face, name) {
  setText(face, [...(name ?? "?")][0].toUpperCase());
  face.classList.toggle("known", hues.has(name));
  face.style.setProperty("--hue", hues.get(name) ?? 0);
}

export const percent = (probability) => `${Math.min(99, Math.round(100 * probability))}%`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const verdict = (result) => result.speaker ?? sentence(result.reason);

export function showNotice(notice, text, { good = false } = {}) {
  notice.hidden = !text;
  notice.classList.toggle("good", good);
  notice.textContent = text;
}

let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 3000 + 60 * text.length);
}

/** Asks for the lists to be fetched again now. */
export const changed = () => document.dispatchEvent(new Event("changed"));

/** Runs `action` for a button, one at a time. The button is not disabled, which would cost it the focus. */
export async function act(button, action, report = toast) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    report(error.message);
  } finally {
    button.ariaDisabled = null;
    changed();
  }
}

export const onPress = (button, action, report) => button.addEventListener("click", () => act(button, action, report));
