// V8's own count of what a function allocates: the heap's growth, and what collections freed.
'use strict';
const v8 = require('v8');

exports.countBytes = function countBytes(work) {
  const used = () => v8.getHeapStatistics().used_heap_size;
  const collections = new v8.GCProfiler();
  let allocated = -used();
  collections.start();
  work();
  allocated += used();
  for (const { beforeGC, afterGC } of collections.stop().statistics)
    allocated += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
  console.log('allocated', allocated);
};
