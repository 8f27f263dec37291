// Starts the page.

import { keepFocus } from "./lib/focus.js";
import { guardPresses } from "./lib/presses.js";
import { html, render } from "./vendor/view.js";
import { App } from "./views/app.js";

guardPresses();
keepFocus();
render(html`<${App} />`, document.body);
