// The edits and regenerations made on this device that can still be undone, newest last.

import { api, conversationPath } from "../lib/api.js";
import { onDevice } from "../lib/storage.js";
import { signal } from "../vendor/view.js";

export class Undo {
  #name;
  #path;
  /** `{epoch, steps}`. At any other epoch, the server's latest step may be someone else's. */
  #held;

  constructor(id) {
    this.#name = `undo.${id}`;
    this.#path = conversationPath(id);
    this.#held = signal(onDevice.get(this.#name));
  }

  /** The step that can be undone: `{kind, seq, epoch}`, where `seq` is the reply that it got. */
  latest(epoch) {
    const step = this.#stepsAt(epoch).at(-1);
    return step && { ...step, epoch };
  }

  /** `message` acknowledged a send that was made at `epoch` and replaced something. */
  record(epoch, { role, seq }) {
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
    const held = this.#held.value;
    return held?.epoch === epoch ? held.steps : [];
  }

  #save(epoch, steps) {
    this.#held.value = steps.length ? { epoch, steps } : null;
    onDevice.set(this.#name, this.#held.peek());
  }
}
