// What a key press means in a text box.

// Safari ends a composition before it reports the key that ended it, and marks that key only by this code.
const INPUT_METHOD_KEY = 229;

export const touchScreen = matchMedia("(pointer: coarse)");

/** Enter submits the box's form and Escape calls `onEscape`, unless the key belongs to an input method. */
export function textBoxKeys(onEscape) {
  return (event) => {
    if (event.isComposing || event.keyCode === INPUT_METHOD_KEY) return;
    if (event.key === "Escape") onEscape?.();
    // A phone's keyboard has no Shift+Enter, so there Enter breaks the line.
    if (event.key === "Enter" && !event.shiftKey && !touchScreen.matches) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
  };
}
