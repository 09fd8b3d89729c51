"""Run code once for a whole batch of items, where that provably gives what a loop would.

`Batched` stands for one value in each item. Code runs on it in a `Sandbox`, which nothing outside
can observe, so a run that meets anything without a batched form is simply dropped for the loop.
"""
