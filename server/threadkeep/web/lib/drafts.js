// What is being typed. Every text box takes its value from a draft, so nothing goes when its view does.

import { kept } from "./kept.js";

/** A named set of fields. It holds only those that were changed, so opening an editor copies no stored text. */
export class Draft {
  #keep;

  constructor(name, keep = kept) {
    this.name = name;
    this.#keep = keep;
  }

  /** An editor is on show for as long as its draft is open. */
  get isOpen() {
    return this.#keep.get(this.name) !== null;
  }

  get fields() {
    return this.#keep.get(this.name) ?? {};
  }

  /** `[name, draft]` for each open draft directly under this one. */
  get parts() {
    return this.#keep.under(this.name).map((name) => [decodeURIComponent(name), this.part(decodeURIComponent(name))]);
  }

  part(...names) {
    return new Draft([this.name, ...names.map(encodeURIComponent)].join("/"), this.#keep);
  }

  /** The props of an input, a textarea or a select. */
  field(name, initial = "") {
    return { name, value: this.fields[name] ?? initial, onInput: ({ target }) => this.set({ [name]: target.value }) };
  }

  /** Drops each field that holds `words`, here and in every part. */
  scrub(words) {
    const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, "");
    const isClean = ([, value]) => typeof value !== "string" || !plain(value).includes(plain(words));
    for (const name of this.#keep.names.filter((name) => `${name}/`.startsWith(`${this.name}/`))) {
      const fields = Object.entries(this.#keep.get(name));
      if (!fields.every(isClean)) this.#keep.set(name, Object.fromEntries(fields.filter(isClean)));
    }
  }

  set = (changes) => this.#keep.set(this.name, { ...this.fields, ...changes });
  open = () => this.set({});
  /** Its parts go too. */
  clear = () => this.#keep.drop(this.name);
}

export const inChat = (id, ...names) => new Draft("chat").part(id, ...names);
export const aboutPerson = (user, ...names) => new Draft("person").part(user, ...names);
