// The service's routes. URLs are relative, so that a proxy may mount the page under a path.

const TOKEN_KEY = "earmark token";

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY),
  set: (value) => localStorage.setItem(TOKEN_KEY, value),
};

export const speakerPath = (name) => `speakers/${encodeURIComponent(name)}`;

/** `body` is a Blob, sent as it is, or anything else, sent as JSON. The reply is parsed JSON, or a Blob. */
export async function request(method, path, body) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  if (body) {
    headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
    body = body instanceof Blob ? body : JSON.stringify(body);
  }
  const reply = await fetch(path, { method, headers, body }).catch(() => {
    throw new Refusal("The service does not answer. Is earmark serve still running?", 0);
  });
  const content = await (reply.headers.get("Content-Type") === "application/json" ? reply.json() : reply.blob());
  if (!reply.ok) throw new Refusal(content.error ?? `The service said ${reply.status}.`, reply.status);
  return content;
}

export function openSocket(path) {
  const protocols = ["earmark"];
  if (token.get()) protocols.push("bearer." + [...token.get()].map((each) => each.charCodeAt(0).toString(16)).join(""));
  return new WebSocket(new URL(path, location.href).href.replace(/^http/, "ws"), protocols);
}
