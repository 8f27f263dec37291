// Files that wait to be imported. Each is previewed first, and none holds up another.

import { sessionEnd } from "../lib/access.js";
import { api } from "../lib/api.js";
import { explain } from "../lib/errors.js";
import { t } from "../lib/language.js";
import { computed, signal } from "../vendor/view.js";
import { leftOut, outcomeOf, storedBefore } from "./import-words.js";
import { reloadList } from "./library.js";
import { during, notify, warn } from "./notices.js";
import { goTo, place } from "./place.js";

class Item {
  /** `stage` is reading, read, queued, storing, stored or failed. `answer` is the API's last Imported. */
  state = signal({ stage: "reading" });
  options = signal({});
  /** From 0 to 1, or undefined while the file is being sent. */
  share = signal();
  #request = new AbortController();

  constructor(file) {
    this.file = file;
  }

  get stage() {
    return this.state.value.stage;
  }

  get isReady() {
    const { stage, answer } = this.state.value;
    return stage === "read" && !answer.preview.assistant_choices.length && !this.isKnown;
  }

  /** Whether all that the file holds is here already. */
  get isKnown() {
    const { stage, answer } = this.state.value;
    return stage === "read" && !(answer.preview.new || answer.extended.length || answer.profiles.length);
  }

  move(stage) {
    this.state.value = { stage, answer: this.state.peek().answer };
  }

  choose(options) {
    this.options.value = { ...this.options.peek(), ...options };
    return this.preview();
  }

  preview = () => this.#send("reading", "read", { dry_run: true });
  store = () => this.#send("storing", "stored");
  stop = () => this.#request.abort();

  async #send(stage, then, fields) {
    this.stop();
    const { signal: stopped } = (this.#request = new AbortController());
    this.move(stage);
    this.share.value = undefined;
    const onProgress = ({ done, total }) => (this.share.value = total ? done / total : undefined);
    const form = { ...this.options.peek(), ...fields, file: this.file };
    const state = await api.uploadWatching("import", form, onProgress, stopped).then(
      (answer) => ({ stage: then, answer }),
      (error) => ({ stage: "failed", error }),
    );
    if (!stopped.aborted) this.state.value = state;
  }
}

/** The files that one dialog shows. */
export class Batch {
  items = signal([]);
  #previewing = Promise.resolve();
  #storing = Promise.resolve();
  #isClosed = false;

  add(files) {
    const added = files.map((file) => new Item(file));
    this.items.value = [...this.items.peek(), ...added];
    for (const item of added) this.#previewing = this.#previewing.then(() => this.#isClosed || item.preview());
  }

  at = (...stages) => this.items.value.filter(({ stage }) => stages.includes(stage));

  /** Stores those that are ready. True if no file is left that needs a look. */
  async store() {
    for (const item of this.items.peek().filter(({ isReady }) => isReady)) {
      item.move("queued");
      this.#storing = this.#storing.then(item.store).then(reloadList);
    }
    await this.#storing;
    return !this.#isClosed && this.items.peek().every(({ stage, isKnown }) => stage === "stored" || isKnown);
  }

  /** What was confirmed goes on being stored. Then notices tell how it went. */
  async close(openedAt) {
    this.#isClosed = true;
    for (const item of this.at("reading")) item.stop();
    const unfinished = this.at("queued", "storing");
    if (unfinished.length) await during(computed(() => progressOf(unfinished)), this.#storing);
    if (sessionEnd.aborted) return;
    for (const { file, state } of unfinished.filter(({ stage }) => stage === "failed")) {
      const { error } = state.peek();
      warn({ ...explain(error), subject: [file.name, storedBefore(error)].filter(Boolean).join(" · ") });
    }
    const stored = this.at("stored");
    if (!stored.length) return;
    const known = this.items.peek().filter(({ isKnown }) => isKnown);
    const answers = [...stored, ...known].map(({ state }) => state.peek().answer);
    notify(outcomeOf(answers));
    const what = leftOut(answers.slice(0, stored.length));
    if (what) notify(what, { stays: true });
    const id = answers.flatMap(({ data }) => data)[0]?.id ?? answers[0].existing[0];
    if (id && place.peek() === openedAt) goTo(id);
  }
}

function progressOf(items) {
  const { file, share } = items.find(({ stage }) => stage === "queued" || stage === "storing") ?? items.at(-1);
  // In tens, since a screen reader says each change.
  return `${t("notice.importing", file)} ${share.value ? `${Math.floor(share.value * 10) * 10}%` : ""}`;
}
