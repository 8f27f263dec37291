// A WebSocket that comes back by itself.

import { accessKey, loseKey, sessionEnd } from "./access.js";

const UNAUTHORIZED = 4401;
const NOT_FOUND = 4404;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;
const HEARTBEAT_MS = 15000;

export class Socket {
  #owner;
  #socket = null;
  #failures = 0;
  #retry;
  #heartbeat;
  #silent = false;

  /** `owner` gives `url()` for each attempt, and hears `onFrame(frame)`, `onDrop()` and `onGone()`. */
  constructor(owner) {
    this.#owner = owner;
    addEventListener("online", this.reconnect);
    addEventListener("offline", this.reconnect);
    sessionEnd.addEventListener("abort", this.close);
    this.#connect();
  }

  send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  reconnect = () => {
    this.#hangUp();
    this.#owner.onDrop();
    this.#connect();
  };

  close = () => {
    sessionEnd.removeEventListener("abort", this.close);
    removeEventListener("online", this.reconnect);
    removeEventListener("offline", this.reconnect);
    this.#hangUp();
  };

  #connect() {
    const url = this.#owner.url();
    url.protocol = url.protocol.replace("http", "ws");
    const key = accessKey.peek();
    this.#socket = new WebSocket(url, key ? ["threadkeep", `bearer.${key}`] : []);
    this.#socket.onmessage = ({ data }) => this.#heard(JSON.parse(data));
    this.#socket.onclose = ({ code }) => this.#closed(code);
    this.#silent = false;
    this.#heartbeat = setInterval(() => this.#checkPulse(), HEARTBEAT_MS);
  }

  #heard(frame) {
    this.#silent = false;
    if (frame.type === "ready") this.#failures = 0;
    this.#owner.onFrame(frame);
  }

  // After a sleep or a change of network, a dead socket can look open for minutes.
  #checkPulse() {
    if (this.#silent) return this.reconnect();
    this.#silent = true;
    this.send({ type: "ping" });
  }

  #closed(code) {
    if (code === UNAUTHORIZED || code === NOT_FOUND) {
      this.close();
      return code === NOT_FOUND ? this.#owner.onGone() : loseKey();
    }
    this.#hangUp();
    this.#owner.onDrop();
    const pause = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** this.#failures++);
    this.#retry = setTimeout(() => this.#connect(), pause * (0.5 + Math.random() / 2));
  }

  #hangUp() {
    clearTimeout(this.#retry);
    clearInterval(this.#heartbeat);
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }
}
