# Appends each distinct call to $CORPUS_CALLS: the caller's file and line, the callee's file and name.
output = File.open(ENV.fetch("CORPUS_CALLS"), "a")
output.sync = true
seen = {}

# A C function's location is that of the Ruby code that called it.
TracePoint.new(:call, :b_call, :class) do
  callee, from = caller_locations(1, 2)
  from = nil if from&.lineno == 0
  call = "#{from&.path}\t#{from&.lineno}\t#{callee.path}\t#{callee.label}\n"
  seen[call] ||= output.write(call)
end.enable
