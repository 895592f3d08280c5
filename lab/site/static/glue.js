// The binary messages that wllama's build of llama.cpp takes and gives. It calls the format "glue".
// A message is "GLUE", a version, an 8-letter name, and then each field as a type and a value.

const VERSION = 1;
const TYPES = { null: 0, bool: 1, int: 2, text: 4, ints: 7, texts: 9 };
const HEADER_WORDS = 4;

const utf8 = (text) => new TextEncoder().encode(text);
const words = (...numbers) => new Uint8Array(Int32Array.from(numbers).buffer);

function sized(text) {
  const bytes = utf8(text);
  return [words(bytes.length), bytes];
}

export const field = {
  unset: [words(TYPES.null)],
  bool: (value) => [words(TYPES.bool, value ? 1 : 0)],
  int: (value) => [words(TYPES.int, value)],
  text: (value) => [words(TYPES.text), ...sized(value)],
  ints: (values) => [words(TYPES.ints, values.length, ...values)],
  texts: (values) => [words(TYPES.texts, values.length), ...values.flatMap(sized)],
};

export function encode(name, fields) {
  const pieces = [utf8("GLUE"), words(VERSION), utf8(name), ...fields.flat()];
  const message = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    message.set(piece, at);
    at += piece.length;
  }
  return message;
}

/** A reply's fields, up to the first that is not a number or a list of numbers. The lab needs no others. */
export function decode(bytes) {
  const all = new Int32Array(bytes.buffer, 0, bytes.length >> 2);
  const fields = [];
  for (let at = HEADER_WORDS; at < all.length; ) {
    const [type, value] = [all[at++], all[at++]];
    if (type === TYPES.ints) fields.push(all.subarray(at, (at += value)));
    else if (type === TYPES.bool || type === TYPES.int) fields.push(value);
    else break;
  }
  return fields;
}
