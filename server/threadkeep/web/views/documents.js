// The documents that a conversation can recall from.

import { api } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { rewrites } from "../state/erasing.js";
import { during, report } from "../state/notices.js";
import { FileText, Paperclip, Trash2 } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { FileButton, Icon, IconButton, Problem } from "./controls.js";
import { ask } from "./dialog.js";

export const DOCUMENT_TYPES = ".pdf,.docx,.md,.markdown,.txt";

export function Documents({ thread }) {
  const path = `${thread.path}/documents`;
  const { value, error, reload } = useLoaded(() => api.get(path), [path, thread.link.value === "live", rewrites.value]);

  function changed() {
    reload();
    thread.memory.refresh();
  }
  const add = ([file]) => during(t("notice.reading", { name: file.name }), api.upload(path, { file })).then(changed, report);
  const remove = ({ id, name }) =>
    ask({
      title: t("documents.remove", { name }),
      verb: t("action.remove"),
      danger: true,
      body: html`<p>${t("documents.removeBody")}</p>`,
      onSubmit: () => api.delete(`${path}/${id}`).then(changed),
    });

  return html`
    <ul class="documents">
      ${value?.data.map(
        (document) => html`<li key=${document.id} class="attachment">
          <${Icon} shape=${FileText} /><span class="title">${document.name}</span>
          <span class="hint">${t("documents.pages", { count: document.pages })}</span>
          <${IconButton} icon=${Trash2} label=${t("documents.remove", document)} onClick=${() => remove(document)} />
        </li>`,
      )}
    </ul>
    ${error?.code !== "offline" && html`<${Problem} error=${error} onRetry=${reload} />`}
    <${FileButton} class="row-button" accept=${DOCUMENT_TYPES} onFiles=${add}><${Icon} shape=${Paperclip} />${t("documents.add")}<//>
  `;
}
