// Keeps the work in the browser. A tab has its own copy, which a reload opens, and an entry that outlasts the tab.

const MOST_ENTRIES = 20;

function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return []; // storage is switched off, which `store` reports
  }
}

export class WorkStorage {
  #prefix;
  #own = null;

  constructor(site) {
    this.#prefix = `sampling-lab ${site} `;
  }

  /** This tab's work. A new tab goes on with a copy of the latest, unless it was opened for a link. */
  open(isForLink) {
    try {
      this.#own = JSON.parse(sessionStorage.getItem(this.#prefix));
      if (!this.#own && !isForLink) this.#own = { text: this.entries()[0]?.text };
      if (this.#own) sessionStorage.setItem(this.#prefix, JSON.stringify(this.#own));
    } catch {
      // Storage is full or switched off, which `store` reports.
    }
    return this.#own?.text;
  }

  /** Every tab's work, the latest first. */
  entries() {
    return storedKeys()
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .sort((one, other) => other.time - one.time);
  }

  /** It throws if the browser refuses. */
  store(text, label) {
    const own = this.#own;
    const isUntouched = own?.key && JSON.parse(localStorage.getItem(own.key))?.text === own.text;
    const key = isUntouched ? own.key : this.#prefix + Math.random().toString(36).slice(2);
    const entry = { key, text, label, time: Date.now() };
    const written = JSON.stringify(entry);
    sessionStorage.setItem(this.#prefix, written);
    localStorage.setItem(key, written);
    this.#own = entry;
    for (const old of this.entries().slice(MOST_ENTRIES)) this.remove(old);
  }

  /** Leave the entry as it is. Further work gets a new one. */
  keepAside() {
    this.#own = null;
  }

  isOwn(entry) {
    return entry.key === this.#own?.key && entry.text === this.#own.text;
  }

  remove(entry) {
    localStorage.removeItem(entry.key);
  }
}
