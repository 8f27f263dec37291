// Words that the server has not acknowledged: drafts, and sends that wait under their idempotency keys.

import { newKey } from "../lib/api.js";
import { inTab } from "../lib/storage.js";
import { signal } from "../vendor/view.js";

export const loadDraft = (id) => inTab.get(`draft.${id}`) ?? "";
export const saveDraft = (id, text) => inTab.set(`draft.${id}`, text);

// Each conversation has one outbox, which goes on waiting while another is open.
const outboxes = new Map();

export class Outbox {
  #name;

  static of(id) {
    if (!outboxes.has(id)) outboxes.set(id, new Outbox(id));
    return outboxes.get(id);
  }

  constructor(id) {
    this.#name = `outbox.${id}`;
    /** `{key, content, images, replaces, epoch}` in order, with `error` once refused. With nothing said, the assistant speaks. */
    this.sends = signal(inTab.get(this.#name) ?? []);
  }

  get waiting() {
    return this.sends.peek().filter((send) => !send.error);
  }

  find(key) {
    return this.sends.peek().find((send) => send.key === key);
  }

  add(content, images, replacing) {
    const send = { key: newKey(), content: content || undefined, images, ...replacing };
    this.#save([...this.sends.peek(), send]);
    return send;
  }

  refuse(key, error) {
    this.#save(this.sends.peek().map((send) => (send.key === key ? { ...send, error } : send)));
  }

  remove(key) {
    if (this.find(key)) this.#save(this.sends.peek().filter((send) => send.key !== key));
  }

  #save(sends) {
    this.sends.value = sends;
    inTab.set(this.#name, sends.length ? sends : null);
  }
}
