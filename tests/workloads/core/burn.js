function burn() {
  for (let i = 0; ; i = (i + 1) % 1000); // the loop
}
require("fs").writeSync(1, "ready\n");
burn();
