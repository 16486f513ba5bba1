// outer > middle > leaf, to be run with --no-turbo-inlining.
function leaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum + ((i * i) ^ sum)) & 0xffff;
  return sum;
}

function middle(n) {
  return leaf(n) + 1;
}

function outer(n) {
  return middle(n) + 1;
}

function run(rounds, n) {
  for (let i = 0; i < rounds; i++) outer(n);
}

for (let i = 0; i < 300; i++) run(300, 50);
// Node keeps the end of its jitdump in a buffer, and more code pushes that out.
for (let i = 0; i < 100; i++) new Function(`for (let i = ${i}; i < 3000; i++);`)();
require("fs").writeSync(1, "ready\n");
run(Number(process.argv[2] ?? Infinity), 20000);
