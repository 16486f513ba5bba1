"""Sends the shop 20 requests a second until it stops: python3 visitors.py URL"""

import sys
import time
import urllib.request

PAGES = ["/products", "/product/7", "/product/42", "/dashboard"]
SECONDS_BETWEEN_ROUNDS = 0.2

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
while True:
    next_round = time.monotonic() + SECONDS_BETWEEN_ROUNDS
    for page in PAGES:
        try:
            opener.open(sys.argv[1] + page).read()
        except OSError as error:
            # A worker that is being replaced may drop one request.
            if isinstance(getattr(error, "reason", None), ConnectionRefusedError):
                print("The shop is not running, so the visitors leave.")
                sys.exit()
    time.sleep(max(0, next_round - time.monotonic()))
