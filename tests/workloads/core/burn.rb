def burn
  "x".upcase while true # the loop
end

puts "ready"
$stdout.flush
burn
