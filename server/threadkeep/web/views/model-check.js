// Says that the model cannot answer, before anything has been typed.

import { api } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { html } from "../vendor/view.js";
import { Problem } from "./controls.js";

export function ModelCheck() {
  const { value, reload } = useLoaded(() => api.post("model/check"), []);
  return html`<${Problem} error=${value?.error} onRetry=${reload}><p>${t("welcome.modelFails")}</p><//>`;
}
