// What the browser keeps for the account that is signed in. Reading a value subscribes to it, as a signal's does.

import { batch, signal } from "../vendor/view.js";
import { inBulk, inTab, onDevice } from "./storage.js";

const ACCOUNTS = "account/";
// More would soon fill a shelf, and be slow to write at each key press.
const BULKY_CHARACTERS = 200000;

function isBulky(value) {
  let hasFile = false;
  const json = JSON.stringify(value, (_, part) => ((hasFile ||= part instanceof Blob), part));
  return hasFile || json.length > BULKY_CHARACTERS;
}

/** Names are paths, such as `chat/ID/message`. */
class Keep {
  #shelf;
  /** Null while nobody is signed in, and then nothing is stored. */
  #prefix = null;
  #cells = new Map();
  #names = signal([]);

  constructor(shelf) {
    this.#shelf = shelf;
    shelf.watch((name) => this.#prefix && name.startsWith(this.#prefix) && this.#read(name.slice(this.#prefix.length)));
  }

  async open(owner) {
    this.#prefix = `${ACCOUNTS}${encodeURIComponent(owner)}/`;
    await Promise.all(this.#shelf.under(this.#prefix).map((name) => this.#read(name)));
  }

  close() {
    this.#prefix = null;
  }

  /** Whether anything is stored, for any account. */
  get holdsAny() {
    return this.#shelf.under(ACCOUNTS).length > 0;
  }

  /** Removes what is stored for every account. */
  wipe() {
    for (const name of this.#shelf.under(ACCOUNTS)) this.#shelf.set(ACCOUNTS + name, null);
  }

  get(name) {
    return this.#cell(name).value;
  }

  set(name, value) {
    this.#hold(name, value);
    if (this.#prefix) this.#write(name, value);
  }

  /** The last part of each name directly under `path`. */
  under(path) {
    const parts = this.names.filter((name) => name.startsWith(`${path}/`)).map((name) => name.slice(path.length + 1));
    return parts.filter((part) => !part.includes("/"));
  }

  get names() {
    return this.#names.value;
  }

  /** Removes a value and all that are under it. */
  drop(path) {
    batch(() => this.#names.peek().forEach((name) => `${name}/`.startsWith(`${path}/`) && this.set(name, null)));
  }

  #cell(name) {
    if (!this.#cells.has(name)) this.#cells.set(name, signal(null));
    return this.#cells.get(name);
  }

  #hold(name, value) {
    const names = this.#names.peek();
    batch(() => {
      this.#cell(name).value = value;
      if (names.includes(name) !== Boolean(value)) this.#names.value = value ? [...names, name] : names.filter((other) => other !== name);
    });
  }

  async #read(name) {
    const place = this.#prefix + name;
    const stored = this.#shelf.get(place);
    const value = stored?.inBulk ? await inBulk.get(place) : stored;
    if (stored?.inBulk === this.#shelf.get(place)?.inBulk) this.#hold(name, value ?? null);
  }

  /** A value in bulk leaves a mark on the shelf, which is new each time so that other tabs hear of it. */
  async #write(name, value) {
    const place = this.#prefix + name;
    const wasInBulk = this.#shelf.get(place)?.inBulk;
    if (!isBulky(value) && this.#shelf.set(place, value)) return wasInBulk && inBulk.set(place, null);
    if (!(await inBulk.set(place, value))) return;
    const now = this.#prefix && this.#cell(name).peek();
    if (now === value) this.#shelf.set(place, { inBulk: Math.random() + 1 });
    else if (!now) inBulk.set(place, null);
  }
}

/** Shared by the account's tabs, and there after they are closed. */
export const kept = new Keep(onDevice);
/** For words that should not outlast the tab, such as those to search for or to forget. */
export const keptInTab = new Keep(inTab);
