// V8's profiler is exact about interpreted frames, and a slower run gives it more samples.
for (const flag of ['--no-opt', '--no-maglev', '--no-sparkplug'])
  require('v8').setFlagsFromString(flag);
