// The edits and regenerations made on this device that can still be undone, newest last.

import { api, conversationPath } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";

export class Undo {
  #path;
  /** `{epoch, steps}`. At any other epoch, the server's latest step may be someone else's. */
  #held;

  constructor(id) {
    this.#path = conversationPath(id);
    this.#held = inChat(id, "undo");
  }

  /** The step that can be undone: `{kind, seq, epoch}`, where `seq` is the reply that it got. */
  latest(epoch) {
    const step = this.#stepsAt(epoch).at(-1);
    return step && { ...step, epoch };
  }

  /** `message` acknowledged a send that was made at `epoch` and replaced something. */
  record(epoch, { role, seq }) {
    if (this.#held.fields.epoch > epoch) return; // Another tab heard it first.
    const step = role === "user" ? { kind: "edit", seq: seq + 1 } : { kind: "regenerate", seq };
    this.#save(epoch + 1, [...this.#stepsAt(epoch), step]);
  }

  /** Whether undoing would also retire later messages. The server is asked, since the socket may be behind. */
  async reachesFurther({ seq }) {
    const { data } = await api.get(`${this.#path}/messages`, { after: seq, limit: 1 });
    return data.length > 0;
  }

  async apply({ epoch }) {
    const earlier = this.#stepsAt(epoch).slice(0, -1);
    const conversation = await api.post(`${this.#path}/unrewind`, { epoch });
    this.#save(conversation.epoch, earlier);
  }

  #stepsAt(epoch) {
    const held = this.#held.fields;
    return held.epoch === epoch ? held.steps : [];
  }

  #save(epoch, steps) {
    if (steps.length) this.#held.set({ epoch, steps });
    else this.#held.clear();
  }
}
