// What the calls to models have cost over a period, by user, day or model.

import { api } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { number, period, t } from "../lib/language.js";
import { ME } from "../state/me.js";
import { addressOfPerson } from "../state/place.js";
import { html, useState } from "../vendor/view.js";
import { Chips, Problem, Working } from "./controls.js";

const ROWS_AT_ONCE = 20;
const FIGURES = ["input_tokens", "cached_tokens", "output_tokens", "calls", "failed_calls"];

/** The first moment of a day, counted from today, or of a month, counted from this one. */
function startOf({ days, months }) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth() + (months ?? 0), days === undefined ? 1 : now.getDate() + days).toISOString();
}

const PERIODS = {
  today: () => ({ since: startOf({ days: 0 }) }),
  month: () => ({ since: startOf({ months: 0 }) }),
  lastMonth: () => ({ since: startOf({ months: -1 }), until: startOf({ months: 0 }) }),
  ever: () => ({}),
};

const spent = (group) => group.input_tokens + group.output_tokens;
const costliestFirst = (a, b) => spent(b) - spent(a);
const personLink = (user) => html`<a class="link" href=${addressOfPerson(user)} dir="auto">${user === ME ? t("role.user") : user}</a>`;

const GROUPINGS = {
  user: { order: costliestFirst, name: ({ user }) => (user === null ? t("usage.nobody") : personLink(user)) },
  day: { order: (a, b) => b.day.localeCompare(a.day), name: ({ day }) => period(day) },
  model: { order: costliestFirst, name: ({ model }) => model },
};

function Totals({ by, groups }) {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  if (!groups.length) return html`<p class="aside">${t("usage.none")}</p>`;
  const { order, name } = GROUPINGS[by];
  const cells = (figureOf) => FIGURES.map((figure) => html`<td>${number(figureOf(figure))}</td>`);
  return html`
    <div class="figures" role="group" tabindex="0" aria-label=${t("usage.title")}>
      <table>
        <thead><tr><th scope="col">${t(`usage.${by}`)}</th>${FIGURES.map((figure) => html`<th scope="col">${t(`usage.${figure}`)}</th>`)}</tr></thead>
        <tbody>
          <tr class="total"><th scope="row">${t("usage.total")}</th>${cells((figure) => groups.reduce((sum, group) => sum + group[figure], 0))}</tr>
          ${groups.toSorted(order).slice(0, shown).map((group) => html`<tr><th scope="row">${name(group)}</th>${cells((figure) => group[figure])}</tr>`)}
        </tbody>
      </table>
    </div>
    ${groups.length > shown && html`<button type="button" class="row-button" onClick=${() => setShown(shown * 5)}>${t("list.more")}</button>`}
    <p class="hint">${t("usage.about")} ${by === "day" && t("usage.zones")}</p>
  `;
}

/** `choices` is the draft that keeps the period and the grouping. */
export function Usage({ user, choices }) {
  const { when = "month", by = "user" } = choices.fields;
  // The last answer stays on show during the next load, so it carries its own grouping.
  const load = async () => ({ by, groups: (await api.get("usage", { user, group_by: by, ...PERIODS[when]() })).data });
  const { value, error, reload } = useLoaded(load, [user, when, by]);
  const chips = (name, chosen, options) => html`<${Chips} name=${name} label=${t(`usage.${name}`)} chosen=${chosen}
    options=${Object.keys(options).map((each) => [each, t(`usage.${name}.${each}`)])} onChoose=${(each) => choices.set({ [name]: each })} />`;
  return html`<section aria-labelledby="usage-heading">
    <h2 id="usage-heading">${t("usage.title")}</h2>
    <div class="filters">${chips("when", when, PERIODS)}${chips("by", by, GROUPINGS)}</div>
    <${Problem} error=${error} onRetry=${reload} />
    ${value ? html`<${Totals} key=${value.by} ...${value} />` : !error && html`<${Working} />`}
  </section>`;
}
