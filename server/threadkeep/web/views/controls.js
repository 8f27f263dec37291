// Small parts that every view uses.

import { readOnly } from "../lib/access.js";
import { explain } from "../lib/errors.js";
import { t } from "../lib/language.js";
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

/** Takes the focus when it appears, unless something is being typed elsewhere. */
export function useTakenFocus() {
  const target = useRef();
  useLayoutEffect(() => {
    const { value, type } = document.activeElement;
    if (value && ["textarea", "text", "search"].includes(type)) return;
    target.current.focus();
    target.current.setSelectionRange?.(target.current.value.length, target.current.value.length);
  }, []);
  return target;
}

/** Shows what `explain` gives. The server's own words are folded away, since they are English and name its fields. */
export function Explanation({ lead, subject, detail }) {
  return html`
    <p class="lead">${lead}</p>
    ${subject && html`<p dir="auto">${subject}</p>`}
    ${detail && html`<details class="hint"><summary>${t("action.details")}</summary><p lang="en">${detail}</p></details>`}
  `;
}

export function Problem({ error, onRetry, children }) {
  if (!error) return null;
  return html`<div class="problem" role="alert">
    <${Explanation} ...${explain(error)} />
    ${children}
    ${onRetry && error.code !== "not_found" && html`<button type="button" class="link" onClick=${() => onRetry()}>${t("action.retry")}</button>`}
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

/** `checked` alone decides what it shows, so a change that is cancelled or fails leaves it as it was. A read-only key only sees it. */
export function Switch({ checked, children, ...rest }) {
  return html`<button type="button" class="row-button switch" role="switch" aria-checked=${Boolean(checked)} disabled=${readOnly.value} ...${rest}>${children}</button>`;
}

/** Moves the focus once the view has caught up with a change of state. */
export function focusSoon(selector) {
  setTimeout(() => document.querySelector(selector)?.focus());
}
