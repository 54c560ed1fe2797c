import threading

import hsri_eval

benchmark = hsri_eval.get_benchmark("hsri", data=hsri_eval.demo_data())
print(benchmark.name, benchmark.description, benchmark.total, benchmark.load(2))

cancel = threading.Event()
run = benchmark.evaluate(lambda prompt: "(1)", tasks="rationale", sample=10, seed=1, cancel=cancel)
print(run.accuracy, [outcome.status for outcome in run.outcomes])
