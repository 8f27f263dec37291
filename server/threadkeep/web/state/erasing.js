// Erasing text, and telling every view that quotes any to read it again.

import { api, conversationPath } from "../lib/api.js";
import { signal } from "../vendor/view.js";

/** Rises whenever stored text may have been erased or retired. */
export const rewrites = signal(0);

export const noteRewrite = () => void rewrites.value++;

export const eraseMessage = (id, seq) => api.delete(`${conversationPath(id)}/messages/${seq}`).finally(noteRewrite);
