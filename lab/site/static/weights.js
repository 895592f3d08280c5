// Downloads the model's parts, and keeps them for the next visit. Cache Storage would need HTTPS; IndexedDB doesn't.

const AT_ONCE = 3;

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** The parts that this site has in the browser. Those of any earlier model are deleted. */
async function openCache(site, wanted) {
  const opening = indexedDB.open(`sampling-lab ${site}`);
  opening.onupgradeneeded = () => opening.result.createObjectStore("parts");
  const database = await settled(opening);
  const parts = () => database.transaction("parts", "readwrite").objectStore("parts");
  const held = await settled(parts().getAllKeys());
  for (const path of held) if (!wanted.includes(path)) parts().delete(path);
  return {
    isWhole: wanted.every((path) => held.includes(path)),
    get: (path) => settled(parts().get(path)),
    put: (path, blob) =>
      new Promise((resolve, reject) => {
        const { transaction } = parts().put(blob, path);
        transaction.oncomplete = resolve;
        transaction.onabort = () => reject(transaction.error);
      }),
  };
}

export class Weights {
  #files;
  #cache;
  #blobs = new Map();
  /** False if the browser refused to keep a part, as it may in a private window or with a full disk. */
  isKept = true;

  static async open(site, files) {
    const weights = new Weights();
    weights.#files = files;
    const paths = files.flat().map((part) => part.path);
    weights.#cache = await openCache(site, paths).catch(() => null);
    return weights;
  }

  get isCached() {
    return Boolean(this.#cache?.isWhole);
  }

  get bytes() {
    return this.#files.flat().reduce((sum, part) => sum + part.bytes, 0);
  }

  /** Each file as a list of blobs. After a failure, another call goes on from the parts that have arrived. */
  async download(onProgress) {
    const waiting = this.#files.flat();
    let arrived = 0;
    const work = async () => {
      for (let part; (part = waiting.shift()); ) {
        if (!this.#blobs.has(part.path)) this.#blobs.set(part.path, await this.#part(part));
        onProgress((arrived += part.bytes));
      }
    };
    const outcomes = await Promise.allSettled(Array.from({ length: AT_ONCE }, work));
    const failure = outcomes.find((outcome) => outcome.status === "rejected");
    if (failure) throw failure.reason;
    const files = this.#files.map((parts) => parts.map((part) => this.#blobs.get(part.path)));
    this.#blobs.clear();
    return files;
  }

  async #part({ path, integrity }) {
    const kept = await this.#cache?.get(path).catch(() => null);
    if (kept) return kept;
    const response = await fetch(path, { integrity, cache: "no-store" }); // it rejects if the hash differs
    const blob = await response.blob();
    const isKept = await this.#cache?.put(path, blob).then(
      () => true,
      () => false,
    );
    this.isKept &&= Boolean(isKept);
    return blob;
  }
}
