// Starts the page.

import { html, render } from "./vendor/view.js";
import { App } from "./views/app.js";

render(html`<${App} />`, document.body);
