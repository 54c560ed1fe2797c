import pandas

import hsri_eval

run = hsri_eval.evaluate("hsri", "baseline:random", "runs/python", data=hsri_eval.demo_data(), frames=4)
assert run.complete
print(run.accuracy, run.scores.tasks["attribute"].metrics["partial_match"].ci95)
table = pandas.DataFrame(hsri_eval.load_run("runs/python").rows())
