// The box in which the next message is written.

import { useAction } from "../lib/hooks.js";
import { textBoxKeys, touchScreen } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { attachPaste } from "../state/documents.js";
import { loadDraft, saveDraft } from "../state/outbox.js";
import { isTooLong } from "../state/thread.js";
import { ArrowUp, Square } from "../vendor/icons.js";
import { html, useLayoutEffect, useRef } from "../vendor/view.js";
import { IconButton, Problem } from "./controls.js";
import { AttachInstead } from "./documents.js";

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

  const submit = useAction(() => {
    const content = box.current.value;
    if (!content.trim()) return;
    thread.send(content);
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
      <textarea id="message-box" ref=${box} rows="1" dir="auto" disabled=${closed} aria-label=${t("composer.label")}
        placeholder=${t(closed ? "composer.closed" : "composer.placeholder")} onKeyDown=${textBoxKeys(stop)}
        onInput=${({ target }) => saveDraft(thread.id, target.value)} />
      ${thread.replying.value && html`<${IconButton} class="stop" icon=${Square} label=${t("composer.stop")} onClick=${stop} />`}
      <${IconButton} type="submit" class="send" icon=${ArrowUp} label=${t("composer.send")} disabled=${closed} />
    </div>
  </form>`;
}
