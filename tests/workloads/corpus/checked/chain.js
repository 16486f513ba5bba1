function leaf() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 150000)
    for (let i = 0; i < 100000; i++);
}

function middle() { leaf(); }

function outer() { middle(); }

outer();
