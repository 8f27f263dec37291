// A button that opens a short list of actions.

import { readOnly } from "../lib/access.js";
import { Ellipsis } from "../vendor/icons.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../vendor/view.js";
import { Icon, IconButton } from "./controls.js";

const GAP_PX = 6;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** `items` are `{icon, label, run, danger, reads}`; false ones are left out. A read-only key gets those that only `reads`. */
export function Menu({ label, items }) {
  const id = useId();
  const list = useRef();
  // Every message has a menu, and their items would be half of the page's elements. So each waits for its first press.
  const [opener, setOpener] = useState(null);
  useLayoutEffect(() => void (opener && toggle(opener)), [opener]);
  const offered = items.filter((item) => item && (item.reads || !readOnly.value));
  if (!offered.length) return null;

  function press(event) {
    event.preventDefault();
    (opener ? toggle : setOpener)(event.currentTarget);
  }

  function toggle(pressed) {
    const menu = list.current;
    if (!menu.togglePopover()) return;
    const button = pressed.getBoundingClientRect();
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
    <${IconButton} icon=${Ellipsis} label=${label} popovertarget=${id} onClick=${press} />
    <div class="menu" id=${id} popover="auto" ref=${list} onKeyDown=${step}>
      ${opener && offered.map(
        (item) => html`<button type="button" class=${item.danger && "danger"} onClick=${() => choose(item)}>
          <${Icon} shape=${item.icon} />${item.label}
        </button>`,
      )}
    </div>
  `;
}
