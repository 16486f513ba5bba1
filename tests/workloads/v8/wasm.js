// Known call chains through WebAssembly: node wasm.js MODE SECONDS, of CPU time.
"use strict";
const threads = require("worker_threads");
const { mix, call, callIndirect, repeat, instantiate } = require("./wasm_builder.js");

const [mode, seconds] = threads.workerData ?? process.argv.slice(2);
const times = (count, statement) => Array(count).fill(statement).flat();

// Without a limit it says "ready", and does nothing but its rounds.
function drive(batch, round) {
  for (let i = 0; seconds === "Infinity"; i++) {
    round();
    if (i === batch) require("fs").writeSync(1, "ready\n");
  }
  while (process.cpuUsage().user < seconds * 1e6) for (let i = 0; i < batch; i++) round();
}

function callback(x) {
  for (let i = 0; i < 40; i++) x = (x * 3 + 1) & 0xffff;
  return x;
}

let generation = 0;

const modes = {
  // Short functions, so that many samples fall in prologues, jump tables and wrappers.
  calls() {
    const unnamed = instantiate([], [{ body: times(30, mix) }]);
    const run = instantiate(
      [callback, unnamed],
      [
        { name: "leaf", body: times(30, mix) },
        { name: "looping_leaf", body: repeat(30, mix) },
        { name: "middle", body: [call(2), callIndirect(3), call(0), call(1)].flat() },
        { name: "outer", body: repeat(100, call(4)) },
      ],
    );
    drive(300, function round() {
      run(1);
      for (let i = 0; i < 100; i++) unnamed(i);
    });
  },
  // Each generation has the same code as the last, often at the same address, under new names.
  churn: () =>
    drive(1, function round() {
      const id = 1000 + generation++;
      const run = instantiate(
        [],
        [
          { name: `inner${id}`, body: repeat(2000, mix) },
          { name: `outer${id}`, body: repeat(100, call(0)) },
        ],
      );
      const source = `return function caller${id}() { for (let i = 0; i < 30; i++) run(i); }`;
      new Function("run", source)(run)();
      gc();
    }),
  // V8 compiles asm.js to WebAssembly.
  asm() {
    function Module(library, imports) {
      "use asm";
      var back = imports.back;
      function middle(x) {
        x = x | 0;
        return back(x | 0) | 0;
      }
      function outer(x) {
        x = x | 0;
        for (x = 0; (x | 0) < 100; x = (x + 1) | 0) middle(x) | 0;
        return x | 0;
      }
      return outer;
    }
    const run = Module(globalThis, { back: callback });
    drive(300, function round() {
      run(1);
    });
  },
  // The export runs on a stack of its own, and its first import suspends it.
  async suspending() {
    const run = WebAssembly.promising(
      instantiate(
        [new WebAssembly.Suspending(async (x) => x), callback],
        [
          { name: "middle", body: repeat(10000, call(1)) },
          { name: "outer", body: [...call(0), ...call(2)] },
        ],
      ),
    );
    while (process.cpuUsage().user < seconds * 1e6) await run(1);
  },
  worker() {
    new threads.Worker(__filename, { workerData: ["calls", seconds] });
  },
};

modes[mode]();
