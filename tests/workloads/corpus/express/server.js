// Answers each request with a list in JSON.
const express = require('express');

const app = express();
app.use(express.json());
app.get('/items/:shelf', async (request, response) => {
  const items = await Promise.all(Array.from({ length: request.query.count }, async (_, id) => (
    { id, shelf: request.params.shelf, name: `item ${id * 7919}`.replace(/\b\w/g, c => c.toUpperCase()) })));
  response.json(items.sort((a, b) => a.name.localeCompare(b.name)));
});
app.listen(process.argv[2], '127.0.0.1');
process.on('SIGTERM', () => process.exit());
