// Calls to the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

import { accessKey, loseKey, sessionEnd } from "./access.js";

// On a poor connection a request can hang for minutes. Only reads are given up, since they can be made again.
const READ_PATIENCE_MS = 30000;

/** The API's Error object, or the code `offline` when no answer came. `subject` names the file that it is about. */
export class ApiError extends Error {
  constructor({ code, message = "", detail, subject }) {
    super(message);
    this.code = code;
    this.detail = detail;
    this.subject = subject;
  }
}

export const conversationPath = (id) => `conversations/${encodeURIComponent(id)}`;

// crypto.randomUUID is missing on plain HTTP away from localhost.
export const newKey = () => `web-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

export const present = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");

export function apiUrl(path, query = {}) {
  const url = new URL(`api/${path}`, document.baseURI);
  url.search = new URLSearchParams(present(query));
  return url;
}

function unanswered() {
  throw new ApiError({ code: sessionEnd.aborted ? "unauthorized" : "offline" });
}

async function request(method, path, { query, json, form, accept, key = accessKey.peek(), signal = sessionEnd } = {}) {
  const headers = present({ Authorization: key && `Bearer ${key}`, "Content-Type": json && "application/json", Accept: accept });
  const body = form ?? JSON.stringify(json);
  const response = await fetch(apiUrl(path, query), { method, headers, body, signal, cache: "no-store" }).catch(unanswered);
  if (response.ok) return response;
  if (response.status === 401) loseKey();
  const answer = await response.json().catch(() => null);
  // An answer in another shape is a proxy's.
  throw new ApiError(answer?.error ?? { code: response.status === 413 ? "too_large" : "unavailable", message: `HTTP ${response.status}` });
}

const parse = (response) => (response.status === 204 ? null : response.json().catch(unanswered));
/** Another tab, or an attempt whose answer was lost, may have done the work. */
const unlessGone = (error) => (error.code === "not_found" ? null : Promise.reject(error));
const impatient = () => AbortSignal.any([sessionEnd, AbortSignal.timeout(READ_PATIENCE_MS)]);

function formOf(fields) {
  const form = new FormData();
  for (const [name, values] of present(fields)) for (const value of [values].flat()) form.append(name, value);
  return form;
}

/** EventSource cannot POST. The server puts each event on one line. */
async function* eventsOf({ body }) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  while (true) {
    const { done, value } = await reader.read().catch(unanswered);
    if (done) return;
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
  }
}

export const api = {
  get: (path, query) => request("GET", path, { query, signal: impatient() }).then(parse),
  post: (path, json = {}, query) => request("POST", path, { json, query }).then(parse),
  patch: (path, json) => request("PATCH", path, { json }).then(parse),
  delete: (path, query) => request("DELETE", path, { query }).then(parse, unlessGone),
  download: (path, query) => request("GET", path, { query }).then((response) => response.blob().catch(unanswered)),
  tryKey: (key) => request("GET", "conversations", { key, query: { limit: 1 }, signal: null }),
  upload: (path, fields) => request("POST", path, { form: formOf(fields) }).then(parse),
  /** For a route that tells its progress. The server stops when `stopped` aborts, or the session ends. */
  async uploadWatching(path, fields, onProgress, stopped) {
    const signal = AbortSignal.any([sessionEnd, stopped]);
    for await (const event of eventsOf(await request("POST", path, { form: formOf(fields), accept: "text/event-stream", signal }))) {
      if (event.code === "unauthorized") loseKey();
      if (event.type === "error") throw new ApiError(event);
      if (event.type !== "progress") return event;
      onProgress(event);
    }
    unanswered();
  },
};

/** Last active first. */
export async function everyConversation(user, after) {
  const { data, has_more: hasMore, next } = await api.get("conversations", { user, after, limit: 1000 });
  return hasMore ? [...data, ...(await everyConversation(user, next))] : data;
}
