// One thread sleeps. The main one takes turns between two chains, which a torn read would mix.
const { Worker, isMainThread } = require('worker_threads');

function red_leaf() { return JSON.stringify([1]); }
function blue_leaf() { return JSON.stringify([2]); }
function red() { return red_leaf(); }
function blue() { return blue_leaf(); }
function sleeps() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }

if (isMainThread) {
  new Worker(__filename).on('online', () => {
    require('fs').writeSync(1, 'ready\n');
    for (;;) {
      red();
      blue();
    }
  });
} else {
  sleeps();
}
