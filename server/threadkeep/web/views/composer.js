// The box in which the next message is written.

import { inChat } from "../lib/drafts.js";
import { useAction } from "../lib/hooks.js";
import { textBoxKeys, touchScreen } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { Tray } from "../state/images.js";
import { isTooLong } from "../state/thread.js";
import { ArrowUp, Square } from "../vendor/icons.js";
import { html, useLayoutEffect, useRef } from "../vendor/view.js";
import { IconButton, Problem } from "./controls.js";
import { AttachInstead } from "./documents.js";
import { AddImage, Previews } from "./images.js";
import { ModelCheck } from "./model-check.js";

/** Puts the cursor in a box, except where that would raise a keyboard over the page. */
export function useTypingFocus() {
  const box = useRef();
  useLayoutEffect(() => {
    if (!touchScreen.matches) box.current?.focus();
  }, []);
  return box;
}

export function Composer({ thread }) {
  const box = useTypingFocus();
  const closed = thread.memory.conversation.value?.closed;
  const draft = inChat(thread.id, "message");
  const tray = new Tray(draft);

  const submit = useAction(() => {
    const { text = "" } = draft.fields;
    if (!text.trim() && tray.isEmpty) return;
    thread.send(text.trim() && text, tray.images);
    draft.clear();
    // At once, since the next key may come before the next render.
    box.current.value = "";
  });

  async function attachText() {
    const { text } = draft.fields;
    await attachPaste(thread.id, text);
    // What was typed meanwhile is not in the document.
    if (draft.fields.text === text) draft.set({ text: "" });
    submit.reset();
  }

  function stop() {
    thread.stop();
    if (!touchScreen.matches) box.current.focus();
  }

  return html`<form class="composer writes" onSubmit=${submit.run}>
    <${ModelCheck} />
    <${Problem} error=${submit.error}>${isTooLong(submit.error) && html`<${AttachInstead} onAttach=${attachText} />`}<//>
    <div class="box">
      <${Previews} id=${thread.id} tray=${tray} />
      <textarea id="message-box" ref=${box} rows="1" dir="auto" disabled=${closed} aria-label=${t("composer.label")}
        placeholder=${t(closed ? "composer.closed" : "composer.placeholder")} onKeyDown=${textBoxKeys(stop)}
        ...${draft.field("text")} onPaste=${tray.paste} />
      <${AddImage} tray=${tray} disabled=${closed} />
      ${thread.replying.value && html`<${IconButton} class="stop" icon=${Square} label=${t("composer.stop")} onClick=${stop} />`}
      <${IconButton} type="submit" class="send" icon=${ArrowUp} label=${t("composer.send")} disabled=${closed} />
    </div>
  </form>`;
}
