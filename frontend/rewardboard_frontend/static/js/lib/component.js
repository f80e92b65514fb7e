/** A custom element whose subscriptions end when it leaves the page. */
export class Component extends HTMLElement {
  #lifetime = new AbortController();

  /** Aborted when the element is removed. Pass it to listeners and requests. */
  get signal() {
    return this.#lifetime.signal;
  }

  connectedCallback() {
    this.#lifetime = new AbortController();
    this.connected();
  }

  disconnectedCallback() {
    this.#lifetime.abort();
  }

  /** Called each time the element joins the page. */
  connected() {}
}
