// Finds out whose key the page holds, and takes up what the browser has kept for them.

import { openAccount, readOnly } from "../lib/access.js";
import { api } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { inTab } from "../lib/storage.js";
import { startCourier } from "./courier.js";
import { checkModel } from "./model.js";
import { Outbox } from "./outbox.js";

/** Release 0.1 kept these in the tab, under no account. */
function adoptOlder(kind, adopt) {
  for (const id of inTab.under(kind)) {
    adopt(id, inTab.get(kind + id));
    inTab.set(kind + id, null);
  }
}

export async function startSession() {
  await openAccount(await api.get("access"));
  adoptOlder("draft.", (id, text) => inChat(id, "message").set({ text }));
  adoptOlder("outbox.", (id, sends) => sends.forEach((send) => Outbox.of(id).add(send.content, [], send)));
  if (readOnly.peek()) return;
  startCourier();
  // The views report a server that cannot be reached.
  checkModel().catch(() => null);
}
