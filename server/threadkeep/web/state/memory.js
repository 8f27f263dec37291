// What the server remembers of one conversation, kept up to date.

import { api, conversationPath } from "../lib/api.js";
import { batch, signal } from "../vendor/view.js";
import { updateRow } from "./library.js";
import { share } from "./me.js";
import { templateFields } from "./templates.js";

const CHARTED_TURNS = 120;
const BREAK_SECONDS = 3600;
const FOLD_POLL_MS = 1500;

export const KINDS = ["goal", "decision", "constraint", "fact", "question"];

export class Memory {
  conversation = signal(null);
  summary = signal(null);
  /** The receipt that the next turn would get, or `{error}`. */
  nextPrompt = signal(null);
  receipts = signal([]);
  /** Where things stood, for someone who is back after a break. */
  resume = signal(null);
  error = signal(null);

  #loading = null;
  #stale = false;
  #onBreak = true;
  #closed = false;
  #poll;

  constructor(id) {
    this.id = id;
    this.path = conversationPath(id);
  }

  close() {
    this.#closed = true;
    clearTimeout(this.#poll);
  }

  /** Calls that come during a load share one more load after it. */
  refresh = () => {
    this.#stale = true;
    return (this.#loading ??= this.#loadWhileStale());
  };

  /** The first load does not wait for the socket, so the conversation may have moved on before that listened. */
  async refreshUnlessAt({ last_seq: lastSeq, epoch }) {
    await this.#loading;
    const held = this.conversation.peek();
    if (held?.last_seq !== lastSeq || held.epoch !== epoch) this.refresh();
  }

  /** Whether there are messages, yet too few for a fold to have any work. */
  get isShort() {
    const { recent = [], omitted = [] } = this.nextPrompt.value;
    return this.summary.value.through_seq === 0 && recent.length > 0 && omitted.length === 0;
  }

  /** Without a setting of its own, only the next prompt tells what the server's default is. */
  get hasTools() {
    return this.conversation.value.settings.memory_tools ?? this.nextPrompt.value.tools?.length > 0;
  }

  get timezone() {
    return this.conversation.value.settings.timezone;
  }

  sourcesOf = ({ sources }) => sources.map((seq) => ({ conversation_id: this.id, seq }));

  endBreak = () => {
    this.#onBreak = false;
    this.resume.value = null;
  };

  rename = (title) => this.#after(api.patch(this.path, { title }));
  setClosed = (closed) => this.#after(api.patch(this.path, { closed }));
  compact = (all) => this.#after(api.post(`${this.path}/compact`, { all }));

  // Settings and metadata are replaced whole, so these read them first.
  share = () => this.#after(api.get(this.path).then((conversation) => share(conversation, "on")));
  configure = (changes) => this.#after(api.get(this.path).then(({ settings }) => api.patch(this.path, { settings: { ...settings, ...changes } })));
  setTemplate = (name, variables) => this.#after(api.get(this.path).then(({ metadata }) => api.patch(this.path, templateFields(name, variables, metadata))));

  /** Saves a new version with `add`, `replace`, `remove`, `put_back` or `restore`. */
  revise = (change) => this.#after(api.post(`${this.path}/summaries`, { base_version: this.summary.peek().version, ...change }));

  version = (version) => api.get(`${this.path}/summaries/${version}`);

  /** The version next to another, by `{before}` or `{after}`. Erasures leave gaps in the numbers. */
  async neighbour(side) {
    const { data } = await api.get(`${this.path}/summaries`, { ...side, limit: 1 });
    return data[0] ?? null;
  }

  #after(change) {
    return change.finally(this.refresh);
  }

  async #loadWhileStale() {
    while (this.#stale) {
      this.#stale = false;
      await this.#load().catch((error) => (this.error.value = error));
    }
    this.#loading = null;
  }

  async #load() {
    if (this.#closed) return;
    const [conversation, summary, nextPrompt, receipts, resume] = await Promise.all([
      api.get(this.path),
      this.version("latest"),
      api.post(`${this.path}/context`).catch((error) => ({ error })),
      api.get(`${this.path}/receipts`, { limit: CHARTED_TURNS }),
      this.#onBreak ? api.get(`${this.path}/resume`) : null,
    ]);
    this.#onBreak &&= resume.idle_seconds >= BREAK_SECONDS && resume.messages.length > 0;
    batch(() => {
      this.conversation.value = conversation;
      this.summary.value = summary;
      this.nextPrompt.value = nextPrompt;
      this.receipts.value = receipts.data;
      this.resume.value = this.#onBreak ? resume : null;
      this.error.value = null;
    });
    updateRow(conversation);
    // No frame tells of a fold that fails.
    clearTimeout(this.#poll);
    if (conversation.summary.pending) this.#poll = setTimeout(this.refresh, FOLD_POLL_MS);
  }
}
