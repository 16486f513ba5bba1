// Writes small WebAssembly modules, in which every function takes and returns an i32.
"use strict";

const leb = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...leb(n >> 7)]);
const signed = (n) => (n < 64 ? [n] : [(n & 127) | 128, ...signed(n >> 7)]);
const sized = (bytes) => [...leb(bytes.length), ...bytes];
const list = (items) => [...leb(items.length), ...items.flat()];
const text = (string) => sized([...Buffer.from(string)]);
const section = (id, bytes) => [id, ...sized(bytes)];

const I32 = 0x7f;
const END = 0x0b;
const constant = (n) => [0x41, ...signed(n)];
const get = (local) => [0x20, local];
const set = (local) => [0x21, local];

// These are statements. Each replaces the function's argument, which is also its result.
const mix = [...get(0), ...get(0), 0x6c, ...constant(7), 0x73, ...set(0)]; // x = x * x ^ 7
const call = (index) => [...get(0), 0x10, index, ...set(0)];
const callIndirect = (index) => [...get(0), ...constant(index), 0x11, 0, 0, ...set(0)];
const repeat = (count, body) => [
  ...[...constant(count), ...set(1), 0x03, 0x40], // loop
  ...body,
  ...[...get(1), ...constant(1), 0x6b, 0x22, 1, 0x0d, 0, END], // while (--counter)
];

// The imports come first among the indices. A function with no `name` is left out of the name
// section. The last function is exported, and its wrapper is returned.
function instantiate(imports, functions) {
  const indices = [...imports, ...functions].map((_, index) => leb(index));
  const names = functions.flatMap(({ name }, i) =>
    name ? [[...leb(imports.length + i), ...text(name)]] : [],
  );
  const bodies = functions.map(({ body }) => sized([1, 1, I32, ...body, ...get(0), END]));
  const binary = [
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(1, list([[0x60, 1, I32, 1, I32]])),
    ...section(2, list(imports.map((_, i) => [...text("m"), ...text(`${i}`), 0, 0]))),
    ...section(3, list(functions.map(() => [0]))),
    ...section(4, list([[0x70, 0, ...leb(indices.length)]])),
    ...section(7, list([[...text("run"), 0, ...indices.at(-1)]])),
    ...section(9, list([[0, ...constant(0), END, ...list(indices)]])),
    ...section(10, list(bodies)),
    ...(names.length ? section(0, [...text("name"), ...section(1, list(names))]) : []),
  ];
  const module = new WebAssembly.Module(Uint8Array.from(binary));
  return new WebAssembly.Instance(module, { m: imports }).exports.run;
}

module.exports = { mix, call, callIndirect, repeat, instantiate };
