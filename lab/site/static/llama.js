// llama.cpp as WebAssembly, in the same thread as Python. Every call is synchronous, as the lab's models are.
import { decode, encode, field } from "./glue.js";

const BATCH = 16;
const NEEDS_MEMORY = /failed to allocate|bad_alloc|out of memory|enlarge memory|allocation failed/i;

export class Llama {
  #module;
  #log = [];
  #logitsAt;

  /**
   * `start` is wllama's Emscripten script, as a function of its `Module`.
   * Each of `files` is a GGUF file, as a list of blobs.
   */
  static async load(start, wasmBinary, files, context) {
    const llama = new Llama();
    try {
      await llama.#start(start, wasmBinary);
      await llama.#load(files, context);
      llama.#findLogits();
      return llama;
    } catch (cause) {
      const why = llama.#log.join(" ") || String(cause?.message ?? cause);
      throw cause instanceof RangeError || NEEDS_MEMORY.test(why) ? new RangeError(why) : new Error(why);
    }
  }

  /** The most tokens that one call of `append` takes. */
  batch = BATCH;
  vocabularySize;

  tokenize(text) {
    return this.#call("tokenize", "tokn_req", field.text(text), field.bool(true))[1];
  }

  /** Keep at most that many tokens in the KV cache, and return how many are left. It may be none. */
  truncate(length) {
    if (length && this.#call("kv_remove", "kvcr_req", field.int(length), field.int(-1))[1]) return length;
    this.#call("kv_clear", "kvcc_req");
    return 0;
  }

  append(tokens, wantsLogits) {
    const [succeeded] = this.#call("decode", "deco_req", field.ints([...tokens]), field.bool(!wantsLogits));
    if (!succeeded) throw new Error(this.#log.at(-1) ?? "llama.cpp could not decode.");
  }

  /** The raw logits after the last token. It is a view of llama.cpp's memory, good until the next call. */
  logits() {
    return this.#module.HEAPF32.subarray(this.#logitsAt, this.#logitsAt + this.vocabularySize);
  }

  #start(start, wasmBinary) {
    const printErr = (line) => /^@@(DEBUG|INFO|WARN)@@/.test(line) || this.#log.push(line.replace("@@ERROR@@", ""));
    return new Promise((onRuntimeInitialized, onAbort) => {
      this.#module = { wasmBinary, noInitialRun: true, printErr, onRuntimeInitialized, onAbort };
      start(this.#module);
    });
  }

  async #load(files, context) {
    const { FS } = this.#module;
    const paths = files.map((_, index) => `/model-${index}.gguf`);
    for (const [index, parts] of files.entries()) {
      FS.createDataFile("/", paths[index].slice(1), await joined(parts), true, false, true);
    }
    this.#module._wllama_start();
    const [no, unset] = [field.bool(false), field.unset];
    const model = [field.texts(paths), no, no, no, field.int(0)]; // no automatic context, mmap, mlock or GPU
    const sizes = [field.int(0), field.int(context), field.int(1), no, unset, field.int(BATCH), field.int(1)];
    const attention = [no, field.bool(true)]; // no flash attention, and a sliding window that can be rewound
    const reply = this.#call("load", "load_req", ...model, ...sizes, ...Array(11).fill(unset), ...attention);
    this.vocabularySize = reply[4];
    for (const path of paths) FS.unlink(path);
  }

  /**
   * wllama gives only probabilities, which hide the logits' constant, and underflow for some models.
   * But it ranks tokens by their logits, and llama.cpp keeps those at one address. This finds the address.
   */
  #findLogits() {
    this.append([0], true);
    const ranking = this.#ranking(-1);
    const last = ranking.at(-1);
    for (const at of addressesRankedAs(this.#module.HEAPF32, ranking)) {
      // The graph holds a copy, which moves. Only a change to the original changes the ranking.
      const before = this.#module.HEAPF32[at + last];
      this.#module.HEAPF32[at + last] = Infinity;
      const isOriginal = this.#ranking(1)[0] === last;
      this.#module.HEAPF32[at + last] = before;
      if (isOriginal) this.#logitsAt = at;
    }
    if (this.#logitsAt === undefined) throw new Error("The model's logits are not numbers.");
    this.truncate(0);
  }

  #ranking(count) {
    return this.#call("get_logits", "glog_req", field.int(count))[1];
  }

  #call(action, name, ...fields) {
    const module = this.#module;
    const request = encode(name, fields);
    const input = module._wllama_malloc(request.length, 0) >>> 0;
    module.HEAPU8.set(request, input);
    const output = module.ccall("wllama_action", "number", ["string", "number"], [action, input]) >>> 0;
    if (!output) throw new Error(this.#log.at(-1) ?? `llama.cpp failed to ${action}.`);
    const length = module.HEAPU32[input >>> 2]; // written over the request
    return decode(module.HEAPU8.slice(output, output + length));
  }
}

async function joined(blobs) {
  const bytes = new Uint8Array(blobs.reduce((size, blob) => size + blob.size, 0));
  let at = 0;
  for (const blob of blobs) {
    bytes.set(new Uint8Array(await blob.arrayBuffer()), at);
    at += blob.size;
  }
  return bytes;
}

/** Where in the heap a row of floats starts that puts the tokens in this order. Rows start every 16 bytes. */
function addressesRankedAs(heap, ranking) {
  const [first, last, found] = [ranking[0], ranking.at(-1), []];
  for (let at = 0; at + ranking.length <= heap.length; at += 4) {
    if (!(heap[at + first] > heap[at + last])) continue;
    let rank = 1;
    while (rank < ranking.length && heap[at + ranking[rank - 1]] >= heap[at + ranking[rank]]) rank++;
    if (rank === ranking.length) found.push(at);
  }
  return found;
}
