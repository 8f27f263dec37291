// One message, with what can be done to it and undone, and a send that the server has not acknowledged.

import { useAction } from "../lib/hooks.js";
import { moment, t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { eraseMessage } from "../state/erasing.js";
import { isOpen } from "../state/history.js";
import { copyText, dialog, report } from "../state/notices.js";
import { isTooLong } from "../state/thread.js";
import { Copy, GitBranch, Pencil, Pin, PinOff, ReceiptText, RefreshCw, Trash2 } from "../vendor/icons.js";
import { html, useState } from "../vendor/view.js";
import { Icon, IconButton, Problem, Working, focusSoon } from "./controls.js";
import { ask } from "./dialog.js";
import { AttachInstead } from "./documents.js";
import { Editor } from "./editor.js";
import { Menu } from "./menu.js";
import { ReceiptDialog } from "./receipt.js";
import { speakerOf } from "./source.js";
import { Markdown, PlainText } from "./text.js";

const CUT_SHORT = ["truncated", "filtered", "cancelled", "interrupted"];

function regenerate(thread, reply) {
  const { slots, hasNewer } = thread.scrollback;
  if (!hasNewer.peek() && reply.seq === slots.peek().at(-1).peek().seq) return thread.regenerate(reply);
  ask({
    title: t("message.regenerateTitle"),
    verb: t("message.regenerate"),
    body: html`<p>${t("message.rewindHint")}</p>`,
    onSubmit: () => thread.regenerate(reply),
  });
}

function erase(thread, message) {
  ask({
    title: t("message.eraseTitle"),
    verb: t("message.erase"),
    danger: true,
    body: html`<p>${t("message.eraseBody")}</p><p class="hint">${t("message.eraseHint")}</p>`,
    onSubmit: () => eraseMessage(thread.id, message.seq),
  });
}

function Actions({ thread, message, onEdit }) {
  const { role, pinned, content, seq } = message;
  const pin = () => thread.pin(message, !pinned).catch(report);
  const showReceipt = () => (dialog.value = html`<${ReceiptDialog} thread=${thread} seq=${seq} />`);
  return html`<div class="actions">
    ${role === "assistant" &&
    html`
      <button type="button" class="row-button" onClick=${showReceipt}><${Icon} shape=${ReceiptText} />${t("receipt.open")}</button>
      <${IconButton} icon=${RefreshCw} label=${t("message.regenerate")} onClick=${() => regenerate(thread, message)} />
    `}
    ${role === "user" && html`<${IconButton} icon=${Pencil} label=${t("message.edit")} onClick=${onEdit} />`}
    <${Menu} label=${t("message.more")} items=${[
      content && { icon: Copy, label: t("action.copy"), run: () => copyText(content) },
      content && { icon: pinned ? PinOff : Pin, label: t(pinned ? "message.unpin" : "message.pin"), run: pin },
      { icon: GitBranch, label: t("message.fork"), run: () => thread.fork(message).catch(report) },
      { icon: Trash2, label: t("message.erase"), run: () => erase(thread, message), danger: true },
    ]} />
  </div>`;
}

function Body({ thread, message }) {
  const { role, status, content, waiting, error } = message;
  if (status === "erased") return html`<p class="aside">${t("status.erased")}</p>`;
  const open = isOpen(message);
  const retry = () => regenerate(thread, message);
  return html`
    ${role === "assistant" ? html`<${Markdown} text=${content} final=${!open} />` : html`<${PlainText} text=${content} />`}
    ${open && (waiting || !content) && html`<${Working}>${t(`waiting.${waiting ?? status}`)}<//>`}
    ${status === "failed" && html`<${Problem} error=${error ?? {}} onRetry=${retry} />`}
    ${CUT_SHORT.includes(status) && html`<p class="aside">${t(`status.${status}`)}</p>`}
  `;
}

export function Message({ thread, slot, standing }) {
  const message = slot.value;
  const { seq, role, status, pinned } = message;
  const [editing, setEditing] = useState(false);
  const settled = !isOpen(message) && status !== "erased";
  return html`<article class="message ${role} ${standing}" data-seq=${seq} data-status=${status} tabindex="-1"
    aria-label="${speakerOf(message)} #${seq}" aria-busy=${isOpen(message)}>
    <span class="seq" aria-hidden="true">${seq}</span>
    <header>
      <span class="speaker title">${speakerOf(message)}</span>
      ${pinned && html`<span class="tag"><${Icon} shape=${Pin} />${t("message.pinned")}</span>`}
      <time class="hint" datetime=${message.created_at}>${moment(message.created_at)}</time>
      ${settled && html`<${Actions} thread=${thread} message=${message} onEdit=${() => setEditing(true)} />`}
    </header>
    ${editing && settled
      ? html`<${Editor} text=${message.content} label=${t("message.edit")} hint=${t("message.rewindHint")}
          verb=${t("message.resend")} onSave=${(content) => thread.send(content, seq)} onClose=${() => setEditing(false)} />`
      : html`<${Body} thread=${thread} message=${message} />`}
  </article>`;
}

/** Stands under the reply that an edit or a regeneration got. */
export function UndoOffer({ thread, step, standing }) {
  const undo = useAction(async () => {
    const onSubmit = () => thread.undo.apply(step);
    if (!thread.outbox.waiting.length && !(await thread.undo.reachesFurther(step))) return onSubmit();
    ask({ title: t("undo.title"), verb: t("undo.button"), danger: true, body: html`<p>${t("undo.body")}</p>`, onSubmit });
  });
  return html`<div class="message undo ${standing}">
    <p class="hint">
      ${t(`undo.${step.kind}`)}${" "}
      <button type="button" class="link" aria-busy=${undo.busy} onClick=${undo.run}>${t("undo.button")}</button>
    </p>
    <${Problem} error=${undo.error} />
  </div>`;
}

export function Unsent({ thread, send: { key, content, replaces, error } }) {
  const discard = () => thread.outbox.remove(key);
  const orphaned = replaces && thread.scrollback.isRetired(replaces);
  const place = replaces && html`<p class="hint">${t(orphaned ? "message.replacesGone" : "message.replaces", { seq: replaces })}</p>`;
  function sendAgain(text) {
    thread.send(text, orphaned ? undefined : replaces);
    discard();
  }
  async function attachText({ target }) {
    await attachPaste(thread.id, target.closest(".unsent").querySelector("textarea").value);
    discard();
    focusSoon("#message-box");
  }
  if (!error) {
    return html`<div class="message user unsent">
      ${place}
      ${content && html`<${PlainText} text=${content} />`}
      <${Working}>${t(thread.link.value === "offline" ? "waiting.connection" : "waiting.sending")}<//>
    </div>`;
  }
  return html`<div class="message unsent">
    ${place}
    <${Problem} error=${error} onRetry=${!content && !orphaned && sendAgain}>
      ${!content && html`<button type="button" class="link" onClick=${discard}>${t("action.dismiss")}</button>`}
      ${content && isTooLong(error) && html`<${AttachInstead} onAttach=${attachText} />`}
    <//>
    ${content && html`<${Editor} text=${content} label=${t("message.edit")} hint=${t("message.refusedHint")}
      verb=${t(orphaned ? "message.sendAsNew" : "message.resend")} onSave=${sendAgain} onClose=${discard} />`}
  </div>`;
}
