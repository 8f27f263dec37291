// One open conversation: follows its socket, and does what can be done to its messages.

import { ApiError, api, apiUrl, conversationPath } from "../lib/api.js";
import { explain } from "../lib/errors.js";
import { t } from "../lib/language.js";
import { Socket } from "../lib/socket.js";
import { batch, signal } from "../vendor/view.js";
import { documentChanges } from "./documents.js";
import { noteRewrite, rewrites } from "./erasing.js";
import { History, isOpen } from "./history.js";
import { reloadList } from "./library.js";
import { remembered } from "./me.js";
import { Memory } from "./memory.js";
import { modelFault } from "./model.js";
import { notify, report, warn } from "./notices.js";
import { Outbox } from "./outbox.js";
import { addressOf, wayOn } from "./place.js";
import { Scrollback } from "./scrollback.js";
import { Undo } from "./undo.js";

const MAX_MESSAGE_BYTES = 1024 * 1024;

export function checkSize(content) {
  if (new Blob([content]).size > MAX_MESSAGE_BYTES) throw new ApiError({ code: "message_too_large" });
}

export const isTooLong = (error) => ["context_overflow", "too_large", "message_too_large"].includes(error?.code);

export class Thread {
  /** `connecting`, `live`, `offline` or `gone`. */
  link = signal("connecting");
  /** Rises each time that the socket has caught up again, after a drop or a reset. */
  catchUps = signal(0);
  replying = signal(false);
  /** The last reply to end while the page was watching. */
  finished = signal(null);

  #history = new History();
  /** The epoch of `#history`, which is null from a reset until its replay is over. */
  #epoch = null;
  #ready = false;
  #socket;
  #stopWatching;

  constructor(id) {
    this.id = id;
    this.path = conversationPath(id);
    this.outbox = Outbox.of(id);
    this.undo = new Undo(id);
    this.memory = new Memory(id);
    this.scrollback = new Scrollback(this.path);
    // The next prompt draws on documents and other conversations, of which this socket hears nothing.
    const watching = [rewrites, remembered, documentChanges].map((each) => each.subscribe(() => this.#ready && this.memory.refresh()));
    this.#stopWatching = () => watching.forEach((stop) => stop());
    this.#socket = new Socket({
      url: () => this.#resumeUrl(),
      onFrame: (frame) => this.#apply(frame),
      onDrop: () => this.#lose("offline"),
      onGone: () => this.#lose("gone"),
    });
    this.memory.refresh();
  }

  close() {
    this.#socket.close();
    this.outbox.disconnect(this.#socket);
    this.memory.close();
    this.#stopWatching();
  }

  reconnect = () => this.#socket.reconnect();
  pin = (message, pinned) => api.patch(`${this.path}/messages/${message.seq}`, { pinned });

  stop() {
    const reply = this.#history.slots.map((slot) => slot.peek()).find(isOpen);
    if (reply) this.outbox.stop(reply.seq);
  }

  regenerate({ seq }) {
    if (!this.outbox.waiting.some(({ replaces }) => replaces === seq)) this.send("", [], seq);
  }

  /** With `replaces`, the server retires that message and all later ones as it stores this, or does neither. */
  send(content = "", images = [], replaces) {
    checkSize(content);
    this.outbox.add(content, images, replaces && { replaces, epoch: this.scrollback.epoch.peek() });
    this.scrollback.showNewest();
    this.memory.endBreak();
  }

  /** Gives the conversation a template, and lets the assistant speak if it is its turn. */
  async goOnAs(template, variables) {
    const go = wayOn();
    await this.memory.setTemplate(template, variables);
    const said = this.#history.slots.map((slot) => slot.peek()).filter(({ role }) => role !== "system");
    const isIdle = this.#ready && !this.outbox.waiting.length && !this.memory.conversation.peek().closed;
    if (isIdle && said.at(-1)?.role !== "assistant") this.send();
    go(addressOf(this.id));
  }

  async fork(message) {
    const go = wayOn();
    const fork = await api.post(`${this.path}/fork`, { seq: message.seq });
    go(addressOf(fork.id));
    reloadList();
  }

  /** Undoes a regeneration that ended with no text, unless the chat has gone on from there. */
  async #putReplyBack() {
    const step = this.undo.latest(this.#epoch);
    const reply = step?.kind === "regenerate" && this.#history.get(step.seq);
    if (!reply || isOpen(reply) || reply.content) return;
    try {
      if ((await this.undo.reachesFurther(step)) || this.outbox.waiting.length) return;
      await this.undo.apply(step);
    } catch (error) {
      // A conflict means that someone else was quicker. Without a connection, the next `ready` tries again.
      return ["conflict", "offline"].includes(error.code) || report(error);
    }
    if (reply.status === "cancelled") notify(t("undo.putBack"));
    else warn({ lead: t("undo.putBack"), subject: reply.error ? explain(reply.error).lead : t(`status.${reply.status}`), detail: reply.error?.message });
  }

  #resumeUrl() {
    if (this.#epoch === null) this.#history = new History();
    const position = this.#epoch === null ? {} : { after: this.#history.settledThrough, epoch: this.#epoch };
    return apiUrl(`${this.path}/ws`, position);
  }

  #lose(link) {
    this.#ready = false;
    this.outbox.disconnect(this.#socket);
    this.link.value = link;
    if (link === "gone") for (const { key } of this.outbox.waiting) this.outbox.refuse(key, { code: "chat_gone" });
  }

  #apply(frame) {
    switch (frame.type) {
      case "message":
        return this.#receive(frame.message);
      case "delta":
        return this.#history.append(frame) || this.reconnect();
      case "status":
        return this.#history.markWaiting(frame);
      case "summary":
        return this.memory.refresh();
      case "reset":
        this.#history = new History();
        this.#epoch = null;
        this.#ready = false;
        this.finished.value = null; // It may be what was erased.
        return noteRewrite();
      case "ready":
        return this.#catchUp(frame);
      case "error":
        return frame.key ? this.outbox.fail(frame.key, frame) : report(frame);
    }
  }

  #receive(message) {
    const before = this.#history.get(message.seq);
    // A pin sends an old message again.
    const isNews = before ? isOpen(before) : message.seq > this.#history.last;
    batch(() => {
      this.#history.put(message);
      this.outbox.acknowledge(message);
      if (this.#ready) this.#publish();
    });
    if (!this.#ready || isOpen(message)) return;
    if (message.role === "assistant" && isNews) {
      this.finished.value = message;
      // A reply that has ended speaks for the model, either way.
      modelFault.value = null;
    }
    this.memory.refresh();
    this.#putReplyBack();
  }

  #catchUp(position) {
    const isOpening = this.link.peek() === "connecting";
    this.#epoch = position.epoch;
    this.#ready = true;
    this.link.value = "live";
    if (!isOpening) this.catchUps.value++;
    this.#publish();
    this.outbox.connect(this.#socket);
    if (isOpening) this.memory.refreshUnlessAt(position);
    else this.memory.refresh();
    this.#putReplyBack();
  }

  #publish() {
    batch(() => {
      this.scrollback.update(this.#history, this.#epoch);
      this.replying.value = this.#history.slots.some((slot) => isOpen(slot.peek()));
    });
  }
}
