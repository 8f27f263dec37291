// One press does one thing.

/**
 * Drops the second click of a pair, which would land on whatever has taken the first one's place, and any press of a
 * button that is `aria-busy`. Buttons that are meant to be pressed in a run stand within `data-repeats`.
 */
function dropRepeat(event) {
  const button = event.target.closest("button");
  if (!button) return;
  const isSecond = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  const isBusy = event.type === "click" && button.getAttribute("aria-busy") === "true";
  if (isBusy || (isSecond && !button.closest("[data-repeats]"))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

export function guardPresses() {
  for (const type of ["click", "keydown"]) document.addEventListener(type, dropRepeat, { capture: true });
}
