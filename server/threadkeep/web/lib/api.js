// Calls to the HTTP API. Paths are relative, so the page also works under a proxy's prefix.

import { accessKey, forgetKey } from "./access.js";

/** The API's Error object, or the code `offline` when no answer came. */
export class ApiError extends Error {
  constructor({ code, message = "", detail }) {
    super(message);
    this.code = code;
    this.detail = detail;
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

async function request(method, path, { query, json, form, key = accessKey.peek() } = {}) {
  const headers = present({ Authorization: key && `Bearer ${key}`, "Content-Type": json && "application/json" });
  const body = form ?? JSON.stringify(json);
  const response = await fetch(apiUrl(path, query), { method, headers, body, cache: "no-store" }).catch(() => {
    throw new ApiError({ code: "offline" });
  });
  if (response.ok) return response;
  if (response.status === 401) forgetKey();
  const answer = await response.json().catch(() => null);
  throw new ApiError(answer?.error ?? { code: "unavailable", message: `HTTP ${response.status}` });
}

const parse = (response) => (response.status === 204 ? null : response.json());

export const api = {
  get: (path, query) => request("GET", path, { query }).then(parse),
  post: (path, json = {}, query) => request("POST", path, { json, query }).then(parse),
  patch: (path, json) => request("PATCH", path, { json }).then(parse),
  delete: (path, query) => request("DELETE", path, { query }).then(parse),
  download: (path, query) => request("GET", path, { query }).then((response) => response.blob()),
  tryKey: (key) => request("GET", "conversations", { key, query: { limit: 1 } }),
  upload(path, fields) {
    const form = new FormData();
    for (const [name, value] of present(fields)) form.append(name, value);
    return request("POST", path, { form }).then(parse);
  },
};

/** Last active first. */
export async function everyConversation(user, after) {
  const { data, has_more: hasMore, next } = await api.get("conversations", { user, after, limit: 1000 });
  return hasMore ? [...data, ...(await everyConversation(user, next))] : data;
}
