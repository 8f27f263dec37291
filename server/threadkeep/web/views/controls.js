// Small parts that every view uses.

import { explain, t } from "../lib/language.js";
import { h, html, useId, useLayoutEffect, useRef } from "../vendor/view.js";

export function Icon({ shape }) {
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    ${shape.map(([tag, attributes]) => h(tag, attributes))}
  </svg>`;
}

export function IconButton({ icon, label, class: extra = "", ...rest }) {
  return html`<button type="button" class="icon-button ${extra}" aria-label=${label} title=${label} ...${rest}>
    <${Icon} shape=${icon} />
  </button>`;
}

export function FileButton({ onFiles, accept, multiple, children, ...rest }) {
  const input = useRef();
  function chosen({ target }) {
    const files = [...target.files];
    target.value = ""; // So that the same file can be chosen again.
    if (files.length) onFiles(files);
  }
  return html`
    <button type="button" onClick=${() => input.current.click()} ...${rest}>${children}</button>
    <input type="file" hidden ref=${input} accept=${accept} multiple=${multiple} onChange=${chosen} />
  `;
}

export function Field({ label, hint, children: control }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}>${label}</label>
    ${h(control.type, { ...control.props, id, "aria-describedby": hint && `${id}-hint` })}
    ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
  </div>`;
}

/** A choice of one. `options` are `[value, label]`. */
export function Chips({ name, label, options, chosen, onChoose }) {
  return html`<div class="chips" role="radiogroup" aria-label=${label}>
    ${options.map(
      ([value, text]) => html`<label class="chip">
        <input type="radio" name=${name} value=${value} checked=${value === chosen} onChange=${() => onChoose(value)} />${text}
      </label>`,
    )}
  </div>`;
}

/** Takes the focus when it appears, and gives it back when it goes. */
export function useBorrowedFocus() {
  const target = useRef();
  useLayoutEffect(() => {
    const lender = document.activeElement;
    target.current.focus();
    return () => setTimeout(() => document.activeElement === document.body && lender.focus());
  }, []);
  return target;
}

export function Problem({ error, onRetry, children }) {
  if (!error) return null;
  const { lead, detail } = explain(error);
  return html`<div class="problem" role="alert">
    <p><strong>${lead}</strong></p>
    ${detail && html`<p lang="en">${detail}</p>`}
    ${children}
    ${onRetry && html`<button type="button" class="link" onClick=${() => onRetry()}>${t("action.retry")}</button>`}
  </div>`;
}

export function Working({ children = t("state.loading") }) {
  return html`<p class="working" role="status">${children}</p>`;
}

/** Shows what `usePages` gives, with `row` for each item. */
export function PagedList({ pages: { rows, more, error, reload }, row, empty }) {
  if (error) return html`<${Problem} error=${error} onRetry=${reload} />`;
  if (!rows) return html`<${Working} />`;
  return html`
    <ul>${rows.map((each) => html`<li>${row(each)}</li>`)}</ul>
    ${!rows.length && html`<p class="hint empty">${empty}</p>`}
    ${more && html`<${Problem} error=${more.error} />
      <button type="button" class="row-button" aria-busy=${more.busy} onClick=${more.run}>${t("list.more")}</button>`}
  `;
}

/** `checked` alone decides what it shows, so a change that is cancelled or fails leaves it as it was. */
export function Switch({ checked, children, ...rest }) {
  return html`<button type="button" class="row-button switch" role="switch" aria-checked=${Boolean(checked)} ...${rest}>${children}</button>`;
}

/** Moves the focus once the view has caught up with a change of state. */
export function focusSoon(selector) {
  setTimeout(() => document.querySelector(selector)?.focus());
}
