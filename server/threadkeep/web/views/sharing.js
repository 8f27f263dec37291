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

/** Those that turning the switch on would include, with or without the ones that are not yet the person's. */
async function shareable(withEarlier) {
  return (await ownConversations()).filter(({ user, settings }) => user || (withEarlier && !settings.isolated));
}

async function turnOn() {
  const all = await shareable(true);
  const again = all.filter(({ user }) => user).length;
  const earlier = all.length - again;
  ask({
    title: t("remember.title"),
    verb: t("remember.turnOn"),
    body: html`
      <p>${t("remember.body")}</p>
      ${again > 0 && html`<p>${t("remember.again", { count: again })}</p>`}
      ${earlier > 0 && html`<label class="check">
        <input name="earlier" type="checkbox" defaultChecked />${t("remember.earlier", { count: earlier })}
      </label>`}
      <p class="hint">${t("remember.hint")}</p>
    `,
    // Listed again, since one may have been made private while the dialog was open.
    onSubmit: async (fields) => during(t("remember.working"), setRemembered(true, await shareable(fields.earlier))),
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
  const isolate = useAction(() => memory.configure({ isolated: !settings.isolated }));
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
          <button type="button" class="link writes" aria-busy=${include.busy} onClick=${include.run}>${t("sharing.include")}</button>
        </p>`
      : html`
          <${Switch} checked=${settings.isolated} aria-busy=${isolate.busy} onClick=${isolate.run}>${t("sharing.private")}<//>
          <p class="hint">${t(settings.isolated ? "sharing.privateAbout" : "sharing.withdraws")}</p>
        `}
    <${Problem} error=${isolate.error ?? include.error} />
  </section>`;
}
