// Keeps the work in the browser. A tab has its own copy, which a reload opens, and an entry that outlasts the tab.

const MOST_ENTRIES = 20;

export class WorkStorage {
  #prefix;
  #own = null;

  constructor(site) {
    this.#prefix = `sampling-lab ${site} `;
  }

  /** This tab's work. A new tab goes on with the latest, unless it was opened for a link. */
  open(isForLink) {
    try {
      this.#own = JSON.parse(sessionStorage.getItem(this.#prefix)) ?? (isForLink ? null : this.entries()[0]);
      if (this.#own) sessionStorage.setItem(this.#prefix, JSON.stringify(this.#own));
    } catch {
      // Storage is full or switched off, which `store` reports.
    }
    return this.#own?.text;
  }

  /** Every tab's work, the latest first. */
  entries() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .sort((one, other) => other.time - one.time);
  }

  /** It throws if the browser refuses. */
  store(text, label) {
    const own = this.#own;
    const isUntouched = own && JSON.parse(localStorage.getItem(own.key))?.text === own.text;
    const key = isUntouched ? own.key : this.#prefix + Math.random().toString(36).slice(2);
    const entry = { key, text, label, time: Date.now() };
    const written = JSON.stringify(entry);
    sessionStorage.setItem(this.#prefix, written);
    for (const old of this.entries().slice(MOST_ENTRIES - 1)) if (old.key !== key) localStorage.removeItem(old.key);
    localStorage.setItem(key, written);
    this.#own = entry;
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
