<?php
function hot($n)
{
    $sum = 0;
    for ($i = 0; $i < $n; $i++) {
        $sum = ($sum + (($i * $i) ^ $sum)) & 0xffff;
    }
    return $sum;
}

for ($i = 0; $i < 2000; $i++) {
    hot(50);
}
echo "ready\n";
while (true) {
    hot(100000);
}
