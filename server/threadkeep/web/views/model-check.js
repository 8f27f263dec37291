// Says, beside a message box, that the model cannot answer.

import { t } from "../lib/language.js";
import { checkModel, modelFault } from "../state/model.js";
import { pressed } from "../state/notices.js";
import { html } from "../vendor/view.js";
import { Problem } from "./controls.js";

export function ModelCheck() {
  return html`<${Problem} error=${modelFault.value}>
    <p>${t("welcome.modelFails")} <button type="button" class="link" onClick=${pressed(checkModel)}>${t("welcome.checkAgain")}</button></p>
  <//>`;
}
