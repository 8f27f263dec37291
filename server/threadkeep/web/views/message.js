// One message, with what can be done to it and undone, and a send that the server has not acknowledged.

import { useAction } from "../lib/hooks.js";
import { moment, t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { eraseMessage } from "../state/erasing.js";
import { isOpen } from "../state/history.js";
import { Tray, isLinked } from "../state/images.js";
import { copyText, dialog, report } from "../state/notices.js";
import { isTooLong } from "../state/thread.js";
import { Copy, GitBranch, Pencil, Pin, PinOff, ReceiptText, RefreshCw, Trash2 } from "../vendor/icons.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../vendor/view.js";
import { Icon, IconButton, Problem, Working, focusSoon } from "./controls.js";
import { ask } from "./dialog.js";
import { AttachInstead } from "./documents.js";
import { Editor } from "./editor.js";
import { AddImage, Images, Previews } from "./images.js";
import { Menu } from "./menu.js";
import { ReceiptDialog } from "./receipt.js";
import { speakerOf } from "./source.js";
import { Markdown, PlainText } from "./text.js";
import { Call, Result } from "./tools.js";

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
  const isGrouped = message.role === "tool" || message.tool_calls.length > 0;
  ask({
    title: t("message.eraseTitle"),
    verb: t("message.erase"),
    danger: true,
    body: html`
      <p>${t("message.eraseBody")}</p>
      ${isGrouped && html`<p>${t("tools.erasedTogether")}</p>`}
      ${message.images.length > 0 && html`<p>${t("images.erasedToo")}</p>`}
      <p class="hint">${t("message.eraseHint")}</p>
    `,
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
      content && role !== "tool" && { icon: pinned ? PinOff : Pin, label: t(pinned ? "message.unpin" : "message.pin"), run: pin },
      { icon: GitBranch, label: t("message.fork"), run: () => thread.fork(message).catch(report) },
      { icon: Trash2, label: t("message.erase"), run: () => erase(thread, message), danger: true },
    ]} />
  </div>`;
}

function callOf(thread, result) {
  const caller = thread.scrollback.slots.value.find((slot) => slot.peek().seq === result.reply_to);
  return caller?.peek().tool_calls.find(({ id }) => id === result.tool_call_id);
}

function Said({ thread, content, images }) {
  return html`<${Images} id=${thread.id} images=${images} />${content && html`<${PlainText} text=${content} />`}`;
}

function Body({ thread, message }) {
  const { role, status, content, images, waiting, error } = message;
  if (status === "erased") return html`<p class="aside">${t("status.erased")}</p>`;
  if (role === "tool") return html`<${Result} call=${callOf(thread, message)} content=${content} failed=${message.is_error} />`;
  if (role === "user" && !content && !images.length) return html`<p class="aside">${t("images.erased")}</p>`;
  const open = isOpen(message);
  const retry = () => regenerate(thread, message);
  return html`
    ${role === "assistant" ? html`<${Markdown} text=${content} final=${!open} />` : html`<${Said} thread=${thread} content=${content} images=${images} />`}
    ${message.tool_calls.map((call) => html`<${Call} key=${call.id} call=${call} />`)}
    ${open && (waiting || !content) && html`<${Working}>${t(`waiting.${waiting ?? status}`)}<//>`}
    ${status === "failed" && html`<${Problem} error=${error ?? {}} onRetry=${retry} />`}
    ${CUT_SHORT.includes(status) && html`<p class="aside">${t(`status.${status}`)}</p>`}
  `;
}

/** Edits a message's text and images, and gives `onSend` both. The API takes an image only by its id. */
function MessageEditor({ thread, message: { content, images = [] }, onSend, ...rest }) {
  const tray = useMemo(() => new Tray(images.filter((image) => !isLinked(image))), []);
  const above = html`<${Previews} id=${thread.id} tray=${tray} />${images.some(isLinked) && html`<p class="banner">${t("images.linkedLost")}</p>`}`;
  const cancelled = useRef(false);
  useLayoutEffect(() => () => (cancelled.current = true), []);
  async function save(text) {
    const kept = await tray.upload(thread.id);
    if (!cancelled.current && (text.trim() || kept.length)) onSend(text.trim() && text, kept);
  }
  return html`<${Editor} text=${content} label=${t("message.edit")} above=${above} optional=${!tray.isEmpty}
    onPaste=${tray.paste} onSave=${save} ...${rest}><${AddImage} tray=${tray} /><//>`;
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
      ? html`<${MessageEditor} thread=${thread} message=${message} hint=${t("message.rewindHint")} verb=${t("message.resend")}
          onSend=${(content, images) => thread.send(content, images, seq)} onClose=${() => setEditing(false)} />`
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

export function Unsent({ thread, send }) {
  const { key, content, images = [], replaces, error } = send;
  const isBlank = !content && !images.length;
  const discard = () => thread.outbox.remove(key);
  const orphaned = replaces && thread.scrollback.isRetired(replaces);
  const place = replaces && html`<p class="hint">${t(orphaned ? "message.replacesGone" : "message.replaces", { seq: replaces })}</p>`;
  function sendAgain(text, kept) {
    thread.send(text, kept, orphaned ? undefined : replaces);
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
      <${Said} thread=${thread} content=${content} images=${images} />
      <${Working}>${t(thread.link.value === "offline" ? "waiting.connection" : "waiting.sending")}<//>
    </div>`;
  }
  return html`<div class="message unsent">
    ${place}
    <${Problem} error=${error} onRetry=${isBlank && !orphaned && sendAgain}>
      ${isBlank && html`<button type="button" class="link" onClick=${discard}>${t("action.dismiss")}</button>`}
      ${content && !images.length && isTooLong(error) && html`<${AttachInstead} onAttach=${attachText} />`}
    <//>
    ${!isBlank && html`<${MessageEditor} thread=${thread} message=${send} hint=${t("message.refusedHint")}
      verb=${t(orphaned ? "message.sendAsNew" : "message.resend")} onSend=${sendAgain} onClose=${discard} />`}
  </div>`;
}
