// An unbroken run of one conversation's messages.

import { signal } from "../vendor/view.js";

export const isOpen = (message) => message.status === "queued" || message.status === "streaming";

const codePoints = (text) => [...text].length;

export class History {
  /** Each message is a signal of its own, so that a delta redraws one message and not the list. */
  #slots = new Map();
  #lengths = new Map();

  get slots() {
    return [...this.#slots].sort(([a], [b]) => a - b).map(([, slot]) => slot);
  }

  /** The lowest seq, or 0 if there is none. */
  get first() {
    return this.slots[0]?.peek().seq ?? 0;
  }

  get last() {
    return this.slots.at(-1)?.peek().seq ?? 0;
  }

  /** The highest seq up to which every message is final, from which a socket resumes. */
  get settledThrough() {
    const messages = this.slots.map((slot) => slot.peek());
    const open = messages.find(isOpen);
    return open ? open.seq - 1 : (messages.at(-1)?.seq ?? 0);
  }

  get(seq) {
    return this.#slots.get(seq)?.peek();
  }

  put(message) {
    if (message.retired) return this.#slots.delete(message.seq);
    if (isOpen(message)) this.#lengths.set(message.seq, codePoints(message.content));
    else this.#lengths.delete(message.seq);
    if (this.#slots.has(message.seq)) this.#slots.get(message.seq).value = message;
    else this.#slots.set(message.seq, signal(message));
  }

  /** Takes in what lies before this run, from one that reaches it. */
  takeOlder(other) {
    const { first } = this;
    for (const [seq, slot] of other.#slots) if (seq < first) this.#slots.set(seq, slot);
  }

  /** Returns false if the delta does not continue the text held, which then has to be fetched again. */
  append({ seq, offset, text }) {
    if (this.#lengths.get(seq) !== offset) return false;
    this.#lengths.set(seq, offset + codePoints(text));
    this.#change(seq, ({ content }) => ({ content: content + text, status: "streaming", waiting: null }));
    return true;
  }

  markWaiting({ seq, state, activity }) {
    this.#change(seq, () => ({ waiting: activity ?? state }));
  }

  #change(seq, changes) {
    const slot = this.#slots.get(seq);
    if (slot) slot.value = { ...slot.peek(), ...changes(slot.peek()) };
  }
}
