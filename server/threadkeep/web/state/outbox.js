// What a conversation's server has yet to acknowledge: sends, under their idempotency keys, and a stop.
// It is kept on the device, and any tab of the account may deliver it.

import { api, conversationPath, newKey } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { isPassing } from "../lib/errors.js";
import { kept } from "../lib/kept.js";
import { signal } from "../vendor/view.js";
import { upload } from "./images.js";
import { Undo } from "./undo.js";
import { offerZone } from "./zone.js";

const outboxes = new Map();

export class Outbox {
  /** The error for which the first send is being tried again. */
  delay = signal(null);

  #path;
  #sends;
  #stop;
  /** Those that are past their replay. */
  #sockets = new Set();
  /** `{key}` of the send that is on its way. They go one at a time, so that a retry keeps their order. */
  #attempt = null;
  #isStopSent = false;
  #zoneOffered = null;

  static of(id) {
    if (!outboxes.has(id)) outboxes.set(id, new Outbox(id));
    return outboxes.get(id);
  }

  /** Those that hold anything. */
  static get all() {
    const ids = kept.names.map((name) => /^chat\/([^/]+)\/(outbox|stop)\b/.exec(name)?.[1]);
    return [...new Set(ids.filter(Boolean))].map(Outbox.of);
  }

  constructor(id) {
    this.id = id;
    this.#path = conversationPath(id);
    this.#sends = inChat(id, "outbox");
    this.#stop = inChat(id, "stop");
  }

  /** `{key, at, content, images, replaces, epoch}` in order, with `error` once refused. With nothing said, the assistant speaks. */
  get sends() {
    return this.#sends.parts.map(([, send]) => send.fields).sort((a, b) => a.at - b.at);
  }

  get waiting() {
    return this.sends.filter((send) => !send.error);
  }

  /** The seq of the reply that is to be stopped. */
  get stopping() {
    return this.#stop.fields.seq;
  }

  /** The changes being made to a refused send, which go when it does. */
  draftOf(key) {
    return this.#sends.part(key, "edit");
  }

  /** `images` are files or ids. */
  add(content, images, more) {
    const send = { key: newKey(), at: Math.max(Date.now(), (this.sends.at(-1)?.at ?? 0) + 1), content: content || undefined, images, ...more };
    this.#sends.part(send.key).set(send);
    this.flush();
  }

  stop(seq) {
    this.#stop.set({ seq });
    this.flush();
  }

  refuse(key, { code, message, detail, subject }) {
    if (this.#find(key)) this.#sends.part(key).set({ error: { code, message, detail, subject } });
    this.#goOnFrom(key);
  }

  remove(key) {
    this.#sends.part(key).clear();
    this.#goOnFrom(key);
  }

  connect(socket) {
    this.#sockets.add(socket);
    this.flush();
  }

  disconnect(socket) {
    if (this.#sockets.delete(socket)) this.#attempt = null;
  }

  /** Takes a stored message, which may be the acknowledgement of a send. */
  acknowledge(message) {
    const send = this.#find(message.key);
    if (send?.replaces) new Undo(this.id).record(send.epoch, message);
    if (send) this.remove(send.key);
  }

  /** Takes an error about a send. One that will pass leaves it waiting for the next `flush`. */
  fail(key, error) {
    if (!isPassing(error)) return this.refuse(key, error);
    this.delay.value = error;
    this.#attempt = null;
  }

  flush() {
    if (this.stopping && !this.#isStopSent) this.#sendStop(this.stopping);
    const [socket] = this.#sockets;
    const [send] = this.waiting;
    if (socket && send && send.key !== this.#attempt?.key) this.#send(socket, send);
  }

  #find(key) {
    return this.sends.find((send) => send.key === key);
  }

  #goOnFrom(key) {
    if (key === this.#attempt?.key) this.#attempt = null;
    this.delay.value = null;
    this.flush();
  }

  async #send(socket, { key, content, images = [], replaces, epoch }) {
    const attempt = (this.#attempt = { key });
    try {
      // The zone goes first, since it decides the day that a turn's prompt names.
      await (this.#zoneOffered ??= api.get(this.#path).then(offerZone, () => (this.#zoneOffered = null)));
      const ids = await upload(this.id, images);
      if (attempt !== this.#attempt || !this.#find(key)) return;
      if (images.some((image) => image instanceof File)) this.#sends.part(key).set({ images: ids });
      socket.send({ type: "send", key, content, images: ids, replaces, epoch });
    } catch (error) {
      if (attempt === this.#attempt && error.code !== "unauthorized") this.fail(key, error);
    }
  }

  /** It names its reply, so a late one stops no other. A `cancel` frame has no answer to wait for. */
  async #sendStop(seq) {
    this.#isStopSent = true;
    const error = await api.post(`${this.#path}/cancel`, { seq }).catch((error) => error);
    this.#isStopSent = false;
    if (!isPassing(error) && this.stopping === seq) this.#stop.clear();
  }
}
