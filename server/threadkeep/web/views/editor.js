// Edits a piece of text where it stands.

import { useAction } from "../lib/hooks.js";
import { textBoxKeys } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { html, useRef } from "../vendor/view.js";
import { Problem, useTakenFocus } from "./controls.js";

/**
 * What is typed goes to `draft`, which saving or cancelling clears. `onSave` gets the text and the form's fields;
 * `children` are more controls for the row of buttons. With `onDiscard`, `text` is itself stored nowhere else.
 */
export function Editor({ draft, text = "", label, hint, verb = t("action.save"), optional, above, onPaste, onSave, onDiscard, children }) {
  const box = useTakenFocus();
  const cancel = useRef();
  const field = draft.field("text", text);
  const save = useAction(async ({ target }) => {
    const typed = box.current.value;
    if (!optional && !typed.trim()) return;
    await onSave(typed, target.elements);
    // What was typed while a slow save ran is not in it.
    if ((draft.fields.text ?? typed) === typed) draft.clear();
  });
  // One stray key must not throw words away.
  const escape = () => (onDiscard || field.value !== text ? cancel.current.focus() : draft.clear());
  return html`<form class="editor writes" onSubmit=${save.run}>
    ${above}
    <textarea ref=${box} ...${field} rows="2" dir="auto" required=${!optional} aria-label=${label} onKeyDown=${textBoxKeys(escape)} onPaste=${onPaste} />
    <p class="hint">${hint}</p>
    <${Problem} error=${save.error} />
    <div class="buttons">
      ${children}
      <button type="button" class="button" ref=${cancel} onClick=${onDiscard ?? draft.clear}>${t(onDiscard ? "action.discard" : "action.cancel")}</button>
      <button class="button primary" aria-busy=${save.busy}>${verb}</button>
    </div>
  </form>`;
}
