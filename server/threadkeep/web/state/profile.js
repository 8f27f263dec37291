// What is known about one person across their conversations.

import { api } from "../lib/api.js";
import { signal } from "../vendor/view.js";

/** The extractive summariser names who said each sentence. In a profile, that is always its person. */
export const withoutSpeaker = (text) => text.replace(/^user: /, "");

const asShown = (statement) => (statement.locked ? statement : { ...statement, text: withoutSpeaker(statement.text) });

export class Profile {
  /** The latest version, or null until it is loaded. */
  latest = signal(null);
  error = signal(null);
  /** The statement that was just removed, which can be put back. */
  removed = signal(null);

  #newestRequest = 0;

  constructor(user) {
    this.user = user;
  }

  sourcesOf = ({ sources }) => sources.map((source) => ({ ...source, user: this.user }));

  load = async () => {
    const request = ++this.#newestRequest;
    const { error = null, ...profile } = await api.get("profile", { user: this.user }).catch((error) => ({ error }));
    if (request !== this.#newestRequest) return;
    this.error.value = error;
    if (!error) this.latest.value = { ...profile, statements: profile.statements.map(asShown) };
  };

  /** Saves a new version with `add`, `replace`, `remove` or `put_back`. */
  async revise(change) {
    const { version, statements } = this.latest.peek();
    await api.post("profile", { base_version: version, ...change }, { user: this.user }).finally(this.load);
    this.removed.value = statements.find(({ id }) => change.remove?.includes(id));
  }

  /** Has the server read all that is unread. It goes on there after this has returned. */
  refresh = () => api.post("profile/refresh", {}, { user: this.user }).finally(this.load);
}
