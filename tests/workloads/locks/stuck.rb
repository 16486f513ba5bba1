# The methods busy_* wait for a lock until the process is killed, and idle_* for work.
require "monitor"

MUTEX = Mutex.new.lock
MONITOR = Monitor.new.tap(&:enter)

def busy_mutex = MUTEX.synchronize {}
def busy_monitor = MONITOR.synchronize {}
def idle_queue = Queue.new.pop
def idle_holder = Mutex.new.synchronize { sleep }
def idle_condition(mutex = Mutex.new) = mutex.synchronize { ConditionVariable.new.wait(mutex) }

# Up to Ruby 3.2, the first thread to sleep also watches for signals, in ppoll.
%i[idle_holder busy_mutex busy_monitor idle_queue idle_condition].each do |name|
  thread = Thread.new { send(name) }
  Thread.pass until thread.stop?
end
puts "ready"
$stdout.flush
$stdin.gets
