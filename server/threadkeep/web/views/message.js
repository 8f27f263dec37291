// One message, with what can be done to it and undone.

import { readOnly } from "../lib/access.js";
import { inChat } from "../lib/drafts.js";
import { explain } from "../lib/errors.js";
import { useAction } from "../lib/hooks.js";
import { moment, t } from "../lib/language.js";
import { eraseMessage } from "../state/erasing.js";
import { isOpen } from "../state/history.js";
import { Tray, isLinked } from "../state/images.js";
import { copyText, dialog, report } from "../state/notices.js";
import { Copy, GitBranch, Pencil, Pin, PinOff, ReceiptText, RefreshCw, Trash2 } from "../vendor/icons.js";
import { html, useEffect } from "../vendor/view.js";
import { Explanation, Icon, IconButton, Problem, Working } from "./controls.js";
import { ask } from "./dialog.js";
import { Editor } from "./editor.js";
import { AddImage, Images, Previews } from "./images.js";
import { Losses } from "./losses.js";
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
  ask({
    title: t("message.eraseTitle"),
    verb: t("message.erase"),
    danger: true,
    body: html`
      <p>${t("message.eraseBody")}</p>
      <${Losses} id=${thread.id} seq=${message.seq} />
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
      <${IconButton} class="writes" icon=${RefreshCw} label=${t("message.regenerate")} onClick=${() => regenerate(thread, message)} />
    `}
    ${role === "user" && html`<${IconButton} class="writes" icon=${Pencil} label=${t("message.edit")} onClick=${onEdit} />`}
    <${Menu} label=${t("message.more")} items=${[
      content && { icon: Copy, label: t("action.copy"), run: () => copyText(content), reads: true },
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

export function Said({ thread, content, images }) {
  return html`<${Images} id=${thread.id} images=${images} />${content && html`<${PlainText} text=${content} />`}`;
}

function Body({ thread, message }) {
  const { role, status, content, images, waiting, error } = message;
  if (status === "erased") return html`<p class="aside">${t("status.erased")}</p>`;
  if (role === "tool") return html`<${Result} call=${callOf(thread, message)} content=${content} failed=${message.is_error} />`;
  if (role === "user" && !content && !images.length) return html`<p class="aside">${t("images.erased")}</p>`;
  const open = isOpen(message);
  const waitsFor = open && thread.outbox.stopping === message.seq ? "stopping" : waiting;
  const retry = !readOnly.value && (() => regenerate(thread, message));
  return html`
    ${role === "assistant" ? html`<${Markdown} text=${content} final=${!open} />` : html`<${Said} thread=${thread} content=${content} images=${images} />`}
    ${message.tool_calls.map((call) => html`<${Call} key=${call.id} call=${call} />`)}
    ${open && (waitsFor || !content) && html`<${Working}>${t(`waiting.${waitsFor ?? status}`)}<//>`}
    ${status === "failed" && html`<${Problem} error=${error ?? {}} onRetry=${retry} />`}
    ${CUT_SHORT.includes(status) && html`<p class="aside">${t(`status.${status}`)}</p>`}
    ${status === "interrupted" && error && html`<div class="aside"><${Explanation} ...${explain(error)} /></div>`}
  `;
}

/** Edits a message's text and images, and gives `onSend` both. The API takes an image only by its id. */
export function MessageEditor({ thread, draft, message: { content, images = [] }, onSend, ...rest }) {
  const tray = new Tray(draft, images.filter((image) => !isLinked(image)));
  const above = html`<${Previews} id=${thread.id} tray=${tray} />${images.some(isLinked) && html`<p class="banner">${t("images.linkedLost")}</p>`}`;
  return html`<${Editor} draft=${draft} text=${content} label=${t("message.edit")} above=${above} optional=${!tray.isEmpty}
    onPaste=${tray.paste} onSave=${(text) => onSend(text.trim() && text, tray.images)} ...${rest}><${AddImage} tray=${tray} /><//>`;
}

export function Message({ thread, slot, standing }) {
  const message = slot.value;
  const { seq, role, status, pinned } = message;
  const draft = inChat(thread.id, "edit", seq);
  useEffect(() => void (status === "erased" && draft.clear()), [status]);
  const settled = !isOpen(message) && status !== "erased";
  return html`<article class="message ${role} ${standing}" data-seq=${seq} data-status=${status} tabindex="-1"
    aria-label="${speakerOf(message)} #${seq}" aria-busy=${isOpen(message)}>
    <span class="seq" aria-hidden="true">${seq}</span>
    <header>
      <span class="speaker title">${speakerOf(message)}</span>
      ${pinned && html`<span class="tag"><${Icon} shape=${Pin} />${t("message.pinned")}</span>`}
      <time class="hint" datetime=${message.created_at}>${moment(message.created_at)}</time>
      ${settled && html`<${Actions} thread=${thread} message=${message} onEdit=${draft.open} />`}
    </header>
    ${draft.isOpen && settled && !readOnly.value
      ? html`<${MessageEditor} thread=${thread} message=${message} draft=${draft} hint=${t("message.rewindHint")} verb=${t("message.resend")}
          onSend=${(content, images) => thread.send(content, images, seq)} />`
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
  return html`<div class="message undo writes ${standing}">
    <p class="hint">
      ${t(`undo.${step.kind}`)}${" "}
      <button type="button" class="link" aria-busy=${undo.busy} onClick=${undo.run}>${t("undo.button")}</button>
    </p>
    <${Problem} error=${undo.error} />
  </div>`;
}
