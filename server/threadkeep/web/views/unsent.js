// Words that the server does not have: sends that wait or were refused, and edits that were left unfinished.

import { inChat } from "../lib/drafts.js";
import { explain } from "../lib/errors.js";
import { touchScreen } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { Tray } from "../state/images.js";
import { copyText } from "../state/notices.js";
import { addressOf } from "../state/place.js";
import { isTooLong } from "../state/thread.js";
import { html, useEffect } from "../vendor/view.js";
import { Problem, Working, focusSoon } from "./controls.js";
import { AttachInstead } from "./documents.js";
import { MessageEditor, Said } from "./message.js";
import { PlainText } from "./text.js";

function Waiting({ thread, send: { key, content, images } }) {
  const { outbox } = thread;
  const isOffline = thread.link.value === "offline";
  const delay = outbox.delay.value;
  const isHeld = isOffline || delay;
  return html`
    <${Said} thread=${thread} content=${content} images=${images} />
    <${Working}>${t(isOffline ? "waiting.connection" : delay ? "waiting.again" : "waiting.sending")}<//>
    ${!isOffline && delay?.code === "rate_limited" && html`<p class="hint">${explain(delay).lead}</p>`}
    ${isHeld && html`<button type="button" class="link" onClick=${() => outbox.refuse(key, { code: "withdrawn" })}>${t("outbox.withdraw")}</button>`}
  `;
}

function Refused({ thread, send, orphaned }) {
  const { key, content, images = [], replaces, error } = send;
  const isBlank = !content && !images.length;
  const draft = thread.outbox.draftOf(key);
  function discard() {
    thread.outbox.remove(key);
    if (!touchScreen.matches) focusSoon("#message-box");
  }
  function sendAgain(text, kept) {
    thread.send(text, kept, orphaned ? undefined : replaces);
    discard();
  }
  async function attachText() {
    await attachPaste(thread.id, draft.fields.text ?? content);
    discard();
  }
  return html`
    ${(isBlank || error.code !== "withdrawn") && html`<${Problem} error=${error} onRetry=${isBlank && !orphaned && sendAgain}>
      ${isBlank && html`<button type="button" class="link" onClick=${discard}>${t("action.dismiss")}</button>`}
      ${content && !images.length && isTooLong(error) && html`<${AttachInstead} onAttach=${attachText} />`}
    <//>`}
    ${!isBlank && html`<${MessageEditor} thread=${thread} draft=${draft} message=${send} hint=${t("message.refusedHint")}
      verb=${t(orphaned ? "message.sendAsNew" : "message.resend")} onSend=${sendAgain} onDiscard=${discard} />`}
  `;
}

export function Unsent({ thread, send }) {
  const { replaces, error } = send;
  const orphaned = replaces && thread.scrollback.isRetired(replaces);
  return html`<div class="message unsent writes ${error ? "" : "user"}">
    ${replaces && html`<p class="hint">${t(orphaned ? "message.replacesGone" : "message.replaces", { seq: replaces })}</p>`}
    <${error ? Refused : Waiting} thread=${thread} send=${send} orphaned=${orphaned} />
  </div>`;
}

/** An edit of a message that is not on show. If that has left the chat, the edit becomes a refused send. */
function StrayEdit({ thread, seq, draft }) {
  const isRetired = thread.scrollback.isRetired(seq);
  useEffect(() => {
    if (!isRetired || !draft.isOpen) return;
    const { text } = draft.fields;
    if (text) thread.outbox.add(text, new Tray(draft).images, { key: `edit-${seq}`, replaces: seq, error: { code: "conflict" } });
    draft.clear();
  }, [isRetired]);
  return draft.fields.text && html`<p class="offer hint writes"><a class="link" href=${addressOf(thread.id, seq)}>${t("message.editWaits", { seq })}</a></p>`;
}

export function StrayEdits({ thread }) {
  const shown = new Set(thread.scrollback.slots.value.map((slot) => String(slot.peek().seq)));
  const stray = inChat(thread.id, "edit").parts.filter(([seq]) => !shown.has(seq));
  return stray.map(([seq, draft]) => html`<${StrayEdit} key=${seq} thread=${thread} seq=${Number(seq)} draft=${draft} />`);
}

/** What was written for a conversation that has gone, to be copied elsewhere. */
export function Salvage({ thread: { id, outbox } }) {
  const changes = ["edit", "correction"].flatMap((kind) => inChat(id, kind).parts.map(([, draft]) => draft));
  const drafts = [...changes, inChat(id, "statement"), inChat(id, "message")];
  const sent = outbox.sends.map(({ key, content }) => outbox.draftOf(key).fields.text ?? content);
  const text = [...sent, ...drafts.map(({ fields }) => fields.text)].filter(Boolean).join("\n\n");
  return text && html`<section class="stack">
    <p class="hint">${t("message.refusedHint")}</p>
    <blockquote class="source"><${PlainText} text=${text} /></blockquote>
    <div class="buttons">
      <button type="button" class="button" onClick=${inChat(id).clear}>${t("action.discard")}</button>
      <button type="button" class="button" onClick=${() => copyText(text)}>${t("action.copy")}</button>
    </div>
  </section>`;
}
