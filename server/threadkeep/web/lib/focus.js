// Gives the focus back when what held it is removed or hidden: a dialog, a menu, an editor, a row, a whole view.

const TRAIL_LENGTH = 12;
const CONTAINERS = "article, li, section, form, dialog, nav, aside, main";
const HIDING = ["hidden", "disabled", "open", "inert", "data-list", "data-memory"];

/** `{element, containers}` for what has had the focus, newest first. A removed element no longer knows its containers. */
let trail = [];
let isHeld = false;
let isDue = false;

const isUsable = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.disabled;

function note({ target }) {
  // Safari does not focus a button that is clicked.
  const element = target.closest?.("button, a, input, select, textarea, summary, [tabindex]");
  if (!element) return;
  const containers = [];
  for (let inner = element; (inner = inner.parentElement?.closest(CONTAINERS)); ) containers.push(inner);
  trail = [{ element, containers }, ...trail.filter((step) => step.element !== element)].slice(0, TRAIL_LENGTH);
  isHeld = true;
}

/** The best places first: what had it before, as long as that is within the nearest container still there. */
function* places() {
  for (const { element, containers } of trail) {
    yield element;
    const home = containers.find(isUsable);
    if (!home) continue;
    yield* trail.map((step) => step.element).filter((earlier) => home.contains(earlier));
    yield home;
  }
  yield* document.querySelectorAll("main, aside");
}

function check() {
  isDue = false;
  if (!isHeld) return;
  if (isUsable(trail[0].element)) return void (isHeld = document.activeElement !== document.body);
  for (const place of places()) {
    if (!isUsable(place)) continue;
    if (place.matches(CONTAINERS) && !place.hasAttribute("tabindex")) place.tabIndex = -1;
    place.focus({ preventScroll: true });
    if (document.activeElement === place) return;
  }
}

function checkSoon() {
  if (!isDue) requestAnimationFrame(check);
  isDue = true;
}

export function keepFocus() {
  for (const type of ["focusin", "pointerdown"]) document.addEventListener(type, note, { capture: true });
  document.addEventListener("focusout", checkSoon);
  new MutationObserver(checkSoon).observe(document.body, { subtree: true, childList: true, attributeFilter: HIDING });
}

/** Keeps Tab within the element that this listens on. */
export function trapTab(event) {
  if (event.key !== "Tab") return;
  const stops = [...event.currentTarget.querySelectorAll("button, a, input, select, textarea, summary")].filter(isUsable);
  const [edge, other] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  if (event.target !== edge) return;
  event.preventDefault();
  other.focus();
}
