// Has TypeScript transpile a part of its own source, and prints V8's count of the bytes.
//
//     node transpiles.js TYPESCRIPT_FOLDER
'use strict';
const fs = require('fs');
const { countBytes } = require('./count_bytes.js');

const typescript = require(`${process.argv[2]}/typescript.js`);
const source = fs.readFileSync(`${process.argv[2]}/tsc.js`, 'utf8').slice(0, 1500000);

countBytes(function transpile() {
  typescript.transpileModule(source, { compilerOptions: { target: 'es5' } });
});
