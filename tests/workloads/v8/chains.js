// Known call chains: node chains.js ADDON MODE [DEPTH]. Tests find lines by the comments on them.
"use strict";
const fs = require("fs");
const vm = require("vm");
const threads = require("worker_threads");
const [addon, mode, depth] = threads.workerData ?? process.argv.slice(2);
const throughNative = require(addon);

let sink = 0;
let warm = false;

// Runs `round` for ever, and says "ready" once it has had the CPU time to be compiled.
function drive(round) {
  const start = process.cpuUsage();
  while (!warm) {
    for (let i = 0; i < 20; i++) round();
    warm = process.cpuUsage(start).user > 150000;
  }
  fs.writeSync(1, "ready\n");
  for (;;) round(); // at drive
}

function spin(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum + ((i * i) ^ sum)) & 0xffff; // at spin
  return sum;
}

class Parser {
  parse() {
    return throughNative(callback); // at parse
  }
}

function callback() {
  sink = 1;
  return spin(20000) + 1; // at callback
}

function tiny(a, b) {
  return (a + (b | 0)) & 0xffff;
}

// It passes too many arguments, too few, and an object, and goes through builtins.
function small(a) {
  return tiny(a, 1, 2, 3) + tiny(a) + tiny.call(null, a, 2) + [a, 1].map(tiny).length;
}

function busy() {
  for (let i = 0; i < 2000; i++) sink = small(sink) & 0xff;
}

function descend(levels) {
  return levels > 1 ? descend(levels - 1) + 1 : spin(2000000);
}

// Each generation is new code under new names, and calls only its own.
function generate(id) {
  const source = `(function outer${id}(spin) {
    function inner${id}() { return spin(20000) + 1; }
    for (let i = 0; i < 300; i++) inner${id}();
  })`;
  return vm.runInThisContext(source, { filename: `generation${id}.js` });
}

let generation = 0;
const kept = [];

// Its value is compiled in, so a change deoptimises callers that are on the stack.
function unsettle() {
  Parser.prototype.shape = generation++ % 2 ? () => 1 : () => 2;
  return spin(300000);
}

function settled(parser, last) {
  return parser.shape() + (last ? throughNative(unsettle) : 0);
}

function settle(parser) {
  for (let i = 20000; i--; ) sink = settled(parser, i % 5000 == 0);
}

const modes = {
  callback() {
    const parser = new Parser();
    drive(function round() {
      sink = parser.parse(); // at round
    });
  },
  otherJit: () =>
    drive(function round() {
      throughNative.underOtherJit(callback);
    }),
  sort() {
    const numbers = Array.from({ length: 2000 }, (_, i) => i);
    drive(function round() {
      numbers.sort((a, b) => a - b);
    });
  },
  transitions: () => drive(busy),
  // Each round is short enough to be stepped through. The second expression is run from C++.
  crossings() {
    function matching(text) {
      return /b+c/.test(text) + text.replace(/b+/g, "$&").length;
    }
    function brief() {
      return tiny(sink, 1);
    }
    drive(function round() {
      sink = (small(sink) + matching("abbc") + (throughNative(brief) | 0)) & 0xff;
    });
  },
  deep: () =>
    drive(function round() {
      descend(Number(depth));
    }),
  churn: () =>
    drive(function round() {
      const outer = generate(generation++);
      kept[generation % 7] = outer;
      outer(spin);
      if (generation % 24 == 0) gc();
    }),
  deoptimise() {
    unsettle();
    drive(function round() {
      settle(new Parser());
    });
  },
  // It needs --allow-natives-syntax. Each victim is optimised, and then fails a check of its own.
  failCheck() {
    const optimise = new Function(
      "victim",
      "%PrepareFunctionForOptimization(victim); victim({ x: 1 }); %OptimizeFunctionOnNextCall(victim);",
    );
    drive(function round() {
      const victim = new Function(`return function victim(o) { return o.x + ${generation++}; }`)();
      optimise(victim);
      victim({ x: 1 });
      victim({ y: 1, x: 2 });
    });
  },
  worker() {
    new threads.Worker(__filename, { workerData: [addon, "callback"] });
  },
  distinct() {
    let source = "function f0() { return spin(2000000); }\n";
    for (let i = 1; i < depth; i++) source += `function f${i}() { return f${i - 1}() + 1; }\n`;
    drive(new Function("spin", `${source}return f${depth - 1};`)(spin));
  },
};

modes[mode]();
