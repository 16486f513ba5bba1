# Runs RDoc with these arguments again and again, each time from nothing.
require 'rdoc/rdoc'

$stdout.sync = true
loop do
  FileUtils.rm_rf('doc')
  RDoc::RDoc.new.document(ARGV.dup)
  puts 'round'
end
