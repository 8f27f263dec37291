// The run of messages on show: the newest, or an earlier run with a gap after it, however far back.

import { api } from "../lib/api.js";
import { batch, signal } from "../vendor/view.js";
import { History } from "./history.js";

const PAGE_SIZE = 50;
const LARGEST_PAGE = 1000;

export class Scrollback {
  /** A signal for each message, oldest first. Null until the first replay is over. */
  slots = signal(null);
  /** The epoch that `slots` belong to. */
  epoch = signal(null);
  hasOlder = signal(false);
  hasNewer = signal(false);
  /** `{seq}` of the message to scroll to. */
  spotlight = signal(null);

  #path;
  /** What the socket keeps up to date. */
  #newest;
  #newestEpoch;
  /** The history on show, or the one that is being fetched to take its place. */
  #run;
  #fetching = false;

  constructor(path) {
    this.#path = `${path}/messages`;
  }

  /** Shows what has changed in the socket's history. After a reset, that is a new one. */
  update(history, epoch) {
    if (history === this.#newest) return this.#run === history && !this.#fetching && this.#publish();
    this.#newest = history;
    this.#newestEpoch = epoch;
    // A reset replays only the newest messages. Someone who had scrolled further back keeps their place.
    const lost = this.#seqs.filter((seq) => seq < history.first);
    if (!lost.length || history.first === 1) return this.#show(history, history.slots.length >= PAGE_SIZE);
    const before = this.hasNewer.peek() ? lost.at(-1) + 1 : history.first;
    this.#open(before, Math.min(lost.length, LARGEST_PAGE)).catch(() => null);
  }

  showNewest() {
    if (this.#run !== this.#newest) this.#show(this.#newest, true);
  }

  /** Returns whether the message is still in the chat. */
  async reveal(seq) {
    if (seq >= this.#newest.first) this.showNewest();
    else if (!this.#run.get(seq)) await this.#open(Math.min(seq + PAGE_SIZE / 2, this.#newest.first), PAGE_SIZE);
    this.spotlight.value = { seq };
    return !this.isRetired(seq);
  }

  /** An edit may have retired message 1. */
  async revealFirst() {
    const { data } = await api.get(this.#path, { after: 0, limit: 1 });
    if (data.length) await this.reveal(data[0].seq);
  }

  async loadOlder() {
    const run = this.#run;
    const page = !this.#fetching && (await this.#fetch(run, { before: run.first, limit: PAGE_SIZE }));
    if (page) this.#publish(page.has_more);
  }

  async loadNewer() {
    const run = this.#run;
    const page = !this.#fetching && (await this.#fetch(run, { after: run.last, limit: PAGE_SIZE }));
    if (!page) return;
    if (page.has_more && run.last < this.#newest.first) return this.#publish();
    this.#newest.takeOlder(run);
    this.#show(this.#newest);
  }

  /** A message beyond those that are loaded is taken to be still there. */
  isRetired(seq) {
    if (!this.slots.value) return false;
    const seqs = this.#seqs;
    const beyond = (this.hasOlder.value && seq < seqs[0]) || (this.hasNewer.value && seq > seqs.at(-1));
    return !beyond && !seqs.includes(seq);
  }

  get #seqs() {
    return this.slots.peek()?.map((slot) => slot.peek().seq) ?? [];
  }

  /** Shows the messages below `before`, joined to the newest if they reach them. Failing that, the newest alone. */
  async #open(before, limit) {
    const run = (this.#run = before >= this.#newest.first ? this.#newest : new History());
    this.#fetching = true;
    try {
      let page = await this.#fetch(run, { before, limit });
      // A page of long messages ends early.
      while (page?.has_more && (limit -= page.data.length) > 0) {
        page = await this.#fetch(run, { before: page.next, limit });
      }
      if (page) this.#show(page.data.length ? run : this.#newest, page.has_more || !page.data.length);
    } catch (error) {
      if (run === this.#run) this.#show(this.#newest, true);
      throw error;
    }
  }

  /** Null if the run has left the view meanwhile. After a reset, the page may hold text that has been erased. */
  async #fetch(run, query) {
    const page = await api.get(this.#path, query);
    if (run !== this.#run) return null;
    for (const message of page.data) run.put(message);
    return page;
  }

  #show(run, mayHaveOlder) {
    this.#run = run;
    this.#fetching = false;
    this.#publish(mayHaveOlder);
  }

  #publish(mayHaveOlder = this.hasOlder.peek()) {
    batch(() => {
      this.slots.value = this.#run.slots;
      this.epoch.value = this.#newestEpoch;
      this.hasOlder.value = mayHaveOlder && this.#run.first > 1;
      this.hasNewer.value = this.#run !== this.#newest;
    });
  }
}
