// Erasing text, and telling every view that quotes any to read it again.

import { api, conversationPath } from "../lib/api.js";
import { aboutPerson, inChat } from "../lib/drafts.js";
import { signal } from "../vendor/view.js";
import { ME, ownConversations } from "./me.js";

/** A conversation's drafts that begin as a copy of stored text. */
const COPIES = ["edit", "correction", "title", "template", "interview"];

/** Rises whenever stored text may have been erased or retired. */
export const rewrites = signal(0);

export const noteRewrite = () => void rewrites.value++;

export const previewErasure = (id, seq) => api.get(`${conversationPath(id)}/messages/${seq}/erasure`);
export const eraseMessage = (id, seq) => api.delete(`${conversationPath(id)}/messages/${seq}`).then(inChat(id, "edit", seq).clear).finally(noteRewrite);
export const erasePerson = (user) => api.delete("conversations", { user }).finally(noteRewrite);

/** The API has no way to say "everything", so the conversations that have no `user` are named one by one. */
export async function ownScopes() {
  const unnamed = (await ownConversations()).filter(({ user }) => !user);
  const ids = new Set(unnamed.map(({ id }) => id));
  // Forks are searched with their parent.
  return [{ user: ME }, ...unnamed.filter((each) => !ids.has(each.forked_from)).map(({ id }) => ({ conversation_id: id }))];
}

/** What the API finds in all of `scopes` together, each a `{user}` or a `{conversation_id}`. It erases nothing. */
export async function trace(text, scopes) {
  const found = { text, scopes: [], messages: [], places: [], total: 0 };
  for (const scope of scopes) {
    const { messages, places, counts } = await api.post("forget", { text, ...scope });
    const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
    if (total) found.scopes.push(scope);
    found.messages.push(...messages);
    found.places.push(...places);
    found.total += total;
  }
  return found;
}

/** Erases what `trace` found, and this device's unsaved changes to it. `user` is the person whose words they are. */
export async function forget({ text, scopes, messages, places }, user) {
  try {
    for (const scope of scopes) await api.post("forget", { text, ...scope, confirm: true });
    const ids = new Set([...scopes, ...messages, ...places].map((each) => each.conversation_id).filter(Boolean));
    for (const id of ids) for (const kind of COPIES) inChat(id, kind).scrub(text);
    aboutPerson(user, "correction").scrub(text);
  } finally {
    noteRewrite();
  }
}
