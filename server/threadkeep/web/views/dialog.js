// Modal dialogs, on the browser's own element, which holds the focus and closes on Escape.

import { useAction } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { closeDialog, dialog } from "../state/notices.js";
import { X } from "../vendor/icons.js";
import { html, useId, useLayoutEffect, useRef } from "../vendor/view.js";
import { IconButton, Problem } from "./controls.js";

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

function FormDialog({ title, wide, verb, danger, error, onSubmit, children }) {
  const submit = useAction(async ({ target }) => {
    await onSubmit(Object.fromEntries(new FormData(target)));
    closeDialog();
  });
  return html`<${Dialog} title=${title} wide=${wide}>
    <form class="stack" onSubmit=${submit.run}>
      <${Problem} error=${submit.error ?? error} />
      ${children}
      <div class="buttons">
        <button type="button" class="button" onClick=${closeDialog}>${t("action.cancel")}</button>
        <button class="button ${danger ? "danger" : "primary"}" aria-busy=${submit.busy}>${verb}</button>
      </div>
    </form>
  <//>`;
}

/** Opens a form. `onSubmit` gets its fields by name, and the dialog stays open if that fails. */
export function ask({ body, ...form }) {
  dialog.value = html`<${FormDialog} key=${form} ...${form}>${body}<//>`;
}
