// The list of people, and what is known about one of them.

import { api, everyConversation } from "../lib/api.js";
import { aboutPerson, inChat } from "../lib/drafts.js";
import { useAction, usePages, useRetry } from "../lib/hooks.js";
import { ago, t } from "../lib/language.js";
import { erasePerson, rewrites } from "../state/erasing.js";
import { exportPerson } from "../state/library.js";
import { ME, remembered } from "../state/me.js";
import { notify, pressed } from "../state/notices.js";
import { addressOfPerson } from "../state/place.js";
import { Profile } from "../state/profile.js";
import { Download, Eraser, RefreshCw, Trash2 } from "../vendor/icons.js";
import { html, useEffect, useMemo } from "../vendor/view.js";
import { Icon, PagedList, Problem, Working } from "./controls.js";
import { ask } from "./dialog.js";
import { askToForget } from "./forget.js";
import { ConversationLink } from "./rows.js";
import { knownAbout } from "./sharing.js";
import { Sheet } from "./sheet.js";
import { NewStatement, Statements, revise } from "./statements.js";

const PAGE_SIZE = 50;
const PENDING_POLL_MS = 5000;

export function People() {
  const pages = usePages((after) => api.get("users", { after, limit: PAGE_SIZE }), []);
  const row = ({ user, conversations, last_active_at: lastActive }) => html`<a href=${addressOfPerson(user)}>
    <span class="title" dir="auto">${user === ME ? t("role.user") : user}</span>
    <span class="hint">${t("people.conversations", { count: conversations })} · ${ago(lastActive)}</span>
  </a>`;
  return html`<${Sheet} title=${t("people.title")}>
    <p class="aside">${t("people.about")}</p>
    <div class="rows"><${PagedList} pages=${pages} row=${row} empty=${t("people.empty")} /></div>
  <//>`;
}

function Known({ profile }) {
  const latest = profile.latest.value;
  const removed = profile.removed.value;
  const refresh = useAction(profile.refresh);
  useEffect(() => {
    // No socket tells of a profile's folds.
    const poll = latest.pending && setInterval(() => document.hidden || profile.load(), PENDING_POLL_MS);
    return () => clearInterval(poll);
  }, [latest.pending]);
  const putBack = pressed(() => revise(profile, { put_back: [removed.id] }));
  return html`<section>
    ${profile.user === ME && !remembered.value && html`<p class="banner">${t("profile.off")}</p>`}
    ${(latest.pending || refresh.busy) && html`<div class="pending">
      <p class="hint">${t("profile.pending")}</p>
      <button type="button" class="button writes" aria-busy=${refresh.busy} onClick=${refresh.run}>
        <${Icon} shape=${RefreshCw} />${t(refresh.busy ? "profile.reading" : "profile.refresh")}
      </button>
    </div>`}
    <${Problem} error=${refresh.error} />
    ${removed && html`<p class="banner">
      <s dir="auto">${removed.text}</s><button type="button" class="link" onClick=${putBack}>${t("changes.putBack")}</button>
    </p>`}
    ${!latest.statements.length && !latest.pending && html`<p class="aside">${t("profile.empty")}</p>`}
    <${Statements} holder=${profile} version=${latest} linked editable />
    <${NewStatement} holder=${profile} />
  </section>`;
}

async function askToErase(user) {
  const conversations = await everyConversation(user);
  const count = conversations.length;
  ask({
    title: user === ME ? t("person.deleteMine") : t("person.deleteTheirs", { user }),
    verb: t("person.delete"),
    danger: true,
    body: html`<p>${t("person.deleteBody", { count })}</p><p class="hint">${t("person.deleteHint")}</p>`,
    async onSubmit() {
      await erasePerson(user);
      for (const drafts of [aboutPerson(user), ...conversations.map(({ id }) => inChat(id))]) drafts.clear();
      notify(t("person.deleted"));
    },
  });
}

function Held({ profile }) {
  const { user } = profile;
  const pages = usePages((after) => api.get("conversations", { user, after, limit: PAGE_SIZE }), [rewrites.value, remembered.value]);
  const tool = (icon, label, work, kind = "writes") => html`<button type="button" class="button ${kind}" onClick=${pressed(work)}>
    <${Icon} shape=${icon} />${label}
  </button>`;
  const holdsAny = pages.rows?.length > 0 || profile.latest.value?.version > 0;
  return html`<section aria-labelledby="held-heading">
    <h2 id="held-heading">${t("person.held")}</h2>
    <div class="buttons">
      ${tool(Eraser, t("forget.open"), () => askToForget({ user }))}
      ${holdsAny && tool(Download, t("person.download"), () => exportPerson(user), "")}
      ${holdsAny && tool(Trash2, t("person.delete"), () => askToErase(user))}
    </div>
    ${user === ME && html`<p class="hint">${t("person.unnamed")}</p>`}
    <div class="rows">
      <${PagedList} pages=${pages} row=${(each) => html`<${ConversationLink} conversation=${each} />`} empty=${t("person.noConversations")} />
    </div>
  </section>`;
}

export function Person({ user }) {
  const profile = useMemo(() => new Profile(user), []);
  useEffect(() => {
    // What was removed may since have been erased.
    profile.removed.value = null;
    profile.load();
  }, [rewrites.value, remembered.value]);
  useEffect(() => {
    addEventListener("focus", profile.load);
    return () => removeEventListener("focus", profile.load);
  }, []);
  const error = profile.error.value;
  useRetry(error, profile.load);
  return html`<${Sheet} title=${knownAbout(user)}>
    <p class="aside">${t("profile.about")}</p>
    <${Problem} error=${error} onRetry=${profile.load} />
    ${profile.latest.value ? html`<${Known} profile=${profile} />` : !error && html`<${Working} />`}
    <${Held} profile=${profile} />
  <//>`;
}
