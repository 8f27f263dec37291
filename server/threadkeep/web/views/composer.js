// The box in which the next message is written.

import { useAction } from "../lib/hooks.js";
import { textBoxKeys, touchScreen } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { Tray } from "../state/images.js";
import { loadDraft, saveDraft } from "../state/outbox.js";
import { isTooLong } from "../state/thread.js";
import { ArrowUp, Square } from "../vendor/icons.js";
import { html, useLayoutEffect, useRef } from "../vendor/view.js";
import { IconButton, Problem } from "./controls.js";
import { AttachInstead } from "./documents.js";
import { AddImage, Previews } from "./images.js";

/** Puts the cursor in a box, except where that would raise a keyboard over the page. */
export function useTypingFocus() {
  const box = useRef();
  useLayoutEffect(() => {
    if (!touchScreen.matches) box.current.focus();
  }, []);
  return box;
}

export function Composer({ thread }) {
  const box = useTypingFocus();
  useLayoutEffect(() => void (box.current.value = loadDraft(thread.id)), []);
  const closed = thread.memory.conversation.value?.closed;
  const tray = Tray.of(thread.id);

  const submit = useAction(async () => {
    const images = await tray.upload(thread.id);
    // Whoever left during the upload finds the message still waiting to be sent.
    if (!box.current) return;
    const content = box.current.value.trim() && box.current.value;
    if (!content && !images.length) return;
    thread.send(content, images);
    tray.clear();
    clear();
  });

  function clear() {
    box.current.value = "";
    saveDraft(thread.id, "");
  }

  async function attachText() {
    const text = box.current.value;
    await attachPaste(thread.id, text);
    // What was typed meanwhile is not in the document.
    if (box.current?.value === text) clear();
    submit.reset();
  }

  function stop() {
    if (thread.replying.peek()) thread.stop();
    box.current.focus();
  }

  return html`<form class="composer" onSubmit=${submit.run}>
    <${Problem} error=${submit.error}>${isTooLong(submit.error) && html`<${AttachInstead} onAttach=${attachText} />`}<//>
    <div class="box">
      <${Previews} id=${thread.id} tray=${tray} />
      <textarea id="message-box" ref=${box} rows="1" dir="auto" disabled=${closed} aria-label=${t("composer.label")}
        placeholder=${t(closed ? "composer.closed" : "composer.placeholder")} onKeyDown=${textBoxKeys(stop)}
        onInput=${({ target }) => saveDraft(thread.id, target.value)} onPaste=${tray.paste} />
      <${AddImage} tray=${tray} disabled=${closed} />
      ${thread.replying.value && html`<${IconButton} class="stop" icon=${Square} label=${t("composer.stop")} onClick=${stop} />`}
      <${IconButton} type="submit" class="send" icon=${ArrowUp} label=${t("composer.send")} aria-busy=${submit.busy} disabled=${closed} />
    </div>
  </form>`;
}
