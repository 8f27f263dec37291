// A button that opens a short list of actions.

import { readOnly } from "../lib/access.js";
import { Ellipsis } from "../vendor/icons.js";
import { html, useId, useRef } from "../vendor/view.js";
import { Icon, IconButton } from "./controls.js";

const GAP_PX = 6;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** `items` are `{icon, label, run, danger, reads}`; false ones are left out. A read-only key gets those that only `reads`. */
export function Menu({ label, items }) {
  const id = useId();
  const list = useRef();
  const offered = items.filter((item) => item && (item.reads || !readOnly.value));
  if (!offered.length) return null;

  function toggle(event) {
    event.preventDefault();
    const menu = list.current;
    if (!menu.togglePopover()) return;
    const button = event.currentTarget.getBoundingClientRect();
    const fitsBelow = button.bottom + menu.offsetHeight + 2 * GAP_PX < innerHeight;
    menu.style.top = `${fitsBelow ? button.bottom + GAP_PX : button.top - menu.offsetHeight - GAP_PX}px`;
    menu.style.left = `${Math.max(GAP_PX, button.right - menu.offsetWidth)}px`;
    menu.firstElementChild.focus();
  }

  function step(event) {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const buttons = [...list.current.children];
    buttons.at((buttons.indexOf(event.target) + STEPS[event.key]) % buttons.length).focus();
  }

  function choose(item) {
    list.current.hidePopover();
    item.run();
  }

  return html`
    <${IconButton} icon=${Ellipsis} label=${label} popovertarget=${id} onClick=${toggle} />
    <div class="menu" id=${id} popover="auto" ref=${list} onKeyDown=${step}>
      ${offered.map(
        (item) => html`<button type="button" class=${item.danger && "danger"} onClick=${() => choose(item)}>
          <${Icon} shape=${item.icon} />${item.label}
        </button>`,
      )}
    </div>
  `;
}
