// Asks for an access key when the server needs one.

import { keepKey, locked, signOut } from "../lib/access.js";
import { ApiError, api } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { kept } from "../lib/kept.js";
import { t } from "../lib/language.js";
import { html } from "../vendor/view.js";
import { Field, Problem } from "./controls.js";
import { Preferences, Wordmark } from "./sidebar.js";

// Anything else could travel in neither a header nor a socket's subprotocol.
const KEY_SHAPE = /^[\w.~-]+$/;

export function KeyForm() {
  const submit = useAction(async ({ target: { elements } }) => {
    const key = elements.key.value.trim();
    if (!KEY_SHAPE.test(key)) throw new ApiError({ code: "unauthorized" });
    await api.tryKey(key);
    keepKey(key, { remember: elements.remember.checked });
  });
  return html`<main class="gate">
    <form class="stack" onSubmit=${submit.run}>
      <${Wordmark} />
      <h1>${t("key.title")}</h1>
      ${locked.value !== "needed" && html`<p class="banner" role="status">${t(`key.${locked.value}`)}</p>`}
      <p class="hint">${t("key.help")}</p>
      <p><code>threadkeep keys create</code></p>
      <${Field} label=${t("key.label")}><input name="key" type="password" required autofocus /><//>
      <label class="check"><input name="remember" type="checkbox" />${t("key.remember")}</label>
      <${Problem} error=${submit.error} />
      <button class="button primary" aria-busy=${submit.busy}>${t("key.submit")}</button>
      ${kept.holdsAny && html`<button type="button" class="button" onClick=${signOut}>${t("key.removeDrafts")}</button>`}
      <${Preferences} />
    </form>
  </main>`;
}
