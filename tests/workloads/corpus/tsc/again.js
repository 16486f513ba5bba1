// Runs tsc with these arguments again and again, each time from nothing.
const fs = require('fs');
const ts = require('typescript');

const { fileNames, options } = ts.parseCommandLine(process.argv.slice(2));
for (;;) {
  const program = ts.createProgram(fileNames, options);
  if (ts.getPreEmitDiagnostics(program).length || program.emit().emitSkipped) process.exit(1);
  fs.writeSync(1, 'round\n');
}
