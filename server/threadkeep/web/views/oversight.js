// "Usage and audit": what was spent, and the summaries that need a look, for everyone or for one user.

import { api } from "../lib/api.js";
import { Draft } from "../lib/drafts.js";
import { usePages } from "../lib/hooks.js";
import { keptInTab } from "../lib/kept.js";
import { ago, t } from "../lib/language.js";
import { rewrites } from "../state/erasing.js";
import { saveAuditReport } from "../state/files.js";
import { ME } from "../state/me.js";
import { pressed } from "../state/notices.js";
import { addressOf } from "../state/place.js";
import { Download, Search, UserRound } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { Chips, Icon, IconButton, PagedList } from "./controls.js";
import { titleOf } from "./rows.js";
import { Sheet } from "./sheet.js";
import { Usage } from "./usage.js";

const PAGE_SIZE = 50;
const LONGEST_USER = 256;
const FAULTS = ["failed_folds", "unsupported", "missed"];

// Kept, so that the way back from a conversation leads to the same list.
const choices = new Draft("oversight", keptInTab);

function Entry({ entry }) {
  const { conversation_id: id, user } = entry;
  const tag = (name) => entry[name] > 0 && html`<span class="tag ${FAULTS.includes(name) ? "warning" : ""}">${t(`audit.${name}`, { count: entry[name] })}</span>`;
  return html`
    <a href=${addressOf(id)}>
      <span class="title" dir="auto">${titleOf(entry)}</span>
      <span class="hint">
        ${ago(entry.updated_at)} · ${entry.summary_version ? t("summary.version", { version: entry.summary_version }) : t("audit.noSummary")}
        ${user && user !== ME && html`<${Icon} shape=${UserRound} /><span class="title" dir="auto">${user}</span>`}
      </span>
      <span class="tags">${[...FAULTS, "edits"].map(tag)}</span>
    </a>
    <${IconButton} icon=${Download} label=${t("audit.reportOf", { title: titleOf(entry) })} onClick=${pressed(() => saveAuditReport(id))} />
  `;
}

function Audit({ user }) {
  const { listed = "flagged" } = choices.fields;
  const load = (after) => api.get("audit", { user, flagged: listed === "flagged", after, limit: PAGE_SIZE });
  const pages = usePages(load, [user, listed, rewrites.value], `${listed} ${user}`);
  return html`<section aria-labelledby="audit-heading">
    <h2 id="audit-heading">${t("audit.title")}</h2>
    <${Chips} name="listed" label=${t("list.title")} chosen=${listed} onChoose=${(each) => choices.set({ listed: each })}
      options=${["flagged", "all"].map((each) => [each, t(`audit.${each}`)])} />
    <div class="rows audit">
      <${PagedList} pages=${pages} row=${(entry) => html`<${Entry} entry=${entry} />`} empty=${t(listed === "all" ? "person.noConversations" : "audit.none")} />
    </div>
  </section>`;
}

export function Oversight() {
  const { user = "", typed = "" } = choices.fields;
  function apply(event) {
    event.preventDefault();
    choices.set({ user: typed.trim() });
  }
  return html`<${Sheet} title=${t("oversight.title")}>
    <form class="filters" role="search" onSubmit=${apply}>
      <label class="search">
        <${Icon} shape=${Search} />
        <input type="search" dir="auto" aria-label=${t("oversight.user")} placeholder=${t("oversight.user")} maxlength=${LONGEST_USER}
          value=${typed} onInput=${({ target: { value } }) => choices.set({ typed: value, user: value && user })} />
      </label>
      <button class="button">${t("oversight.apply")}</button>
    </form>
    <${Usage} user=${user} choices=${choices} />
    <${Audit} user=${user} />
  <//>`;
}
