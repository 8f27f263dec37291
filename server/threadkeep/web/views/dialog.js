// Modal dialogs, on the browser's own element, which holds the focus and closes on Escape.

import { useAction } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { closeDialog, dialog } from "../state/notices.js";
import { X } from "../vendor/icons.js";
import { html, useId, useLayoutEffect, useRef } from "../vendor/view.js";
import { Field, IconButton, Problem } from "./controls.js";

export function Dialog({ title, wide, children }) {
  const id = useId();
  const element = useRef();
  useLayoutEffect(() => {
    const shown = element.current;
    shown.showModal();
    // Closing, unlike removing, returns the focus to where it was.
    return () => shown.close();
  }, []);
  // One that has been replaced must not close its successor.
  const closed = ({ target }) => target.isConnected && closeDialog();
  return html`<dialog ref=${element} class=${wide && "wide"} aria-labelledby=${id} onClose=${closed}>
    <header>
      <h2 id=${id}>${title}</h2>
      <${IconButton} icon=${X} label=${t("action.close")} onClick=${closeDialog} />
    </header>
    ${children}
  </dialog>`;
}

/** A dialog's body is made once, so a field that follows a draft has to be a component. */
export function DraftField({ draft, name, initial, label, hint, ...rest }) {
  return html`<${Field} label=${label} hint=${hint}><input dir="auto" ...${draft.field(name, initial)} ...${rest} /><//>`;
}

/** Gives what closes this dialog once slow work ends. By then another may be open, and that stays. */
export function useClose() {
  const shown = useRef(dialog.peek());
  return () => dialog.peek() === shown.current && closeDialog();
}

function FormDialog({ title, wide, verb, danger, error, draft, onSubmit, children }) {
  const close = useClose();
  // Escape, a reload and a change of view close it too, but keep the draft for its next opening.
  function finish() {
    draft?.clear();
    close();
  }
  const submit = useAction(async ({ target }) => {
    await onSubmit(Object.fromEntries(new FormData(target)));
    finish();
  });
  return html`<${Dialog} title=${title} wide=${wide}>
    <form class="stack" onSubmit=${submit.run}>
      <${Problem} error=${submit.error ?? error} />
      ${children}
      <div class="buttons">
        <button type="button" class="button" onClick=${finish}>${t("action.cancel")}</button>
        <button class="button ${danger ? "danger" : "primary"}" aria-busy=${submit.busy}>${verb}</button>
      </div>
    </form>
  <//>`;
}

/** Opens a form. `onSubmit` gets its fields by name, and the dialog stays open if that fails. Saving or cancelling clears `draft`. */
export function ask({ body, ...form }) {
  dialog.value = html`<${FormDialog} key=${form} ...${form}>${body}<//>`;
}
