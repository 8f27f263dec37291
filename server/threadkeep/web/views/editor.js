// Edits a piece of text where it stands.

import { useAction } from "../lib/hooks.js";
import { textBoxKeys } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { html, useLayoutEffect } from "../vendor/view.js";
import { Problem, useBorrowedFocus } from "./controls.js";

/** `onSave` gets the text and the form's fields; `children` are more controls for the row of buttons. */
export function Editor({ text = "", label, hint, verb = t("action.save"), optional, above, onPaste, onSave, onClose, children }) {
  const box = useBorrowedFocus();
  useLayoutEffect(() => void (box.current.value = text), []);
  const save = useAction(async ({ target }) => {
    if (!optional && !box.current.value.trim()) return;
    await onSave(box.current.value, target.elements);
    onClose();
  });
  return html`<form class="editor" onSubmit=${save.run}>
    ${above}
    <textarea ref=${box} rows="2" dir="auto" required=${!optional} aria-label=${label} onKeyDown=${textBoxKeys(onClose)} onPaste=${onPaste} />
    <p class="hint">${hint}</p>
    <${Problem} error=${save.error} />
    <div class="buttons">
      ${children}
      <button type="button" class="button" onClick=${onClose}>${t("action.cancel")}</button>
      <button class="button primary" aria-busy=${save.busy}>${verb}</button>
    </div>
  </form>`;
}
