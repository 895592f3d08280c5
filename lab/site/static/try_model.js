// Run by the build, under Node, to see what a browser would make of the model. See ../model_trial.py.
import { Llama } from "./llama.js";

export async function main() {
  const [fs, { createRequire }] = await Promise.all([import("node:fs/promises"), import("node:module")]);
  // Under Node, Emscripten's script expects to be a CommonJS module.
  Object.assign(globalThis, { require: createRequire(import.meta.url), __dirname: "." });
  const { binary, files, context, texts, tokens } = JSON.parse(await fs.readFile("question.json", "utf8"));
  const blobs = await Promise.all(files.map(async (file) => [new Blob([await fs.readFile(file)])]));
  try {
    const llama = await Llama.load((await import("./wllama.mjs")).default, await fs.readFile(binary), blobs, context);
    for (let at = 0; at < tokens.length; at += llama.batch) llama.append(tokens.slice(at, at + llama.batch), true);
    await fs.writeFile("logits.bin", llama.logits().slice());
    await fs.writeFile("tokens.json", JSON.stringify(texts.map((text) => [...llama.tokenize(text)])));
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
