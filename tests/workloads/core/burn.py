def burn():
    while True:  # the loop
        sum(range(50))  # the loop


print("ready", flush=True)
burn()
