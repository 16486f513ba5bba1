# Threads whose names say how they stand to the global lock, once a line of input has come.
require ARGV[0]
$stdout.sync = true

asleep = Thread.new { Queue.new.pop }
asleep.name = "released, while it sleeps"
puts "ready"
$stdin.gets
busy = Thread.new { loop {} }
busy.name = "waiting, since its turn is over"
Thread.pass until asleep.stop?
Thread.new do
  Thread.current.name = "held by a thread: größe"
  Thread.pass
  puts "holding"
  Native.spin(1 << 30)
end
sleep
