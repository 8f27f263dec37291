// What conversations share: the switch for all of one's own, and the part that one of them takes.

import { everyConversation } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { ME, ownConversations, remembered, setRemembered } from "../state/me.js";
import { during, notify, report } from "../state/notices.js";
import { addressOfPerson } from "../state/place.js";
import { html } from "../vendor/view.js";
import { Problem, Switch } from "./controls.js";
import { ask } from "./dialog.js";

export const knownAbout = (user) => (user === ME ? t("profile.mine") : t("profile.theirs", { user }));

async function turnOn() {
  const own = await ownConversations();
  const named = own.filter(({ user }) => user);
  const shareable = own.filter(({ user, settings }) => user || !settings.isolated);
  const earlier = shareable.length - named.length;
  ask({
    title: t("remember.title"),
    verb: t("remember.turnOn"),
    body: html`
      <p>${t("remember.body")}</p>
      ${named.length > 0 && html`<p>${t("remember.again", { count: named.length })}</p>`}
      ${earlier > 0 && html`<label class="check">
        <input name="earlier" type="checkbox" defaultChecked />${t("remember.earlier", { count: earlier })}
      </label>`}
      <p class="hint">${t("remember.hint")}</p>
    `,
    onSubmit: (fields) => during(t("remember.working"), setRemembered(true, fields.earlier ? shareable : named)),
  });
}

async function turnOff() {
  await during(t("remember.working"), setRemembered(false, await everyConversation(ME)));
  notify(t("remember.off"), { stays: true });
}

export function RememberSwitch() {
  const flip = useAction(() => (remembered.peek() ? turnOff() : turnOn()).catch(report));
  return html`<${Switch} checked=${remembered.value} aria-busy=${flip.busy} onClick=${flip.run}>${t("remember.switch")}<//>`;
}

/** For the memory panel. A conversation that could share nothing has no such section. */
export function Sharing({ memory }) {
  const { user, settings } = memory.conversation.value;
  const isolate = useAction(() => memory.isolate(!settings.isolated));
  const include = useAction(memory.share);
  if (!user && !settings.isolated && !remembered.value) return null;
  return html`<section aria-labelledby="sharing-heading">
    <header>
      <h3 id="sharing-heading">${t("sharing.title")}</h3>
      ${user && html`<a class="link title" href=${addressOfPerson(user)}>${knownAbout(user)}</a>`}
    </header>
    ${!user && !settings.isolated
      ? html`<p class="hint">
          ${t("sharing.leftOut")}${" "}
          <button type="button" class="link" aria-busy=${include.busy} onClick=${include.run}>${t("sharing.include")}</button>
        </p>`
      : html`
          <${Switch} checked=${settings.isolated} aria-busy=${isolate.busy} onClick=${isolate.run}>${t("sharing.private")}<//>
          <p class="hint">${t(settings.isolated ? "sharing.privateAbout" : "sharing.withdraws")}</p>
        `}
    <${Problem} error=${isolate.error ?? include.error} />
  </section>`;
}
