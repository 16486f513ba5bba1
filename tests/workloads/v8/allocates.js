// Allocates at two sites, three to one, and prints V8's own count of the bytes.
//
//     node allocates.js small|mixed|large free|keep MEGABYTES [in-order]
//
// The sites take turns by chance, or else in the same order in each round.
'use strict';
const { countBytes } = require('./count_bytes.js');

const [kind, keeping, megabytes, inOrder] = process.argv.slice(2);
// Objects that are kept make V8 allocate their like in the old space at once.
const kept = new Array(keeping === 'keep' ? 1 << 20 : 16).fill(null);
let next = 0;

// An array has a header of 48 bytes, and each of these objects takes that much in all.
const BYTES = { small: 48, mixed: 4800, large: 480000 }[kind];
const OBJECTS = kind === 'large' ? 0 : BYTES / 48;
const LENGTH = (BYTES - 48) / 8;

function most(n) {
  for (let i = 0; i < OBJECTS; i++) kept[next++ % kept.length] = { a: n, b: n, c: n };
  if (!OBJECTS) kept[next++ % 16] = new Array(LENGTH);
}

function rest(n) {
  if (kind === 'small') kept[next++ % kept.length] = { d: n, e: n, f: n };
  else kept[next++ % 16] = new Array(LENGTH);
}

// Calls from a table are not inlined.
const sites = [most, most, most, rest];
function run() {
  let chance = 1;
  for (let n = 0; n < (megabytes << 20) / BYTES; n++) {
    chance = (chance * 1021 + 12345) % 1048573;
    sites[inOrder ? n & 3 : (chance >> 8) & 3](n);
  }
}

countBytes(run);
